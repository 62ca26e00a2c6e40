//! The links between primaries and replicas: which are down, and which keep starting over.

mod buffer;
mod standbys;

use std::time::Duration;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::Serialize;

use super::lookup::Lookup;
use super::ratio;
use crate::analysis::history::History;
use crate::analysis::history::node::{NodeHistory, Role};
use crate::base::connect::address;
use crate::evidence::server::DeploymentKind;
use crate::evidence::server_output::info::Info;

/// One attempt to copy a large data set takes minutes.
const SPAN: Duration = Duration::from_secs(300);

#[derive(Serialize, JsonSchema)]
pub struct Replication {
    /// The replicas whose link is down.
    pub broken: Vec<BrokenLink>,
    /// The nodes that began a full sync in the last five minutes, most first.
    pub resyncs: Vec<Resyncs>,
    /// The nodes that do not answer rediag, but that one of their peers has a working link to.
    pub vouched_for: Vec<String>,
    /// By a primary's address, its replicas that answer rediag, the furthest on first.
    pub standbys: Lookup<Vec<standbys::Standby>>,
    /// Whether rediag came through a Sentinel, or has seen one among a node's clients.
    pub has_sentinel: bool,
    /// Whether every node that answers has listed its clients, among whom a Sentinel would be.
    pub knows_clients: bool,
}

