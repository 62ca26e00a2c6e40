//! Cuts JSON that spans lines, or that lists many records, into single records.
//!
//! A parser would need the whole document, which may be larger than memory, or cut short.

use itertools::Itertools;

use super::Record;
use super::fields::{Role, role_of};
use crate::base::clock::Timestamp;

/// How far a document is searched for a message, to tell a log from a dump or a reply.
const SEARCHED_BYTES: usize = 16 << 10;
/// Exports often have the newest record first. So much is turned round at a time.
const HELD_BYTES: usize = 4 << 20;

#[derive(Default)]
pub struct Documents {
    depth: usize,
    is_in_text: bool,
    /// The depth just inside the list of records, while that is open.
    list_depth: Option<usize>,
    has_had_list: bool,
    /// The last bracket or comma outside any text.
    last_mark: u8,
    record: String,
    record_line: u64,
    /// With the number of the line on which each began.
    records: Vec<(u64, String)>,
    held_bytes: usize,
    /// No document of a log starts before this line.
    next_line_to_search: u64,
    has_had_document: bool,
}

/// Whether the text starts with a log in JSON, other than a whole record on one line.
pub fn starts_document(text: &str) -> bool {
    let text = text.trim_start();
    let first_line = text[..text.floor_char_boundary(SEARCHED_BYTES)].lines().next();
    opens(first_line.unwrap_or_default()) && has_message(searched_part(text))
}

impl Documents {
    pub fn is_open(&self) -> bool {
        self.depth > 0
    }

    pub fn record_length(&self) -> usize {
        self.record.len()
    }

    /// Whether the line is part of a document. `onward` is that line and some after it.
    pub fn takes(&mut self, line: &str, onward: &str, number: u64) -> bool {
        if self.is_open() {
            // Other text has begun, so the document was cut short.
            let is_json = self.is_in_text || !line.starts_with(|it: char| it.is_alphabetic());
            if is_json || matches!(line.trim_end_matches(','), "null" | "true" | "false") {
                return true;
            }
            self.end();
        }
        if number < self.next_line_to_search || !opens(line) {
            return false;
        }
        let searched = searched_part(onward);
        let runs_past_block = searched.len() == onward.len() && line.len() < searched.len();
        if has_message(searched) || (self.has_had_document && runs_past_block) {
            return true;
        }
        self.next_line_to_search = number + searched.lines().count() as u64;
        false
    }

    pub fn add(&mut self, text: &str, number: u64) {
        self.has_had_document = true;
        let (bytes, mut position, mut kept_from) = (text.as_bytes(), 0, 0);
        while position < bytes.len() {
            if self.is_in_text {
                position = self.after_text(bytes, position);
                continue;
            }
            let byte = bytes[position];
            match byte {
                b'"' => self.is_in_text = true,
                b'{' | b'[' => {
                    if self.begins_record(&text[kept_from..position]) {
                        self.record.clear();
                        (kept_from, self.record_line) = (position, number);
                    }
                    self.depth += 1;
                }
                b'}' | b']' => {
                    let is_record_whole = self.close();
                    if is_record_whole {
                        self.record.push_str(&text[kept_from..=position]);
                        kept_from = position + 1;
                        self.hold_record();
                    }
                }
                _ => {}
            }
            if byte != b' ' {
                self.last_mark = byte;
            }
            position += 1;
        }
        if self.is_in_record() {
            self.record.push_str(&text[kept_from..]);
        }
    }

    /// Text in JSON cannot span lines, so this record is damaged. The next may be whole.
    pub fn end_line(&mut self) {
        self.is_in_text = false;
    }

    /// What there is of a record that was cut short is still given.
    pub fn end(&mut self) {
        if self.is_in_record() {
            self.hold_record();
        }
        (self.depth, self.list_depth, self.is_in_text) = (0, None, false);
    }

