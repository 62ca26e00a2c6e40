//! An async client for Redis and Valkey, made for batches. It serves a cluster, a standalone
//! server or a Sentinel's service, and finds out which by itself.
//!
//! ```no_run
//! use std::time::Duration;
//! use rediag::client::{Client, Command};
//!
//! # async fn example() -> Result<(), rediag::client::Error> {
//! let client = Client::connect("redis://cache:6379").await?;
//! client.set_expiring("price:1", "9.99", Duration::from_millis(1500)).await?;
//!
//! let prices = client.get_many(&["price:1", "price:2"]).await?;
//! assert_eq!(prices, [Some("9.99".into()), None]);
//!
//! let counts = ["home", "cart"].map(|page| Command::new("INCR").key(page));
//! for count in client.pipeline(&counts).await {
//!     println!("{:?}", count?.as_integer());
//! }
//! # Ok(()) }
//! ```
//!
//! - A call makes one write to each node that it needs, and all nodes work at once.
//! - Callers hold no connection, so they cannot deadlock, and every call has a time limit.
//! - The topology is looked up only after a sign of change, at most four times a second, however
//!   many callers there are.
//! - Redirects, resharding, failover and reconnection are handled within a call's time limit.
//! - A command that may have run is sent again only if it is [`Command::repeatable`]. Otherwise
//!   the error says [`Error::may_have_been_applied`].
//!
//! Values are views into a buffer of 64 KB or more, which lives as long as any of them does. Copy
//! a small value that you keep for long.

mod batch_read;
mod builder;
mod command;
mod connection;
mod discovery;
mod error;
mod frame;
mod handle;
mod link;
mod node;
mod pipeline;
mod refusal;
mod reply;
mod router;
mod routes;
mod slot;

pub use builder::Builder;
pub use bytes::Bytes;
pub use command::Command;
pub use error::{Error, ErrorKind};
pub use handle::Client;
pub use reply::Reply;
pub use slot::slot_of;

pub(crate) use command::Batch;
pub(crate) use discovery::Mode;
pub(crate) use link::{Inspector, Link};
pub(crate) use node::{Node, Writes};
pub(crate) use routes::Routes;
