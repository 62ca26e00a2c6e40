//! How much of the time applications are kept from running.

use std::time::Duration;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::Serialize;

use super::ratio;
use crate::analysis::history::History;
use crate::analysis::history::process::ProcessHistory;
use crate::evidence::process::Usage;

/// Longer than the window of other rates, since a collection is counted only when it has ended.
const SPAN: Duration = Duration::from_secs(10);
/// One second is too easily a burst.
const LEAST_READINGS: usize = 3;

#[derive(Serialize, JsonSchema)]
pub struct Starvation {
    /// The watched processes whose use of their host has been read a few times.
    pub applications: Vec<Starved>,
    /// rediag's own median round trip to the slowest node; none if no node answers.
    pub round_trip_ms: Option<f64>,
}

#[derive(Serialize, JsonSchema)]
pub struct Starved {
    pub source: String,
    pub name: String,
    /// How many seconds the shares cover: up to about 10.
    pub seconds: f64,
    /// The cores that it used.
    pub cpu_share: Option<f64>,
    /// Seconds a second for which its control group was throttled. The kernel adds up the CPUs,
    /// so it can be above 1. None if no control group reports it.
    pub throttled_share: Option<f64>,
    /// The share of the time spent in a JVM's collection pauses; none if that is not known.
    pub gc_share: Option<f64>,
    /// The most pause time that ended between two readings.
    pub worst_gc_ms: u64,
    pub readings: usize,
    /// The readings that found it stopped by a signal or a debugger.
    pub stopped_readings: usize,
    pub resident_bytes: Option<u64>,
}

pub fn of(history: &History) -> Starvation {
    let live = history.processes.iter().filter(|(_, process)| process.lost.is_none());
    let round_trips =
        history.answering().filter_map(|(_, node)| node.usual_round_trip_ms(history.now));
    Starvation {
        applications: live.filter_map(of_process).collect(),
        round_trip_ms: round_trips.max_by(f64::total_cmp),
    }
}

fn of_process((source, process): (&String, &ProcessHistory)) -> Option<Starved> {
    let latest = process.usage.back()?;
    // An agent on a crowded host reads seldom, so there may be too few within the span.
    let within_span = process.usage.iter().filter(|it| it.at >= latest.at - SPAN).count();
    let count = within_span.max(LEAST_READINGS);
    let readings = process.usage.range(process.usage.len().checked_sub(count)?..).collect_vec();
    let seconds = latest.at.seconds_since(readings[0].at);
    let steps = |counter: fn(&Usage) -> Option<u64>| {
        let totals = readings.iter().filter_map(move |it| counter(&it.value));
        totals.tuple_windows().map(|(before, after)| after.saturating_sub(before))
    };
    let share = |counter| {
        let total_ms = steps(counter).reduce(u64::saturating_add)?;
        Some(ratio(total_ms as f64 / 1000.0, seconds))
    };
    Some(Starved {
        source: source.clone(),
        name: process.identity.name.clone(),
        seconds,
        cpu_share: share(|usage| usage.cpu_ms),
        throttled_share: share(|usage| usage.throttled_ms),
        gc_share: share(|usage| usage.gc_ms).map(|share| share.min(1.0)),
        worst_gc_ms: steps(|usage| usage.gc_ms).max().unwrap_or(0),
        readings: count,
        stopped_readings: readings.iter().filter(|it| it.value.stopped).count(),
        resident_bytes: latest.value.resident_bytes,
    })
}
