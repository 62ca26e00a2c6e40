//! Application logs: their errors, counted by kind, node and time.

mod entry;
mod layout;
mod phrases;
mod words;

use std::collections::BTreeMap;
use std::sync::LazyLock;

use entry::Entry;
use layout::{Layout, Place};
use regex::Regex;

use super::found::Found;
use super::text::time::{self, Lacks, WrittenTime};
use super::text::{Line, TextImporter};
use crate::base::clock::Timestamp;
use crate::base::text::counted;
use crate::evidence::logs::{ErrorKind, LogErrors, interval_lengths};

/// These two keep memory constant. Past them nodes and types go unnamed, and intervals get longer.
const MOST_SERIES: usize = 2048;
const MOST_INTERVALS: usize = 256;
/// So many lines are searched for a time, to tell a log without errors from any other text.
const SAMPLED_LINES: u64 = 200;

/// `4242:M 01 Mar 2026 03:12:40.250 * Ready to accept connections`
static SERVER_LINE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("^[0-9]+:[MSCX] [0-9]{2} [A-Z]").expect("the pattern is valid"));

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct SeriesKey {
    kind: ErrorKind,
    library: Option<&'static str>,
    class: Option<String>,
    node: Option<String>,
}

#[derive(Default)]
pub struct LogImporter {
    layout: Layout,
    entry: Entry,
    entry_time: Option<WrittenTime>,
    /// The start of the entry's first line. Few entries are errors, so its time is read later.
    heading: String,
    series: BTreeMap<SeriesKey, Series>,
    lacks: Lacks,
    lines: u64,
    sampled_with_time: u64,
    has_stack_trace: bool,
    has_error_levels: bool,
    is_servers_own: bool,
}

#[derive(Default)]
struct Series {
    count: u64,
    interval_seconds: i64,
    span: Option<(Timestamp, Timestamp)>,
    /// Counts by the second at which each interval starts.
    intervals: BTreeMap<i64, u64>,
}

impl TextImporter for LogImporter {
    fn take(&mut self, line: &Line) -> bool {
        let time_inside = |text| time::inside(text, line.file_time);
        match self.layout.place(line.text, line.time.is_some()) {
            place @ (Place::Filler | Place::TopFrame) => {
                self.has_stack_trace |= line.text.starts_with("at ") && line.text.ends_with(')');
                if matches!(place, Place::TopFrame) {
                    self.entry.read_top_frame(line.text);
                }
                return true;
            }
            Place::Continuation => self.entry_time = self.entry_time.or(line.time),
            Place::NextEntry => {
                self.count_entry();
                self.entry_time = line.time;
                self.heading.clear();
                if line.time.is_none() || line.text.starts_with('{') {
                    self.heading.push_str(&line.text[..line.text.floor_char_boundary(512)]);
                }
                self.lines += 1;
                let is_sampled = self.lines <= SAMPLED_LINES;
                let has_time = is_sampled && line.time.or_else(|| time_inside(line.text)).is_some();
                self.sampled_with_time += u64::from(has_time);
                self.is_servers_own |= is_sampled && SERVER_LINE.is_match(line.text);
            }
        }
        if self.entry.read(line.text) && !self.heading.is_empty() {
            let own = time_inside(&self.heading).or_else(|| time_inside(line.text));
            self.entry_time = own.or(self.entry_time);
        }
        true
    }

    fn finish(mut self: Box<Self>, found: &mut Found) {
        self.count_entry();
        if !self.series.keys().any(|key| key.kind.is_known()) {
            if !self.is_like_a_log(found) {
                return;
            }
            if self.is_servers_own {
                let problem = "it is a server's own log, and only applications' are read";
                return found.problems.push(problem.to_owned());
            }
        }
        let assumed = match self.lacks {
            Lacks::Nothing => "",
            Lacks::Zone => ", its times taken as UTC",
            Lacks::Year => ", its times taken as UTC in the file's year",
            Lacks::Date => ", its times taken as UTC on the file's date",
        };
        found.recognise("application log", format!("{}{assumed}", self.totals()));
        found.log_errors = Some(self.series.into_iter().map(summarised).collect());
    }
}

impl LogImporter {
    /// Any prose can have the word "failed", so that alone does not make a log.
    fn is_like_a_log(&self, found: &Found) -> bool {
        let is_timed = self.sampled_with_time * 2 > self.lines.min(SAMPLED_LINES);
        if !found.kinds.is_empty() {
            return is_timed && !self.series.is_empty();
        }
        let has_exceptions = self.series.keys().any(|key| key.class.is_some());
        is_timed || self.has_stack_trace || has_exceptions || self.has_error_levels
    }

    fn totals(&self) -> String {
        let (mut of_redis, mut others) = (0, 0);
        for (key, series) in &self.series {
            let total = if key.kind == ErrorKind::Other { &mut others } else { &mut of_redis };
            *total += series.count as usize;
        }
        let of_redis = counted(of_redis, "Redis client error");
        match others {
            0 => of_redis,
            _ => format!("{of_redis} and {}", counted(others, "other error")),
        }
    }

    fn count_entry(&mut self) {
        let entry = std::mem::take(&mut self.entry);
        let Some(kind) = entry.kind() else { return };
        self.has_error_levels |= entry.has_error_level();
        let mut key = SeriesKey {
            kind,
            library: entry.library(),
            class: if kind.is_known() { None } else { entry.error_type() },
            // Any other error's address would be some other server's.
            node: entry.node.filter(|_| kind != ErrorKind::Other),
        };
        if self.series.len() >= MOST_SERIES && !self.series.contains_key(&key) {
            key.node = None;
            key.class = None;
        }
        let series = self.series.entry(key).or_default();
        series.count += 1;
        if let Some(WrittenTime { at, lacks }) = self.entry_time {
            series.add(at);
            self.lacks = self.lacks.max(lacks);
        }
    }
}

impl Series {
    fn add(&mut self, at: Timestamp) {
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
        *self.intervals.entry(second - second % self.interval_seconds).or_default() += count;
    }
}

fn summarised((key, series): (SeriesKey, Series)) -> LogErrors {
    let SeriesKey { kind, library, class, node } = key;
    let Series { count, span, interval_seconds, intervals } = series;
    let timed = |(start, count): (i64, u64)| (Timestamp(start * 1000), count);
    let over_time = intervals.into_iter().map(timed).collect();
    LogErrors {
        kind,
        library: library.map(str::to_owned),
        class,
        node,
        count,
        span,
        over_time,
        interval_seconds,
    }
}

#[cfg(test)]
mod tests;
