//! The agent's standard output.

use std::collections::BTreeMap;
use std::io::Write;
use std::time::{Duration, Instant};

use crate::evidence::process::Message;
use crate::evidence::protocol;

/// A replay that seeks reads only the minute before, so what still holds is said again.
const REPEAT_AFTER: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct Output {
    standing: BTreeMap<&'static str, (Message, Instant)>,
    is_closed: bool,
}

impl Output {
    pub fn send(&mut self, message: &Message) {
        self.is_closed |= !write(message);
    }

    /// Sends it if it is news, and repeats it until it is replaced or withdrawn.
    pub fn keep_fresh(&mut self, topic: &'static str, message: Message) {
        if self.standing.get(topic).is_none_or(|(standing, _)| *standing != message) {
            self.send(&message);
            self.standing.insert(topic, (message, Instant::now()));
        }
        self.repeat();
    }

    pub fn unavailable(&mut self, what: &'static str, reason: String) {
        self.keep_fresh(what, Message::Unavailable { what: what.to_owned(), reason });
    }

    pub fn withdraw(&mut self, topic: &str) {
        self.standing.remove(topic);
    }

    pub fn repeat(&mut self) {
        for (message, sent) in self.standing.values_mut() {
            if sent.elapsed() >= REPEAT_AFTER {
                self.is_closed |= !write(message);
                *sent = Instant::now();
            }
        }
    }

    pub fn is_closed(&self) -> bool {
        self.is_closed
    }
}

fn write(message: &Message) -> bool {
    std::io::stdout().lock().write_all(&protocol::line(message)).is_ok()
}
