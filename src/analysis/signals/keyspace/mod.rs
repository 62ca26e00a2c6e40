//! What is stored and how it is used: from counters, and from the samples that the user allowed.

mod buffers;
mod evictions;
mod falls;
mod host;
mod hot;
pub mod inventory;
mod keys;
mod load;
mod losses;
mod memory;
mod purpose;
pub mod queues;
mod replies;
mod streams;
mod values;

use schemars::JsonSchema;
use serde::Serialize;

use super::node::Node;
use super::ratio;
use crate::analysis::history::History;
use crate::analysis::median::median;
use crate::base::text;
use crate::evidence::keyspace::Probe;

#[derive(Serialize, JsonSchema)]
pub struct Keyspace {
    /// How large the replies to reads are, and were, on each node that serves hits.
    pub replies: Vec<replies::Replies>,
    /// Each node's work on keys, beside that of its peers.
    pub load: Vec<load::Load>,
    /// Each primary that has a maxmemory.
    pub memory: Vec<memory::Memory>,
    /// Each primary that has lost many keys at once.
    pub losses: Vec<losses::Loss>,
    /// The databases that lost half of their keys or more within seconds, in the last minute.
    pub falls: Vec<falls::Fall>,
    /// Needs `keys`.
    pub keys: keys::Keys,
    /// Needs `values`.
    pub values: values::Values,
    /// Needs `streams`.
    pub streams: streams::Streams,
    /// Needs `queues`.
    pub queues: queues::Queues,
    /// The nodes whose traffic was sampled. Needs `hot-keys`.
    pub traffic: Vec<hot::Traffic>,
}

/// How much of the keyspace a sample saw.
#[derive(Clone, Serialize, JsonSchema)]
pub struct Seen {
    /// `all 900 keys`, or `20,000 of 80,000 keys (25%)`.
    pub text: String,
    /// On the nodes that were sampled.
    pub keys_in_all: u64,
    /// From 0 to 1.
    pub share: f64,
    /// It saw them all, but for the few that come and go meanwhile.
    pub is_whole: bool,
    /// In seconds.
    pub age: f64,
    /// Until the scan will have seen every key; none unless it is going on.
    pub seconds_left: Option<f64>,
}

pub fn of(history: &History, nodes: &[Node]) -> Keyspace {
    let load = load::of(history, nodes);
    Keyspace {
        replies: replies::of(history),
        memory: memory::of(history, nodes),
        losses: losses::of(history),
        falls: falls::of(history),
        keys: keys::of(history, nodes, &load),
        values: values::of(history),
        streams: streams::of(history),
        queues: queues::of(history),
        traffic: hot::of(history, &load),
        load,
    }
}

impl Seen {
    fn by(probe: Probe, history: &History) -> Self {
        let sample = history.samples.current(probe, history.now);
        let nodes = sample.iter().flat_map(|sample| &sample.value.nodes);
        let seen: u64 = nodes.clone().map(|node| node.keys_seen).sum();
        let all: u64 = nodes.clone().map(|node| node.keys_in_all).sum();
        let seconds_old = nodes.clone().map(|node| node.seconds_old).max().unwrap_or(0) as f64;
        let keys = text::counted(all as usize, "key");
        let text = if seen < all {
            let share = text::percent(ratio(seen as f64, all as f64));
            format!("{} of {keys} ({share})", text::number(seen as f64))
        } else if all > 1 {
            format!("all {keys}")
        } else {
            keys
        };
        Self {
            text,
            keys_in_all: all,
            share: if seen < all { ratio(seen as f64, all as f64) } else { 1.0 },
            seconds_left: nodes.filter_map(|node| node.seconds_left).reduce(f64::max),
            is_whole: seen * 100 >= all * 98,
            age: sample.map_or(0.0, |sample| history.now.seconds_since(sample.at)) + seconds_old,
        }
    }
}

fn seconds(ms: u64) -> f64 {
    ms as f64 / 1000.0
}
