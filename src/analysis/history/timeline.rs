//! What happened, in order.

use serde::Serialize;

use crate::base::clock::Timestamp;

/// A flapping node must not grow a long watch without bound.
const MOST_EVENTS: usize = 2000;

#[derive(Clone, Default)]
pub struct Timeline {
    pub events: Vec<Event>,
    /// How many events there was no room for. The user's own are always kept.
    pub left_out: usize,
}

#[derive(Clone, Debug)]
pub struct Event {
    pub at: Timestamp,
    pub kind: EventKind,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum EventKind {
    Node,
    Process,
    Finding,
    Rediag,
    Note,
    FixDeployed,
}

impl Timeline {
    pub fn add(&mut self, at: Timestamp, kind: EventKind, text: String) {
        if kind != EventKind::Note {
            tracing::info!(?kind, "{text}");
        }
        if self.events.len() >= MOST_EVENTS {
            // How it began and how it stands now matter more than the middle.
            let is_ours =
                |event: &Event| !matches!(event.kind, EventKind::Note | EventKind::FixDeployed);
            if let Some(offset) = self.events[MOST_EVENTS / 2..].iter().position(is_ours) {
                self.events.remove(MOST_EVENTS / 2 + offset);
                self.left_out += 1;
            }
        }
        let position = self.events.partition_point(|event| event.at <= at);
        self.events.insert(position, Event { at, kind, text });
    }
}
