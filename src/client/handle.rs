//! The calls that an application makes.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use tokio::time::Instant;

use super::command::Command;
use super::error::Error;
use super::link::Link;
use super::node::{Node, Writes};
use super::reply::Reply;
use super::router::Router;
use super::routes::Routes;
use super::{batch_read, pipeline};

/// A handle to a cluster, a standalone server or a Sentinel's service.
///
/// Clones are cheap and share one connection per node. The connections close when the last clone
/// is dropped. Every call may be cancelled by dropping it.
#[derive(Clone)]
pub struct Client {
    router: Arc<Router>,
}

impl Client {
    /// The value of a key, or None if there is none.
    pub async fn get(&self, key: impl AsRef<[u8]>) -> Result<Option<Bytes>, Error> {
        self.run(&Command::get(key)).await?.into_bytes()
    }

    /// The values of any keys, in their order, with one write to each node concerned.
    ///
    /// As with MGET, a key that is missing or holds no string gives None. Keys in different slots
    /// are not read at one instant. If any key cannot be read, the call fails.
    pub async fn get_many<K: AsRef<[u8]>>(&self, keys: &[K]) -> Result<Vec<Option<Bytes>>, Error> {
        batch_read::read(&self.router, keys).await
    }

    /// Sets a key with no expiry.
    pub async fn set(&self, key: impl AsRef<[u8]>, value: impl AsRef<[u8]>) -> Result<(), Error> {
        self.run(&Command::set(key, value)).await.map(drop)
    }

    /// Sets a key that expires, to the millisecond. It costs what [`Self::set`] does.
    pub async fn set_expiring(
        &self,
        key: impl AsRef<[u8]>,
        value: impl AsRef<[u8]>,
        ttl: Duration,
    ) -> Result<(), Error> {
        self.run(&Command::set_expiring(key, value, ttl)).await.map(drop)
    }

    /// Removes a key, and says whether it existed.
    pub async fn delete(&self, key: impl AsRef<[u8]>) -> Result<bool, Error> {
        Ok(self.run(&Command::delete(key)).await? == Reply::Integer(1))
    }

    /// Runs one command on the node that serves its key.
    pub async fn run(&self, command: &Command) -> Result<Reply, Error> {
        self.pipeline(std::slice::from_ref(command)).await.swap_remove(0)
    }

    /// Runs commands with one write to each node concerned, and gives each its own result.
    ///
    /// Commands on one key run in their order. It is not a transaction: some may fail while
    /// others succeed.
    pub async fn pipeline(&self, commands: &[Command]) -> Vec<Result<Reply, Error>> {
        let deadline = Instant::now() + self.router.link().time_limit();
        pipeline::run(&self.router, commands, deadline).await
    }

    pub(crate) async fn over(link: Link) -> Result<Self, Error> {
        Ok(Self { router: Arc::new(Router::start(link).await?) })
    }

    pub(crate) fn routes(&self) -> Arc<Routes> {
        self.router.routes()
    }

    /// A further connection, with the client's settings, that only the caller uses.
    pub(crate) fn own_connection(&self, address: &str, writes: Writes) -> Node {
        Node::new(self.router.link(), address, writes)
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let routes = self.routes();
        let primaries: Vec<_> = routes.primaries.iter().map(Node::address).collect();
        formatter.debug_struct("Client").field("primaries", &primaries).finish_non_exhaustive()
    }
}
