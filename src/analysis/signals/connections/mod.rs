//! CLIENT LIST read as a pattern: how each caller uses its connections to each node.

mod blocked;
mod caller;
mod growth;
pub mod listing;
mod queues;
mod standstills;

use std::cmp::Reverse;

use schemars::JsonSchema;
use serde::Serialize;

use crate::analysis::history::History;
pub use caller::libraries_of;

const MOST_LISTED: usize = 100;

#[derive(Default, Serialize, JsonSchema)]
pub struct Connections {
    /// Blocking commands with other commands behind them on their connection, the most first.
    pub queues: Vec<queues::Queue>,
    /// The callers with several connections, all of which are in a blocking command; most first.
    pub all_blocked: Vec<standstills::AllBlocked>,
    /// The callers with several connections in a blocking command, and perhaps others; most first.
    pub blocked: Vec<blocked::Blocked>,
    /// The callers with idle connections that have an open transaction, or with several
    /// connections that are all idle; most first.
    pub idle: Vec<standstills::Idle>,
    /// The callers with ten or more connections that were used only when new; most first.
    pub disposable: Vec<growth::Disposable>,
}

pub fn of(history: &History) -> Connections {
    let mut all = Connections::default();
    for (address, node) in history.nodes.iter().filter(|(_, node)| node.is_answering()) {
        let by_name = caller::by_name(history, address, node);
        for caller in &by_name {
            all.queues.extend(queues::of(caller, history));
            all.disposable.extend(growth::of(caller));
        }
        // Processes on one host look like one caller, and a healthy one would hide a hung one.
        let watched = caller::watched(history, address, node);
        let others = by_name.iter().filter(|caller| !caller.is_covered_by(&watched));
        for caller in watched.iter().chain(others) {
            all.all_blocked.extend(standstills::all_blocked(caller));
            all.blocked.extend(blocked::of(caller));
            all.idle.extend(standstills::idle(caller));
        }
    }
    keep_largest(&mut all.queues, |it| it.bytes);
    keep_largest(&mut all.all_blocked, |it| it.connections);
    keep_largest(&mut all.blocked, |it| it.connections);
    keep_largest(&mut all.idle, |it| it.connections);
    keep_largest(&mut all.disposable, |it| it.connections);
    all
}

fn keep_largest<T>(items: &mut Vec<T>, size: fn(&T) -> u64) {
    items.sort_by_key(|item| Reverse(size(item)));
    items.truncate(MOST_LISTED);
}
