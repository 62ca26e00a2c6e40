//! Sampling keys, values and traffic: what rediag reads only with consent.
//!
//! One probe runs at a time, over the connections that the watch already has. This module knows
//! how to sample; the session decides when.

mod classes;
mod hot_keys;
mod keys;
mod leases;
mod monitor;
mod pace;
mod prefixes;
mod queues;
mod reader;
mod senders;
mod streams;
mod values;

use std::collections::HashSet;
use std::sync::Arc;

use futures_util::{FutureExt, StreamExt};
use tokio::sync::{Mutex, watch};
use tokio::task::AbortHandle;

use crate::base::connect::Dialer;
use crate::base::consent::Consent;
use crate::evidence::keyspace::{NodeContents, Probe, Sample};
use crate::evidence::server::ClientGroup;
use crate::evidence::server_output::info::Info;
use crate::evidence::{Evidence, Record, Sink};
use crate::sources::gate::Gate;
use crate::sources::servers::link::Links;
use reader::{Outcome, Reader};

/// Each node has its own budget; this bounds rediag's own work.
const NODES_AT_ONCE: usize = 12;
const SECONDS_OF_TURNOVER: f64 = 60.0;
/// Of a cache's memory.
const MOST_TURNED_OVER: f64 = 0.1;

/// How far the running probe has come.
#[derive(Clone, Debug, PartialEq)]
pub struct Progress {
    /// Reads well after "Sampling".
    pub what: Probe,
    /// The nodes that are being read now.
    pub nodes: Vec<String>,
    /// In keys or, for hot keys, in nodes. A probe that runs out of time ends short of the total.
    pub done: u64,
    pub total: u64,
}

/// A node to sample, and what is already known of it.
pub struct Target {
    pub address: String,
    pub info: Arc<Info>,
    /// Bytes a second that clients send it, all of which MONITOR would repeat.
    pub input_rate: f64,
    /// Keys to look at whether or not the scan comes across them, by database.
    pub suspects: Vec<(u32, Vec<u8>)>,
    /// Keys a second.
    pub eviction_rate: f64,
    /// Of one core.
    pub cpu_share: f64,
    /// As last listed.
    pub clients: Option<Arc<Vec<ClientGroup>>>,
    pub bookmark: Arc<Mutex<Bookmark>>,
    /// The probe runs again because some node had keys left, which this one may not have.
    pub is_resuming: bool,
}

/// What the probes keep of a node from one run to the next.
#[derive(Default)]
pub struct Bookmark {
    pass: Option<keys::Pass>,
    search: Option<queues::Search>,
    /// The keys of queues that rediag has read so often that the node takes them for hot.
    touched: HashSet<(u32, Vec<u8>)>,
}

#[derive(Clone)]
pub struct Prober {
    pub links: Links,
    pub dialer: Dialer,
    pub gate: Gate,
    pub sink: Sink,
}

/// The probe stops when this is dropped.
pub struct Running {
    task: AbortHandle,
    progress: watch::Sender<Progress>,
}

impl Target {
    /// Whether it is a cache that evicts this much within a minute anyway, so that it is no loss.
    fn turns_over(&self, bytes: f64) -> bool {
        let is_cache =
            self.info.get("maxmemory_policy").is_some_and(|it| it.starts_with("allkeys"));
        let used = self.info.number("used_memory").unwrap_or(0.0);
        let bytes_per_key = used / self.info.keyspace_total("keys").max(1.0);
        let turnover = self.eviction_rate * bytes_per_key * SECONDS_OF_TURNOVER;
        is_cache && bytes <= turnover.min(used * MOST_TURNED_OVER)
    }
}

impl Prober {
    /// What it finds arrives in the sink as one record.
    pub fn start(&self, probe: Probe, targets: Vec<Target>) -> Running {
        let total = targets.iter().map(|target| planned(probe, target)).sum();
        let progress = watch::Sender::new(Progress { what: probe, nodes: vec![], done: 0, total });
        let task = tokio::spawn(self.clone().run(probe, targets, progress.clone()));
        Running { task: task.abort_handle(), progress }
    }

    async fn run(self, probe: Probe, targets: Vec<Target>, progress: watch::Sender<Progress>) {
        let at_once = if probe.consent() == Consent::Monitor { 1 } else { NODES_AT_ONCE };
        let visits = futures_util::stream::iter(targets)
            .map(|target| self.contents(probe, target, &progress));
        let nodes = visits.buffered(at_once).collect().boxed().await;
        let _ = self.sink.send(Record::now(Evidence::Sampled(Sample { probe, nodes }))).await;
    }

    async fn contents(
        &self,
        probe: Probe,
        target: Target,
        progress: &watch::Sender<Progress>,
    ) -> NodeContents {
        let address = target.address.clone();
        let keys_in_all = target.info.keyspace_total("keys") as u64;
        progress.send_modify(|progress| progress.nodes.push(address.clone()));
        let contents = self.visit(probe, target, progress.clone()).await;
        progress.send_modify(|progress| progress.nodes.retain(|node| *node != address));
        match contents {
            Ok(contents) => NodeContents { address, ..contents },
            Err(problem) => {
                NodeContents { address, problem: Some(problem), keys_in_all, ..Default::default() }
            }
        }
    }

    async fn visit(
        &self,
        probe: Probe,
        target: Target,
        progress: watch::Sender<Progress>,
    ) -> Outcome<NodeContents> {
        let link = self.links.get(&target.address).ok_or("it is not connected")?;
        let mut bookmark = target.bookmark.clone().lock_owned().await;
        let mut reader = Reader::new(link, target, progress);
        let mut contents = match probe {
            Probe::Keys => keys::sample(&mut reader, &mut bookmark).await,
            Probe::Queues => queues::sample(&mut reader, &mut bookmark).await,
            Probe::Locks => leases::sample(&mut reader).await,
            Probe::Values => values::sample(&mut reader).await,
            Probe::Streams => streams::sample(&mut reader).await,
            Probe::HotKeys => hot_keys::sample(&mut reader, &self.dialer, &self.gate).await,
            Probe::Callers => senders::sample(&mut reader, &self.dialer, &self.gate).await,
        }?;
        if let Some(traffic) = &mut contents.traffic {
            senders::name(&mut traffic.clients, &mut reader).await;
        }
        Ok(contents)
    }
}

impl Running {
    pub fn progress(&self) -> Progress {
        let progress = self.progress.borrow().clone();
        Progress { done: progress.done.min(progress.total), ..progress }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.task.abort();
    }
}

fn planned(probe: Probe, target: &Target) -> u64 {
    let most = match probe {
        Probe::Keys | Probe::Queues => usize::MAX,
        Probe::Values => values::MOST_NAMES,
        Probe::Streams => streams::MOST_KEYS,
        Probe::HotKeys | Probe::Callers | Probe::Locks => return 1,
    };
    most.min(target.info.keyspace_total("keys") as usize) as u64
}
