//! Application logs: their errors, counted by kind, node and time.

mod dating;
mod entry;
mod joining;
mod layout;
mod line_ranges;
mod phrases;
mod search;
mod series;
mod words;

use dating::Dating;
use entry::Entry;
pub use joining::evidence;
use layout::{Layout, Place};
use line_ranges::LineRanges;
use phrases::Level;
pub use phrases::add_files as add_phrases;
use series::Counts;

use super::found::Found;
use super::text::time::{self, WrittenTime};
use super::text::{Form, Line, TextImporter};
use crate::base::clock::Timestamp;

const KIND: &str = "application log";
/// So many entries are searched for a time, to tell a log without errors from any other text.
const SAMPLED_ENTRIES: u64 = 200;
const LONGEST_HEADING: usize = 256;

#[derive(Default)]
pub struct LogImporter {
    layout: Layout,
    entry: Entry,
    start: EntryStart,
    counts: Counts,
    dating: Dating,
    sample: Sample,
    /// Every line that has words, in case the file is no log.
    all_lines: LineRanges,
    untimed_lines: LineRanges,
    damaged_lines: LineRanges,
    file_time: Timestamp,
}

#[derive(Default)]
struct EntryStart {
    line: u64,
    time: Option<WrittenTime>,
    /// The start of its first line, if no time stood in front of that. Few entries are errors, so
    /// it is searched for a time only later.
    heading: String,
}

/// What tells a log from other text.
#[derive(Default)]
struct Sample {
    entries: u64,
    with_time: u64,
    with_time_in_front: u64,
    has_stack_trace: bool,
    gravest_level: Option<Level>,
}

impl TextImporter for LogImporter {
    fn take(&mut self, line: &Line) -> bool {
        self.note_line(line);
        match self.layout.place(line) {
            Place::Filler => {}
            Place::TopFrame => {
                self.sample.has_stack_trace |= line.text.ends_with([')', '\'']);
                self.entry.read_top_frame(line.text);
            }
            Place::Continuation => {
                self.start.time = self.start.time.or(line.time);
                self.entry.read(line.text);
            }
            Place::NextEntry => {
                self.count_entry();
                self.untimed_lines.pass_all(self.start.line, line.number);
                self.begin_entry(line);
            }
        }
        true
    }

    fn finish(mut self: Box<Self>, found: &mut Found) {
        self.count_entry();
        if !self.counts.keys().any(|key| key.kind.is_known()) && !self.is_like_a_log(found) {
            let lines = self.all_lines.words().filter(|_| !found.kinds.is_empty());
            return found.skipped.extend(lines.map(|it| format!("skipped {it}, of no known kind")));
        }
        found.skipped.extend(self.what_was_not_understood());
        let mut errors = self.counts.summarised(self.dating.is_unusual_order(self.file_time));
        if let Some((guess, words)) = self.dating.guess(self.file_time) {
            errors.iter_mut().for_each(|series| series.guess = Some(guess));
            found.time_guess = Some(words);
        }
        found.recognise(KIND, joining::totals(&errors));
        found.log_errors = Some(errors);
    }
}

impl LogImporter {
    fn note_line(&mut self, line: &Line) {
        if let Some(time) = line.time {
            self.dating.note_order(time);
        }
        if line.form == Form::Damaged {
            self.damaged_lines.add(line.number);
        }
        if layout::is_decoration(line.text) {
            self.all_lines.pass(line.number);
        } else {
            self.all_lines.add(line.number);
        }
    }

    fn begin_entry(&mut self, line: &Line) {
        self.file_time = line.file_time;
        (self.start.line, self.start.time) = (line.number, line.time);
        self.start.heading.clear();
        if line.time.is_none() && !layout::is_decoration(line.text) {
            self.start
                .heading
                .push_str(&line.text[..line.text.floor_char_boundary(LONGEST_HEADING)]);
        }
        if line.form == Form::Record {
            self.entry.set_level(line.label);
        }
        self.entry.read(line.text);
        if line.form != Form::Record && !line.label.is_empty() {
            self.entry.read_label(line.label);
        }
        self.sample.entries += 1;
        if self.sample.entries <= SAMPLED_ENTRIES {
            let time = self.time_of_entry();
            self.sample.with_time += u64::from(time.is_some());
            self.sample.with_time_in_front += u64::from(line.time.is_some());
            time.into_iter().for_each(|time| self.dating.note_order(time));
        }
    }

    fn count_entry(&mut self) {
        self.sample.gravest_level = self.sample.gravest_level.max(self.entry.level());
        if let Some(kind) = self.entry.kind() {
            let time = self.time_of_entry();
            time.into_iter().for_each(|time| self.dating.note_error(time));
            self.counts.add(kind, &self.entry, time);
        } else if !self.start.heading.is_empty() && self.entry.level().is_none() {
            self.untimed_lines.add(self.start.line);
        }
        self.entry.clear();
    }

    fn time_of_entry(&self) -> Option<WrittenTime> {
        self.start.time.or_else(|| time::inside(&self.start.heading, self.file_time))
    }

    /// Any prose can have the word "failed", so that alone does not make a log.
    fn is_like_a_log(&self, found: &Found) -> bool {
        let Sample { with_time, has_stack_trace, gravest_level, .. } = self.sample;
        let has_errors = self.counts.keys().next().is_some();
        if !found.kinds.is_empty() {
            return self.sample.is_most(with_time) && (has_errors || gravest_level.is_some());
        }
        self.sample.is_most(with_time)
            || has_stack_trace
            || gravest_level == Some(Level::Error)
            || self.counts.keys().any(|key| !key.class.is_empty() || !key.node.is_empty())
    }

    fn what_was_not_understood(&self) -> Vec<String> {
        let is_timed = self.sample.is_most(self.sample.with_time_in_front);
        let untimed = self.untimed_lines.words().filter(|_| is_timed);
        let untimed = untimed.map(|lines| format!("skipped {lines}, with no time and no error"));
        let damaged = self.damaged_lines.words();
        let damaged = damaged.map(|lines| format!("damaged JSON at {lines}, read as plain text"));
        damaged.into_iter().chain(untimed).collect()
    }
}

impl Sample {
    fn is_most(&self, count: u64) -> bool {
        count * 2 > self.entries.min(SAMPLED_ENTRIES)
    }
}

#[cfg(test)]
mod tests;
