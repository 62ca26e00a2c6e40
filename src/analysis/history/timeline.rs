//! What happened, in order.

use itertools::Itertools;
use serde::Serialize;

use crate::base::clock::Timestamp;
use crate::base::text::number;
use crate::evidence::logs::LogErrors;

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
    /// The first and the last error of each kind in one application's log.
    pub fn add_logged(&mut self, errors: &[LogErrors]) {
        let by_kind = errors.iter().into_group_map_by(|series| series.kind).into_iter();
        for (kind, series) in by_kind.sorted_by_key(|(kind, _)| *kind) {
            let ends = series.iter().filter_map(|it| it.span).flat_map(<[Timestamp; 2]>::from);
            let Some((first, last)) = ends.minmax().into_option() else { continue };
            let count = number(series.iter().map(|it| it.count as f64).sum());
            let logged =
                format!("Logged by the application: {}", kind.to_string().replace('_', " "));
            if first.rfc3339() == last.rfc3339() {
                self.add(first, EventKind::Process, format!("{logged} ({count} in all)"));
            } else {
                self.add(first, EventKind::Process, format!("{logged} (the first of {count})"));
                self.add(last, EventKind::Process, format!("{logged} (the last of {count})"));
            }
        }
    }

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
