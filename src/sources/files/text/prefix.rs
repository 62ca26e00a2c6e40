//! Any collector's prefix, learnt from what lines have in common.
//!
//! Some lines have a beginning that is known, such as a stack frame. Where two of them follow each
//! other with the same shape of text in front, that text is a prefix, and is taken off every line
//! that has its shape. Lines with no such neighbours lose nothing by keeping theirs.

use std::sync::LazyLock;

use regex::Regex;

use super::margin;
use super::time::{self, WrittenTime};
use crate::base::clock::Timestamp;

const LONGEST_PREFIX: usize = 400;
const MOST_SHAPES: usize = 4;
/// In each block. Most of a log can be stack frames.
const MOST_LINES_TRIED: usize = 24;
/// After so many, a block is searched only if it has one of these, which are much quicker to find.
const BLOCKS_ALWAYS_SEARCHED: usize = 16;
const INDENTED: [&str; 4] = ["\t", "#011", "  at ", "  File \""];

/// Each is matched in the first word of its line. They start with plain text, which is quick to find.
static KNOWN_BEGINNING: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?mx-u)
        at\ [\w$.<>/@\[\]`+\ -]+\([[:print:]]*\)(?:\ ~?\[[[:print:]]*\]|\ in\ [[:print:]]+)?$   # Java, .NET and Node
      | File\ "[[:print:]]+",\ line\ \d | Traceback\ \(most\ recent               # Python
      | \.go:\d+\ \+0x | goroutine\ \d+\ [[:print:]]*\]:$                         # Go
      | \.rb:\d+:in\ [`']                                                   # Ruby
      | :[MSCX]\ \d\d\ [A-Z][a-z][a-z]\ \d                                  # A server's log
      | (?:redis|used)_\w+:[!-~]+$ | id=\d+\ addr=                          # INFO and CLIENT LIST
    "#;
    Regex::new(pattern).expect("the pattern is valid")
});

#[derive(Clone, Copy, PartialEq)]
enum Token {
    Time,
    /// Such as a host, a pod, a path or a number.
    Name,
    Space,
    Mark(u8),
}

#[derive(Default)]
pub struct Prefixes {
    /// The longest first.
    shapes: Vec<Vec<Token>>,
    blocks_seen: usize,
}

/// A line whose beginning is known, and the text before that.
struct Parted<'a> {
    front: &'a str,
    text: &'a str,
}

impl Prefixes {
    pub fn learn(&mut self, block: &str, file_time: Timestamp) {
        self.blocks_seen += 1;
        let has = |text: &&str| memchr::memmem::find(block.as_bytes(), text.as_bytes()).is_some();
        if self.blocks_seen > BLOCKS_ALWAYS_SEARCHED && !INDENTED.iter().any(has) {
            return;
        }
        let (mut end, mut previous) = (0, None::<Parted>);
        for _ in 0..MOST_LINES_TRIED {
            let Some(found) = KNOWN_BEGINNING.find_at(block, end) else { return };
            let start = block[..found.start()].rfind('\n').map_or(0, |before| before + 1);
            // Python and Go write two lines for a frame.
            let is_near =
                memchr::memchr_iter(b'\n', &block.as_bytes()[end..start]).nth(2).is_none();
            end = block[found.end()..].find('\n').map_or(block.len(), |after| found.end() + after);
            let line = Parted::at(&block[start..end], found.start() - start);
            if let (Some(previous), Some(line)) = (previous.filter(|_| is_near), &line) {
                self.learn_from(&previous, line, file_time);
            }
            previous = line;
        }
    }

    /// The line's prefix, which is empty if it has none, and the time in it.
    pub fn of<'a>(&self, line: &'a str, file_time: Timestamp) -> (&'a str, Option<WrittenTime>) {
        let mut found = self.shapes.iter().filter_map(|shape| after_shape(shape, line, file_time));
        found.next().map_or(("", None), |(rest, time)| (&line[..line.len() - rest.len()], time))
    }

    fn learn_from(&mut self, one: &Parted, next: &Parted, file_time: Timestamp) {
        if one.text == next.text || margin::strip(one.front, None, file_time).0.is_empty() {
            return;
        }
        let shape = shape_of(one.front, file_time);
        let is_new = self.shapes.len() < MOST_SHAPES && !self.shapes.contains(&shape);
        if is_new && shape == shape_of(next.front, file_time) {
            self.shapes.push(shape);
            self.shapes.sort_by_key(|shape| usize::MAX - shape.len());
        }
    }
}

