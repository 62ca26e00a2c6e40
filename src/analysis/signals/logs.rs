//! The errors that applications logged, by kind.

use std::cmp::Reverse;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::Serialize;

use super::lookup::Lookup;
use crate::analysis::history::History;
use crate::base::clock::Timestamp;
use crate::base::moments::Moment;
use crate::evidence::logs::{ErrorKind, LogErrors, interval_lengths};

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
    /// What a log did not say of these times: `zone`, `year`, `day_and_month` or `date`.
    pub time_guess: Option<String>,
    /// For how long before the first no timeout had been logged; none if there had been none.
    pub seconds_after_timeout: Option<f64>,
    /// By their names in the file of phrases, the measurements that a library wrote into them.
    pub figures: Lookup<Figure>,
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
    /// From the first to the last.
    pub seconds: f64,
}

#[derive(Serialize, JsonSchema)]
pub struct TypeErrors {
    /// An exception's class or an error's code; none where the log gives neither.
    pub name: Option<String>,
    pub count: u64,
    /// As for the whole kind.
    pub seconds_after_timeout: Option<f64>,
}

/// From a sample of the errors. Both numbers are 0 if none had the measurement.
#[derive(Serialize, JsonSchema)]
pub struct Figure {
    pub all: Vec<f64>,
    pub median: f64,
    pub most: f64,
}

#[derive(Serialize, JsonSchema)]
pub struct Period {
    /// When it starts.
    pub from: String,
    pub count: u64,
}

/// In the order of [`crate::evidence::logs::ErrorKind`], which has causes before their symptoms.
pub fn of(history: &History) -> Vec<LoggedErrors> {
    let all = history.log_errors.iter().flatten();
    let is_timeout =
        |it: &&LogErrors| matches!(it.kind, ErrorKind::Timeout | ErrorKind::ReadFailed);
    let timeouts = all.clone().filter(is_timeout).flat_map(moments).collect_vec();
    let by_kind = all.into_group_map_by(|series| series.kind).into_iter();
    by_kind.sorted_by_key(|(kind, _)| *kind).map(|(_, series)| summed(&series, &timeouts)).collect()
}

fn summed(series: &[&LogErrors], timeouts: &[Moment]) -> LoggedErrors {
    let span = span_of(series);
    let (period_seconds, periods) = span.map(|span| periods(series, span)).unwrap_or_default();
    LoggedErrors {
        kind: series[0].kind.to_string(),
        count: count_of(series),
        libraries: series.iter().filter_map(|it| it.library.clone()).unique().collect(),
        types: types(series, timeouts),
        nodes: nodes(series),
        first: span.map(|(first, _)| first.rfc3339()),
        last: span.map(|(_, last)| last.rfc3339()),
        time_guess: series.iter().filter_map(|it| it.guess).max().map(|guess| guess.to_string()),
        seconds_after_timeout: seconds_after(timeouts, series),
        figures: figures(series),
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

fn nodes(series: &[&LogErrors]) -> Vec<NodeErrors> {
    let mut nodes = Vec::new();
    for (address, series) in commonest(series, |it| it.node.clone()) {
        let Some(address) = address else { continue };
        let seconds = span_of(&series).map_or(0.0, |(first, last)| last.seconds_since(first));
        nodes.push(NodeErrors { address, count: count_of(&series), seconds });
    }
    nodes
}

fn types(series: &[&LogErrors], timeouts: &[Moment]) -> Vec<TypeErrors> {
    let mut types = Vec::new();
    if !series[0].kind.is_known() {
        for (name, series) in commonest(series, |it| it.class.clone()) {
            let seconds_after_timeout = seconds_after(timeouts, &series);
            types.push(TypeErrors { name, count: count_of(&series), seconds_after_timeout });
        }
    }
    types
}

/// Grouped by name, the largest group first.
fn commonest<'a>(
    series: &[&'a LogErrors],
    name_of: fn(&LogErrors) -> Option<String>,
) -> Vec<(Option<String>, Vec<&'a LogErrors>)> {
    let groups = series.iter().copied().into_group_map_by(|it| name_of(it)).into_iter();
    groups.sorted_by_cached_key(|(name, group)| (Reverse(count_of(group)), name.clone())).collect()
}

fn count_of(series: &[&LogErrors]) -> u64 {
    series.iter().map(|it| it.count).sum()
}

fn span_of(series: &[&LogErrors]) -> Option<(Timestamp, Timestamp)> {
    series.iter().filter_map(|it| it.span).flat_map(<[Timestamp; 2]>::from).minmax().into_option()
}

/// From the last of the moments that began no later than the first error.
fn seconds_after(moments: &[Moment], series: &[&LogErrors]) -> Option<f64> {
    let (first, _) = span_of(series)?;
    let latest = moments.iter().filter(|it| it.from_ms <= first.0).map(|it| it.to_ms).max()?;
    Some(first.seconds_since(Timestamp(latest)).max(0.0))
}

fn figures(series: &[&LogErrors]) -> Lookup<Figure> {
    let figures = series.iter().map(|it| it.figures.clone()).collect_vec();
    Lookup::new(move |name| {
        let all = figures.iter().filter_map(|it| it.get(name)).flatten().copied().collect_vec();
        let sorted = all.iter().copied().sorted_by(f64::total_cmp).collect_vec();
        let median = sorted.get(sorted.len() / 2).copied().unwrap_or_default();
        Figure { all, median, most: sorted.last().copied().unwrap_or_default() }
    })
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
