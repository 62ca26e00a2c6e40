//! Clients that a node holds back on commands that never wait by themselves.

use itertools::Itertools;
use schemars::JsonSchema;
use serde::Serialize;

use crate::analysis::history::History;
use crate::analysis::history::node::NodeHistory;
use crate::evidence::server::ClientGroup;
use crate::evidence::server_output::client_list::VARIOUS;

/// Idle times are whole seconds, so 1 may be an instant. A sound failover pauses for less.
const LEAST_WAIT_SECONDS: u64 = 2;
/// Commands that may block their caller on a node that is not paused, by how their names begin.
const WAIT_BY_THEMSELVES: [&str; 16] = [
    "blpop", "brpop", "blmove", "blmpop", "bzpop", "bzmpop", "xread", "wait", "shutdown", "flush",
    "sflush", "cluster", "debug", "auth", "hello", VARIOUS,
];

#[derive(Serialize, JsonSchema)]
pub struct HeldWrites {
    pub address: String,
    pub connections: u64,
    /// The commands that they wait on, the commonest first.
    pub commands: Vec<String>,
    /// The longest that one of them has waited.
    pub seconds: u64,
}

pub fn of(history: &History) -> Vec<HeldWrites> {
    history.answering().filter_map(|(address, node)| on(address, node)).collect()
}

fn on(address: &str, node: &NodeHistory) -> Option<HeldWrites> {
    let mut lists = node.client_lists.iter().rev();
    let (list, former) = (lists.next()?, lists.next());
    let held = list.value.iter().filter(|group| is_held(group)).collect_vec();
    let seconds = held.iter().map(|group| group.most_idle_s).max()?;
    // Clients with a short timeout give up and come back, so none of them waits for long.
    let has_lasted = seconds >= LEAST_WAIT_SECONDS
        || former.is_some_and(|former| former.value.iter().any(is_held));
    // The list may be old, and a module may block a write briefly while others go through.
    let mut since_the_list = node.intervals.iter().rev().take_while(|it| it.at >= list.at);
    let has_written = since_the_list.any(|it| it.change("rdb_changes_since_last_save") > 0.0);
    let is_still_blocking = node.info.as_ref()?.value.number("blocked_clients")? > 0.0;
    (has_lasted && is_still_blocking && !has_written).then(|| HeldWrites {
        address: address.to_owned(),
        connections: held.iter().map(|group| group.count).sum(),
        commands: (held.iter().sorted_by_key(|group| group.count).rev())
            .map(|group| group.last_command.to_uppercase())
            .unique()
            .collect(),
        seconds,
    })
}

fn is_held(group: &ClientGroup) -> bool {
    let command = &group.last_command;
    // A module's commands have a dot in their names, and any of them may block.
    let may_wait =
        command.contains('.') || WAIT_BY_THEMSELVES.iter().any(|name| command.starts_with(name));
    group.flags.contains('b') && !group.is_servers_own_link() && !may_wait
}
