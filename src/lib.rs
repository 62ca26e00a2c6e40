//! rediag is a terminal console for Redis and Valkey incidents. Most of this crate is that program.
//!
//! Two parts are for applications to depend on: [`client`], a cluster client made for batches, and
//! [`reporter`], with which an application shows its connection pools to the console.

mod analysis;
mod app;
mod base;
pub mod client;
mod evidence;
mod experiments;
mod report;
pub mod reporter;
mod runtime;
mod sources;

#[doc(hidden)]
pub use app::cli::main;
#[cfg(feature = "benchmarks")]
pub use app::internals;
