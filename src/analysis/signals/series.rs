//! A quantity over time, summed over nodes, and how two of them move together.

use crate::analysis::history::History;
use crate::analysis::history::interval::Interval;
use crate::analysis::history::node::NodeHistory;

/// A counter that rests for this long has stopped rising.
const LONGEST_REST_SECONDS: f64 = 1.5;

/// One point for each of the last `length` rounds, oldest first; none where no node has one.
pub fn of<'a>(
    history: &History,
    nodes: impl Iterator<Item = &'a NodeHistory>,
    length: usize,
    measure: impl Fn(&Interval) -> f64,
) -> Vec<Option<f64>> {
    of_each(history, nodes, length, &[measure]).remove(0)
}

/// As [`of`] for each measure, but a large cluster's intervals are fetched from memory only once.
pub fn of_each<'a>(
    history: &History,
    nodes: impl Iterator<Item = &'a NodeHistory>,
    length: usize,
    measures: &[impl Fn(&Interval) -> f64],
) -> Vec<Vec<Option<f64>>> {
    let newest = newest_whole_round(history);
    let mut all = vec![vec![None; length]; measures.len()];
    for node in nodes {
        let mut last_age = None;
        for interval in node.intervals.iter().rev() {
            let Ok(age) = usize::try_from(newest - history.round_of(interval.at)) else { continue };
            if age >= length {
                break;
            }
            // After a stall two samples can land in one round, and rates must not be added twice.
            if last_age.replace(age) == Some(age) {
                continue;
            }
            for (points, measure) in all.iter_mut().zip(measures) {
                *points[length - 1 - age].get_or_insert(0.0) += measure(interval);
            }
        }
    }
    all
}

pub fn calls_per_second(interval: &Interval, commands: &[&str]) -> f64 {
    let calls = commands.iter().fold(0.0, |sum, command| sum + interval.command(command).calls);
    calls.max(0.0) / interval.seconds
}

/// The largest rise per second. Samples closer than a second would make a spike of any event.
pub fn peak<'a>(intervals: impl Iterator<Item = &'a Interval>, field: &str) -> f64 {
    let rates = intervals.map(|interval| interval.change(field) / interval.seconds.max(1.0));
    rates.fold(0.0, f64::max)
}

/// From the start of the counter's present run to its last rise. The intervals come newest first.
pub fn seconds_rising<'a>(intervals: impl Iterator<Item = &'a Interval>, field: &str) -> f64 {
    let (mut run, mut rest) = (0.0, 0.0);
    for interval in intervals {
        if interval.change(field) > 0.0 {
            run += interval.seconds + if run > 0.0 { rest } else { 0.0 };
            rest = 0.0;
        } else {
            rest += interval.seconds;
        }
        if rest > LONGEST_REST_SECONDS {
            break;
        }
    }
    run
}

/// Pearson's coefficient, and the number of points behind it. None if either series is flat.
pub fn correlation(left: &[Option<f64>], right: &[Option<f64>]) -> (Option<f64>, usize) {
    let pairs: Vec<(f64, f64)> =
        left.iter().zip(right).filter_map(|(left, right)| left.zip(*right)).collect();
    let mean = |part: &dyn Fn(f64, f64) -> f64| {
        pairs.iter().map(|&(left, right)| part(left, right)).sum::<f64>() / pairs.len() as f64
    };
    let (left_mean, right_mean) = (mean(&|left, _| left), mean(&|_, right| right));
    let covariance = mean(&|left, right| (left - left_mean) * (right - right_mean));
    let spread = (mean(&|left, _| (left - left_mean).powi(2))
        * mean(&|_, right| (right - right_mean).powi(2)))
    .sqrt();
    ((pairs.len() >= 3 && spread > 1e-9).then(|| covariance / spread), pairs.len())
}

/// The distance from the lowest point to the highest, as a share of the highest.
pub fn swing(series: &[Option<f64>]) -> f64 {
    let highest = series.iter().flatten().copied().fold(0.0, f64::max);
    let lowest = series.iter().flatten().copied().fold(highest, f64::min);
    super::ratio(highest - lowest, highest)
}

/// A round that some nodes have yet to answer would look like a fall in traffic.
fn newest_whole_round(history: &History) -> i64 {
    let present = history.round_of(history.now);
    let rounds =
        history.answering().filter_map(|(_, node)| Some(history.round_of(node.info.as_ref()?.at)));
    rounds.min().unwrap_or(present).max(present - 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_survives_one_quiet_second_and_not_two() {
        let lasted = |newest_first: &[f64]| {
            let interval = |&change: &f64| {
                let changes = vec![("errors".into(), change)];
                Interval { seconds: 1.0, changes, ..Interval::default() }
            };
            seconds_rising(newest_first.iter().map(interval).collect::<Vec<_>>().iter(), "errors")
        };
        assert_eq!(lasted(&[0.0, 4.0, 0.0, 9.0, 0.0, 0.0, 7.0]), 3.0);
        assert_eq!(lasted(&[0.0, 0.0, 9.0, 9.0]), 0.0);
    }

    #[test]
    fn correlation_skips_gaps_and_knows_nothing_of_flat_series() {
        let rising = [Some(1.0), None, Some(2.0), Some(4.0)];
        let (in_step, points) =
            correlation(&rising, &[Some(10.0), Some(99.0), Some(20.0), Some(40.0)]);
        assert!(in_step.unwrap() > 0.999 && points == 3);
        assert_eq!(correlation(&rising, &[Some(5.0); 4]).0, None);
        assert_eq!(swing(&rising), 0.75);
    }
}
