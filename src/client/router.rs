//! Keeps the routes fresh. One task does every lookup, so callers cannot multiply them.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use itertools::Itertools;
use tokio::sync::watch;
use tokio::task::AbortHandle;
use tokio::time::{sleep, timeout};

use super::discovery::{Layout, Mode, discover};
use super::error::{Error, ErrorKind};
use super::link::Link;
use super::node::{Node, Writes};
use super::routes::Routes;

const LEAST_LOOKUP_GAP: Duration = Duration::from_millis(250);
/// A node that takes longer may be frozen, so the next one is asked as well.
const SECOND_OPINION_AFTER: Duration = Duration::from_millis(200);
/// After a Sentinel's failover the old primary takes writes for a while, and gives no sign.
const SENTINEL_POLL: Duration = Duration::from_secs(1);

pub struct Router {
    directory: Arc<Directory>,
    routes: watch::Receiver<Arc<Routes>>,
    refresher: AbortHandle,
}

impl Router {
    pub async fn start(link: Link) -> Result<Self, Error> {
        let directory = Arc::new(Directory { link: Arc::new(link), nodes: Mutex::default() });
        let layout = directory.look_up(directory.seeds().collect(), None).await?;
        let (publisher, routes) = watch::channel(directory.adopt(&layout));
        let refresher = tokio::spawn(directory.clone().keep_fresh(publisher)).abort_handle();
        Ok(Self { directory, routes, refresher })
    }

    pub fn link(&self) -> &Arc<Link> {
        &self.directory.link
    }

    pub fn routes(&self) -> Arc<Routes> {
        self.routes.borrow().clone()
    }

    pub fn node_at(&self, address: &str) -> Node {
        self.directory.node_at(address)
    }

    /// Asks for a lookup, and does not wait for it.
    pub fn doubt_routes(&self) {
        self.link().doubt.notify_one();
    }
}

impl Drop for Router {
    fn drop(&mut self) {
        self.refresher.abort();
    }
}

/// One [`Node`] per address, so that a new topology keeps the open connections.
struct Directory {
    link: Arc<Link>,
    nodes: Mutex<HashMap<String, Node>>,
}

impl Directory {
    async fn keep_fresh(self: Arc<Self>, publisher: watch::Sender<Arc<Routes>>) {
        loop {
            let routes = publisher.borrow().clone();
            let doubted = self.link.doubt.notified();
            if routes.mode == Mode::Sentinel {
                let _ = timeout(SENTINEL_POLL, doubted).await;
            } else {
                doubted.await;
            }
            if let Ok(layout) = self.look_up(self.sources(&routes), Some(routes.mode)).await {
                publisher.send_replace(self.adopt(&layout));
            }
            sleep(LEAST_LOOKUP_GAP).await;
        }
    }

    /// Shuffled, so that many clients spread their lookups and a stale view is not asked twice.
    fn sources(&self, routes: &Routes) -> Vec<Node> {
        let shuffled = |nodes: &[Node]| {
            let mut nodes = nodes.to_vec();
            fastrand::shuffle(&mut nodes);
            nodes
        };
        let members = match routes.mode {
            Mode::Cluster => [shuffled(&routes.primaries), shuffled(&routes.replicas)].concat(),
            Mode::Standalone => routes.primaries.clone(),
            Mode::Sentinel => Vec::new(),
        };
        members
            .into_iter()
            .chain(self.seeds())
            .unique_by(|node| node.address().to_owned())
            .collect()
    }

    /// The first answer, or else the first error.
    async fn look_up(&self, sources: Vec<Node>, mode: Option<Mode>) -> Result<Layout, Error> {
        let service = self.link.sentinel_service.as_deref();
        let mut unasked = sources.iter();
        let mut asked = FuturesUnordered::new();
        let mut first_error = None;
        loop {
            asked.extend(unasked.next().map(|node| discover(node, mode, service)));
            match timeout(SECOND_OPINION_AFTER, asked.next()).await {
                Ok(Some(Ok(layout))) => return Ok(layout),
                Ok(Some(Err(error))) => first_error = first_error.or(Some(error)),
                Ok(None) => break,
                Err(_) => {}
            }
        }
        Err(first_error.unwrap_or_else(|| Error::new(ErrorKind::Invalid, "no address was given")))
    }

    fn adopt(&self, layout: &Layout) -> Arc<Routes> {
        let routes = Routes::new(layout, |address| self.node_at(address));
        let seeds = self.seeds().filter(|_| layout.mode == Mode::Sentinel);
        let kept = routes.nodes().cloned().chain(seeds);
        let kept = kept.map(|node| (node.address().to_owned(), node)).collect();
        *self.nodes() = kept;
        Arc::new(routes)
    }

    fn seeds(&self) -> impl Iterator<Item = Node> {
        self.link.seeds.iter().map(|seed| self.node_at(seed))
    }

    fn node_at(&self, address: &str) -> Node {
        let new = || Node::new(&self.link, address, Writes::Merged);
        self.nodes().entry(address.to_owned()).or_insert_with(new).clone()
    }

    fn nodes(&self) -> MutexGuard<'_, HashMap<String, Node>> {
        self.nodes.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
