//! What each replica holds, which decides whether it can safely take over.

use std::collections::BTreeMap;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::Serialize;

use super::{down_seconds, primary_of};
use crate::analysis::history::History;
use crate::analysis::history::node::{NodeHistory, Role};
use crate::analysis::signals::lookup::Lookup;

#[derive(Clone, Serialize, JsonSchema)]
pub struct Standby {
    pub address: String,
    /// How far it has got in its primary's stream of writes.
    pub offset: f64,
    pub keys: f64,
    /// False until its first sync has ended, and while it loads another.
    pub has_synced: bool,
    /// For how long its link has been down; 0 while it is up.
    pub down_seconds: f64,
    /// For how long it was already cut off when its primary went; none if that time is unknown.
    pub missed_seconds: Option<f64>,
    /// Its replica-priority is 0, by which its owner says that it must never be promoted.
    pub is_barred: bool,
}

/// By the primary's address, the furthest on first.
pub fn of(history: &History) -> Lookup<Vec<Standby>> {
    let mut by_primary: BTreeMap<String, Vec<Standby>> = BTreeMap::new();
    for (address, node) in history.answering() {
        if let Some((primary, standby)) = standby(history, address, node) {
            by_primary.entry(primary).or_default().push(standby);
        }
    }
    for standbys in by_primary.values_mut() {
        standbys.sort_by(|left, right| {
            right.has_synced.cmp(&left.has_synced).then(right.offset.total_cmp(&left.offset))
        });
    }
    Lookup::new(move |primary| by_primary.get(primary).cloned().unwrap_or_default())
}

fn standby(history: &History, address: &str, node: &NodeHistory) -> Option<(String, Standby)> {
    let read = node.info.as_ref().filter(|_| node.role() == Some(Role::Replica))?;
    let info = &read.value;
    let primary = primary_of(history, info)?;
    let down = if info.is_link_down() { down_seconds(info) } else { Some(0.0) };
    let missed_seconds = if info.is_link_down() {
        let gone = seconds_gone(history, &primary);
        let since_read = history.now.seconds_since(read.at);
        down.zip(gone).map(|(down, gone)| (down + since_read - gone).max(0.0))
    } else {
        Some(0.0)
    };
    let standby = Standby {
        address: address.to_owned(),
        offset: info.number("slave_repl_offset").unwrap_or(0.0),
        keys: info.keyspace_total("keys"),
        has_synced: down.is_some() && info.get("loading") != Some("1"),
        down_seconds: down.unwrap_or(0.0),
        missed_seconds,
        is_barred: info.number("slave_priority") == Some(0.0),
    };
    Some((primary, standby))
}

/// For how long most of its peers, or else rediag itself, have been waiting for the node. One peer
/// that lost it earlier must not make a replica that was cut off then look current.
fn seconds_gone(history: &History, address: &str) -> Option<f64> {
    let watched = history.nodes.get(address);
    let seen_to_go = watched.filter(|node| node.info.is_some() && !node.is_answering());
    let by_us = seen_to_go.map(|node| history.now.seconds_since(node.state_since));
    let by_peers = history.answering().filter_map(|(_, peer)| waited_by(history, peer, address));
    let by_peers = by_peers.sorted_by(f64::total_cmp).collect_vec();
    let by_most = by_peers.get(by_peers.len().saturating_sub(1) / 2).copied();
    by_most.into_iter().chain(by_us).reduce(f64::max)
}

fn waited_by(history: &History, peer: &NodeHistory, address: &str) -> Option<f64> {
    let line = peer.view.as_ref()?.value.iter().find(|line| line.address == address)?;
    let read = peer.info.as_ref()?;
    let its_clock = read.value.number("server_time_usec")? / 1e6;
    let waited = its_clock - line.unanswered_since_ms? as f64 / 1e3;
    Some(waited + history.now.seconds_since(read.at))
}