#[derive(Clone, Serialize, JsonSchema)]
pub struct BrokenLink {
    pub address: String,
    pub primary: Option<String>,
    /// How the primary answers rediag, as in `silent_nodes`, or `ok`; none if it is not watched.
    pub primary_state: Option<String>,
    /// For how long rediag has seen it down.
    pub seen_seconds: f64,
    /// For how long it has been down by the replica's own account; none if it was never up.
    pub down_seconds: Option<f64>,
    /// Whether a full sync is under way or about to be.
    pub is_syncing: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct Resyncs {
    pub address: String,
    /// How many full syncs began, and in how many seconds of watching.
    pub count: f64,
    pub seconds: f64,
    /// In how many different samples they began.
    pub occasions: usize,
    /// How many replicas could have needed one: those that are new, or that lost their link.
    pub needed: f64,
    pub since_last_seconds: f64,
    /// Since the node started, which only bears out what was seen.
    pub lifetime_count: f64,
    /// Requests to resume that it had to refuse, in the same time.
    pub refused_resumes: f64,
    pub backlog_bytes: Option<f64>,
    /// Of its replicas' output buffers; none if the setting could not be read.
    pub buffer_limit: Option<buffer::BufferLimit>,
    /// How fast its stream of writes grew, in the same time.
    pub bytes_per_second: f64,
    /// Its replicas whose link is down.
    pub waiting: Vec<BrokenLink>,
}

/// `trusted` are the nodes that the cluster's views vouch for.
pub fn of(history: &History, trusted: &[String]) -> Replication {
    let broken = history.answering().filter_map(|(name, node)| broken_link(history, name, node));
    let broken = broken.collect_vec();
    let resyncs =
        history.answering().filter_map(|(name, node)| resyncs(history, name, node, &broken));
    let silent = history.nodes.iter().filter(|(_, node)| !node.is_answering());
    let is_linked = |address: &&String| {
        let mut infos = history.answering().filter_map(|(_, node)| info(node));
        trusted.contains(address) || infos.any(|info| !info.is_cluster() && links_to(info, address))
    };
    Replication {
        resyncs: resyncs.sorted_by(|left, right| right.count.total_cmp(&left.count)).collect(),
        vouched_for: silent.map(|(address, _)| address).filter(is_linked).cloned().collect(),
        standbys: standbys::of(history),
        has_sentinel: history.kind == DeploymentKind::Sentinel
            || history.nodes.values().any(has_sentinel_client),
        knows_clients: history.answering().all(|(_, node)| !node.client_lists.is_empty()),
        broken,
    }
}

fn has_sentinel_client(node: &NodeHistory) -> bool {
    let mut groups = node.client_lists.back().into_iter().flat_map(|list| list.value.iter());
    groups.any(|group| group.name.starts_with("sentinel-"))
}

/// Before 6.2 a link that was never up counts from 1970, and since then it gives -1.
fn down_seconds(replica: &Info) -> Option<f64> {
    replica.number("master_link_down_since_seconds").filter(|seconds| (0.0..1e9).contains(seconds))
}

fn info(node: &NodeHistory) -> Option<&Info> {
    Some(&node.info.as_ref()?.value)
}

fn links_to(info: &Info, address: &String) -> bool {
    info.replica_addresses().contains(address)
        || (!info.is_link_down() && info.primary_address().as_ref() == Some(address))
}

/// A replica may know its primary by another name than we do.
fn primary_of(history: &History, replica: &Info) -> Option<String> {
    let named = replica.primary_address()?;
    if history.nodes.contains_key(&named) || replica.is_cluster() {
        return Some(named);
    }
    let primaries = history.nodes.iter().filter(|(_, node)| node.role() == Some(Role::Primary));
    Some(primaries.exactly_one().map_or(named, |(address, _)| address.clone()))
}

fn broken_link(history: &History, name: &str, node: &NodeHistory) -> Option<BrokenLink> {
    let (since, last) = node.link_outage?;
    let own = info(node).filter(|info| info.is_link_down())?;
    let primary = primary_of(history, own);
    let watched = primary.as_ref().and_then(|primary| history.nodes.get(primary));
    // The primary lists a replica from the moment when it asks for a sync, maybe under another IP.
    let port = |address: &str| address::split(address).map(|(_, port)| port);
    let listed = watched.filter(|primary| primary.is_answering()).and_then(info);
    let is_listed = listed.is_some_and(|primary| {
        primary.syncing_replica_addresses().iter().any(|listed| port(listed) == port(name))
    });
    let is_set = |field| own.get(field) == Some("1");
    Some(BrokenLink {
        address: name.to_owned(),
        primary_state: watched.map(|primary| primary.state.to_string()),
        primary,
        seen_seconds: last.seconds_since(since),
        down_seconds: down_seconds(own),
        is_syncing: is_listed || is_set("master_sync_in_progress") || is_set("loading"),
    })
}

fn resyncs(
    history: &History,
    name: &str,
    node: &NodeHistory,
    broken: &[BrokenLink],
) -> Option<Resyncs> {
    let own = info(node)?;
    let lifetime_count = own.number("sync_full").filter(|&count| count > 0.0)?;
    let intervals = node.within(SPAN, history.now);
    let with_syncs = intervals.clone().filter(|it| it.change("sync_full") > 0.0).collect_vec();
    let last = with_syncs.first()?.at;
    let change = |field| intervals.clone().map(|it| it.change(field)).sum::<f64>();
    let follows = |replica: &&NodeHistory| {
        info(replica).and_then(|info| primary_of(history, info)).as_deref() == Some(name)
    };
    let lost_its_link = |replica: &&NodeHistory| {
        replica.link_outage.is_some_and(|(_, last)| last >= history.now - SPAN)
    };
    let disturbed = history.nodes.values().filter(lost_its_link).filter(follows).count();
    let is_own = |link: &&BrokenLink| link.primary.as_deref() == Some(name);
    let seconds = intervals.clone().map(|it| it.seconds).sum();
    Some(Resyncs {
        address: name.to_owned(),
        count: change("sync_full"),
        seconds,
        occasions: with_syncs.len(),
        needed: change("connected_slaves").max(disturbed as f64),
        since_last_seconds: node.info.as_ref()?.at.seconds_since(last),
        lifetime_count,
        refused_resumes: change("sync_partial_err"),
        backlog_bytes: own.number("repl_backlog_size"),
        buffer_limit: buffer::limit_of(node),
        bytes_per_second: ratio(change("master_repl_offset").max(0.0), seconds),
        waiting: broken.iter().filter(is_own).cloned().collect(),
    })
}
