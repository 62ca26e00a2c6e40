//! What can be told from one line to be in front of its text: a time, a quote, a sender's name.

use std::sync::LazyLock;

use regex::Regex;

use super::time::{self, Lacks, WrittenTime};
use crate::base::clock::Timestamp;

/// rsyslog writes a tab, a line feed and a carriage return by their octal numbers.
const SYSLOG_ESCAPES: [(&str, &str); 3] = [("#011", "\t"), ("#012", "\n"), ("#015", "")];
/// An order's number, such as `#0123`, is none of them.
static SYSLOG_ESCAPE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("(?m-u)#01[125](?:[ -/:-~]|$)").expect("the pattern is valid"));

pub fn has_syslog_escapes(text: &str) -> bool {
    SYSLOG_ESCAPE.is_match(text)
}

pub fn without_syslog_escapes(text: &str) -> String {
    SYSLOG_ESCAPES.iter().fold(text.to_owned(), |text, (escape, plain)| text.replace(escape, plain))
}

/// The line's own text, and its time. `time` is that of whatever the line came in.
pub fn strip(
    line: &str,
    mut time: Option<WrittenTime>,
    file_time: Timestamp,
) -> (&str, Option<WrittenTime>) {
    let mut text = line.trim();
    // Stack frames and JSON are most of what is read.
    while !text.starts_with("at ") && !text.starts_with(['"', '{']) {
        let rest = if let Some((written, rest)) = after_time(text, file_time) {
            time = time::surer(time, Some(written));
            after_sender(rest, written.lacks == Lacks::Year).unwrap_or(rest)
        } else if let Some(rest) = after_label(text) {
            rest
        } else {
            break;
        };
        text = rest.trim_start();
    }
    (text, time)
}

fn after_time(text: &str, file_time: Timestamp) -> Option<(WrittenTime, &str)> {
    let Some(bracketed) = text.strip_prefix('[') else { return time::leading(text, file_time) };
    let (written, rest) = time::leading(bracketed, file_time)?;
    Some((written, rest.strip_prefix(']')?))
}

/// A container runtime's `stdout F`, or journald's `host java[4242]:`.
fn after_sender(text: &str, is_syslog: bool) -> Option<&str> {
    let (first, rest) = word(text.strip_prefix(' ')?)?;
    let (second, rest) = word(rest)?;
    let is_stream = matches!((first, second), ("stdout" | "stderr", "F" | "P"));
    (is_stream || second.ends_with(if is_syslog { ":" } else { "]:" })).then_some(rest)
}

/// Markdown's quote, `kubectl logs --prefix`, or Docker Compose's `app-1  |`.
fn after_label(text: &str) -> Option<&str> {
    if let Some(quoted) = text.strip_prefix('>') {
        return Some(quoted);
    }
    let (label, rest) = word(text)?;
    if label.starts_with("[pod/") {
        return Some(rest);
    }
    rest.trim_ascii_start().strip_prefix('|')
}

fn word(text: &str) -> Option<(&str, &str)> {
    const LONGEST: usize = 160;
    match memchr::memchr(b' ', &text.as_bytes()[..text.len().min(LONGEST)]) {
        Some(end) => Some((&text[..end], &text[end + 1..])),
        None => (text.len() <= LONGEST).then_some((text, "")),
    }
}
