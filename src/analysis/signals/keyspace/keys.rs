//! What the sampled keys are, and how the largest of them are used.

use std::cmp::Reverse;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::Serialize;

use super::load::Load;
use super::purpose::Purpose;
use super::{Seen, seconds};
use crate::analysis::history::{History, RECENT};
use crate::analysis::signals::node::Node;
use crate::analysis::signals::ratio;
use crate::evidence::keyspace::queues::{POPS, PUSHES};
use crate::evidence::keyspace::{KeyGroup, LargeKey, NodeContents, Probe};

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
    /// The sampled keys whose names suggest jobs, logins or locks, however little memory they take.
    pub precious: Vec<Precious>,
}

/// Keys that agree in prefix, in type and in having a TTL.
#[derive(Serialize, JsonSchema)]
pub struct Kind {
    pub prefix: String,
    /// `under page:*`, or `with no prefix`.
    pub place: String,
    /// What the prefix suggests.
    pub purpose: Option<Purpose>,
    /// As TYPE names it.
    pub kind: String,
    pub has_ttl: bool,
    /// Of the memory of the sampled keys.
    pub share: f64,
    pub mean_bytes: f64,
}

#[derive(Serialize, JsonSchema)]
pub struct Precious {
    pub address: String,
    /// A prefix with a star, or one key.
    pub name: String,
    pub purpose: Purpose,
    pub has_ttl: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct Large {
    pub address: String,
    pub database: u32,
    pub key: String,
    /// What its name suggests.
    pub purpose: Option<Purpose>,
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
    /// For a list, the node's calls that add to any list, and that take from any.
    pub pushes_per_second: f64,
    pub pops_per_second: f64,
    /// The node's present load.
    pub load: Load,
}

pub fn of(history: &History, nodes: &[Node], loads: &[Load]) -> Keys {
    let sampled = history.samples.read(Probe::Keys, history.now);
    let groups = sampled.clone().flat_map(|node| &node.key_groups).collect_vec();
    let with_ttl = groups.iter().copied().filter(|group| group.has_ttl).collect_vec();
    let all_bytes = bytes(&groups) as f64;
    let large =
        sampled.clone().flat_map(|node| node.largest.iter().map(|key| (&node.address, key)));
    let largest =
        large.k_largest_by_key(MOST_LISTED, |(_, key)| key.bytes).filter_map(|(address, key)| {
            let node = nodes.iter().find(|node| node.address == *address)?;
            Some(in_use(key, node, loads.iter().find(|load| load.address == *address)?, history))
        });
    Keys {
        seen: Seen::by(Probe::Keys, history),
        kinds: kinds(&groups),
        share_with_ttl: (all_bytes > 0.0).then(|| bytes(&with_ttl) as f64 / all_bytes),
        largest: largest.collect(),
        precious: sampled.flat_map(precious).collect(),
    }
}

fn bytes(groups: &[&KeyGroup]) -> u64 {
    groups.iter().map(|group| group.bytes).sum()
}

fn kinds(all: &[&KeyGroup]) -> Vec<Kind> {
    let alike = all.iter().copied().into_group_map_by(|it| (&it.prefix, &it.kind, it.has_ttl));
    let in_order = alike.into_iter().sorted_by_key(|(name, kin)| (Reverse(bytes(kin)), *name));
    let mut kinds = Vec::new();
    for ((prefix, kind, has_ttl), kin) in in_order.take(MOST_LISTED) {
        let count: u64 = kin.iter().map(|group| group.count).sum();
        kinds.push(Kind {
            prefix: prefix.clone(),
            place: match prefix.as_str() {
                "" => "with no prefix".to_owned(),
                prefix => format!("under {prefix}*"),
            },
            purpose: Purpose::of(prefix),
            kind: kind.clone(),
            has_ttl,
            share: ratio(bytes(&kin) as f64, bytes(all) as f64),
            mean_bytes: ratio(bytes(&kin) as f64, count as f64),
        });
    }
    kinds
}

/// At most one for each purpose with a TTL, and one without: the one that takes most memory.
fn precious(node: &NodeContents) -> Vec<Precious> {
    let prefixes = node.key_groups.iter().map(|it| (format!("{}*", it.prefix), it.has_ttl));
    let keys = node.largest.iter().map(|it| (it.key.clone(), it.ttl_ms.is_some()));
    let named = prefixes.chain(keys).filter_map(|(name, has_ttl)| {
        let purpose = Purpose::of(&name)?;
        Some(Precious { address: node.address.clone(), name, purpose, has_ttl })
    });
    named.unique_by(|it| (it.purpose, it.has_ttl)).collect()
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
    let is_list = key.kind == "list";
    Large {
        address: node.address.clone(),
        database: key.database,
        key: key.key.clone(),
        purpose: Purpose::of(&key.key),
        kind: key.kind.clone(),
        bytes: key.bytes as f64,
        elements: key.elements.map(|count| count as f64),
        ttl: key.ttl_ms.map(seconds),
        idle: key.idle_s.map(|idle| idle as f64),
        slow_commands: on_key.count(),
        whole_reads_per_second: node.usage.calls(whole_reads),
        whole_read_ms: ratio(time_share * 1000.0, node.usage.calls(whole_reads)),
        pushes_per_second: if is_list { node.usage.calls(&PUSHES) } else { 0.0 },
        pops_per_second: if is_list {
            node.usage.calls(&POPS) + node.usage.calls(&["ltrim"])
        } else {
            0.0
        },
        load: load.clone(),
    }
}
