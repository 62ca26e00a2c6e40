//! Watching live servers: find every node, keep one connection to each, and sample them together.
//!
//! Each node has a task of its own, so that one which hangs delays no other.

mod failure;
pub mod link;
mod login;
mod node;
mod questions;
mod roster;
mod sampler;
mod schedule;
mod stopwatch;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc;
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::Instant;

use crate::connect::Dialer;
use crate::evidence::{Evidence, Record, Sink};
use crate::gate::Gate;
use link::Links;
use node::NodeWatcher;
use roster::{Change, Roster, Sighting};

/// Slow-changing evidence is repeated this often, since a replay that seeks reads only the minute
/// before its position.
const REPEAT_EVERY: Duration = Duration::from_secs(45);

/// Sampling goes on until this is dropped.
pub struct Watch {
    pub links: Links,
    supervisor: AbortHandle,
    seeds: mpsc::UnboundedSender<String>,
}

/// What all the nodes' tasks have in common.
struct Shared {
    dialer: Dialer,
    gate: Gate,
    links: Links,
    sink: Sink,
    interval: Duration,
    /// Samples are taken at whole intervals from here, so that the nodes' series line up.
    origin: Instant,
    sightings: mpsc::Sender<Sighting>,
}

impl Watch {
    pub fn start(dialer: Dialer, gate: Gate, interval: Duration, sink: Sink) -> Self {
        let (seeds, new_seeds) = mpsc::unbounded_channel();
        for seed in &dialer.options().seeds {
            let _ = seeds.send(seed.clone());
        }
        let (sightings, seen) = mpsc::channel(64);
        let links = Links::default();
        let shared = Shared {
            dialer,
            gate,
            links: links.clone(),
            sink,
            interval,
            origin: Instant::now(),
            sightings,
        };
        let supervisor = tokio::spawn(supervise(Arc::new(shared), new_seeds, seen));
        Self { links, supervisor: supervisor.abort_handle(), seeds }
    }

    /// Also watch this address and all that it leads to. Giving a known one changes nothing.
    pub fn add_seed(&self, address: String) {
        let _ = self.seeds.send(address);
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.supervisor.abort();
    }
}

async fn supervise(
    shared: Arc<Shared>,
    mut seeds: mpsc::UnboundedReceiver<String>,
    mut sightings: mpsc::Receiver<Sighting>,
) {
    let mut roster = Roster::default();
    let mut tasks = JoinSet::new();
    let mut watchers: HashMap<String, AbortHandle> = HashMap::new();
    let mut repeat = tokio::time::interval_at(shared.origin + REPEAT_EVERY, REPEAT_EVERY);
    loop {
        let changes = tokio::select! {
            Some(seed) = seeds.recv() => roster.add_seed(seed),
            Some(sighting) = sightings.recv() => roster.observe(sighting),
            Some(_) = tasks.join_next() => continue,
            _ = repeat.tick() => vec![Change::Described],
        };
        if changes.is_empty() {
            continue;
        }
        let _ = shared.sink.send(Record::now(Evidence::Deployment(roster.deployment()))).await;
        for change in changes {
            match change {
                Change::Watch(address) => {
                    let watcher = NodeWatcher::new(address.clone(), shared.clone());
                    watchers.insert(address, tasks.spawn(watcher.run()));
                }
                Change::Forget(address) => {
                    watchers.remove(&address).iter().for_each(AbortHandle::abort)
                }
                Change::Described => {}
            }
        }
    }
}
