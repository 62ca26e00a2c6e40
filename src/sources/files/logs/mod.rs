//! Application logs: the Redis clients' errors, counted by kind, node and time.

mod entry;
mod phrases;

use std::collections::BTreeMap;
use std::sync::LazyLock;

use entry::{Entry, Place};
use regex::Regex;

use super::found::Found;
use super::text::time::{self, Lacks, WrittenTime};
use super::text::{Line, TextImporter};
use crate::base::clock::Timestamp;
use crate::base::text::counted;
use crate::evidence::logs::{ErrorKind, LogErrors, interval_lengths};

/// These two keep memory constant. Past them nodes go unnamed, and intervals get longer.
const MOST_SERIES: usize = 2048;
const MOST_INTERVALS: usize = 256;
/// So many lines are searched for a time, to tell a log without errors from any other text.
const SAMPLED_LINES: u64 = 200;

/// `4242:M 01 Mar 2026 03:12:40.250 * Ready to accept connections`
static SERVER_LINE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("^[0-9]+:[MSCX] [0-9]{2} [A-Z]").expect("the pattern is valid"));

type SeriesKey = (ErrorKind, Option<&'static str>, Option<String>);

#[derive(Default)]
pub struct LogImporter {
    entry: Entry,
    entry_time: Option<WrittenTime>,
    /// The start of the entry's first line. Few entries are errors, so its time is read later.
    heading: String,
    series: BTreeMap<SeriesKey, Series>,
    lacks: Lacks,
    lines: u64,
    sampled_with_time: u64,
    has_stack_trace: bool,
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
        match self.entry.place(line.text, line.time.is_some()) {
            Place::Filler => {
                self.has_stack_trace |= line.text.ends_with(')');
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
        let total: u64 = self.series.values().map(|series| series.count).sum();
        let is_timed = self.sampled_with_time * 2 > self.lines.min(SAMPLED_LINES);
        let is_log = found.kinds.is_empty() && (is_timed || self.has_stack_trace);
        if total == 0 && is_log && self.is_servers_own {
            return found
                .problems
                .push("it is a server's own log, and only applications' are read".to_owned());
        }
        if total == 0 && !is_log {
            return;
        }
        let assumed = match self.lacks {
            Lacks::Nothing => "",
            Lacks::Zone => ", its times taken as UTC",
            Lacks::Year => ", its times taken as UTC in the file's year",
            Lacks::Date => ", its times taken as UTC on the file's date",
        };
        let errors = counted(total as usize, "Redis client error");
        found.recognise("application log", format!("{errors}{assumed}"));
        found.log_errors = Some(self.series.into_iter().map(summarised).collect());
    }
}

impl LogImporter {
    fn count_entry(&mut self) {
        let entry = self.entry.take();
        let Some(kind) = entry.kind() else { return };
        let mut key = (kind, entry.library, entry.node);
        if self.series.len() >= MOST_SERIES && !self.series.contains_key(&key) {
            key.2 = None;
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

fn summarised(((kind, library, node), series): (SeriesKey, Series)) -> LogErrors {
    let Series { count, span, interval_seconds, intervals } = series;
    let timed = |(start, count): (i64, u64)| (Timestamp(start * 1000), count);
    let over_time = intervals.into_iter().map(timed).collect();
    LogErrors {
        kind,
        library: library.map(str::to_owned),
        node,
        count,
        span,
        over_time,
        interval_seconds,
    }
}

#[cfg(test)]
mod tests;
