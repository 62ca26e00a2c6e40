//! Tells a node, or a call, that has become slow from one that was slow already.

use std::collections::VecDeque;
use std::time::Duration;

use crate::base::text::duration;

/// A time is slow when it is this many times the usual, and then some.
const SLOW_FACTOR: u32 = 3;
const SLOW_MARGIN: Duration = Duration::from_millis(25);
const STALL_MARGIN: Duration = Duration::from_secs(1);
/// One slow time can be this host's fault, so it takes this many of the last few.
const SLOW_ENOUGH: usize = 4;
const REMEMBERED: usize = 6;

pub struct Slowdown {
    usual: Duration,
    were_slow: VecDeque<bool>,
}

/// So long that once is enough.
pub fn stall(usual: Duration) -> Duration {
    usual * SLOW_FACTOR + STALL_MARGIN
}

impl Slowdown {
    pub fn from(usual: Duration) -> Self {
        Self { usual, were_slow: VecDeque::new() }
    }

    /// Says `slowed from 1 ms to 90 ms`, once that is so.
    pub fn note(&mut self, time: Duration) -> Option<String> {
        let is_slow = time > self.usual * SLOW_FACTOR + SLOW_MARGIN;
        self.were_slow.push_front(is_slow);
        self.were_slow.truncate(REMEMBERED);
        let stays_slow = self.were_slow.iter().filter(|slow| **slow).count() >= SLOW_ENOUGH;
        let has_stalled = time > stall(self.usual);
        let [usual, now] = [self.usual, time].map(|time| duration(time.as_secs_f64()));
        (stays_slow || has_stalled).then(|| format!("slowed from {usual} to {now}"))
    }
}
