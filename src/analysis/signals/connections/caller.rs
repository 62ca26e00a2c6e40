//! One caller's connections to one node. A caller is a watched process, or else whatever shares a
//! host, a client name and a library.

use std::collections::BTreeMap;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::Serialize;

use super::listing::{self, Listed};
use crate::analysis::history::History;
use crate::analysis::history::node::NodeHistory;
use crate::analysis::history::process::ProcessHistory;
use crate::analysis::signals::processes::application_name;
use crate::base::text::command_name;
use crate::evidence::server::{ClientGroup, ListedConnection};
use crate::evidence::server_output::client_list::VARIOUS;
use crate::evidence::sockets::has_same_port;

/// How a library's `lib-name` or package begins, and what it is called.
const LIBRARIES: [(&str, &str); 9] = [
    ("go-redis", "go-redis"),
    ("github.com/redis/go-redis", "go-redis"),
    ("ioredis", "ioredis"),
    ("node-redis", "node-redis"),
    ("@redis/client", "node-redis"),
    ("redis-py", "redis-py"),
    ("lettuce", "Lettuce"),
    ("jedis", "Jedis"),
    ("redisson", "Redisson"),
];

pub struct Caller<'a> {
    pub who: Who,
    pub node: &'a NodeHistory,
    pub parts: Vec<Part<'a>>,
    /// Only for a caller that is a watched process.
    pub process: Option<&'a ProcessHistory>,
}

/// The caller's share of one group.
pub struct Part<'a> {
    pub group: &'a ClientGroup,
    pub count: u64,
    /// All of its connections, or a fair sample. Recordings of older versions have none.
    pub sample: Vec<ListedConnection>,
}

#[derive(Clone, Serialize, JsonSchema)]
pub struct Who {
    /// The node.
    pub address: String,
    /// Its application, if that is watched; or else its host, with any client name and library.
    pub name: String,
    /// From CLIENT LIST or from the process: `go-redis`, `ioredis`, `node-redis`, `redis-py`,
    /// `Lettuce`, `Jedis` or `Redisson`.
    pub libraries: Vec<&'static str>,
    /// The watched processes that have some of these connections.
    pub processes: Vec<Owner>,
}

#[derive(Clone, Serialize, JsonSchema)]
pub struct Owner {
    pub source: String,
}

impl Caller<'_> {
    pub fn count(&self) -> u64 {
        self.parts.iter().map(|part| part.count).sum()
    }

    /// What the caller's groups have in common, in this list and in earlier ones.
    pub fn has(&self, group: &ClientGroup) -> bool {
        is_callers(group) && self.parts.iter().any(|part| part.group.caller() == group.caller())
    }

    pub fn is_covered_by(&self, watched: &[Caller]) -> bool {
        let parts = watched.iter().flat_map(|process| &process.parts);
        let covered: u64 = parts.filter(|part| self.has(part.group)).map(|part| part.count).sum();
        covered >= self.count()
    }

    /// What most of its connections last ran, as typed, and how many did.
    pub fn commonest_command(&self) -> (String, u64) {
        let mut counts = BTreeMap::<&str, u64>::new();
        for part in &self.parts {
            *counts.entry(&part.group.last_command).or_default() += part.count;
        }
        let (command, count) = counts.into_iter().max_by_key(|it| it.1).unwrap_or_default();
        (command_name(command), count)
    }
}

pub fn by_name<'a>(history: &History, address: &str, node: &'a NodeHistory) -> Vec<Caller<'a>> {
    let mut callers = BTreeMap::<_, Vec<Part>>::new();
    for group in listing::latest(node).iter().filter(|group| is_callers(group)) {
        let part = Part { group, count: group.count, sample: group.sample.clone() };
        callers.entry(group.caller()).or_default().push(part);
    }
    let listings = listings(history, address, node);
    let mut found = Vec::new();
    for (identity, parts) in callers {
        let group = parts[0].group;
        let owners = listings.iter().filter(|it| it.has(|own| own.caller() == identity));
        let who = who(address, group, &owners.collect_vec());
        found.push(Caller { who, node, parts, process: None });
    }
    found
}

