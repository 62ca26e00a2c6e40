//! Watches every node during a run, and reads what the servers counted.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use futures_util::future::join_all;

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
        let surveys = nodes.map(async |(node, is_primary)| {
            (is_primary, Watched::survey(node, is_primary, memory, connections).await)
        });
        let mut watched = Vec::new();
        for (is_primary, survey) in join_all(surveys).await {
            match survey {
                Ok(node) => watched.push(node),
                Err(why) if is_primary => return Err(Halt::Refused(why)),
                Err(_) => {}
            }
        }
        Ok(Self { watched, checked: Instant::now(), span: Duration::ZERO })
    }

    /// Takes new readings, and stops the run if any node has got worse.
    pub async fn check(&mut self) -> Result<(), Halt> {
        let checks = join_all(self.watched.iter_mut().map(Watched::check)).await;
        self.span = self.checked.elapsed();
        self.checked = Instant::now();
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
        let mut own = CallCounts::new();
        for (name, calls) in sent.into_iter().filter(|(name, calls)| *calls > 0 && name != "info") {
            // Before 7.0 subcommands are counted under their command.
            let as_counted = match name.split_once('|') {
                Some((command, _)) if counted.contains_key(command) => command.to_owned(),
                _ => name,
            };
            *own.entry(as_counted).or_default() += calls;
        }
        let primaries = self.watched.iter().filter(|watched| watched.is_primary);
        let socket_reads = primaries.map(|watched| watched.socket_reads).sum();
        let server_time = self.watched.iter().map(|it| it.time_spent_on(&own)).max();
        let server_time = server_time.unwrap_or_default();
        Traffic { socket_reads, server_time, span: self.span, counted, own }
    }

    /// The node that can best bear topology lookups: not one that a real storm is hitting, and a
    /// replica if possible.
    pub fn calmest_node(&self) -> &str {
        // A few lookups are any client's routine.
        let calmest = self.watched.iter().min_by_key(|it| (it.lookups() / 5, it.is_primary));
        calmest.map_or("", |watched| watched.node.address())
    }
}

impl Watched {
    /// At most: as if all of these calls had come to this node.
    fn time_spent_on(&self, own: &CallCounts) -> Duration {
        let mut microseconds = 0.0;
        for (name, &calls) in own {
            if let Some(work) = self.work.get(name) {
                microseconds += work.microseconds * (calls as f64 / work.calls).min(1.0);
            }
        }
        Duration::from_micros(microseconds as u64)
    }

    fn lookups(&self) -> u64 {
        let lookups = self.work.iter().filter(|(name, _)| is_lookup(name));
        lookups.map(|(_, work)| work.calls).sum::<f64>() as u64
    }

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
