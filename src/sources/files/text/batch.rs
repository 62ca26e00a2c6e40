//! Lines that own their text, so that they can go to another thread.

use super::time::WrittenTime;
use super::{Form, Line};
use crate::base::clock::Timestamp;

#[derive(Default)]
pub struct Batch {
    /// Each line's text, label and margin, one after another.
    text: String,
    lines: Vec<Stored>,
}

struct Stored {
    lengths: [u32; 3],
    time: Option<WrittenTime>,
    number: u64,
    form: Form,
    is_unfinished: bool,
}

impl Batch {
    pub fn reserve(&mut self, bytes: usize) {
        self.text.reserve(bytes);
    }

    pub fn push(&mut self, line: &Line) {
        let Line { text, label, margin, time, number, form, is_unfinished, .. } = *line;
        self.text.push_str(text);
        self.text.push_str(label);
        self.text.push_str(margin);
        let lengths = [text.len() as u32, label.len() as u32, margin.len() as u32];
        self.lines.push(Stored { lengths, time, number, form, is_unfinished });
    }

    pub fn lines(&self, file_time: Timestamp) -> impl Iterator<Item = Line<'_>> {
        let mut onward = self.text.as_str();
        self.lines.iter().map(move |&Stored { lengths, time, number, form, is_unfinished }| {
            let (text, rest) = onward.split_at(lengths[0] as usize);
            let (label, rest) = rest.split_at(lengths[1] as usize);
            let (margin, rest) = rest.split_at(lengths[2] as usize);
            onward = rest;
            Line { text, time, file_time, is_unfinished, number, form, label, margin }
        })
    }
}
