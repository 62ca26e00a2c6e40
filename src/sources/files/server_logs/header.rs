//! What a server writes in front of each message: its pid, its role and the time.
//!
//! This runs on every line of every file, so it compares shapes and uses no regex.

use crate::base::clock::Timestamp;
use crate::sources::files::text::time::{self, Lacks, WrittenTime};

/// A collector's prefix that was not recognised may come first.
const LONGEST_PREFIX: usize = 160;
const MONTHS: &str = "JanFebMarAprMayJunJulAugSepOctNovDec";
const DAY_MS: i64 = 86_400_000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Writer {
    Server,
    /// A fork that saves; also the server itself, before Valkey, in its first few lines.
    Child,
    Sentinel,
    SignalHandler,
    /// Before Redis 3, on Windows, and through syslog, a line does not say.
    Unknown,
}

#[derive(Debug, PartialEq)]
pub struct Header<'a> {
    pub pid: Option<u32>,
    pub writer: Writer,
    pub time: Option<WrittenTime>,
    pub message: &'a str,
}

pub fn read(line: &str, file_time: Timestamp) -> Option<Header<'_>> {
    let start = &line.as_bytes()[..line.len().min(LONGEST_PREFIX)];
    if start.starts_with(b"pid=") || start.starts_with(b"{\"pid\":") {
        return structured(line, file_time);
    }
    memchr::memchr2_iter(b':', b']', start).find_map(|mark| plain(line, mark, file_time))
}

/// `4242:M 01 Mar 2026 03:12:40.250 * Ready`, where `mark` is the place of what follows the pid.
fn plain(line: &str, mark: usize, file_time: Timestamp) -> Option<Header<'_>> {
    let (writer, length) = match line.as_bytes()[mark..] {
        [b':', b'M' | b'S', b' ', ..] => (Writer::Server, 3),
        [b':', b'C', b' ', ..] => (Writer::Child, 3),
        [b':', b'X', b' ', ..] => (Writer::Sentinel, 3),
        [b']', b' ', b'0'..=b'3', ..] => (Writer::Unknown, 2),
        [b':', b's', ..] if line[mark..].starts_with(":signal-handler (") => {
            (Writer::SignalHandler, ":signal-handler (".len())
        }
        _ => return None,
    };
    let digits = line[..mark].bytes().rev().take_while(u8::is_ascii_digit).count();
    let pid = line[mark - digits..mark].parse().ok()?;
    let rest = &line[mark + length..];
    if writer == Writer::SignalHandler {
        // Its time is in UTC, while the lines around it are in the host's zone.
        let (_, message) = rest.split_once(") ")?;
        return Some(Header { pid: Some(pid), writer, time: None, message });
    }
    let (time, rest) = written_time(rest, file_time)?;
    let message = match rest.as_bytes() {
        [b' ', b'#' | b'*' | b'-' | b'.', ..] => rest[2..].trim_ascii_start(),
        // As Markdown escapes it.
        [b' ', b'\\', b'#' | b'*', ..] => rest[3..].trim_ascii_start(),
        _ => return None,
    };
    Some(Header { pid: Some(pid), writer, time: Some(time), message })
}

/// Valkey's logfmt and JSON, which have the same fields in the same order.
fn structured(line: &str, file_time: Timestamp) -> Option<Header<'_>> {
    let rest = value_of("pid", line)?;
    let pid = rest[..rest.bytes().take_while(u8::is_ascii_digit).count()].parse().ok()?;
    let rest = value_of("role", rest)?;
    let writer = match rest.get(..7)? {
        "primary" | "replica" => Writer::Server,
        "RDB/AOF" => Writer::Child,
        "sentine" => Writer::Sentinel,
        _ => return None,
    };
    let (time, rest) = written_time(value_of("timestamp", rest)?, file_time)?;
    let message = value_of("message", rest)?.trim_end_matches(['"', '}']);
    Some(Header { pid: Some(pid), writer, time: Some(time), message })
}

fn value_of<'a>(name: &str, text: &'a str) -> Option<&'a str> {
    let mut starts = memchr::memchr_iter(name.as_bytes()[0], text.as_bytes());
    let rest = starts.find_map(|start| text[start..].strip_prefix(name))?;
    Some(rest.trim_start_matches(['"', ':', '=', ' ']))
}

fn written_time(text: &str, file_time: Timestamp) -> Option<(WrittenTime, &str)> {
    match text.bytes().take_while(u8::is_ascii_digit).count() {
        2 => day_first(text, file_time),
        13 => {
            let at = Timestamp(text[..13].parse().ok()?);
            Some((WrittenTime::new(at, Lacks::Nothing), &text[13..]))
        }
        _ => time::leading(text, file_time),
    }
}

/// `01 Mar 2026 03:12:40.250`. Before Redis 5 it has no year.
fn day_first(text: &str, file_time: Timestamp) -> Option<(WrittenTime, &str)> {
    let name = text.as_bytes().get(3..6)?;
    let month = MONTHS.as_bytes().chunks(3).position(|it| it == name)? as i64 + 1;
    let day = number(text, 0, 2)?;
    let (midnight, lacks, clock) = match number(text, 7, 4) {
        Some(year) => (Timestamp::midnight(year, month, day)?, Lacks::Zone, text.get(12..)?),
        None => {
            let mut dates =
                (0..5).filter_map(|ago| Timestamp::midnight(file_time.year() - ago, month, day));
            (dates.find(|date| date.0 <= file_time.0 + DAY_MS)?, Lacks::Year, text.get(7..)?)
        }
    };
    let seconds = (number(clock, 0, 2)? * 60 + number(clock, 3, 2)?) * 60 + number(clock, 6, 2)?;
    let millis = number(clock, 9, 3);
    let at = Timestamp(midnight.0 + seconds * 1000 + millis.unwrap_or(0));
    Some((WrittenTime::new(at, lacks), &clock[if millis.is_some() { 12 } else { 8 }..]))
}

fn number(text: &str, start: usize, length: usize) -> Option<i64> {
    let mut value = 0;
    for &byte in text.as_bytes().get(start..start + length)? {
        value = value * 10 + i64::from(char::from(byte).to_digit(10)?);
    }
    Some(value)
}
