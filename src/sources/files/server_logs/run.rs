//! One run of a server's process: from its lines to its events.

use super::header::Writer;
use super::phrases::{self, Meaning};
use super::tally::{Tally, once};
use crate::base::clock::Timestamp;
use crate::base::connect::address;
use crate::evidence::server_logs::{Burst, Event, Reason};

/// A reason is of the event that follows it within this long.
const REASON_LASTS_MS: i64 = 60_000;
const LONGEST_PRELUDE_MS: i64 = 1000;
const MOST_WAITING_REPLICAS: usize = 64;
const NODE_ID_LENGTH: usize = 40;
/// With this signal the server ends its own child, which is no failure.
const ENDED_ON_PURPOSE: &str = "by signal 10";

#[derive(Default)]
pub struct Run {
    /// What a collector calls the pod or container.
    pub sender: String,
    pub pid: Option<u32>,
    pub is_sentinel: bool,
    pub product: Option<String>,
    pub port: Option<u16>,
    pub first: Timestamp,
    pub last: Timestamp,
    pub tally: Tally,
    /// Its first line is the server's first.
    pub has_start: bool,
    /// It has logged a shutdown, a crash or a fatal error.
    pub has_end: bool,
    shutdown: Option<Reason>,
    reason: Option<(Event, Reason, Timestamp)>,
    primary: Option<String>,
    /// The replicas that have asked for a sync which has not begun.
    waiting: Vec<(Option<String>, Burst)>,
}

impl Run {
    pub fn new(sender: &str, pid: Option<u32>, at: Timestamp) -> Self {
        Self { sender: sender.to_owned(), pid, first: at, last: at, ..Self::default() }
    }

    /// `rest` is the part of `message` after the phrase.
    pub fn take(&mut self, meaning: Meaning, message: &str, rest: &str, by: Writer, at: Timestamp) {
        match meaning {
            Meaning::Is(kind, why) => self.take_event(kind, why, message, rest, by, at),
            Meaning::About(kind, why) => {
                let peer = peer_in(rest);
                if is_whole_event(kind, peer.is_some(), rest) {
                    self.tally.add(kind, peer.as_deref(), once(at, why));
                }
            }
            Meaning::Because(Event::FullSyncGiven, why) => {
                // A second channel asks again, and gives another reason than the true one.
                if let Some((_, asked)) = self.waiting.last_mut() {
                    asked.why = asked.why.or(why);
                }
            }
            Meaning::Because(kind, why) => {
                self.count_unreported_failure();
                self.reason =
                    why.or_else(|| phrases::reason_in(message)).map(|why| (kind, why, at));
            }
            Meaning::Version => self.product = product_in(message, rest),
            Meaning::Port => {
                self.port = number_after("port=", rest).and_then(|it| it.try_into().ok())
            }
            Meaning::Connecting => self.primary = peer_in(rest),
            Meaning::AsksToSync => self.note_request(peer_in(message), at),
            Meaning::Resumes => {
                let peer = peer_in(rest);
                self.waiting.retain(|(waiting, _)| *waiting != peer);
            }
            Meaning::SyncBegins => self.count_waiting(),
            Meaning::Dropped(why) => self.take_drop(why, message, at),
            Meaning::SwitchesPrimary => self.take_switch(rest, at),
            Meaning::ShutdownBegins(why) => _ = self.shutdown.get_or_insert(why),
            Meaning::ShutdownFails => self.shutdown = None,
        }
    }

    /// A server may warn of its host before it says that it is starting.
    pub fn has_only_warned_before(&self, start: Timestamp) -> bool {
        !self.has_start
            && !self.has_end
            && (0..=LONGEST_PRELUDE_MS).contains(&(start.0 - self.first.0))
    }

    /// Counts what was under way when the run, or its log, ended.
    pub fn close(&mut self) {
        self.count_unreported_failure();
        self.waiting.retain(|(_, asked)| asked.why.is_some());
        self.count_waiting();
        if let Some(why) = self.shutdown.take().filter(|_| !self.has_end) {
            // It was told to stop, and was cut off before it had finished.
            self.tally.add(Event::Stopped, None, once(self.last, Some(why)));
            self.has_end = true;
        }
    }

