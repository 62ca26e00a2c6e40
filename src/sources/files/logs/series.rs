//! Errors counted by kind, library, type, node and time, in constant memory.

use std::collections::BTreeMap;

use super::entry::Entry;
use crate::base::clock::Timestamp;
use crate::evidence::logs::{ErrorKind, LogErrors, interval_lengths};
use crate::sources::files::text::time::{Order, WrittenTime};

/// Past these, nodes and types go unnamed, intervals get longer, and fewer entries give figures.
const MOST_SERIES: usize = 2048;
pub const MOST_INTERVALS: usize = 256;
const MOST_READINGS: usize = 16;

/// An empty class or node is an unknown one.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct SeriesKey {
    pub kind: ErrorKind,
    pub node: String,
    pub class: String,
    pub library: Option<&'static str>,
    pub kind_if_redis: Option<ErrorKind>,
}

pub struct Counts {
    series: BTreeMap<SeriesKey, Series>,
    /// A buffer.
    key: SeriesKey,
}

#[derive(Default)]
struct Series {
    count: u64,
    times: Times,
    /// The same with day and month the other way round, once a date could be read so.
    in_unusual_order: Option<Times>,
    readings: Readings,
}

#[derive(Clone, Default)]
pub struct Times {
    interval_seconds: i64,
    span: Option<(Timestamp, Timestamp)>,
    /// Counts by the second at which each interval starts.
    pub intervals: BTreeMap<i64, u64>,
}

/// The figures of entries that are spread evenly over the log.
#[derive(Default)]
struct Readings {
    kept: Vec<Vec<(&'static str, f64)>>,
    seen: u64,
    /// One entry in two to this power is kept.
    halvings: u32,
}

impl Default for Counts {
    fn default() -> Self {
        let (node, class) = Default::default();
        let key =
            SeriesKey { kind: ErrorKind::Other, node, class, library: None, kind_if_redis: None };
        Self { series: BTreeMap::new(), key }
    }
}

impl Counts {
    pub fn add(&mut self, kind: ErrorKind, entry: &Entry, time: Option<WrittenTime>) {
        entry.describe(kind, &mut self.key);
        if let Some(series) = self.series.get_mut(&self.key) {
            return series.add(entry, time);
        }
        if self.series.len() >= MOST_SERIES {
            self.key.node.clear();
            self.key.class.clear();
        }
        self.series.entry(self.key.clone()).or_default().add(entry, time);
    }

    pub fn keys(&self) -> impl Iterator<Item = &SeriesKey> {
        self.series.keys()
    }

    /// `is_unusual` is the order in which ambiguous days and months are read.
    pub fn summarised(self, is_unusual: bool) -> Vec<LogErrors> {
        self.series.into_iter().map(|(key, series)| series.summarised(key, is_unusual)).collect()
    }
}

impl Series {
    fn add(&mut self, entry: &Entry, time: Option<WrittenTime>) {
        self.count += 1;
        if let Some(time) = time {
            if matches!(time.order, Order::Ambiguous(_)) && self.in_unusual_order.is_none() {
                self.in_unusual_order = Some(self.times.clone());
            }
            self.times.add(time.at);
            if let Some(times) = &mut self.in_unusual_order {
                times.add(time.in_unusual_order());
            }
        }
        if let Some((library, line)) = entry.figures()
            && self.readings.wants_next()
        {
            self.readings.kept.push(library.figures_in(line));
        }
    }

    fn summarised(self, key: SeriesKey, is_unusual: bool) -> LogErrors {
        let times = self.in_unusual_order.filter(|_| is_unusual).unwrap_or(self.times);
        let timed = |(start, count): (i64, u64)| (Timestamp(start * 1000), count);
        let mut figures = BTreeMap::<String, Vec<f64>>::new();
        for (name, number) in self.readings.kept.into_iter().flatten() {
            figures.entry(name.to_owned()).or_default().push(number);
        }
        LogErrors {
            kind: key.kind,
            library: key.library.map(str::to_owned),
            class: Some(key.class).filter(|class| !class.is_empty()),
            node: Some(key.node).filter(|node| !node.is_empty()),
            count: self.count,
            span: times.span,
            over_time: times.intervals.into_iter().map(timed).collect(),
            interval_seconds: times.interval_seconds,
            kind_if_redis: key.kind_if_redis,
            guess: None,
            figures,
        }
    }
}

impl Times {
    pub fn add(&mut self, at: Timestamp) {
        let (first, last) = self.span.unwrap_or((at, at));
        self.span = Some((first.min(at), last.max(at)));
        self.interval_seconds = self.interval_seconds.max(1);
        self.count_at(at.0 / 1000, 1);
        while self.intervals.len() > MOST_INTERVALS
            && let Some(longer) = interval_lengths().find(|&it| it > self.interval_seconds)
        {
            self.interval_seconds = longer;
            for (start, count) in std::mem::take(&mut self.intervals) {
                self.count_at(start, count);
            }
        }
    }

    fn count_at(&mut self, second: i64, count: u64) {
        // A log is mostly in order.
        if let Some(mut last) = self.intervals.last_entry()
            && (0..self.interval_seconds).contains(&(second - last.key()))
        {
            return *last.get_mut() += count;
        }
        *self.intervals.entry(second - second % self.interval_seconds).or_default() += count;
    }
}

impl Readings {
    fn wants_next(&mut self) -> bool {
        if self.kept.len() == MOST_READINGS {
            self.kept = std::mem::take(&mut self.kept).into_iter().step_by(2).collect();
            self.halvings += 1;
        }
        self.seen += 1;
        (self.seen - 1).trailing_zeros() >= self.halvings
    }
}
