//! The errors that applications logged, by kind.

use std::cmp::Reverse;
use std::hash::Hash;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::Serialize;

use crate::analysis::history::History;
use crate::base::clock::Timestamp;
use crate::base::moments::Moment;
use crate::evidence::logs::{LogErrors, interval_lengths};

const MOST_PERIODS: usize = 8;

/// All errors of one kind.
#[derive(Serialize, JsonSchema)]
pub struct LoggedErrors {
    /// `pool_wait`, `timeout`, `connect_failed`, `out_of_memory` and so on. Errors that no rule
    /// knows are `unrecognised` if they are about Redis, and otherwise `other`.
    pub kind: String,
    pub count: u64,
    /// The client libraries that raised them, where the log says.
    pub libraries: Vec<String>,
    /// The types of errors that no rule knows, the commonest first.
    pub types: Vec<TypeErrors>,
    /// The nodes that they name, the most often named first.
    pub nodes: Vec<NodeErrors>,
    /// When the first was logged; none if the log has no times.
    pub first: Option<String>,
    pub last: Option<String>,
    /// Counts in equal periods, oldest first, leaving out the empty ones.
    pub periods: Vec<Period>,
    /// The length of those periods.
    pub period_seconds: i64,
    /// When they were logged, as exactly as that was kept.
    pub moments: Vec<Moment>,
}

#[derive(Serialize, JsonSchema)]
pub struct NodeErrors {
    pub address: String,
    pub count: u64,
}

#[derive(Serialize, JsonSchema)]
pub struct TypeErrors {
    /// An exception's class or an error's code; none where the log gives neither.
    pub name: Option<String>,
    pub count: u64,
}

#[derive(Serialize, JsonSchema)]
pub struct Period {
    /// When it starts.
    pub from: String,
    pub count: u64,
}

/// In the order of [`crate::evidence::logs::ErrorKind`], which has causes before their symptoms.
pub fn of(history: &History) -> Vec<LoggedErrors> {
    let by_kind = history.log_errors.iter().flatten().into_group_map_by(|series| series.kind);
    by_kind
        .into_iter()
        .sorted_by_key(|(kind, _)| *kind)
        .map(|(_, series)| summed(&series))
        .collect()
}

fn summed(series: &[&LogErrors]) -> LoggedErrors {
    let nodes = commonest(series.iter().filter_map(|it| Some((it.node.clone()?, it.count))));
    let unknown = series.iter().filter(|it| !it.kind.is_known());
    let types = commonest(unknown.map(|it| (it.class.clone(), it.count)));
    let ends = series.iter().filter_map(|it| it.span).flat_map(<[Timestamp; 2]>::from);
    let span = ends.minmax().into_option();
    let (period_seconds, periods) = span.map(|span| periods(series, span)).unwrap_or_default();
    LoggedErrors {
        kind: series[0].kind.to_string(),
        count: series.iter().map(|it| it.count).sum(),
        libraries: series.iter().filter_map(|it| it.library.clone()).unique().collect(),
        types: types.map(|(name, count)| TypeErrors { name, count }).collect(),
        nodes: nodes.map(|(address, count)| NodeErrors { address, count }).collect(),
        first: span.map(|(first, _)| first.rfc3339()),
        last: span.map(|(_, last)| last.rfc3339()),
        periods,
        period_seconds,
        moments: series.iter().flat_map(|it| moments(it)).collect(),
    }
}

fn moments(series: &LogErrors) -> impl Iterator<Item = Moment> {
    let (first, last) = series.span.unwrap_or_default();
    series.over_time.iter().map(move |&(start, count)| {
        let end = Timestamp(start.0 + series.interval_seconds * 1000);
        Moment::new(start.max(first), end.min(last), count)
    })
}

/// The counts summed by name, the largest first.
fn commonest<Name: Ord + Hash>(
    counts: impl Iterator<Item = (Name, u64)>,
) -> std::vec::IntoIter<(Name, u64)> {
    let sums = counts.into_grouping_map().sum();
    sums.into_iter().sorted().sorted_by_key(|(_, count)| Reverse(*count))
}

fn periods(series: &[&LogErrors], (first, last): (Timestamp, Timestamp)) -> (i64, Vec<Period>) {
    let finest = series.iter().map(|it| it.interval_seconds).max().unwrap_or(1);
    let counts = |seconds: i64| {
        let points = series.iter().flat_map(|it| &it.over_time);
        points
            .map(|(at, count)| (at.0 / 1000 / seconds * seconds, *count))
            .into_grouping_map()
            .sum()
    };
    let mut lengths = interval_lengths().filter(|&seconds| seconds >= finest);
    let seconds = lengths.find(|&seconds| counts(seconds).len() <= MOST_PERIODS).unwrap_or(finest);
    let is_one_day = first.0 / 86_400_000 == last.0 / 86_400_000;
    let period = |(start, count): (i64, u64)| {
        let start = Timestamp(start * 1000);
        Period { from: if is_one_day { start.time_of_day() } else { start.rfc3339() }, count }
    };
    (seconds, counts(seconds).into_iter().sorted().map(period).collect())
}