/// The watched processes whose connections to the node are all in its list.
pub fn watched<'a>(history: &'a History, address: &str, node: &'a NodeHistory) -> Vec<Caller<'a>> {
    let mut found = Vec::new();
    for listing in listings(history, address, node) {
        if listing.listed.len() as u64 != listing.connections {
            continue;
        }
        let mut parts = Vec::new();
        for same in listing.listed.chunk_by(|one, next| std::ptr::eq(one.group, next.group)) {
            let sample = same.iter().map(|it| *it.connection).collect();
            parts.push(Part { group: same[0].group, count: same.len() as u64, sample });
        }
        let who = who(address, parts[0].group, &[&listing]);
        found.push(Caller { who, node, parts, process: Some(listing.process) });
    }
    found
}

/// By the names that the library gave the server or, failing those, by the process's own packages.
pub fn libraries_of<'a>(
    told: impl Iterator<Item = &'a str>,
    processes: impl Iterator<Item = &'a ProcessHistory>,
) -> Vec<&'static str> {
    let told = told.filter(|name| !name.is_empty() && *name != VARIOUS).collect_vec();
    if !told.is_empty() {
        return told.into_iter().filter_map(library_called).unique().collect();
    }
    let mut packages = Vec::new();
    for process in processes {
        packages.extend(process.libraries.iter().flatten().map(|library| library.name.as_str()));
        packages.extend(process.identity.packages.iter().map(String::as_str));
    }
    packages.into_iter().filter_map(library_called).unique().collect()
}

fn library_called(name: &str) -> Option<&'static str> {
    let name = name.to_lowercase();
    LIBRARIES.iter().find(|(start, _)| name.starts_with(start)).map(|(_, library)| *library)
}

/// The connection on which somebody asked for the list is not the application's.
fn is_callers(group: &ClientGroup) -> bool {
    // Before 7.0 the subcommand is not shown.
    let is_asking = group.last_command == "client|list"
        || (group.last_command == "client" && group.count == 1 && group.least_idle_s == 0);
    !is_asking && !group.is_servers_own_link() && group.host != VARIOUS
}

struct Listing<'history, 'node> {
    source: &'history str,
    process: &'history ProcessHistory,
    connections: u64,
    /// Never empty.
    listed: Vec<Listed<'node>>,
}

impl Listing<'_, '_> {
    fn has(&self, is_wanted: impl Fn(&ClientGroup) -> bool) -> bool {
        self.listed.iter().any(|it| is_wanted(it.group))
    }
}

fn listings<'history, 'node>(
    history: &'history History,
    address: &str,
    node: &'node NodeHistory,
) -> Vec<Listing<'history, 'node>> {
    let mut listings = Vec::new();
    for (source, process) in history.processes.iter().filter(|(_, it)| it.lost.is_none()) {
        let peers = process.usage.back().into_iter().flat_map(|usage| &usage.value.sockets);
        for peer in peers.filter(|it| may_be_node(history, &it.peer, address)) {
            let listed = listing::find(node, peer);
            if !listed.is_empty() {
                listings.push(Listing { source, process, connections: peer.count, listed });
            }
        }
    }
    listings
}

fn may_be_node(history: &History, peer: &str, address: &str) -> bool {
    peer == address || (has_same_port(peer, address) && !history.nodes.contains_key(peer))
}

fn who(address: &str, group: &ClientGroup, owners: &[&Listing]) -> Who {
    let applications = owners.iter().map(|it| application_name(it.source, it.process));
    let name = match applications.unique().exactly_one() {
        Ok(application) => application.to_owned(),
        Err(_) => group.label(),
    };
    Who {
        address: address.to_owned(),
        name,
        libraries: libraries_of(
            [group.library.as_str()].into_iter(),
            owners.iter().map(|it| it.process),
        ),
        processes: owners.iter().map(|it| Owner { source: it.source.to_owned() }).collect(),
    }
}
