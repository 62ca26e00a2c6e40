//! Primaries that lost keys all at once, to a flush or a restart.

use schemars::JsonSchema;
use serde::Serialize;

use crate::analysis::history::node::NodeHistory;
use crate::analysis::history::{History, RECENT};
use crate::analysis::signals::ratio;
use crate::base::text::command_name;

#[derive(Serialize, JsonSchema)]
pub struct Loss {
    pub address: String,
    /// `FLUSHALL` or `FLUSHDB`; none for a restart.
    pub command: Option<String>,
    pub keys_before: f64,
    pub keys_after: f64,
    /// The share of its keys that went.
    pub share: f64,
    pub age_seconds: f64,
}

/// Only while watching: a paste may simply lack its keyspace.
pub fn of(history: &History) -> Vec<Loss> {
    let loss = |(address, node): (&String, &NodeHistory)| {
        let last = node.key_count.last_emptying.as_ref();
        let last =
            last.filter(|last| history.start.is_some() && last.at >= history.now - RECENT)?;
        let (keys_before, keys_after) = (last.value.keys_before, last.value.keys_after);
        Some(Loss {
            address: address.clone(),
            command: last.value.command.map(command_name),
            keys_before,
            keys_after,
            share: 1.0 - ratio(keys_after, keys_before),
            age_seconds: history.now.seconds_since(last.at),
        })
    };
    history.nodes.iter().filter_map(loss).collect()
}
