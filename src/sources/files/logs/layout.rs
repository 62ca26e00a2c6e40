//! Where one entry of a log ends and the next begins. An entry is a message, and the stack trace
//! and causes below it.

use super::words::is_in_class;
use crate::sources::files::text::{Form, Line};

/// What the lines so far lead one to expect.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Layout {
    /// After a message, which an exception may follow.
    #[default]
    Message,
    /// After .NET's `fail: Category[0]`, whose message is on the next line.
    Heading,
    /// In a Python traceback, which quotes source code and names its exception last.
    Quoting,
    /// After an exception's own line.
    Exception,
    /// After such a line that ends in a comma, as one does that somebody has wrapped.
    Wrapped,
    /// After the first frame below an exception.
    Frames,
}

pub enum Place {
    /// Part of the entry, with nothing to read in it.
    Filler,
    /// Where an exception was thrown.
    TopFrame,
    Continuation,
    NextEntry,
}

impl Layout {
    pub fn place(&mut self, line: &Line) -> Place {
        if line.form == Form::Record {
            *self = Self::Message;
            return Place::NextEntry;
        }
        match self.place_by_text(line.text, line.time.is_some()) {
            Place::NextEntry if line.form == Form::RestOfRecord => Place::Continuation,
            place => place,
        }
    }

    /// Indentation is no guide, because collectors and tickets change it.
    fn place_by_text(&mut self, line: &str, has_time: bool) -> Place {
        if line.starts_with("at ") || is_ruby_frame(line) {
            return self.frame();
        }
        // Sidekiq's figures for the warning above.
        if line.starts_with("Last RTT readings") {
            return Place::Continuation;
        }
        if line.is_empty() || is_rest_of_trace(line) {
            return Place::Filler;
        }
        if starts_with_any(line, &["Caused by", "Suppressed:", "---> ", "[cause]: "]) {
            *self = Self::Exception;
            return Place::Continuation;
        }
        if starts_with_any(line, &["During handling of the above", "The above exception was"]) {
            *self = Self::Message;
            return Place::Filler;
        }
        let after_exception = if line.ends_with(',') { Self::Wrapped } else { Self::Exception };
        let is_wrapped =
            *self == Self::Wrapped || *self == Self::Exception && line.starts_with('(');
        if is_wrapped && !has_time && !starts_with_exception(line) {
            *self = after_exception;
            return Place::Continuation;
        }
        let next = if line.starts_with("Traceback (most") {
            Self::Quoting
        } else if starts_with_exception(line) {
            after_exception
        } else if *self == Self::Quoting && (!has_time || is_like_source(line)) {
            return Place::Filler;
        } else if is_dotnet_heading(line) {
            Self::Heading
        } else {
            Self::Message
        };
        match (std::mem::replace(self, next), next) {
            (Self::Heading, Self::Message) => Place::Continuation,
            (Self::Exception | Self::Wrapped | Self::Frames, _)
            | (_, Self::Message | Self::Heading) => Place::NextEntry,
            _ => Place::Continuation,
        }
    }

    /// Node writes an error's stack straight below the message that holds it.
    fn frame(&mut self) -> Place {
        if matches!(self, Self::Frames | Self::Quoting) {
            return Place::Filler;
        }
        *self = Self::Frames;
        Place::TopFrame
    }
}

pub fn is_dotnet_heading(line: &str) -> bool {
    line.ends_with(']') && starts_with_any(line, &["fail: ", "crit: ", "warn: ", "info: "])
}

/// A blank line, a rule, a fence, a heading, a prompt or a bare number, which says nothing by itself.
pub fn is_decoration(line: &str) -> bool {
    const LONGEST_PROMPT: usize = 64;
    let start = &line.as_bytes()[..line.len().min(LONGEST_PROMPT)];
    let first_word = &start[..memchr::memchr(b' ', start).unwrap_or(start.len())];
    matches!(first_word, b"#" | [.., b'>' | b'$'] | [b'`', ..] | [b'0'..=b'9', b')'])
        || !line.bytes().any(|byte| byte.is_ascii_alphabetic() || !byte.is_ascii())
}

/// `/gems/redis-client-0.22.2/lib/redis_client.rb:7:in 'call'`
fn is_ruby_frame(line: &str) -> bool {
    line.ends_with('\'') && line.split_once(' ').is_some_and(|(place, _)| place.ends_with(":in"))
}

/// Java's `... 9 more`, .NET's rules, the frames of Ruby and PHP, and the fields of a Node error.
fn is_rest_of_trace(line: &str) -> bool {
    match line.as_bytes() {
        [b'#', b'0'..=b'9', ..] => line.contains("): ") || line.ends_with("{main}"),
        [b'.' | b'-' | b'f', ..] => starts_with_any(line, &["... ", "--- End of ", "from /"]),
        [b'a'..=b'z', ..] => {
            starts_with_any(line, &["code: '", "errno: ", "syscall: '", "address: '", "port: "])
        }
        _ => false,
    }
}

/// The first byte alone nearly always says no, and without a call.
fn starts_with_any(line: &str, starts: &[&str]) -> bool {
    let first = line.as_bytes().first();
    starts.iter().any(|start| start.as_bytes().first() == first && line.starts_with(start))
}

/// `java.net.ConnectException: ...`, `socket.timeout: ...`, `OSError` or `Redis::TimeoutError (...`.
pub fn starts_with_exception(line: &str) -> bool {
    let length = line.bytes().take_while(|&byte| is_in_class(byte)).count();
    let name = line[..length].trim_end_matches(':');
    let rest = &line[name.len()..];
    let endings = ["Exception", "Error", ".timeout", ".Empty", "Throwable"];
    (rest.is_empty() || starts_with_any(rest, &[":", " (", " ["]))
        && endings.iter().any(|end| name.ends_with(end))
}

/// Tells a traceback that was cut off, with the log going on, from one with times in its margin.
fn is_like_source(line: &str) -> bool {
    !["ERROR", "WARN", "INFO"].iter().any(|level| line.contains(level))
}
