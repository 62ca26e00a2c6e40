//! What collectors, terminals and tickets put in front of a line.

use super::time::{self, Lacks, WrittenTime};
use crate::base::clock::Timestamp;

/// The line's own text, and the time nearest to it.
pub fn strip(line: &str, file_time: Timestamp) -> (&str, Option<WrittenTime>) {
    let (mut text, mut time) = (line.trim(), None);
    // Stack frames are most of a failing application's log.
    while !text.starts_with("at ") {
        let rest = if let Some((written, rest)) = after_time(text, file_time) {
            time = Some(written);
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
    match text.bytes().take(LONGEST).position(|byte| byte == b' ') {
        Some(end) => Some((&text[..end], &text[end + 1..])),
        None => (text.len() <= LONGEST).then_some((text, "")),
    }
}
