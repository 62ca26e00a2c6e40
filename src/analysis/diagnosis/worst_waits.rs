//! Each process's waits at their worst moment, which a report shows even after they have passed.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::analysis::history::Timed;
use crate::analysis::signals::pools::Application;
use crate::base::clock::Timestamp;

/// By source.
#[derive(Clone, Default)]
pub struct WorstWaits(BTreeMap<String, Timed<Arc<Application>>>);

impl WorstWaits {
    pub fn note(&mut self, at: Timestamp, applications: &[Application]) {
        for application in applications {
            let has_any = !application.pools.is_empty() || application.held_up() > 0;
            let kept = self.0.get(&application.source);
            if has_any && kept.is_none_or(|kept| gravity(application) >= gravity(&kept.value)) {
                let value = Arc::new(application.clone());
                self.0.insert(application.source.clone(), Timed { at, value });
            }
        }
    }

    pub fn of(&self, source: &str) -> Option<&Timed<Arc<Application>>> {
        self.0.get(source)
    }

    pub fn of_all(&self) -> Option<&Timed<Arc<Application>>> {
        self.0.values().max_by_key(|kept| (gravity(&kept.value), kept.at))
    }
}

fn gravity(application: &Application) -> impl Ord + use<> {
    (
        application.deadlock.is_some() || application.lock_cycle.is_some(),
        application.is_queued,
        application.is_queued && application.knows_holders,
        application.waiting.saturating_add(application.held_up()),
    )
}