    /// Takes in the next run of the same node.
    pub fn go_on_with(&mut self, mut next: Self) {
        if next.has_start && !self.has_end && !self.is_sentinel {
            self.tally.add(Event::Died, None, once(next.first, None));
        }
        let mut tally = std::mem::take(&mut self.tally);
        tally.absorb(next.tally);
        next.tally = tally;
        next.port = next.port.or(self.port);
        next.product = next.product.or(self.product.take());
        *self = Self { first: self.first, has_start: self.has_start, ..next };
    }

    fn take_event(
        &mut self,
        kind: Event,
        why: Option<Reason>,
        message: &str,
        rest: &str,
        by: Writer,
        at: Timestamp,
    ) {
        let is_end = matches!(kind, Event::Stopped | Event::Crashed | Event::Exited);
        let is_routine = match kind {
            Event::SavedInForeground => by != Writer::Server || self.shutdown.is_some(),
            Event::SaveFailed | Event::RewriteFailed => message.ends_with(ENDED_ON_PURPOSE),
            // One end takes several lines, and a child's crash is a failed save.
            _ => is_end && (self.has_end || by == Writer::Child && self.tally.has(Event::Forked)),
        };
        if is_routine {
            return;
        }
        self.has_end |= is_end;
        let why = match kind {
            Event::Stopped => why.or(self.shutdown),
            _ if has_reason(kind) => why
                .or_else(|| self.earlier_reason(kind, at))
                .or_else(|| phrases::reason_in(message)),
            _ => why,
        };
        let has_amount = matches!(kind, Event::BusyScript | Event::FewerClients);
        let amount = number_after("", rest).filter(|_| has_amount);
        let peer = self.primary.as_deref().filter(|_| is_about_the_primary(kind));
        self.tally.add(kind, peer, Burst { amount, ..once(at, why) });
    }

    fn earlier_reason(&mut self, kind: Event, at: Timestamp) -> Option<Reason> {
        let (of, why, since) = self.reason?;
        // A snapshot that cannot be loaded ends a start and a sync alike.
        let fits = of == kind || (of, kind) == (Event::Exited, Event::SyncFailed);
        self.reason.take_if(|_| fits).filter(|_| at.0 - since.0 <= REASON_LASTS_MS).map(|_| why)
    }

    /// No other line follows the error of a save on the main thread, or at the end of an excerpt.
    fn count_unreported_failure(&mut self) {
        if let Some((kind, why, at)) = self.reason.take_if(|(kind, ..)| *kind == Event::SaveFailed)
        {
            self.tally.add(kind, None, once(at, Some(why)));
        }
    }

    fn note_request(&mut self, peer: Option<String>, at: Timestamp) {
        let known = self.waiting.iter().position(|(waiting, _)| *waiting == peer);
        let request = known.map_or((peer, once(at, None)), |place| self.waiting.remove(place));
        if self.waiting.len() == MOST_WAITING_REPLICAS {
            self.count_waiting();
        }
        self.waiting.push(request);
    }

    fn count_waiting(&mut self) {
        for (peer, asked) in self.waiting.drain(..) {
            self.tally.add(Event::FullSyncGiven, peer.as_deref(), asked);
        }
    }

    fn take_drop(&mut self, why: Option<Reason>, message: &str, at: Timestamp) {
        if why.is_none() && !is_at_output_limit(message) {
            return;
        }
        let flags = field(" flags=", message).unwrap_or_default();
        let (kind, why) = match why {
            Some(why) => (Event::ClientDropped, why),
            None if flags.contains('O') => (Event::ClientDropped, Reason::Monitor),
            None if flags.contains('S') => (Event::ReplicaDropped, Reason::OutputBuffer),
            None if flags.contains('P') || is_subscribed(message) => {
                (Event::ClientDropped, Reason::Subscriber)
            }
            None => (Event::ClientDropped, Reason::Replies),
        };
        let size = if why == Reason::QueryBuffer { " qbuf=" } else { " omem=" };
        let amount = number_after(size, message).filter(|&bytes| bytes > 0);
        let host = field(" addr=", message).map(address::host).filter(|host| is_host(host));
        self.tally.add(kind, host, Burst { amount, ..once(at, Some(why)) });
    }

