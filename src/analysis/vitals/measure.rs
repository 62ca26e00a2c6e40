//! What each vital sign is, and how much of a change in it means something.

use std::sync::Arc;

use serde::Serialize;

use crate::analysis::history::interval::Interval;
use crate::analysis::history::node::NodeHistory;
use crate::analysis::history::readings::{Levels, Work};
use crate::analysis::median::median;

/// Of fewer reads than this, the share that hit is chance.
const LEAST_LOOKUPS: f64 = 5.0;
/// Samples further apart than this are not of one moment.
const SAME_ROUND_SECONDS: f64 = 0.5;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "lowercase")]
pub enum Vital {
    Memory,
    Clients,
    Blocked,
    #[strum(to_string = "commands/s")]
    Commands,
    #[strum(to_string = "CPU")]
    Cpu,
    #[strum(to_string = "hit ratio")]
    HitRatio,
    #[strum(to_string = "evictions/s")]
    Evictions,
    #[strum(to_string = "replica lag")]
    Lag,
    #[strum(to_string = "round trip")]
    RoundTrip,
}

/// Two figures differ if one is `factor` times the other, and `least` more.
#[derive(Clone, Copy)]
pub struct Tolerance {
    pub factor: f64,
    pub least: f64,
}

impl Vital {
    pub const ALL: [Self; 9] = [
        Self::Memory,
        Self::Clients,
        Self::Blocked,
        Self::Commands,
        Self::Cpu,
        Self::HitRatio,
        Self::Evictions,
        Self::Lag,
        Self::RoundTrip,
    ];

    /// Over some of a node's intervals. Lag is in bytes, and needs the `primary`.
    pub fn over(self, intervals: &[&Interval], primary: Option<&NodeHistory>) -> Option<f64> {
        let seconds: f64 = intervals.iter().map(|it| it.seconds).sum();
        let sum = |part: fn(&Work) -> f64| {
            intervals.iter().map(|it| part(&it.work)).sum::<f64>().max(0.0)
        };
        let rate = |part: fn(&Work) -> f64| (seconds > 0.0).then(|| sum(part) / seconds);
        match self {
            Self::Commands => rate(|work| work.calls),
            Self::Cpu => rate(|work| work.cpu_seconds),
            Self::Evictions => rate(|work| work.evictions),
            Self::HitRatio => {
                let (hits, misses) = (sum(|work| work.hits), sum(|work| work.misses));
                (hits + misses >= LEAST_LOOKUPS).then(|| hits / (hits + misses))
            }
            Self::RoundTrip => median(intervals.iter().filter_map(|it| it.round_trip_ms)),
            Self::Lag => median(intervals.iter().filter_map(|it| lag(it, primary))),
            _ => median(intervals.iter().filter_map(|it| self.level(&it.levels))),
        }
    }

    /// For those that one sample shows.
    pub fn level(self, levels: &Levels) -> Option<f64> {
        match self {
            Self::Memory => levels.memory,
            Self::Clients => levels.clients,
            Self::Blocked => levels.blocked,
            Self::Lag => levels.unacknowledged,
            _ => None,
        }
    }

    /// Between a node's present and its recent past.
    pub fn tolerance_over_time(self) -> Tolerance {
        match self {
            Self::Memory => Tolerance { factor: 1.01, least: 524_288.0 },
            Self::Clients => Tolerance { factor: 1.1, least: 3.0 },
            Self::HitRatio => Tolerance { factor: 1.0, least: 0.05 },
            Self::RoundTrip => self.tolerance_among_peers(),
            _ => Tolerance { factor: 1.3, least: self.tolerance_among_peers().least / 2.0 },
        }
    }

    pub fn tolerance_among_peers(self) -> Tolerance {
        let (factor, least) = match self {
            Self::Memory => (1.5, 4_194_304.0),
            Self::Clients => (2.0, 20.0),
            Self::Blocked => (3.0, 5.0),
            Self::Commands => (2.0, 50.0),
            Self::Cpu => (2.0, 0.1),
            // It is the shares of misses that are compared.
            Self::HitRatio => (1.5, 0.15),
            Self::Evictions => (3.0, 2.0),
            Self::Lag => (3.0, 262_144.0),
            Self::RoundTrip => (3.0, 5.0),
        };
        Tolerance { factor, least }
    }
}

impl Tolerance {
    pub fn is_above(self, figure: f64, other: f64) -> bool {
        figure > other * self.factor && figure - other >= self.least
    }
}

/// The two nodes are not read in the same instant, and what was written in between is no lag.
fn lag(interval: &Interval, primary: Option<&NodeHistory>) -> Option<f64> {
    if !interval.is_on_replica {
        return interval.levels.unacknowledged;
    }
    let apart = |other: &Arc<Interval>| other.at.seconds_since(interval.at);
    let theirs = &primary?.intervals;
    let nearest = theirs.get(theirs.partition_point(|it| apart(it) < -SAME_ROUND_SECONDS))?;
    let written_between = apart(nearest).max(0.0) * nearest.work.replicated_bytes / nearest.seconds;
    let behind = nearest.levels.offset? - interval.levels.offset? - written_between;
    Some(behind.max(0.0).round()).filter(|_| apart(nearest) < SAME_ROUND_SECONDS)
}
