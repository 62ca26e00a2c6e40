//! A file's text, many whole lines at a time. What is rare is looked for once in each block.

use std::borrow::Cow;
use std::io::{self, Read};

use super::json;

/// The JSON thread dump of a very large application can be one line.
pub const LONGEST_LINE: usize = 64 << 20;
const BLOCK_BYTES: usize = 64 << 10;

pub struct Blocks<R> {
    input: R,
    /// What has been read and not yet given.
    bytes: Vec<u8>,
    is_in_long_line: bool,
    has_ended: bool,
    /// It is told after the text that came before it.
    error: Option<io::Error>,
}

pub struct Block {
    pub bytes: Vec<u8>,
    /// An export in JSON may be one line of any length. Each part of it ends in `}`.
    pub is_part_of_line: bool,
}

impl<R: Read> Blocks<R> {
    pub fn new(input: R) -> Self {
        Self { input, bytes: Vec::new(), is_in_long_line: false, has_ended: false, error: None }
    }

    /// Reads on to where a block can end. A line that is too long is not read to its end.
    fn next_end(&mut self) -> usize {
        let mut may_cut = std::mem::take(&mut self.is_in_long_line).then_some(true);
        loop {
            let start = self.bytes.len();
            self.fill();
            self.has_ended |= self.bytes.len() > LONGEST_LINE;
            if self.has_ended {
                return self.bytes.len();
            }
            if let Some(end) = last_line_end(&self.bytes[start..]) {
                return start + end + 1;
            }
            if *may_cut.get_or_insert_with(|| json::starts_document(&decoded(&self.bytes)))
                && let Some(end) = memchr::memrchr(b'}', &self.bytes[start..])
            {
                self.is_in_long_line = true;
                return start + end + 1;
            }
        }
    }

    fn fill(&mut self) {
        if self.has_ended {
            return;
        }
        self.bytes.reserve(BLOCK_BYTES);
        match self.input.by_ref().take(BLOCK_BYTES as u64).read_to_end(&mut self.bytes) {
            Ok(count) => self.has_ended = count == 0,
            Err(error) => (self.has_ended, self.error) = (true, Some(error)),
        }
    }
}

impl<R: Read> Iterator for Blocks<R> {
    type Item = io::Result<Block>;

    fn next(&mut self) -> Option<Self::Item> {
        let end = self.next_end();
        if end == 0 {
            return self.error.take().map(Err);
        }
        let rest = self.bytes.split_off(end);
        let bytes = std::mem::replace(&mut self.bytes, rest);
        Some(Ok(Block { bytes, is_part_of_line: self.is_in_long_line }))
    }
}

/// A carriage return at the very end may yet be followed by its line feed.
fn last_line_end(bytes: &[u8]) -> Option<usize> {
    memchr::memrchr(b'\n', bytes).or_else(|| memchr::memrchr(b'\r', &bytes[..bytes.len() - 1]))
}

pub fn decoded(bytes: &[u8]) -> Cow<'_, str> {
    str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::from)
}

/// With plain line breaks, and without a terminal's colours or a web page's no-break spaces.
pub fn tidied(text: &str) -> Cow<'_, str> {
    // The last is the first byte of a no-break space.
    let next_untidy = |text: &str| memchr::memchr3(b'\r', 0x1b, 0xc2, text.as_bytes());
    if next_untidy(text).is_none() {
        return text.into();
    }
    let (mut tidy, mut rest) = (String::with_capacity(text.len()), text);
    while let Some(start) = next_untidy(rest) {
        tidy.push_str(&rest[..start]);
        rest = &rest[start..];
        if rest.starts_with('\r') {
            // A carriage return also ends a line, as it does on the screen.
            let after = rest.trim_start_matches('\r');
            tidy.push('\n');
            rest = after.strip_prefix('\n').unwrap_or(&rest[1..]);
        } else if let Some(escaped) = rest.strip_prefix('\x1b') {
            rest = after_sequence(escaped);
        } else {
            tidy.push_str(if rest.starts_with('\u{a0}') { " " } else { &rest[..2] });
            rest = &rest[2..];
        }
    }
    tidy.push_str(rest);
    tidy.into()
}

/// A terminal's sequence is a bracket, some numbers and a letter.
fn after_sequence(text: &str) -> &str {
    let Some(sequence) = text.strip_prefix('[') else { return text };
    let length = sequence.bytes().take_while(|byte| (b' '..=b'?').contains(byte)).count();
    sequence[length..].strip_prefix(|last| ('@'..='~').contains(&last)).unwrap_or(text)
}
