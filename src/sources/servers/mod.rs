//! Watching live servers: find every node, keep one connection to each, and sample them together.
//!
//! Each node has a task of its own, so that one which hangs delays no other.

mod clock_steps;
mod contact;
mod failure;
mod half_open_check;
mod headroom;
mod heartbeat;
pub mod link;
mod login;
mod membership;
mod node;
mod questions;
mod roster;
mod route;
mod sampler;
mod schedule;
mod stopwatch;
mod strain;
mod writes_first;

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::sync::mpsc;
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::Instant;

use crate::base::connect::Dialer;
use crate::evidence::{Evidence, Mark, Record, Sink};
use crate::sources::gate::Gate;
use link::Links;
use node::NodeWatcher;
use roster::{Change, Roster, Sighting};

/// Slow-changing evidence is repeated this often, since a replay that seeks reads only the minute
/// before its position.
const REPEAT_EVERY: Duration = Duration::from_secs(45);

/// Sampling goes on until this is dropped.
pub struct Watch {
    pub links: Links,
    wishes: Arc<Wishes>,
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
    landscape: Mutex<Landscape>,
    wishes: Arc<Wishes>,
}

/// What the session asks of every node's task.
#[derive(Default)]
struct Wishes {
    pings_between_samples: AtomicBool,
    /// How often the user has asked for the clients to be listed at once.
    list_requests: AtomicU64,
    /// How often a finding has asked for the evidence that would vanish.
    captures: AtomicU64,
}

/// What one node's task has learned and the others can use.
#[derive(Default)]
struct Landscape {
    cluster_size: usize,
    view_bytes: usize,
    has_sentinel: bool,
    seed_announces: Option<String>,
}

impl Shared {
    fn landscape(&self) -> MutexGuard<'_, Landscape> {
        self.landscape.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn notice(&self, text: String) {
        let _ = self.sink.send(Record::now(Evidence::Mark(Mark::Notice(text)))).await;
    }
}

impl Watch {
    pub fn start(dialer: Dialer, gate: Gate, interval: Duration, sink: Sink) -> Self {
        // The usual limit of 1,024 open files is too low for a large cluster.
        let maximum = getrlimit(Resource::Nofile).maximum;
        let _ = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
        let (seeds, new_seeds) = mpsc::unbounded_channel();
        for seed in &dialer.options().seeds {
            let _ = seeds.send(seed.clone());
        }
        let (sightings, seen) = mpsc::channel(64);
        let (links, wishes) = (Links::default(), Arc::<Wishes>::default());
        let shared = Shared {
            dialer,
            gate,
            links: links.clone(),
            sink,
            interval,
            origin: Instant::now(),
            sightings,
            landscape: Mutex::default(),
            wishes: wishes.clone(),
        };
        let supervisor = tokio::spawn(supervise(Arc::new(shared), new_seeds, seen));
        Self { links, wishes, supervisor: supervisor.abort_handle(), seeds }
    }

    /// In the next round, even where that takes the node long, but not where it could evict keys.
    pub fn list_clients_now(&self) {
        self.wishes.list_requests.fetch_add(1, Ordering::Relaxed);
    }

    pub fn ping_between_samples(&self) {
        self.wishes.pings_between_samples.store(true, Ordering::Relaxed);
    }

    /// With the next sample, on the nodes where that is cheap.
    pub fn read_logs_and_clients_soon(&self) {
        self.wishes.captures.fetch_add(1, Ordering::Relaxed);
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
    let (mut described, mut clock) = (None, clock_steps::ClockSteps::default());
    loop {
        let changes = tokio::select! {
            Some(seed) = seeds.recv() => roster.add_seed(seed),
            Some(sighting) = sightings.recv() => roster.observe(sighting),
            Some(_) = tasks.join_next() => continue,
            step = clock.next() => {
                shared.notice(step).await;
                continue;
            }
            _ = repeat.tick() => {
                described = None;
                vec![Change::Described]
            }
        };
        if changes.is_empty() {
            continue;
        }
        let deployment = roster.deployment();
        if described.replace(deployment.clone()).as_ref() != Some(&deployment) {
            let _ = shared.sink.send(Record::now(Evidence::Deployment(deployment))).await;
        }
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