    /// The records that are ready, the oldest first.
    pub fn finished(&mut self, file_time: Timestamp) -> Vec<(u64, String)> {
        if self.list_depth.is_some() && self.held_bytes < HELD_BYTES {
            return Vec::new();
        }
        self.held_bytes = 0;
        let mut records = std::mem::take(&mut self.records);
        if is_newest_first(&records, file_time) {
            records.reverse();
        }
        records
    }

    fn after_text(&mut self, bytes: &[u8], from: usize) -> usize {
        let Some(length) = memchr::memchr2(b'"', b'\\', &bytes[from..]) else { return bytes.len() };
        self.is_in_text = bytes[from + length] == b'\\';
        from + length + 1 + usize::from(self.is_in_text)
    }

    /// At an opening bracket. A list is one of records, unless it is inside a record.
    fn begins_record(&mut self, pending: &str) -> bool {
        if self.depth == 0 {
            self.has_had_list = false;
            return true;
        }
        if self.list_depth.is_none() && self.last_mark == b'[' {
            let is_in_own = self.is_in_record() && (has_field(&self.record) || has_field(pending));
            if !is_in_own {
                (self.list_depth, self.has_had_list) = (Some(self.depth), true);
            }
        }
        self.list_depth == Some(self.depth)
    }

    /// At a closing bracket. Says whether a record ends with it.
    fn close(&mut self) -> bool {
        let was_in_record = self.is_in_record();
        if self.list_depth == Some(self.depth) {
            self.list_depth = None;
        }
        self.depth = self.depth.saturating_sub(1);
        was_in_record && !self.is_in_record()
    }

    fn is_in_record(&self) -> bool {
        match self.list_depth {
            Some(list_depth) => self.depth > list_depth,
            None => self.depth > 0 && !self.has_had_list,
        }
    }

    fn hold_record(&mut self) {
        // A record takes more than its text.
        self.held_bytes += self.record.len() + 64;
        self.records.push((self.record_line, self.record.clone()));
        self.record.clear();
    }
}

/// Whether the line opens an object that goes on below, or a list of objects.
fn opens(line: &str) -> bool {
    let starts_list = |text: &str| text.trim_ascii_start().starts_with(['{', '[']);
    match line.as_bytes() {
        [b'{' | b'['] | [b',', b' ', b'{'] => true,
        [b'[', ..] => starts_list(&line[1..]),
        [b'{', .., b'[' | b'{'] => true,
        [b'{', ..] => {
            let mut brackets = memchr::memchr_iter(b'[', line.as_bytes());
            let list = brackets.find(|&position| starts_list(&line[position + 1..]));
            list.is_some_and(|position| !has_field(&line[..position]))
        }
        _ => false,
    }
}

/// Up to the end of the document, if that is plain to see.
fn searched_part(text: &str) -> &str {
    let text = &text[..text.floor_char_boundary(SEARCHED_BYTES)];
    let mut breaks = memchr::memchr_iter(b'\n', text.as_bytes());
    &text[..breaks.find(|&at| text[at + 1..].starts_with(['}', ']'])).unwrap_or(text.len())]
}

fn has_message(json: &str) -> bool {
    let is_message = |name: &str| {
        matches!(role_of(name), Some(Role::Carried | Role::Message | Role::OwnMessage))
    };
    json.contains("\"@message\"") || names(json).any(|name| name != "line" && is_message(name))
}

fn has_field(json: &str) -> bool {
    names(json).any(|name| role_of(name).is_some())
}

fn names(json: &str) -> impl Iterator<Item = &str> {
    let pairs = json.split('"').tuple_windows();
    pairs.filter(|(_, after)| after.trim_start().starts_with(':')).map(|(name, _)| name)
}

fn is_newest_first(records: &[(u64, String)], file_time: Timestamp) -> bool {
    let time_of = |(_, json): &(u64, String)| {
        let mut record = Record::default();
        record.read(json, file_time).ok()?;
        Some(record.time?.at)
    };
    records.len() > 1 && records.iter().find_map(time_of) > records.iter().rev().find_map(time_of)
}
