//! Watches every node during a run, and reads what the servers counted.

use std::collections::BTreeMap;
use std::time::Duration;

use futures_util::future::join_all;

use super::health::{Baseline, ERROR_WINDOW, Reading, Work};
use super::progress::Halt;
use crate::client::{Error, ErrorKind, Node, Routes};
use crate::evidence::server::CallCounts;

const BASELINE_READINGS: u32 = 5;

pub struct Guard {
    watched: Vec<Watched>,
}

struct Watched {
    node: Node,
    is_primary: bool,
    baseline: Baseline,
    latest: Reading,
    /// Between the last two readings.
    work: BTreeMap<String, Work>,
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
        Ok(Self {
            watched: surveyed
                .into_iter()
                .filter_map(Result::transpose)
                .collect::<Result<_, _>>()?,
        })
    }

    /// Takes new readings, and stops the run if any node has got worse.
    pub async fn check(&mut self) -> Result<(), Halt> {
        let checks = join_all(self.watched.iter_mut().map(Watched::check)).await;
        checks.into_iter().collect::<Result<_, _>>().map_err(Halt::Stopped)
    }

    /// Everyone's commands between the last two checks. A replica also counts the writes that it
    /// copies, so only its CLUSTER commands are taken.
    pub fn commands(&self) -> CallCounts {
        let mut counts = CallCounts::new();
        for watched in &self.watched {
            let work = watched.work.iter();
            for (name, work) in work.filter(|(name, _)| watched.is_primary || is_lookup(name)) {
                *counts.entry(name.clone()).or_default() += work.calls as u64;
            }
        }
        counts
    }

    /// The most time that these commands can have cost one node between the last two checks.
    pub fn server_time(&self, own: &CallCounts) -> Duration {
        let on_node = |watched: &Watched| {
            let of_command = |(name, calls): (&String, &u64)| {
                // Before 7.0 subcommands are counted under their command.
                let parent = || watched.work.get(name.split('|').next()?);
                let work = watched.work.get(name).or_else(parent)?;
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
        Ok(Self { node: node.clone(), is_primary, baseline, latest, work })
    }

    async fn check(&mut self) -> Result<(), String> {
        let address = self.node.address();
        let reading = Reading::of(&self.node).await;
        let reading = reading.map_err(|error| {
            format!("{address} no longer answers ({})", cause(&self.node, &error))
        })?;
        let worsening = self.baseline.worsening(&reading);
        self.work = reading.work_since(&self.latest);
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
            "{address} cannot be reached from here ({cause}); behind NAT or a tunnel, add --map {address}=HOST:PORT"
        ),
        _ => format!(
            "{address} does not answer INFO ({cause}), so the run could not tell if it did harm"
        ),
    }
}

fn cause(node: &Node, error: &Error) -> String {
    error.to_string().replacen(&format!("{}: ", node.address()), "", 1)
}
