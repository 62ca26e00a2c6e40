//! Where one entry of a log ends and the next begins. An entry is a message, and the stack trace
//! and causes below it.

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
    /// Indentation is no guide, because collectors and tickets change it.
    pub fn place(&mut self, line: &str, has_time: bool) -> Place {
        if line.starts_with("at ") {
            return self.frame();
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
        let next = if line.starts_with("Traceback (most") {
            Self::Quoting
        } else if starts_with_exception(line) {
            Self::Exception
        } else if *self == Self::Quoting && (!has_time || is_like_source(line)) {
            return Place::Filler;
        } else if is_dotnet_heading(line) {
            Self::Heading
        } else {
            Self::Message
        };
        match (std::mem::replace(self, next), next) {
            (Self::Heading, Self::Message) => Place::Continuation,
            (Self::Exception | Self::Frames, _) | (_, Self::Message | Self::Heading) => {
                Place::NextEntry
            }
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

/// Java's `... 9 more`, .NET's rules, the frames of Ruby and PHP, and the fields of a Node error.
fn is_rest_of_trace(line: &str) -> bool {
    match line.as_bytes() {
        [b'#', b'0'..=b'9', ..] => line.contains("): ") || line.ends_with("{main}"),
        [b'.' | b'-' | b'f' | b'c', ..] => {
            starts_with_any(line, &["... ", "--- End of ", "from /", "code: '"])
        }
        _ => false,
    }
}

fn starts_with_any(line: &str, starts: &[&str]) -> bool {
    starts.iter().any(|start| line.starts_with(start))
}

/// `java.net.ConnectException: ...`, `socket.timeout: ...`, `OSError` or `Redis::TimeoutError (...`.
pub fn starts_with_exception(line: &str) -> bool {
    let in_name = |byte: &u8| byte.is_ascii_alphanumeric() || b"._$:\\".contains(byte);
    let length = line.bytes().take_while(in_name).count();
    let name = line[..length].trim_end_matches(':');
    let rest = &line[name.len()..];
    let endings = ["Exception", "Error", ".timeout", ".Empty", "Throwable"];
    (rest.is_empty() || starts_with_any(rest, &[":", " ("]))
        && endings.iter().any(|end| name.ends_with(end))
}

/// Tells a traceback that was cut off, with the log going on, from one with times in its margin.
fn is_like_source(line: &str) -> bool {
    !["ERROR", "WARN", "INFO"].iter().any(|level| line.contains(level))
}
