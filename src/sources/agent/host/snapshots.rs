//! When to look for the holders. A look may pause the process, so it needs a reason.

use std::time::{Duration, Instant};

use crate::evidence::process::Pool;
use crate::evidence::waits::{Resource, ResourceKind, WaitGraph};

const SHORTEST_GAP: Duration = Duration::from_secs(1);
const LONGEST_GAP: Duration = Duration::from_secs(45);
/// For how many samples in a row threads must queue on a moving pool.
const LONG_QUEUE: u32 = 3;

/// A resource's id, and its turn.
type Turn = (String, Option<u64>);

pub struct Snapshots {
    previous: Vec<Pool>,
    samples_with_queue: u32,
    /// The pools as the last snapshot saw them, and when.
    last: Option<(Vec<Pool>, Instant)>,
    /// The locks and shared connections with a queue in the latest sample.
    queued: Vec<Turn>,
    /// Those of them that had one, in the same turn, in the sample before.
    stalled: Vec<Turn>,
    /// Those that had one when the last snapshot was taken.
    seen_queued: Vec<Turn>,
    /// Doubles with each snapshot, so that a flapping application is not paused again and again.
    gap: Duration,
}

impl Snapshots {
    pub fn new() -> Self {
        Self {
            previous: Vec::new(),
            samples_with_queue: 0,
            last: None,
            queued: Vec::new(),
            stalled: Vec::new(),
            seen_queued: Vec::new(),
            gap: SHORTEST_GAP,
        }
    }

    /// Takes each sample of the locks and shared connections, in order.
    pub fn note_resources(&mut self, resources: &[Resource]) {
        let queued = resources.iter().filter(|resource| has_queue(resource));
        let now: Vec<Turn> = queued.map(|resource| (resource.id.clone(), resource.turn)).collect();
        self.stalled = now.iter().filter(|turn| self.queued.contains(turn)).cloned().collect();
        self.queued = now;
    }

    /// Takes each sample of the pools, in order.
    pub fn is_due(&mut self, pools: &[Pool], now: Instant) -> bool {
        let previous = std::mem::replace(&mut self.previous, pools.to_vec());
        let queued = || pools.iter().filter(|pool| pool.turns_callers_away());
        self.samples_with_queue = queued().next().map_or(0, |_| self.samples_with_queue + 1);
        let Some((seen, at)) = &self.last else { return true };
        let age = now - *at;
        if age > LONGEST_GAP * 2 {
            self.gap = SHORTEST_GAP;
        }
        let is_frozen = |pool: &Pool| previous.iter().any(|before| before.has_not_moved(pool));
        let has_newly_frozen = queued().any(|pool| is_frozen(pool) && !seen.contains(pool));
        let is_explained = queued().all(|pool| seen.contains(pool));
        let was_calm = seen.iter().all(|pool| !pool.turns_callers_away());
        let has_long_queue = self.samples_with_queue >= LONG_QUEUE && !is_explained;
        let has_newly_stalled = self.stalled.iter().any(|turn| !self.seen_queued.contains(turn));
        (has_newly_frozen || has_newly_stalled || has_long_queue && was_calm) && age >= self.gap
            || has_long_queue && age >= LONGEST_GAP
    }

    pub fn taken(&mut self, graph: Option<&WaitGraph>, now: Instant) {
        let mut seen = Vec::new();
        for (pool, moved) in graph.iter().flat_map(|graph| graph.pools()) {
            // A pool that moved is not explained, but its queue has been looked at.
            let id = if moved { String::new() } else { pool.id.clone() };
            seen.push(Pool { id, ..pool.clone() });
        }
        self.seen_queued = self.queued.clone();
        if self.last.replace((seen, now)).is_some() {
            self.gap = (self.gap * 2).min(LONGEST_GAP);
        }
    }

    /// For a look that pauses nothing, and that found the pools standing still.
    pub fn keep_gap_short(&mut self) {
        self.gap = SHORTEST_GAP;
    }

    /// Some pool that is in use, or some other queue, is still just as the last snapshot saw it.
    pub fn still_tells(&self, pools: &[Pool]) -> bool {
        let mut seen = self.last.iter().flat_map(|(seen, _)| seen);
        seen.any(|seen| seen.in_use > 0 && pools.iter().any(|pool| seen.has_not_moved(pool)))
            || self.queued.iter().any(|turn| self.seen_queued.contains(turn))
    }
}

/// On a connection, the command at the head waits for nobody.
fn has_queue(resource: &Resource) -> bool {
    match resource.kind {
        ResourceKind::Lock => resource.queued > 0,
        ResourceKind::SharedConnection => resource.queued > 1 && resource.turn.is_some(),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::evidence::process::{Holders, PoolHolders};

    /// The seconds at which a snapshot is taken, given the borrow count and the waiters at each.
    fn snapshot_times(seconds: u64, state: impl Fn(u64) -> (u64, u64)) -> Vec<u64> {
        let (mut snapshots, start) = (Snapshots::new(), Instant::now());
        let is_taken = |&second: &u64| {
            let (borrowed, waiters) = state(second);
            let pool =
                Pool { id: "a".into(), borrowed_total: Some(borrowed), waiters, ..Pool::default() };
            let now = start + Duration::from_secs(second);
            let is_due = snapshots.is_due(std::slice::from_ref(&pool), now);
            if is_due {
                let pools = vec![PoolHolders { pool, ..PoolHolders::default() }];
                snapshots.taken(Some(&Holders { pools, ..Holders::default() }.into()), now);
            }
            is_due
        };
        (0..seconds).filter(is_taken).collect()
    }

    #[test]
    fn a_healthy_application_is_paused_once() {
        assert_eq!(snapshot_times(600, |second| (second, u64::from(second % 7 == 3))), [0]);
    }

    #[test]
    fn a_freeze_is_looked_at_once_and_at_once() {
        assert_eq!(snapshot_times(600, |at| if at < 10 { (at, 0) } else { (10, 400) }), [0, 11]);
    }

    #[test]
    fn a_lock_is_looked_at_once_it_stops_changing_hands() {
        let (mut snapshots, start) = (Snapshots::new(), Instant::now());
        let mut times = Vec::new();
        for second in 0..100 {
            let turn = Some(second.min(10));
            let kind = ResourceKind::Lock;
            snapshots.note_resources(&[Resource { kind, queued: 9, turn, ..Resource::default() }]);
            let now = start + Duration::from_secs(second);
            if snapshots.is_due(&[], now) {
                snapshots.taken(None, now);
                times.push(second);
            }
        }
        assert_eq!(times, [0, 11]);
    }

    #[test]
    fn a_long_queue_and_a_flapping_freeze_are_looked_at_rarely() {
        assert_eq!(snapshot_times(100, |second| (second, 50)), [0, 45, 90]);
        assert!(snapshot_times(600, |second| (second / 2, 50)).len() < 20);
    }
}
