//! Connections that many threads share, and the commands that queue on them.

use std::cmp::Reverse;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::Serialize;

use super::groups::HolderIndex;
use crate::analysis::history::process::ProcessHistory;
use crate::evidence::process::ThreadGroup;
use crate::evidence::waits::{Resource, ResourceKind};

/// The commands that can wait on the server, and so hold up those behind them.
const BLOCKING: [&str; 12] = [
    "BLPOP",
    "BRPOP",
    "BRPOPLPUSH",
    "BLMOVE",
    "BLMPOP",
    "BZPOPMIN",
    "BZPOPMAX",
    "BZMPOP",
    "XREAD",
    "XREADGROUP",
    "WAIT",
    "WAITAOF",
];

#[derive(Clone, Serialize, JsonSchema)]
pub struct SharedConnection {
    pub address: Option<String>,
    pub library: Option<String>,
    /// The commands that await a reply, the one at the head included.
    pub queued: u64,
    /// The command at the head, which must be answered before any other.
    pub command: Option<String>,
    /// Whether that is a command which can block, such as BLPOP.
    pub is_blocking: bool,
    /// For how long, at least, it has been at the head.
    pub head_seconds: f64,
    /// Where the application sent it; none if no thread waits for it, or if that is not known.
    pub head_site: Option<String>,
    /// The threads that waited behind it at the last look for holders.
    pub waiting: usize,
    /// Where they wait, the commonest place first.
    pub sites: Vec<Site>,
    #[serde(skip)]
    pub id: String,
    #[serde(skip)]
    pub head_thread: Option<ThreadGroup>,
    /// Those behind it.
    #[serde(skip)]
    pub threads: Vec<ThreadGroup>,
}

#[derive(Clone, Serialize, JsonSchema)]
pub struct Site {
    pub call_site: String,
    pub threads: usize,
}

impl SharedConnection {
    /// Such as `behind BLPOP, from Jobs.take:16`.
    pub fn head_words(&self) -> String {
        let site = self.head_site.as_ref().map(|site| format!(", from {site}")).unwrap_or_default();
        format!("behind {}{site}", self.command.as_deref().unwrap_or("one command"))
    }
}

/// Those on which one command has been at the head for two samples or more, the fullest first.
pub fn of(process: &ProcessHistory, index: Option<&HolderIndex>) -> Vec<SharedConnection> {
    let mut connections = Vec::new();
    for resource in process.latest_resources() {
        if resource.kind != ResourceKind::SharedConnection {
            continue;
        }
        let Some(head_seconds) = process.turn_of(resource).map(|turn| turn.seconds) else {
            continue;
        };
        if head_seconds > 0.0 {
            connections.push(describe(resource, head_seconds, index));
        }
    }
    connections.sort_by_key(|connection| Reverse(connection.queued));
    connections
}

fn describe(
    resource: &Resource,
    head_seconds: f64,
    index: Option<&HolderIndex>,
) -> SharedConnection {
    let command = resource.command.as_ref().map(|name| name.to_uppercase());
    let mut connection = SharedConnection {
        address: resource.node.clone(),
        library: resource.library.clone(),
        queued: resource.queued,
        is_blocking: command.as_deref().is_some_and(|name| BLOCKING.contains(&name)),
        command,
        head_seconds,
        head_site: None,
        waiting: 0,
        sites: Vec::new(),
        id: resource.id.clone(),
        head_thread: None,
        threads: Vec::new(),
    };
    let Some(index) = index else { return connection };
    let Some(place) = index.place_in_same_turn(resource) else { return connection };
    let waiters = index.thread_groups(index.waiters(place).iter().copied());
    let by_site = waiters.iter().filter_map(|group| {
        Some((index.language.read(&group.frames).call_site()?, group.threads.len()))
    });
    for (call_site, threads) in by_site.into_grouping_map().sum().into_iter().sorted() {
        connection.sites.push(Site { call_site, threads });
    }
    connection.sites.sort_by_key(|site| Reverse(site.threads));
    connection.head_site = index.call_site(index.sole_holders(place));
    connection.waiting = index.waiters(place).len();
    connection.head_thread = index.thread_groups(index.sole_holders(place)).pop();
    connection.threads = waiters;
    connection
}
