//! Turns a file's text into the lines that its programs wrote.

use anyhow::{Result, ensure};

use super::batch::Batch;
use super::blocks::{self, Block, LONGEST_LINE};
use super::json::{Documents, Record};
use super::prefix::Prefixes;
use super::{Form, Line, margin, time};
use crate::base::clock::Timestamp;

#[derive(Default)]
pub struct Unwrapper {
    file_time: Timestamp,
    lines_read: u64,
    prefixes: Prefixes,
    documents: Documents,
    /// Spare buffers. A record may be inside another.
    records: Vec<Record>,
    has_had_records: bool,
    batch: Batch,
}

impl Unwrapper {
    pub fn new(file_time: Timestamp) -> Self {
        Self { file_time, ..Self::default() }
    }

    pub fn lines_of(&mut self, block: &Block) -> Result<Batch> {
        let number = self.lines_read + 1;
        ensure!(
            block.bytes.len().max(self.documents.record_length()) <= LONGEST_LINE,
            "it has a line of over 64 MB (line {number}), where reading stopped"
        );
        let text = blocks::decoded(&block.bytes);
        let text = blocks::tidied(&text);
        self.batch.reserve(text.len());
        if block.is_part_of_line {
            self.documents.add(&text, number);
            self.read_documents();
        } else {
            self.read_lines(&text);
        }
        Ok(std::mem::take(&mut self.batch))
    }

    /// What was held back in case more would follow.
    pub fn last_lines(mut self) -> Batch {
        self.documents.end();
        self.read_documents();
        self.batch
    }

    fn read_lines(&mut self, block: &str) {
        if !self.documents.is_open() {
            self.prefixes.learn(block, self.file_time);
        }
        let has_syslog_escapes = margin::has_syslog_escapes(block);
        let mut rest = block;
        while !rest.is_empty() {
            let end = memchr::memchr(b'\n', rest.as_bytes());
            let text = &rest[..end.unwrap_or(rest.len())];
            self.lines_read += 1;
            if has_syslog_escapes && !self.documents.is_open() && margin::has_syslog_escapes(text) {
                let text = margin::without_syslog_escapes(text);
                text.lines().for_each(|text| self.read_line(text, text, false));
            } else {
                self.read_line(text, rest, end.is_none());
            }
            rest = &rest[end.map_or(rest.len(), |end| end + 1)..];
        }
    }

    /// `onward` is the same line and some of those after it.
    fn read_line(&mut self, whole: &str, onward: &str, is_unfinished: bool) {
        let (file_time, number) = (self.file_time, self.lines_read);
        let (label, collected_at) = self.prefixes.of(whole, file_time);
        let (text, time) = margin::strip(&whole[label.len()..], collected_at, file_time);
        let margin = &whole[..whole.trim_end().len().saturating_sub(text.len())];
        if self.documents.takes(text, &onward[margin.len()..], number) {
            self.documents.add(text, number);
            self.documents.end_line();
            return self.read_documents();
        }
        // What stands before a bar may be a level as well as a sender's name.
        let has_bar = memchr::memchr(b'|', margin.as_bytes()).is_some();
        let (label, form) = (if has_bar { margin } else { label }, Form::Plain);
        self.offer(&Line { text, time, file_time, is_unfinished, number, form, label, margin });
    }

    fn read_documents(&mut self) {
        for (number, text) in self.documents.finished(self.file_time) {
            self.has_had_records = true;
            self.read_record(&Line {
                text: &text,
                time: None,
                file_time: self.file_time,
                is_unfinished: false,
                number,
                form: Form::Plain,
                label: "",
                margin: "",
            });
        }
    }

    fn offer(&mut self, line: &Line) {
        if line.text.starts_with("{\"") || line.text.starts_with("{ \"") {
            self.read_record(line);
        } else {
            self.batch.push(line);
        }
    }

    fn read_record(&mut self, line: &Line) {
        let mut record = self.records.pop().unwrap_or_default();
        if record.read(line.text, self.file_time).is_err() {
            let form = if self.has_had_records { Form::Damaged } else { Form::Plain };
            self.batch.push(&Line { form, ..*line });
        } else {
            self.has_had_records |= record.is_of_a_log();
            let time = time::surer(line.time, record.time);
            self.give_record(&record, &Line { time, label: record.level(), ..*line });
        }
        self.records.push(record);
    }

    fn give_record(&mut self, record: &Record, line: &Line) {
        if let Some(carried) = record.carried() {
            let carried = blocks::tidied(carried);
            for text in carried.strip_suffix('\n').unwrap_or(&carried).split('\n') {
                let (text, time) = margin::strip(text, line.time, self.file_time);
                self.offer(&Line { text, time, ..*line });
            }
        } else if let Some((fields, traces)) = record.apart_from_traces(line.text) {
            self.batch.push(&Line { text: &fields, form: Form::Record, ..*line });
            for text in traces.lines() {
                self.batch.push(&Line { text: text.trim(), form: Form::RestOfRecord, ..*line });
            }
        } else {
            self.batch.push(&Line { form: Form::Record, ..*line });
        }
    }
}
