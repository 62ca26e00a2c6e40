//! The memory that clients' buffers take on a node, and whose they are.

use schemars::JsonSchema;
use serde::Serialize;

use crate::analysis::history::History;
use crate::analysis::history::interval::Interval;
use crate::analysis::history::node::NodeHistory;
use crate::analysis::signals::node::may_have_served_pops;
use crate::evidence::server::{ClientGroup, Question};
use crate::evidence::server_output::info::Info;

/// What any connection may hold without being behind.
const BYTES_PER_CLIENT: f64 = 65_536.0;

#[derive(Serialize, JsonSchema)]
pub struct Client {
    pub id: u64,
    pub host: String,
    pub name: String,
    pub bytes: f64,
    /// It held more in the list before.
    pub is_draining: bool,
    /// Its unread replies may be the only copy of something: it is no subscriber or monitor, and
    /// the node has served commands that remove what they return.
    pub has_taken_data: bool,
}

/// Connections that agree in host, name and last command.
#[derive(Serialize, JsonSchema)]
pub struct Crowd {
    pub host: String,
    pub name: String,
    pub command: String,
    pub connections: u64,
    /// Unread replies and unfinished requests together.
    pub bytes: f64,
}

/// Beyond the usual, now or after any of the intervals.
pub fn most_held(info: &Info, newest_first: &[&Interval]) -> f64 {
    let now = |field| info.number(field).unwrap_or(0.0);
    let mut held = now("mem_clients_normal") - now("connected_clients") * BYTES_PER_CLIENT;
    let mut most = held.max(0.0);
    for interval in newest_first {
        held -= interval.change("mem_clients_normal");
        held += interval.change("connected_clients") * BYTES_PER_CLIENT;
        most = most.max(held);
    }
    most
}

pub fn heaviest_client(node: &NodeHistory, history: &History) -> Option<Client> {
    let group = present_clients(node, history).max_by_key(|group| group.largest_output_bytes)?;
    let bytes = group.largest_output_bytes;
    let list_before = node.client_lists.iter().rev().nth(1);
    let mut before = list_before.into_iter().flat_map(|list| list.value.iter());
    let same = before.find(|before| before.largest_id == group.largest_id);
    (bytes as f64 > BYTES_PER_CLIENT).then(|| Client {
        id: group.largest_id,
        host: group.host.clone(),
        name: group.name.clone(),
        bytes: bytes as f64,
        is_draining: same.is_some_and(|before| before.largest_output_bytes > bytes),
        has_taken_data: !group.flags.contains(['P', 'O'])
            && node.info.as_ref().is_none_or(|info| may_have_served_pops(&info.value)),
    })
}

pub fn heaviest_crowd(node: &NodeHistory, history: &History) -> Option<Crowd> {
    let held = |group: &ClientGroup| group.output_bytes.saturating_add(group.query_bytes);
    let group = present_clients(node, history).max_by_key(|group| held(group))?;
    (held(group) as f64 > BYTES_PER_CLIENT).then(|| Crowd {
        host: group.host.clone(),
        name: group.name.clone(),
        command: group.last_command.clone(),
        connections: group.count,
        bytes: held(group) as f64,
    })
}

/// Ids start again when the node does, so a list from before that names the wrong clients.
fn present_clients<'a>(
    node: &'a NodeHistory,
    history: &History,
) -> impl Iterator<Item = &'a ClientGroup> {
    let uptime = node.info.as_ref().and_then(|info| info.value.number("uptime_in_seconds"));
    let list = node.client_lists.back().filter(|list| {
        let age = history.now.seconds_since(list.at);
        !node.unanswered.contains_key(&Question::Clients)
            && uptime.is_none_or(|uptime| age <= uptime + 1.0)
    });
    let groups = list.into_iter().flat_map(|list| list.value.iter());
    groups.filter(|group| !group.is_servers_own_link())
}
