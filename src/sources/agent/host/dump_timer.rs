//! When to take the next thread dump.

use std::time::{Duration, Instant};

/// In seconds. The first few dumps come sooner, to show what persists.
const EARLY_GAPS: [u64; 3] = [2, 8, 20];
const USUAL_GAP: Duration = Duration::from_secs(30);
const LONGEST_GAP: Duration = Duration::from_secs(300);
/// The gap before a dump that a sign of trouble calls for.
const PROMPTED_GAP: Duration = Duration::from_secs(8);
/// A process with very many threads is paused for longer, so it is asked less often.
const GAP_TO_PAUSE_RATIO: u32 = 100;

pub struct DumpTimer {
    taken: usize,
    soonest: Instant,
    next: Instant,
}

impl DumpTimer {
    pub fn new() -> Self {
        Self { taken: 0, soonest: Instant::now(), next: Instant::now() }
    }

    pub fn is_due(&self) -> bool {
        Instant::now() >= self.next
    }

    /// The user has asked for one.
    pub fn make_due(&mut self) {
        self.next = Instant::now();
    }

    /// Something suggests that the last one is out of date.
    pub fn bring_forward(&mut self) {
        self.next = self.next.min(self.soonest);
    }

    pub fn taken(&mut self, took: Duration) {
        let affordable = (took * GAP_TO_PAUSE_RATIO).min(LONGEST_GAP);
        let early = EARLY_GAPS.get(self.taken).copied().map(Duration::from_secs);
        self.next = Instant::now() + early.unwrap_or(USUAL_GAP.max(affordable));
        self.soonest = Instant::now() + PROMPTED_GAP.max(affordable);
        self.taken += 1;
    }
}
