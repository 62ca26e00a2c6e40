//! One entry of a log: a message, and the stack trace and causes below it. It counts once.

use super::phrases::{self, Context, Meaning, SPRING};
use crate::base::connect::address;
use crate::evidence::logs::ErrorKind;

#[derive(Default)]
pub struct Entry {
    /// The best kind that each [`Context`] would allow.
    kinds: [Option<ErrorKind>; 3],
    context: Context,
    pub library: Option<&'static str>,
    pub node: Option<String>,
    trace: Trace,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Trace {
    /// An exception may still follow.
    #[default]
    Awaited,
    /// In a Python traceback, which quotes source code and names its exception last.
    Quoting,
    Seen,
}

pub enum Place {
    /// Part of the entry, with nothing to read in it.
    Filler,
    Continuation,
    NextEntry,
}

impl Entry {
    /// Indentation is no guide, because collectors and tickets change it.
    pub fn place(&mut self, line: &str, has_time: bool) -> Place {
        let starts = |starts: &[&str]| starts.iter().any(|start| line.starts_with(start));
        if line.is_empty() || starts(&["at ", "... "]) {
            return Place::Filler;
        }
        if starts(&["Caused by", "Suppressed:"]) {
            return Place::Continuation;
        }
        if starts(&["During handling of the above", "The above exception was"]) {
            self.trace = Trace::Awaited;
            return Place::Filler;
        }
        let trace = match line {
            _ if starts(&["Traceback (most"]) => Trace::Quoting,
            _ if starts_with_exception(line) => Trace::Seen,
            _ if self.trace == Trace::Quoting && (!has_time || is_like_source(line)) => {
                return Place::Filler;
            }
            _ => Trace::Awaited,
        };
        let before = std::mem::replace(&mut self.trace, trace);
        let is_own_trace = trace != Trace::Awaited && before != Trace::Seen;
        if is_own_trace { Place::Continuation } else { Place::NextEntry }
    }

    /// Makes way for the entry whose first line was just placed.
    pub fn take(&mut self) -> Self {
        std::mem::replace(self, Self { trace: self.trace, ..Self::default() })
    }

    /// Says whether the line has an error in it.
    pub fn read(&mut self, line: &str) -> bool {
        let (mut has_error, mut is_dialling) = (false, false);
        for (meaning, phrase, after) in phrases::in_line(line) {
            match meaning {
                Meaning::Error(kind, context) => {
                    // Go words a timeout in connecting as it does any other.
                    let kind = if is_dialling { kind.min(ErrorKind::ConnectFailed) } else { kind };
                    let best = &mut self.kinds[context as usize];
                    *best = Some(best.map_or(kind, |best| best.min(kind)));
                    has_error = true;
                    if phrase.starts_with("redis: ") {
                        self.library = Some("go-redis");
                    } else if phrase.ends_with([' ']) {
                        self.note_node(after);
                    }
                }
                Meaning::Client(library) => {
                    self.context = Context::NearClient;
                    self.library = self.library.filter(|&known| known != SPRING).or(Some(library));
                }
                Meaning::Mention => self.note_mention(),
                Meaning::Address => {
                    is_dialling |= phrase.starts_with("dial");
                    self.note_node(after);
                }
            }
        }
        has_error
    }

    pub fn kind(&self) -> Option<ErrorKind> {
        self.kinds[..=self.context as usize].iter().flatten().min().copied()
    }

    fn note_mention(&mut self) {
        self.context = self.context.max(Context::NearMention);
    }

    fn note_node(&mut self, text: &str) {
        if self.node.is_none() {
            self.node = leading_address(text);
        }
        if self.node.as_ref().is_some_and(|node| node.ends_with("6379")) {
            self.note_mention();
        }
    }
}

/// `java.net.ConnectException: ...`, `socket.timeout: ...` or `OSError`.
fn starts_with_exception(line: &str) -> bool {
    let in_name = |byte: &u8| byte.is_ascii_alphanumeric() || b"._$".contains(byte);
    let (name, rest) = line.split_at(line.bytes().take_while(in_name).count());
    let endings = ["Exception", "Error", ".timeout", ".Empty", "Throwable"];
    (rest.is_empty() || rest.starts_with(':')) && endings.iter().any(|end| name.ends_with(end))
}

/// Tells a traceback that was cut off, with the log going on, from one with times in its margin.
fn is_like_source(line: &str) -> bool {
    !["ERROR", "WARN", "INFO"].iter().any(|level| line.contains(level))
}

/// From `host:6379`, `[host/10.0.0.1:6379]`, `host/<unresolved>:6379` or `redis://user:word@host:6379`.
fn leading_address(text: &str) -> Option<String> {
    let word =
        &text[..text.bytes().position(|byte| b" ,\";?".contains(&byte)).unwrap_or(text.len())];
    // Go gives both ends of a connection, and its JSON escapes the arrow.
    let after = |arrow: &[u8]| {
        Some(word.as_bytes().windows(arrow.len()).position(|it| it == arrow)? + arrow.len())
    };
    let peer = &word[after(b"->").or_else(|| after(b"-\\u003e")).unwrap_or(0)..];
    let word = peer.split('\\').next()?.rsplit('@').next()?;
    let (host, after) = word.trim_end_matches([':', '.', ']', ')']).rsplit_once(':')?;
    let port = after.split('/').next()?.parse().ok()?;
    let host = host
        .strip_suffix("/<unresolved>")
        .unwrap_or(host)
        .rsplit('/')
        .next()?
        .trim_matches(['[', ']']);
    let in_host = |byte: u8| byte.is_ascii_alphanumeric() || b".-_:".contains(&byte);
    let is_host = (1..=253).contains(&host.len()) && host.bytes().all(in_host);
    // Otherwise `user:42`, the key, would pass for an address.
    let is_plausible = !host.contains(':') || host.parse::<std::net::Ipv6Addr>().is_ok();
    (is_host && is_plausible && port >= 1024).then(|| address::join(host, port))
}
