//! The agent's standard output.

use std::collections::BTreeMap;
use std::io::Write;
use std::time::{Duration, Instant};

use serde::Serialize;

use crate::evidence::process::Message;
use crate::evidence::protocol::{self, Line};

/// A replay that seeks reads only the minute before, so what still holds is said again.
const REPEAT_AFTER: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct Output {
    standing: BTreeMap<String, (Message, Instant)>,
    /// None for the process that was named.
    child: Option<u32>,
    is_closed: bool,
}

impl Output {
    pub fn about(child: Option<u32>) -> Self {
        Self { child, ..Self::default() }
    }

    pub fn send(&mut self, message: &Message) {
        self.is_closed |= !write(message, self.child);
    }

    /// Sends a reading once, and keeps fresh what stays true until it is replaced.
    pub fn publish(&mut self, message: Message) {
        match &message {
            Message::Libraries { .. } => self.keep_fresh("libraries", message),
            Message::Waits(_) => self.keep_fresh("waits", message),
            Message::Holders(_) => self.keep_fresh("holders", message),
            Message::Unavailable { what, .. } => self.keep_fresh(&what.clone(), message),
            Message::Pools { .. } => {
                self.withdraw("pools");
                self.send(&message);
            }
            Message::Resources(_) => {
                self.withdraw("resources");
                self.send(&message);
            }
            _ => self.send(&message),
        }
    }

    /// Sends it if it is news, and repeats it until it is replaced or withdrawn.
    pub fn keep_fresh(&mut self, topic: &str, message: Message) {
        if self.standing.get(topic).is_none_or(|(standing, _)| *standing != message) {
            self.send(&message);
            self.standing.insert(topic.to_owned(), (message, Instant::now()));
        }
        self.repeat();
    }

    pub fn unavailable(&mut self, what: &str, reason: String) {
        self.keep_fresh(what, Message::Unavailable { what: what.to_owned(), reason });
    }

    pub fn withdraw(&mut self, topic: &str) {
        self.standing.remove(topic);
    }

    pub fn repeat(&mut self) {
        for (message, sent) in self.standing.values_mut() {
            if sent.elapsed() >= REPEAT_AFTER {
                self.is_closed |= !write(message, self.child);
                *sent = Instant::now();
            }
        }
    }

    pub fn is_closed(&self) -> bool {
        self.is_closed
    }
}

fn write(message: &Message, child: Option<u32>) -> bool {
    write_line(&Line { message, child })
}

/// False once the console has gone.
pub fn write_line(line: &impl Serialize) -> bool {
    std::io::stdout().lock().write_all(&protocol::line(line)).is_ok()
}
