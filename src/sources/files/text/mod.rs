//! Text files, a line at a time and in constant memory. One file may hold several kinds of thing.

mod margin;
pub mod time;

use std::borrow::Cow;
use std::io::{BufRead, BufReader, Read};
use std::sync::LazyLock;

use anyhow::{Result, ensure};
use regex::Regex;
use serde::Deserialize;
use time::WrittenTime;

use super::found::Found;
use crate::base::clock::Timestamp;

/// The JSON thread dump of a very large application can be one line.
const LONGEST_LINE: u64 = 64 << 20;

/// Colours, and the other sequences that a terminal's log has.
static ESCAPES: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\x1b\[[0-?]*[ -/]*[@-~]").expect("the pattern is valid"));

pub struct Line<'a> {
    /// Without its margin, and trimmed.
    pub text: &'a str,
    /// The time in front of it.
    pub time: Option<WrittenTime>,
    /// When the file was last changed.
    pub file_time: Timestamp,
    /// The file ends without a line break, so this last line may have been cut.
    pub is_unfinished: bool,
}

pub trait TextImporter {
    /// Says whether the line was of its kind; the importers after it then do not see the line.
    fn take(&mut self, line: &Line) -> bool;
    fn finish(self: Box<Self>, found: &mut Found);
}

/// After an error, the importers still have the lines before it.
pub fn read(
    input: impl Read,
    file_time: Timestamp,
    importers: &mut [Box<dyn TextImporter>],
) -> Result<()> {
    let mut input = BufReader::with_capacity(1 << 16, input);
    let mut bytes = Vec::new();
    loop {
        bytes.clear();
        let length = input.by_ref().take(LONGEST_LINE + 1).read_until(b'\n', &mut bytes)?;
        ensure!(
            length as u64 <= LONGEST_LINE,
            "it has a line of over 64 MB, where reading stopped"
        );
        if length == 0 {
            return Ok(());
        }
        let text =
            str::from_utf8(&bytes).map_or_else(|_| String::from_utf8_lossy(&bytes), Cow::from);
        // A carriage return also ends a line, as it does on the screen.
        let mut rest = text.trim_end_matches(['\r', '\n']);
        while let Some(end) = memchr::memchr(b'\r', rest.as_bytes()) {
            offer(&rest[..end], false, file_time, importers);
            rest = &rest[end + 1..];
        }
        offer(rest, !text.ends_with(['\r', '\n']), file_time, importers);
    }
}

fn offer(
    text: &str,
    is_unfinished: bool,
    file_time: Timestamp,
    importers: &mut [Box<dyn TextImporter>],
) {
    let text = unwrapped(text).map_or(Cow::from(text), Cow::from);
    let is_coloured = memchr::memchr(0x1b, text.as_bytes()).is_some();
    let text = if is_coloured { ESCAPES.replace_all(&text, "") } else { Cow::from(&*text) };
    // Text copied from a web page has no-break spaces.
    let text = if text.is_ascii() { text } else { text.replace('\u{a0}', " ").into() };
    let (text, time) = margin::strip(&text, file_time);
    let line = Line { text, time, file_time, is_unfinished };
    importers.iter_mut().any(|importer| importer.take(&line));
}

/// Docker's own log files keep each line in JSON.
fn unwrapped(line: &str) -> Option<String> {
    #[derive(Deserialize)]
    struct Wrapped {
        log: String,
        time: String,
    }
    let wrapped: Wrapped =
        line.starts_with("{\"log\":").then(|| serde_json::from_str(line).ok())??;
    Some(format!("{} {}", wrapped.time, wrapped.log))
}
