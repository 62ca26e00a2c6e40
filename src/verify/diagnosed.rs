//! What a diagnosis knows about the application that a run should imitate.

use super::shape::Figures;
use crate::signals::Signals;

impl Figures {
    pub fn diagnosed(playbook: &str, signals: &Signals) -> Self {
        match playbook {
            "pool-deadlock" | "topology-storm" => Self::of_pools(signals),
            _ => Self::default(),
        }
    }

    /// Applications come with the most waiting threads first.
    fn of_pools(signals: &Signals) -> Self {
        let Some(application) = signals.pools.applications.first() else { return Self::default() };
        let pool_size = application.pools.iter().filter_map(|pool| pool.max).max();
        // A queue that is not a deadlock shows only some of the threads.
        let is_stuck = application.deadlock.is_some() || application.suspicion == Some("deadlock");
        Self {
            threads: is_stuck.then_some(application.waiting as usize),
            pool_size: pool_size.filter(|_| is_stuck).map(|size| size as usize),
            ..Self::default()
        }
    }
}