    /// `shop 10.0.0.1 6379 10.0.0.2 6379`
    fn take_switch(&mut self, rest: &str, at: Timestamp) {
        let new = rest.splitn(4, ' ').nth(3).and_then(|new| host_and_port(new.split(' ')));
        self.tally.add(Event::FailedOver, peer_in(rest).as_deref(), once(at, None));
        self.tally.add(Event::Promoted, new.as_deref(), once(at, None));
    }
}

fn has_reason(kind: Event) -> bool {
    use Event::*;
    matches!(kind, Crashed | Exited | AcceptFailed | SaveFailed | RewriteFailed | AofWriteFailed)
        || matches!(kind, SyncFailed | PrimaryLost | PrimaryUnreachable)
}

fn is_about_the_primary(kind: Event) -> bool {
    use Event::*;
    matches!(kind, FullSyncTaken | Synced | SyncFailed | PrimaryLost | PrimaryUnreachable)
}

/// Some phrases also begin messages of no interest.
fn is_whole_event(kind: Event, has_peer: bool, rest: &str) -> bool {
    match kind {
        Event::Synced => rest.contains("succeeded"),
        Event::ReplicaLost => !rest.starts_with('('),
        Event::BecameReplica => has_peer,
        _ => true,
    }
}

pub fn is_at_output_limit(message: &str) -> bool {
    message.trim_end_matches(['.', ',', '"', '`']).ends_with("overcoming of output buffer limits")
}

/// Before Redis 6 a subscriber has no flag.
fn is_subscribed(client: &str) -> bool {
    [" sub=", " psub="].iter().any(|name| number_after(name, client) > Some(0))
}

fn field<'a>(name: &str, text: &'a str) -> Option<&'a str> {
    let start = memchr::memmem::find(text.as_bytes(), name.as_bytes())? + name.len();
    text[start..].split(' ').next()
}

fn number_after(name: &str, text: &str) -> Option<u64> {
    field(name, text)?.trim_end_matches(['.', ',']).parse().ok()
}

/// `Valkey 9.1.0`
fn product_in(message: &str, rest: &str) -> Option<String> {
    let name = ["Valkey", "KeyDB"].into_iter().find(|name| message.starts_with(name));
    let length = rest.bytes().take(16).take_while(|it| it.is_ascii_digit() || *it == b'.').count();
    (length > 0).then(|| format!("{} {}", name.unwrap_or("Redis"), &rest[..length]))
}

/// The first node that the text names: by its address, or else by the start of its id.
fn peer_in(text: &str) -> Option<String> {
    // In `FAIL message received from A about B`, it is B.
    let text = text.split_once(" about ").map_or(text, |(_, failed)| failed);
    let words = text.split(' ').take(5).map(|word| word.trim_matches(['(', ')', ':', '.', ',']));
    let mut addresses = words.clone().filter_map(address::split);
    let is_id = |word: &&str| {
        word.len() == NODE_ID_LENGTH && word.bytes().all(|byte| byte.is_ascii_hexdigit())
    };
    (addresses.find(|(host, _)| is_host(host)).map(|(host, port)| address::join(host, port)))
        .or_else(|| host_and_port(words.clone()))
        .or_else(|| Some(words.clone().find(is_id)?[..8].to_owned()))
}

/// Sentinel writes the two as separate words.
fn host_and_port<'a>(words: impl Iterator<Item = &'a str> + Clone) -> Option<String> {
    let mut pairs = words.clone().zip(words.skip(1)).filter(|(host, _)| is_host(host));
    pairs.find_map(|(host, port)| Some(address::join(host, port.parse().ok()?)))
}

fn is_host(word: &str) -> bool {
    let in_name = |byte: u8| byte.is_ascii_alphanumeric() || b".-_:".contains(&byte);
    (1..=253).contains(&word.len()) && word.bytes().all(in_name)
}
