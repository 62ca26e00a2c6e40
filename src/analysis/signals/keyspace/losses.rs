//! Primaries that lost keys all at once, to a flush or a restart.

use itertools::Itertools;
use schemars::JsonSchema;
use serde::Serialize;

use crate::analysis::history::node::NodeHistory;
use crate::analysis::history::{History, RECENT};
use crate::analysis::signals::ratio;
use crate::base::clock::Timestamp;
use crate::base::text::command_name;
use crate::evidence::server_output::client_list::VARIOUS;

#[derive(Serialize, JsonSchema)]
pub struct Loss {
    pub address: String,
    /// `FLUSHALL` or `FLUSHDB`; none for a restart.
    pub command: Option<String>,
    /// The ACL user of a connection whose last command was that flush; none if none is listed.
    pub user: Option<String>,
    pub keys_before: f64,
    pub keys_after: f64,
    /// The share of its keys that went.
    pub share: f64,
    pub age_seconds: f64,
}

/// Only while watching: a paste may simply lack its keyspace.
pub fn of(history: &History) -> Vec<Loss> {
    if !history.is_watched() {
        return Vec::new();
    }
    history.nodes.iter().filter_map(|(address, node)| of_node(address, node, history)).collect()
}

fn of_node(address: &str, node: &NodeHistory, history: &History) -> Option<Loss> {
    let last = node.key_count.last_emptying.as_ref()?;
    if last.at < history.now - RECENT {
        return None;
    }
    let emptying = &last.value;
    Some(Loss {
        address: address.to_owned(),
        command: emptying.command.map(command_name),
        user: emptying.command.and_then(|command| user_who_sent(command, last.at, node, history)),
        keys_before: emptying.keys_before,
        keys_after: emptying.keys_after,
        share: 1.0 - ratio(emptying.keys_after, emptying.keys_before),
        age_seconds: history.now.seconds_since(last.at),
    })
}

/// A connection that has been idle since before the loss ran some earlier flush.
fn user_who_sent(
    command: &str,
    seen_at: Timestamp,
    node: &NodeHistory,
    history: &History,
) -> Option<String> {
    let list = node.client_lists.back().filter(|list| list.at >= seen_at)?;
    // Idle times are in whole seconds.
    let longest_idle = list.at.seconds_since(seen_at - history.cadence()) + 1.0;
    let senders = list
        .value
        .iter()
        .filter(|group| group.last_command == command && group.least_idle_s as f64 <= longest_idle);
    let user = senders.map(|group| &group.user).all_equal_value().ok()?;
    (!user.is_empty() && user != VARIOUS).then(|| user.clone())
}
