//! How long a node is left alone after a batch of commands.

use std::time::Duration;

/// The node rests this many times as long as a batch took, so its share is at most a fifth.
const BATCHES_OF_REST: u32 = 4;
/// A timer cannot keep a shorter rest, so it is saved up.
const LEAST_REST: Duration = Duration::from_millis(4);
const LONGEST_REST: Duration = Duration::from_secs(2);
/// A batch has worsened when it takes this long, and several times as long as the best.
const SLOW: Duration = Duration::from_millis(25);
const MOST_BACKOFF: u32 = 8;
const BACKOFF_WHEN_SHORT_OF_CPU: u32 = 4;

pub struct Pace {
    best: Option<Duration>,
    backoff: u32,
    least_backoff: u32,
    owed: Duration,
}

impl Pace {
    pub fn new(is_short_of_cpu: bool) -> Self {
        let least_backoff = if is_short_of_cpu { BACKOFF_WHEN_SHORT_OF_CPU } else { 1 };
        Self { best: None, backoff: least_backoff, least_backoff, owed: Duration::ZERO }
    }

    pub fn rest_after(&mut self, took: Duration) -> Duration {
        let best = *self.best.insert(self.best.map_or(took, |best| best.min(took)));
        let has_worsened = took > SLOW && took > best * 5;
        self.backoff = if has_worsened { self.backoff * 2 } else { self.backoff / 2 };
        self.backoff = self.backoff.clamp(self.least_backoff, MOST_BACKOFF);
        self.owed += took * BATCHES_OF_REST * self.backoff;
        if self.owed < LEAST_REST {
            return Duration::ZERO;
        }
        std::mem::take(&mut self.owed).min(LONGEST_REST)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rests<const COUNT: usize>(mut pace: Pace, batches_us: [u64; COUNT]) -> [u128; COUNT] {
        batches_us.map(|us| pace.rest_after(Duration::from_micros(us)).as_millis())
    }

    #[test]
    fn the_rest_grows_while_the_node_is_slow_and_shrinks_when_it_recovers() {
        let batches = [1, 2, 30, 30, 30, 30, 2, 2, 2].map(|ms| ms * 1000);
        assert_eq!(rests(Pace::new(false), batches), [4, 8, 240, 480, 960, 960, 32, 16, 8]);
    }

    #[test]
    fn short_rests_are_saved_up_and_a_busy_node_gets_longer_ones() {
        assert_eq!(rests(Pace::new(false), [250; 5]), [0, 0, 0, 4, 0]);
        assert_eq!(rests(Pace::new(true), [250; 5]), [4; 5]);
    }
}
