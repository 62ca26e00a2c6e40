//! What a run will do, worked out before anything is sent.

use std::time::Duration;

use super::experiments::{EXPERIMENTS, Experiment};
use super::keys::{self, VALUE};
use super::pace::MOST_SERVER_SHARE;
use super::progress::Halt;
use super::shape::{Figures, Shape};
use crate::base::text::{bytes, counted, duration, listed, number, percent, printable};

const DEFAULT_KEY_PREFIX: &str = "rediag:verify:";

const SHORTEST_RUN: Duration = Duration::from_secs(1);
const LONGEST_RUN: Duration = Duration::from_secs(600);
/// Enough pairs to tell a difference from noise, even if some rounds overrun.
const ROUNDS: u32 = 40;
/// The nodes' health is read between rounds, so a round must be short.
const LONGEST_ROUND: Duration = Duration::from_millis(250);
const KEY_GRACE: Duration = Duration::from_secs(60);
/// A server's buffers for one connection, rounded up.
const CONNECTION_BYTES: usize = 64 * 1024;

#[derive(Clone, Debug)]
pub struct Limits {
    pub duration: Duration,
    /// Operations a second over the whole deployment, where each key of an MGET counts as one.
    /// Without it, the playbook's own default.
    pub rate: Option<u32>,
    /// For the faulty pattern, over the whole deployment.
    pub connections: usize,
    pub key_prefix: String,
}

impl Default for Limits {
    fn default() -> Self {
        let key_prefix = DEFAULT_KEY_PREFIX.to_owned();
        Self { duration: Duration::from_secs(10), rate: None, connections: 256, key_prefix }
    }
}

#[derive(Clone)]
pub struct Plan {
    pub(super) experiment: &'static Experiment,
    pub(super) shape: Shape,
    wanted: Shape,
    pub(super) duration: Duration,
    pub(super) rate: f64,
    connections: usize,
    pub(super) key_prefix: String,
}

/// The playbooks that have a verification.
pub fn playbooks() -> impl Iterator<Item = &'static str> {
    EXPERIMENTS.iter().map(|experiment| experiment.playbook)
}

impl Plan {
    pub fn new(playbook: &str, figures: Figures, limits: &Limits) -> Result<Self, Halt> {
        let Some(experiment) = EXPERIMENTS.iter().find(|known| known.playbook == playbook) else {
            let known = listed(&playbooks().collect::<Vec<_>>(), usize::MAX);
            return unsuitable(format!(
                "{} has no verification; {known} have one",
                printable(playbook)
            ));
        };
        if !(SHORTEST_RUN..=LONGEST_RUN).contains(&limits.duration) {
            return unsuitable("a verification runs for 1 s to 10 min; change --for".to_owned());
        }
        if limits.key_prefix.contains(['{', '}']) {
            return unsuitable(
                "a brace in --key-prefix could put every key in one slot; leave it out".to_owned(),
            );
        }
        let wanted = experiment.shape.with(figures);
        let mut plan = Self {
            experiment,
            shape: wanted.at_most(usize::MAX, usize::MAX),
            wanted,
            duration: limits.duration,
            rate: limits.rate.unwrap_or(experiment.rate).into(),
            connections: limits.connections,
            key_prefix: limits.key_prefix.clone(),
        };
        if plan.operations_per_call() > plan.rate {
            return unsuitable(
                "one call would be over a second's load; raise --max-rate or lower --batch-size"
                    .to_owned(),
            );
        }
        // Every caller makes at least one call in a round, and enough rounds must fit in the run.
        let operations = plan.rate * plan.rounds_time().as_secs_f64() / f64::from(ROUNDS);
        plan.shape =
            plan.shape.at_most((operations / plan.operations_per_call()) as usize, usize::MAX);
        Ok(plan)
    }

    pub fn playbook(&self) -> &'static str {
        self.experiment.playbook
    }

    /// The faulty pattern and the repaired one, in words.
    pub fn patterns(&self) -> [String; 2] {
        (self.experiment.describe)(&self.shape)
    }

    /// The load, as sentences to show before asking for consent.
    pub fn statement(&self) -> Vec<String> {
        let callers = self.shape.callers;
        let mut lines = vec![
            format!(
                "Load: {} for {}, at most {} operations a second in all and {} of any node's time.",
                counted(callers, "caller"),
                duration(self.duration.as_secs_f64()),
                number(self.rate),
                percent(MOST_SERVER_SHARE),
            ),
            format!(
                "Sockets: one to each node, and up to {} more to each, at most {} in all.",
                self.shape.pool_size, self.connections
            ),
            format!(
                "Keys: {} of {} named {}*, removed at the end and expiring after {}.",
                number(self.key_count() as f64),
                bytes(VALUE.len() as f64),
                printable(&self.key_prefix),
                duration(self.key_lifetime().as_secs_f64()),
            ),
        ];
        if self.shape != self.wanted {
            let Shape { callers, batch_size, pool_size, .. } = self.wanted;
            lines.push(format!(
                "Scaled down to fit the caps, from {} with {} a call and {} a node.",
                counted(callers, "caller"),
                counted(batch_size, "key"),
                counted(pool_size, "connection"),
            ));
        }
        lines
    }

    /// Shrinks the pools, once it is known how many nodes will have one.
    pub(super) fn fit(&mut self, pools: usize) -> Result<(), Halt> {
        if pools > self.connections {
            return unsuitable(format!(
                "the faulty pattern needs {pools} connections here; raise --max-connections"
            ));
        }
        self.shape = self.shape.at_most(usize::MAX, self.connections / pools);
        Ok(())
    }

    pub(super) fn operations_per_call(&self) -> f64 {
        (self.shape.batch_size * self.experiment.operations_per_key) as f64
    }

    /// The rest of the run is for the table of cures.
    pub(super) fn rounds_time(&self) -> Duration {
        if self.experiment.compares_cures { self.duration * 2 / 5 } else { self.duration }
    }

    pub(super) fn round_length(&self) -> Duration {
        LONGEST_ROUND.min(self.rounds_time() / ROUNDS)
    }

    pub(super) fn key_count(&self) -> usize {
        let (scattered, tagged) =
            keys::counts(self.shape.batch_size, self.experiment.compares_cures);
        scattered + tagged
    }

    pub(super) fn key_lifetime(&self) -> Duration {
        self.duration + KEY_GRACE + Duration::from_secs(self.key_count() as u64 / self.rate as u64)
    }

    /// The most that the run can add to one node's memory.
    pub(super) fn memory_needed(&self) -> f64 {
        let per_key = self.key_prefix.len() + VALUE.len() + 150;
        let in_flight = self.shape.callers * self.shape.batch_size;
        ((self.key_count() + in_flight) * per_key + (self.shape.pool_size + 1) * CONNECTION_BYTES)
            as f64
    }
}

fn unsuitable<T>(why: String) -> Result<T, Halt> {
    Err(Halt::Unsuitable(why))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_diagnosis_sets_the_run_until_a_cap_shrinks_callers_and_pools_alike() {
        let figures = Figures { threads: Some(400), pool_size: Some(20), ..Figures::default() };
        let mut plan = Plan::new("pool-deadlock", figures, &Limits::default()).unwrap();
        plan.fit(12).unwrap();
        assert_eq!((plan.shape.callers, plan.shape.pool_size), (400, 20));
        assert!(!plan.statement().concat().contains("Scaled"));
        plan.fit(50).unwrap();
        assert_eq!((plan.shape.callers, plan.shape.pool_size), (100, 5));
        assert!(plan.statement().concat().contains("from 400 callers"));
        assert!(plan.fit(257).is_err());
    }
}
