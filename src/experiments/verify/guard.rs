//! Watches every node during a run, and reads what the servers counted.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use itertools::Itertools;

use super::health::{Baseline, ERROR_WINDOW, Reading, Work};
use super::progress::Halt;
use crate::client::{Error, ErrorKind, Node, Routes};
use crate::evidence::server::CallCounts;

const BASELINE_READINGS: u32 = 5;

pub struct Guard {
    watched: Vec<Watched>,
    checked: Instant,
    /// Between the last two checks.
    span: Duration,
}

/// The commands between two checks.
#[derive(Default)]
pub struct Traffic {
    pub counted: CallCounts,
    pub own: CallCounts,
    pub socket_reads: u64,
    /// The most that the run's own can have cost one node.
    pub server_time: Duration,
    pub span: Duration,
}

struct Watched {
    node: Node,
    is_primary: bool,
    baseline: Baseline,
    latest: Reading,
    /// Between the last two readings.
    work: BTreeMap<String, Work>,
    socket_reads: u64,
}

impl Guard {
    /// Refuses unless every primary answers and has room. A replica that does not is left alone.
    pub async fn survey(routes: &Routes, memory: f64, connections: usize) -> Result<Self, Halt> {
        let primaries = routes.primaries.iter().map(|node| (node, true));
        let nodes = primaries.chain(routes.replicas.iter().map(|node| (node, false)));
        let survey = async |(node, is_primary): (&Node, bool)| match Watched::survey(
            node,
            is_primary,
            memory,
            connections,
        )
        .await
        {
            Err(why) if is_primary => Err(Halt::Refused(why)),
            other => Ok(other.ok()),
        };
        let surveyed = join_all(nodes.map(survey)).await;
        let watched = surveyed.into_iter().filter_map(Result::transpose).try_collect()?;
        Ok(Self { watched, checked: Instant::now(), span: Duration::ZERO })
    }

    /// Takes new readings, and stops the run if any node has got worse.
    pub async fn check(&mut self) -> Result<(), Halt> {
        let checks = join_all(self.watched.iter_mut().map(Watched::check)).await;
        (self.span, self.checked) = (self.checked.elapsed(), Instant::now());
        checks.into_iter().collect::<Result<_, _>>().map_err(Halt::Stopped)
    }

    /// What the servers counted between the last two checks, in which the run sent `sent`. A
    /// replica also counts the writes that it copies, so only its CLUSTER commands are taken.
    pub fn traffic(&self, sent: CallCounts) -> Traffic {
        let mut counted = CallCounts::new();
        for watched in &self.watched {
            let work = watched.work.iter();
            for (name, work) in work.filter(|(name, _)| watched.is_primary || is_lookup(name)) {
                *counted.entry(name.clone()).or_default() += work.calls as u64;
            }
        }
        // Before 7.0 subcommands are counted under their command.
        let as_counted = |(name, calls): (String, u64)| match name.split_once('|') {
            Some((command, _)) if counted.contains_key(command) => (command.to_owned(), calls),
            _ => (name, calls),
        };
        let own =
            sent.into_iter().map(as_counted).filter(|(name, calls)| *calls > 0 && name != "info");
        let own: CallCounts = own.into_grouping_map().sum().into_iter().collect();
        let primaries = self.watched.iter().filter(|watched| watched.is_primary);
        let socket_reads = primaries.map(|watched| watched.socket_reads).sum();
        Traffic { socket_reads, server_time: self.server_time(&own), span: self.span, counted, own }
    }

    fn server_time(&self, own: &CallCounts) -> Duration {
        let on_node = |watched: &Watched| {
            let of_command = |(name, calls): (&String, &u64)| {
                let work = watched.work.get(name)?;
                Some(work.microseconds * (*calls as f64 / work.calls).min(1.0))
            };
            own.iter().filter_map(of_command).sum::<f64>() as u64
        };
        Duration::from_micros(self.watched.iter().map(on_node).max().unwrap_or(0))
    }

    /// The node that can best bear topology lookups: not one that a real storm is hitting, and a
    /// replica if possible.
    pub fn calmest_node(&self) -> &str {
        let burden = |watched: &&Watched| {
            let lookups = watched.work.iter().filter(|(name, _)| is_lookup(name));
            let lookups: f64 = lookups.map(|(_, work)| work.calls).sum();
            // A few lookups are any client's routine.
            ((lookups / 5.0) as u64, watched.is_primary)
        };
        self.watched.iter().min_by_key(burden).map_or("", |watched| watched.node.address())
    }
}

impl Watched {
    async fn survey(
        node: &Node,
        is_primary: bool,
        memory: f64,
        connections: usize,
    ) -> Result<Self, String> {
        let mut readings = Vec::new();
        for _ in 0..BASELINE_READINGS {
            let reading = Reading::of(node).await.map_err(|error| unwatchable(node, &error))?;
            if let Some(lack) = reading.lack_of_room(memory, connections) {
                return Err(format!("{} {lack}", node.address()));
            }
            readings.push(reading);
            tokio::time::sleep(ERROR_WINDOW / BASELINE_READINGS).await;
        }
        let baseline = Baseline::new(&readings, memory);
        let latest = readings.swap_remove(readings.len() - 1);
        let work = latest.work_since(&readings[0]);
        Ok(Self { node: node.clone(), is_primary, baseline, latest, work, socket_reads: 0 })
    }

    async fn check(&mut self) -> Result<(), String> {
        let address = self.node.address();
        let reading = Reading::of(&self.node).await;
        let reading = reading.map_err(|error| {
            format!("{address} no longer answers ({})", cause(&self.node, &error))
        })?;
        let worsening = self.baseline.worsening(&reading);
        self.work = reading.work_since(&self.latest);
        self.socket_reads = reading.socket_reads_since(&self.latest);
        self.latest = reading;
        worsening.map_or(Ok(()), |how| Err(format!("{address} {how}")))
    }
}

fn is_lookup(command: &str) -> bool {
    command.starts_with("cluster")
}

fn unwatchable(node: &Node, error: &Error) -> String {
    let (address, cause) = (node.address(), cause(node, error));
    match error.kind() {
        ErrorKind::Unavailable => format!(
            "{address} cannot be reached from here ({cause}); behind NAT or a tunnel, add \
             --map {address}=HOST:PORT"
        ),
        _ => format!(
            "{address} does not answer INFO ({cause}), so the run could not tell if it did harm"
        ),
    }
}

fn cause(node: &Node, error: &Error) -> String {
    error.to_string().replacen(&format!("{}: ", node.address()), "", 1)
}
