//! Figures over the whole span of the report.

use std::collections::HashMap;
use std::time::Duration;

use itertools::Itertools;
use serde::Serialize;

use super::Utc;
use crate::analysis::diagnosis::{Diagnosis, Slice};
use crate::base::text::command_name;

const MOST_COMMANDS: usize = 6;
/// Below this share of the busiest command, a line would lie on the axis.
const LEAST_SHARE: f64 = 0.005;
const MEGABYTE: f64 = 1_048_576.0;
const BRIDGE: Duration = Duration::from_secs(3);

/// Every series has one value for each of `times`, which is none where nothing was read.
#[derive(Serialize)]
pub struct OverTime {
    pub times: Vec<Utc>,
    /// Calls a second on all nodes together: the busiest commands, and then `other`.
    pub commands: Vec<Series>,
    /// Over all the watched pools: connections in use, and threads waiting.
    pub pools: Vec<Series>,
    /// In milliseconds: the longest that rediag waited for any node.
    pub latency: Vec<Series>,
    /// In megabytes: the use and the limit of the node that is nearest to its limit.
    pub memory: Vec<Series>,
    /// Keys a second on all nodes together; empty if none was evicted.
    pub evictions: Vec<Series>,
    pub clients: Vec<Series>,
}

#[derive(Clone, Serialize)]
pub struct Series {
    pub name: String,
    pub values: Vec<Option<f64>>,
}

impl OverTime {
    pub fn of(diagnosis: &Diagnosis) -> Self {
        let slices = diagnosis.trends.complete();
        let gap = diagnosis.history.cadence().mul_f64(2.5);
        let mut points: Vec<(Utc, Option<&Slice>)> = Vec::new();
        for (position, slice) in slices.iter().enumerate() {
            let previous_end = position.checked_sub(1).map(|previous| slices[previous].end);
            let silence = previous_end.filter(|&end| end + gap < slice.start);
            points.extend(silence.map(|end| (Utc(end), None)));
            points.push((Utc(slice.start), Some(slice)));
        }
        let series = |name: &str, value: &dyn Fn(&Slice) -> Option<f64>| {
            let rounded = |value: f64| (value * 100.0).round() / 100.0;
            let values = points.iter().map(|(_, slice)| slice.and_then(value).map(rounded));
            Series { name: name.to_owned(), values: values.collect() }
        };
        let busiest = busiest(slices.iter().map(AsRef::as_ref), MOST_COMMANDS);
        let of_command =
            |name: &&str| series(&command_name(name), &|it| it.calls(|own| own == *name));
        let other = series("other", &|slice| slice.calls(|name| !busiest.contains(&name)));
        let commands = busiest.iter().map(of_command).chain([other]);
        let pools = [
            series("connections in use", &Slice::connections_in_use),
            series("threads waiting", &Slice::waiters),
        ];
        let pools = pools.map(|series| series.bridged(&points));
        Self {
            commands: worth_drawing(commands),
            pools: pools.into_iter().filter(|it| it.peak().is_some()).collect(),
            latency: worth_drawing([series("longest wait", &|it| it.longest_wait_ms)]),
            memory: worth_drawing([
                series("used", &|it| Some(it.fullest?.used / MEGABYTE)),
                series("limit", &|it| Some(it.fullest?.limit? / MEGABYTE)),
            ]),
            evictions: worth_drawing([series("evicted", &Slice::evictions)]),
            clients: worth_drawing([series("clients", &Slice::clients)]),
            times: points.into_iter().map(|(at, _)| at).collect(),
        }
    }
}

impl Series {
    pub fn peak(&self) -> Option<f64> {
        self.values.iter().flatten().copied().reduce(f64::max)
    }

    /// An agent keeps its own time, so it can miss a round without having been away.
    fn bridged(mut self, points: &[(Utc, Option<&Slice>)]) -> Self {
        let mut known: Option<(Utc, f64)> = None;
        for (value, &(at, _)) in self.values.iter_mut().zip(points) {
            match *value {
                Some(value) => known = Some((at, value)),
                None => *value = known.filter(|(then, _)| at.0 <= then.0 + BRIDGE).map(|it| it.1),
            }
        }
        self
    }
}

fn worth_drawing(series: impl IntoIterator<Item = Series>) -> Vec<Series> {
    series.into_iter().filter(|it| it.peak().is_some_and(|peak| peak > 0.0)).collect()
}

/// By their peaks, since a short flood matters more than its mean says.
pub fn busiest<'a>(slices: impl Iterator<Item = &'a Slice>, most: usize) -> Vec<&'a str> {
    let mut peaks = HashMap::<&str, f64>::new();
    for (name, rate) in slices.flat_map(Slice::commands).filter(|(_, rate)| *rate >= 0.005) {
        peaks.entry(name).and_modify(|peak| *peak = peak.max(rate)).or_insert(rate);
    }
    let least = peaks.values().copied().fold(0.0, f64::max) * LEAST_SHARE;
    peaks.retain(|_, peak| *peak >= least);
    let ranked = peaks.into_iter().sorted_by(|a, b| b.1.total_cmp(&a.1).then(a.0.cmp(b.0)));
    ranked.take(most).map(|(name, _)| name).collect()
}
