//! From rounds to a verdict.
//!
//! Rounds are compared in pairs that ran one after the other, so that a drift in the cluster's
//! load falls on both. A difference must be consistent, by a sign test, and large enough to matter.

use std::time::Duration;

use hdrhistogram::Histogram;

use super::guard::Traffic;
use super::round::Round;
use crate::base::text::{counted, duration, number};
use crate::evidence::verification::{Arm, Verdict};

/// The chance that equal patterns would split their pairs so unevenly.
const MOST_CHANCE: f64 = 0.01;
/// Fewer pairs cannot reach that chance, even if one side wins them all.
const LEAST_PAIRS: usize = 8;
const LEAST_RATIO: f64 = 1.15;

/// One side's rounds.
pub struct Tally {
    nanoseconds: Histogram<u64>,
    medians: Vec<Option<Duration>>,
    running: Duration,
    errors: u64,
    most_stuck: u64,
    deadlocks: usize,
    traffic: Traffic,
}

impl Default for Tally {
    fn default() -> Self {
        Self {
            nanoseconds: Histogram::new(3).expect("three digits is a precision that it supports"),
            medians: Vec::new(),
            running: Duration::ZERO,
            errors: 0,
            most_stuck: 0,
            deadlocks: 0,
            traffic: Traffic::default(),
        }
    }
}

impl Tally {
    pub fn add(&mut self, round: &Round, traffic: Traffic) {
        for latency in round.latencies.iter() {
            self.nanoseconds += latency.as_nanos() as u64;
        }
        self.medians.push(round.median());
        self.running += round.running;
        self.errors += round.errors;
        self.most_stuck = self.most_stuck.max(round.stuck);
        self.deadlocks += usize::from(round.stuck > 0);
        let Traffic { counted, own, span, socket_reads, .. } = &mut self.traffic;
        for (totals, more) in [(counted, traffic.counted), (own, traffic.own)] {
            for (name, calls) in more {
                *totals.entry(name).or_default() += calls;
            }
        }
        *socket_reads += traffic.socket_reads;
        *span += traffic.span;
    }

    pub fn arm(&self, pattern: String) -> Arm {
        let calls = self.nanoseconds.len();
        Arm {
            pattern,
            p50_ms: self.seconds_at(0.5).map(|seconds| seconds * 1e3),
            p99_ms: self.seconds_at(0.99).map(|seconds| seconds * 1e3),
            per_second: if calls == 0 { 0.0 } else { calls as f64 / self.running.as_secs_f64() },
            calls,
            errors: self.errors,
            stuck: self.most_stuck,
            commands: self.traffic.counted.clone(),
            own_commands: self.traffic.own.clone(),
            socket_reads: self.traffic.socket_reads,
            counted_seconds: self.traffic.span.as_secs_f64(),
        }
    }

    fn seconds_at(&self, quantile: f64) -> Option<f64> {
        let latencies = &self.nanoseconds;
        (!latencies.is_empty()).then(|| latencies.value_at_quantile(quantile) as f64 / 1e9)
    }
}

/// The verdict, and its grounds in a sentence. Errors before the repair are not held against the
/// faulty pattern, since its imitation follows no redirect.
pub fn judge(before: &Tally, after: &Tally) -> (Verdict, String) {
    if after.errors > before.errors || after.most_stuck > before.most_stuck {
        let failed = counted((after.errors + after.most_stuck) as usize, "call");
        return (Verdict::Worse, format!("With the repair, {failed} failed or never finished."));
    }
    if before.most_stuck > 0 && after.most_stuck == 0 && !after.nanoseconds.is_empty() {
        let grounds = format!(
            "The faulty pattern deadlocked in {} of {}, with up to {} stuck; with the repair \
             every call finished.",
            before.deadlocks,
            counted(before.medians.len(), "round"),
            counted(before.most_stuck as usize, "caller"),
        );
        return (Verdict::Fixed, grounds);
    }
    by_latency(before, after)
}

fn by_latency(before: &Tally, after: &Tally) -> (Verdict, String) {
    let ratio = |(before, after): (&Option<Duration>, &Option<Duration>)| {
        Some((*before)?.div_duration_f64((*after)?))
    };
    let ratios: Vec<f64> = before.medians.iter().zip(&after.medians).filter_map(ratio).collect();
    let (pairs, wins) = (ratios.len(), ratios.iter().filter(|ratio| **ratio > 1.0).count());
    let (Some(slow), Some(fast), LEAST_PAIRS..) =
        (before.seconds_at(0.5), after.seconds_at(0.5), pairs)
    else {
        let pairs = counted(pairs, "pair");
        return (
            Verdict::NoChange,
            format!(
                "Only {pairs} of rounds fitted under the caps, too few to show a \
                 difference; run for longer."
            ),
        );
    };
    let is_consistent = chance_of_split(wins, pairs) <= MOST_CHANCE;
    let (verdict, finding) = match slow / fast {
        gain if is_consistent && 2 * wins > pairs && gain >= LEAST_RATIO => {
            (Verdict::Fixed, format!("The repair is {} times as fast", number(gain)))
        }
        gain if is_consistent && 2 * wins < pairs && 1.0 / gain >= LEAST_RATIO => {
            (Verdict::Worse, format!("The repair takes {} times as long", number(1.0 / gain)))
        }
        _ => (
            Verdict::NoChange,
            "The difference is within the noise, or too small to matter".to_owned(),
        ),
    };
    let (slow, fast) = (duration(slow), duration(fast));
    (
        verdict,
        format!(
            "{finding}: the median call took {slow} before and {fast} after, and was faster \
             in {wins} of {pairs} pairs of rounds."
        ),
    )
}

/// Two-sided. It sums logarithms, since a half to the power of a long run's pairs is too small.
fn chance_of_split(wins: usize, pairs: usize) -> f64 {
    let mut log_term = -(pairs as f64) * 2_f64.ln();
    let mut tail = 0.0;
    for count in 0..=wins.min(pairs - wins) {
        tail += log_term.exp();
        log_term += ((pairs - count) as f64 / (count + 1) as f64).ln();
    }
    2.0 * tail
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tally(microseconds: impl IntoIterator<Item = u64>) -> Tally {
        let mut tally = Tally::default();
        for latency in microseconds.into_iter().map(Duration::from_micros) {
            tally.add(&Round { latencies: vec![latency], ..Round::default() }, Traffic::default());
        }
        tally
    }

    #[test]
    fn only_a_consistent_and_large_difference_counts() {
        let verdict = |before: &[u64], after: &[u64]| {
            judge(&tally(before.to_vec()), &tally(after.to_vec())).0
        };
        assert_eq!(verdict(&[200; 8], &[100; 8]), Verdict::Fixed);
        assert_eq!(verdict(&[100; 2000], &[200; 2000]), Verdict::Worse);
        assert_eq!(verdict(&[200; 7], &[100; 7]), Verdict::NoChange);
        assert_eq!(verdict(&[105; 50], &[100; 50]), Verdict::NoChange);
        assert_eq!(verdict(&[200; 9], &[100, 100, 300].repeat(3)), Verdict::NoChange);
    }

    #[test]
    fn wild_noise_is_seldom_taken_for_a_difference() {
        let mut random = fastrand::Rng::with_seed(7);
        let mut noisy = || tally((0..20).map(|_| random.u64(100..2000)).collect::<Vec<_>>());
        let misjudged = (0..200).filter(|_| judge(&noisy(), &noisy()).0 != Verdict::NoChange);
        assert!(misjudged.count() <= 2);
    }
}
