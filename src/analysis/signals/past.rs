//! What the nodes remember of the day before the watch, and whether it has happened again.

use schemars::JsonSchema;
use serde::Serialize;

use crate::analysis::history::History;
use crate::analysis::history::node::NodeHistory;
use crate::analysis::history::past::{PastEvent, PastKind};

const MOST_LISTED: usize = 50;

#[derive(Serialize, JsonSchema)]
pub struct Past {
    /// False for evidence from files, which has no time before it.
    pub is_watched: bool,
    /// Latest first, and then those that have no time.
    pub events: Vec<Event>,
}

#[derive(Serialize, JsonSchema)]
pub struct Event {
    pub address: String,
    /// `slow-commands`, `latency`, `start`, `restart`, `failover`, `fork` or `memory-peak`. A start
    /// is a restart if the node loaded keys from disk.
    pub kind: PastKind,
    /// What happened, worded to follow the node's address.
    pub text: String,
    /// When it ended, as `2026-12-25T03:12:40Z`; none if the node does not keep that.
    pub at: Option<String>,
    /// Seconds from its end to the beginning of the watch.
    pub before_watch: Option<f64>,
    /// Seconds from its end until now.
    pub ago: Option<f64>,
    /// For how long it held the node up, in all.
    pub stalled_ms: f64,
    /// The longest pause between two of its slow commands, in seconds.
    pub longest_pause: f64,
    /// The same command has been slow, or the same latency event has come, during the watch.
    pub has_recurred: bool,
}

pub fn of(history: &History) -> Past {
    let mut events = Vec::new();
    for (address, past) in &history.past {
        let Some(node) = history.nodes.get(address) else { continue };
        events.extend(past.events.iter().map(|event| Event::of(address, event, node, history)));
    }
    events.sort_by(|one, other| other.at.cmp(&one.at));
    // Every node has started and forked, which must not crowd out the rest in a large cluster.
    if events.len() > MOST_LISTED {
        events.sort_by_key(|event| matches!(event.kind, PastKind::Start | PastKind::Fork));
        events.truncate(MOST_LISTED);
        events.sort_by(|one, other| other.at.cmp(&one.at));
    }
    Past { is_watched: history.is_watched(), events }
}

impl Event {
    fn of(address: &str, event: &PastEvent, node: &NodeHistory, history: &History) -> Self {
        let (ended, began) = (event.span.map(|(_, to)| to), history.began.unwrap_or(history.now));
        let mut slow = node.slow_log.iter().flatten().filter(|entry| entry.at >= began);
        let mut latency = node.latency_events.iter().flatten().filter(|it| it.at >= began);
        Self {
            address: address.to_owned(),
            kind: event.kind,
            text: event.text.clone(),
            at: ended.map(|at| at.rfc3339()),
            before_watch: ended.map(|at| began.seconds_since(at).max(0.0)),
            ago: ended.map(|at| history.now.seconds_since(at).round().max(1.0)),
            stalled_ms: event.stalled_ms,
            longest_pause: event.longest_pause,
            has_recurred: match event.kind {
                PastKind::SlowCommands => slow.any(|entry| entry.value.command == event.name),
                PastKind::Latency => latency.any(|it| it.value.event == event.name),
                _ => false,
            },
        }
    }
}
