//! Databases that have lost half of their keys or more within a few seconds, whatever the cause.

use schemars::JsonSchema;
use serde::Serialize;

use crate::analysis::history::History;
use crate::analysis::signals::ratio;
use crate::base::text::command_name;

#[derive(Serialize, JsonSchema)]
pub struct Fall {
    pub address: String,
    /// As INFO names it: `db0`.
    pub name: String,
    pub keys_before: f64,
    pub keys_after: f64,
    /// The share of its keys that went.
    pub share: f64,
    /// The share of its keys that had a TTL before.
    pub ttl_share: f64,
    /// It fell within this long.
    pub seconds: f64,
    pub age_seconds: f64,
    /// How many keys expired, and how many were evicted, on the whole node meanwhile.
    pub expired: f64,
    pub evicted: f64,
    /// The commands that ran meanwhile and can remove keys, such as `DEL`, `SWAPDB` or `REPLICAOF`.
    pub commands: Vec<String>,
}

/// Those of the last minute, and only while watching: a paste may simply lack its keyspace.
pub fn of(history: &History) -> Vec<Fall> {
    let mut falls = Vec::new();
    for (address, node) in history.answering().filter(|_| history.is_watched()) {
        for (name, latest) in &node.database_falls.latest {
            let fall = &latest.value;
            falls.push(Fall {
                address: address.clone(),
                name: name.clone(),
                keys_before: fall.before.count,
                keys_after: fall.after.count,
                share: 1.0 - ratio(fall.after.count, fall.before.count),
                ttl_share: ratio(fall.before.with_ttl, fall.before.count),
                seconds: fall.seconds,
                age_seconds: history.now.seconds_since(latest.at),
                expired: fall.expired,
                evicted: fall.evicted,
                commands: fall.commands.iter().map(|name| command_name(name)).collect(),
            });
        }
    }
    falls
}
