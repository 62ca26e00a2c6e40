//! What a diagnosis knows about the application that a run should imitate.

use super::shape::Figures;
use crate::analysis::signals::Signals;
use crate::analysis::signals::pools::Application;

impl Figures {
    pub fn diagnosed(playbook: &str, signals: &Signals) -> Self {
        match playbook {
            "pool-deadlock" => Self::of_pools(signals),
            "cross-slot-mget" => Self::of_batches(signals),
            _ => Self::default(),
        }
    }

    fn of_batches(signals: &Signals) -> Self {
        let Some(batches) = signals.batches.first() else { return Self::default() };
        Self {
            threads: Some(batches.waiting).filter(|waiting| *waiting > 0),
            batch_size: batches.keys.map(|keys| keys as usize),
            sequential: batches.is_sequential == Some(true),
            ..Self::default()
        }
    }

    /// A queue that is no deadlock would show only some of the threads.
    fn of_pools(signals: &Signals) -> Self {
        let is_stuck = |application: &&Application| {
            application.deadlock.is_some() || application.suspicion == Some("deadlock")
        };
        signals.pools.applications.iter().find(is_stuck).map_or_else(Self::default, |stuck| Self {
            threads: Some(stuck.waiting as usize),
            pool_size: stuck.pools.iter().filter_map(|pool| pool.max).max().map(|max| max as usize),
            ..Self::default()
        })
    }
}
