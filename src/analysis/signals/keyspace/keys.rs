//! What the sampled keys are, and how the largest of them are used.

use std::cmp::Reverse;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::Serialize;

use super::load::Load;
use super::{Seen, seconds};
use crate::analysis::history::{History, RECENT};
use crate::analysis::signals::node::Node;
use crate::analysis::signals::ratio;
use crate::evidence::keyspace::{KeyGroup, LargeKey, Probe};

const MOST_LISTED: usize = 12;

#[derive(Serialize, JsonSchema)]
pub struct Keys {
    pub seen: Seen,
    /// Those that take the most memory first.
    pub kinds: Vec<Kind>,
    /// Of the memory of the sampled keys, the share in keys that have a TTL; none with no sample.
    pub share_with_ttl: Option<f64>,
    /// Largest first.
    pub largest: Vec<Large>,
}

/// Keys that agree in prefix, in type and in having a TTL.
#[derive(Serialize, JsonSchema)]
pub struct Kind {
    pub prefix: String,
    /// As TYPE names it.
    pub kind: String,
    pub has_ttl: bool,
    /// Of the memory of the sampled keys.
    pub share: f64,
    pub mean_bytes: f64,
}

#[derive(Serialize, JsonSchema)]
pub struct Large {
    pub address: String,
    pub database: u32,
    pub key: String,
    /// As TYPE names it.
    pub kind: String,
    pub bytes: f64,
    pub elements: Option<f64>,
    /// In seconds.
    pub ttl: Option<f64>,
    /// Seconds since it was used, when it was sampled; none under an LFU policy.
    pub idle: Option<f64>,
    /// How often the slow log has named it in the last minute.
    pub slow_commands: usize,
    /// The node's calls, on any key, of the commands that can fetch all of a key of its type.
    pub whole_reads_per_second: f64,
    pub whole_read_ms: f64,
    /// The node's present load.
    pub load: Load,
}

pub fn of(history: &History, nodes: &[Node], loads: &[Load]) -> Keys {
    let sampled = history.samples.read(Probe::Keys, history.now);
    let groups = sampled.clone().flat_map(|node| &node.key_groups);
    let bytes = |groups: &[&KeyGroup]| groups.iter().map(|group| group.bytes).sum::<u64>() as f64;
    let all_bytes = bytes(&groups.clone().collect_vec());
    let with_ttl = bytes(&groups.clone().filter(|group| group.has_ttl).collect_vec());
    let alike = groups.into_group_map_by(|group| (&group.prefix, &group.kind, group.has_ttl));
    let in_order =
        alike.into_iter().sorted_by_key(|(name, groups)| (Reverse(bytes(groups) as u64), *name));
    let kinds = in_order.take(MOST_LISTED).map(|((prefix, kind, has_ttl), groups)| Kind {
        prefix: prefix.clone(),
        kind: kind.clone(),
        has_ttl,
        share: ratio(bytes(&groups), all_bytes),
        mean_bytes: ratio(bytes(&groups), groups.iter().map(|it| it.count).sum::<u64>() as f64),
    });
    let large = sampled.flat_map(|node| node.largest.iter().map(|key| (&node.address, key)));
    let largest =
        large.k_largest_by_key(MOST_LISTED, |(_, key)| key.bytes).filter_map(|(address, key)| {
            let node = nodes.iter().find(|node| node.address == *address)?;
            Some(in_use(key, node, loads.iter().find(|load| load.address == *address)?, history))
        });
    Keys {
        seen: Seen::by(Probe::Keys, history),
        kinds: kinds.collect(),
        share_with_ttl: (all_bytes > 0.0).then(|| with_ttl / all_bytes),
        largest: largest.collect(),
    }
}

fn in_use(key: &LargeKey, node: &Node, load: &Load, history: &History) -> Large {
    let whole_reads: &[&str] = match key.kind.as_str() {
        "string" => &["get", "mget", "getex", "set", "setex", "psetex"],
        "hash" => &["hgetall", "hvals", "hkeys"],
        "list" => &["lrange"],
        "set" => &["smembers", "sunion", "sinter", "sdiff"],
        "zset" => &["zrange", "zrevrange", "zrangebyscore", "zrevrangebyscore"],
        "stream" => &["xrange", "xrevrange"],
        _ => &[],
    };
    let log = history.nodes.get(&node.address).and_then(|node| node.slow_log.as_ref());
    let recent = log.into_iter().flatten().filter(|entry| entry.at >= history.now - RECENT);
    // A command on any key is slow when the process is held up in the middle of it.
    let on_key = recent.filter(|entry| {
        entry.value.key.as_ref() == Some(&key.key) && whole_reads.contains(&&*entry.value.command)
    });
    let time_share =
        whole_reads.iter().map(|name| node.usage.command(name).time_share).sum::<f64>();
    Large {
        address: node.address.clone(),
        database: key.database,
        key: key.key.clone(),
        kind: key.kind.clone(),
        bytes: key.bytes as f64,
        elements: key.elements.map(|count| count as f64),
        ttl: key.ttl_ms.map(seconds),
        idle: key.idle_s.map(|idle| idle as f64),
        slow_commands: on_key.count(),
        whole_reads_per_second: node.usage.calls(whole_reads),
        whole_read_ms: ratio(time_share * 1000.0, node.usage.calls(whole_reads)),
        load: load.clone(),
    }
}
