//! The limits at which a primary drops a replica that has fallen behind.

use schemars::JsonSchema;
use serde::Serialize;

use crate::analysis::history::node::NodeHistory;

/// In bytes, where 0 means that there is no such limit.
#[derive(Serialize, JsonSchema)]
pub struct BufferLimit {
    pub hard: u64,
    pub soft: u64,
    /// For how long the soft limit may be passed.
    pub soft_seconds: u64,
}

pub fn limit_of(node: &NodeHistory) -> Option<BufferLimit> {
    let words = node.setting("client-output-buffer-limit")?.split(' ');
    let after_class = words.skip_while(|word| !matches!(*word, "slave" | "replica")).skip(1);
    let mut numbers = after_class.map_while(|word| word.parse().ok());
    Some(BufferLimit {
        hard: numbers.next()?,
        soft: numbers.next()?,
        soft_seconds: numbers.next()?,
    })
}
