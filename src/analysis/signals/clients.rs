//! Who is connected to each node, and whose replies are piling up.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::Serialize;

use super::lookup::Lookup;
use super::ratio;
use crate::analysis::history::History;
use crate::analysis::history::node::NodeHistory;
use crate::evidence::server::ClientGroup;

/// The kernel's buffers fill first, so even this much means a reader far behind.
const LEAST_BACKLOG_BYTES: u64 = 256 << 10;
const DEFAULT_SUBSCRIBER_LIMIT: f64 = (32 << 20) as f64;
const MOST_LISTED: usize = 12;

#[derive(Serialize, JsonSchema)]
pub struct Clients {
    /// By node address, its clients by host and name, most connections first.
    pub on: Lookup<Vec<Caller>>,
    /// The most connections that are sending commands to any one node.
    pub most_active: u64,
    /// The clients with 256 KB or more of unsent replies, those whose backlog is understated, and
    /// all that run MONITOR; largest first.
    pub readers: Vec<Reader>,
    /// By node address, the unsent bytes at which it drops a subscriber; 0 if it never does.
    pub subscriber_limit: Lookup<f64>,
}

#[derive(Serialize, JsonSchema)]
pub struct Caller {
    pub host: String,
    /// The host, with the client name and library if it gave any.
    pub label: String,
    /// As the client gave it, such as `Lettuce 6.3.2`; empty if it gave none, as before Redis 7.2.
    pub library: String,
    /// The ACL users that its connections are logged in as.
    pub users: Vec<String>,
    /// What its connections last ran, as `get` or `client|pause`.
    pub last_commands: Vec<String>,
    pub connections: u64,
    /// Those that sent a command in the last second or so.
    pub active: u64,
    pub least_age_seconds: u64,
    pub least_idle_seconds: u64,
    pub most_idle_seconds: u64,
}

#[derive(Serialize, JsonSchema)]
pub struct Reader {
    /// The node that it is connected to.
    pub address: String,
    pub label: String,
    /// `subscriber`, `monitor` or `client`.
    pub kind: &'static str,
    /// As CLIENT KILL ID takes it. Of several alike, the one with most unsent.
    pub id: u64,
    /// What it last ran, as `get`.
    pub last_command: String,
    pub connections: u64,
    pub bytes: u64,
    /// Bytes a second since the list before; none if there is only one list.
    pub growth: Option<f64>,
    /// Whether it was behind in the list before, too.
    pub was_behind: bool,
    /// Whether its socket was full in both lists, on a server that leaves large messages out of `bytes`.
    pub is_understated: bool,
    pub age_seconds: u64,
}

pub fn of(history: &History) -> Clients {
    let answering = || history.nodes.iter().filter(|(_, node)| node.is_answering());
    let lists: BTreeMap<_, _> = answering()
        .filter_map(|(address, node)| {
            Some((address.clone(), node.client_lists.back()?.value.clone()))
        })
        .collect();
    let settings: BTreeMap<_, _> = answering()
        .filter_map(|(address, node)| Some((address.clone(), node.settings.clone()?)))
        .collect();
    let active = |groups: &[ClientGroup]| {
        let callers = groups.iter().filter(|group| kind_of(group) == Some("client"));
        callers.map(|group| group.active).sum()
    };
    let readers = answering().flat_map(|(address, node)| readers(address, node));
    Clients {
        most_active: lists.values().map(|groups| active(groups)).max().unwrap_or(0),
        readers: readers.sorted_by_key(|it| Reverse(it.bytes)).take(MOST_LISTED).collect(),
        on: Lookup::new(move |address| lists.get(address).map_or(Vec::new(), |it| callers(it))),
        subscriber_limit: Lookup::new(move |address| {
            let limits = settings.get(address).and_then(|it| it.get("client-output-buffer-limit"));
            let hard = limits.and_then(|it| it.split("pubsub ").nth(1)?.split(' ').next());
            hard.and_then(|bytes| bytes.parse().ok()).unwrap_or(DEFAULT_SUBSCRIBER_LIMIT)
        }),
    }
}

fn kind_of(group: &ClientGroup) -> Option<&'static str> {
    if group.is_servers_own_link() {
        None
    } else if group.flags.contains('O') {
        Some("monitor")
    } else if group.flags.contains('P') {
        Some("subscriber")
    } else {
        Some("client")
    }
}

fn callers(groups: &[ClientGroup]) -> Vec<Caller> {
    let clients = groups.iter().filter(|group| kind_of(group).is_some());
    let by_label = clients.into_group_map_by(|group| group.label());
    let callers = by_label.into_iter().map(|(label, groups)| caller(label, &groups));
    callers.sorted_by_key(|it| (Reverse(it.connections), it.label.clone())).collect()
}

fn caller(label: String, groups: &[&ClientGroup]) -> Caller {
    Caller {
        host: groups[0].host.clone(),
        label,
        library: groups[0].library.clone(),
        users: groups.iter().map(|it| it.user.clone()).unique().collect(),
        last_commands: groups.iter().map(|it| it.last_command.clone()).unique().collect(),
        connections: groups.iter().map(|it| it.count).sum(),
        active: groups.iter().map(|it| it.active).sum(),
        least_age_seconds: groups.iter().map(|it| it.least_age_s).min().unwrap_or(0),
        least_idle_seconds: groups.iter().map(|it| it.least_idle_s).min().unwrap_or(0),
        most_idle_seconds: groups.iter().map(|it| it.most_idle_s).max().unwrap_or(0),
    }
}

/// Valkey 9 queues large messages by reference, and counts only the references in `omem`.
fn understates_backlogs(node: &NodeHistory) -> bool {
    node.info.as_ref().is_some_and(|info| {
        matches!(info.value.product(), Some(("Valkey", _))) && info.value.major_version() >= Some(9)
    })
}

fn readers(address: &str, node: &NodeHistory) -> Vec<Reader> {
    let mut lists = node.client_lists.iter().rev();
    let (Some(list), former) = (lists.next(), lists.next()) else { return Vec::new() };
    let reader = |group: &ClientGroup| {
        let bytes = group.largest_output_bytes;
        let kind = kind_of(group)?;
        let mut former_groups = former.iter().flat_map(|former| former.value.iter());
        let same = former_groups.find(|former| former.largest_id == group.largest_id);
        let is_understated = kind == "subscriber"
            && group.largest_is_backed_up
            && same.is_some_and(|former| former.largest_is_backed_up)
            && understates_backlogs(node);
        if kind != "monitor" && bytes < LEAST_BACKLOG_BYTES && !is_understated {
            return None;
        }
        let former_bytes = same.map_or(0, |former| former.largest_output_bytes);
        let grown = bytes as f64 - former_bytes as f64;
        Some(Reader {
            address: address.to_owned(),
            label: group.label(),
            kind,
            id: group.largest_id,
            last_command: group.last_command.clone(),
            connections: group.count,
            bytes,
            growth: former.map(|former| ratio(grown, list.at.seconds_since(former.at))),
            was_behind: former_bytes >= LEAST_BACKLOG_BYTES,
            is_understated,
            age_seconds: group.least_age_s,
        })
    };
    list.value.iter().filter_map(reader).collect()
}
