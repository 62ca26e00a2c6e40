//! When something happened, and how much of one thing happened during another.

use schemars::JsonSchema;
use serde::Serialize;

use super::clock::Timestamp;

/// An error is logged a little after its cause, and two hosts' clocks differ a little.
pub const SAME_TIME_MS: i64 = 3000;

/// A stretch of time, in milliseconds since 1970, and how often the thing happened in it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Moment {
    pub from_ms: i64,
    pub to_ms: i64,
    pub count: u64,
    /// How much earlier it may have begun, unseen.
    pub before_ms: i64,
    /// How much longer it may have been felt.
    pub after_ms: i64,
}

impl Moment {
    pub fn new(from: Timestamp, to: Timestamp, count: u64) -> Self {
        Self { from_ms: from.0, to_ms: to.0, count, before_ms: 0, after_ms: 0 }
    }
}

/// How many of `effects` fall in or next to `causes`. Those of a long moment are taken to be
/// spread evenly over it.
pub fn count_during(effects: &[Moment], causes: &[Moment]) -> f64 {
    let stretches = widened(causes);
    let mut count = 0.0;
    for effect in effects {
        let (from, to) = (effect.from_ms, effect.to_ms.max(effect.from_ms + 1));
        let first = stretches.partition_point(|&(_, end)| end <= from);
        let touching = stretches[first..].iter().take_while(|&&(start, _)| start < to);
        let covered: i64 = touching.map(|&(start, end)| end.min(to) - start.max(from)).sum();
        count += effect.count as f64 * covered as f64 / (to - from) as f64;
    }
    count
}

/// As [`count_during`], as a share of all of `effects`.
pub fn share_during(effects: &[Moment], causes: &[Moment]) -> f64 {
    let all: u64 = effects.iter().map(|effect| effect.count).sum();
    count_during(effects, causes) / all.max(1) as f64
}

/// In order, and with no two overlapping.
fn widened(moments: &[Moment]) -> Vec<(i64, i64)> {
    let ends = moments.iter().map(|it| (it.from_ms - it.before_ms, it.to_ms + it.after_ms));
    let mut ends: Vec<_> =
        ends.map(|(from, to)| (from - SAME_TIME_MS, to + SAME_TIME_MS)).collect();
    ends.sort_unstable();
    let mut stretches: Vec<(i64, i64)> = Vec::new();
    for (from, to) in ends {
        match stretches.last_mut() {
            Some((_, end)) if from <= *end => *end = to.max(*end),
            _ => stretches.push((from, to)),
        }
    }
    stretches
}

#[cfg(test)]
mod tests {
    use super::*;

    fn seconds(from: i64, to: i64, count: u64) -> Moment {
        Moment::new(Timestamp(from * 1000), Timestamp(to * 1000), count)
    }

    #[test]
    fn an_effect_counts_once_and_only_as_far_as_it_is_covered() {
        let causes = [seconds(104, 107, 1), seconds(103, 105, 1)];
        assert_eq!(count_during(&[seconds(104, 105, 7), seconds(111, 112, 9)], &causes), 7.0);
        assert_eq!(count_during(&[seconds(100, 200, 50)], &causes), 5.0);
        assert_eq!(share_during(&[seconds(109, 109, 1)], &causes), 1.0);
    }
}