impl<'a> Parted<'a> {
    /// At the start of the word that has that position.
    fn at(line: &'a str, position: usize) -> Option<Self> {
        let (front, text) = line.split_at(position);
        if text.starts_with(['.', ':']) {
            let length = front.bytes().rev().take_while(|&byte| is_in_name(byte)).count();
            let (front, text) = line.split_at(position - length);
            return Self::checked(front, text);
        }
        let front = front.strip_suffix("#011").unwrap_or(front);
        // A javacore's tags are its own, and not a collector's.
        let front = front.trim_end().strip_suffix("4XESTACKTRACE").unwrap_or(front);
        // A frame is indented, unlike the same words in a sentence.
        let is_in_sentence = text.starts_with("at ") && front.len() == position && {
            let before = front.strip_suffix(' ').unwrap_or(front);
            before.bytes().next_back().is_some_and(is_in_name)
        };
        Self::checked(front, text).filter(|_| !is_in_sentence)
    }

    /// A message or a JSON record may quote a frame.
    fn checked(front: &'a str, text: &'a str) -> Option<Self> {
        let is_message = front.len() > LONGEST_PREFIX
            || ["Exception", "Error", "\":"].iter().any(|word| front.contains(word));
        (!is_message).then_some(Self { front: front.trim(), text })
    }
}

/// The names in a margin, without its times, numbers and marks.
pub fn names_in(margin: &str, file_time: Timestamp) -> Vec<&str> {
    let names = tokens(margin, file_time).filter(|(token, _)| *token == Token::Name);
    names.map(|(_, name)| name).filter(|name| name.parse::<u64>().is_err()).collect()
}

fn shape_of(front: &str, file_time: Timestamp) -> Vec<Token> {
    tokens(front, file_time).map(|(token, _)| token).collect()
}

fn tokens(mut text: &str, file_time: Timestamp) -> impl Iterator<Item = (Token, &str)> {
    std::iter::from_fn(move || {
        let (token, rest) = match *text.as_bytes().first()? {
            _ if let Some((_, rest)) = time::leading(text, file_time) => (Token::Time, rest),
            byte if is_in_name(byte) => (Token::Name, after_run(text, is_in_name)?),
            byte if is_space(byte) => (Token::Space, after_run(text, is_space)?),
            byte => (Token::Mark(byte), &text[1..]),
        };
        let taken = &text[..text.len() - rest.len()];
        text = rest;
        Some((token, taken))
    })
}

fn after_shape<'a>(
    shape: &[Token],
    line: &'a str,
    file_time: Timestamp,
) -> Option<(&'a str, Option<WrittenTime>)> {
    let (mut rest, mut found) = (line.trim_ascii_start(), None);
    for token in shape {
        rest = match *token {
            Token::Time => {
                let (time, after) = time::leading(rest, file_time)?;
                found = time::surer(found, Some(time));
                after
            }
            Token::Name => after_run(rest, is_in_name)?,
            Token::Space => after_run(rest, is_space)?,
            Token::Mark(mark) => rest.strip_prefix(char::from(mark))?,
        };
    }
    let ends_in_a_word =
        shape.last() == Some(&Token::Name) && rest.bytes().next().is_some_and(|it| !is_space(it));
    (!ends_in_a_word).then_some((rest, found))
}

fn after_run(text: &str, belongs: impl Fn(u8) -> bool) -> Option<&str> {
    let length = text.bytes().take_while(|&byte| belongs(byte)).count();
    (length > 0).then(|| &text[length..])
}

fn is_in_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_' | b'.' | b'/' | b'@' | 0x80..)
}

fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t')
}
