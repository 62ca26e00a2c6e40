//! The hottest and biggest keys, the prefixes and the queues, as the report and the console list them.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use itertools::Itertools;
use serde::Serialize;

use super::queues::{self, Queue};
use super::{Seen, seconds};
use crate::analysis::history::History;
use crate::analysis::signals::ratio;
use crate::evidence::keyspace::{LargeKey, Probe};
use crate::evidence::server::Shortage;

const MOST_LISTED: usize = 50;

/// Each list is heaviest first.
#[derive(Serialize)]
pub struct Inventory {
    /// None until keys have been scanned.
    pub seen: Option<Seen>,
    /// The nodes that were read more slowly than usual.
    pub spared: Vec<Spared>,
    pub hot: Vec<Hot>,
    pub big: Vec<Big>,
    /// Estimates for the whole keyspace, until all of it has been seen.
    pub prefixes: Vec<Prefix>,
    pub queues: Vec<Queue>,
    /// What the scanned nodes say that their data takes.
    #[serde(skip)]
    pub data_bytes: f64,
}

#[derive(Serialize)]
pub struct Spared {
    pub address: String,
    pub short_of: Shortage,
}

#[derive(Serialize)]
pub struct Hot {
    pub key: String,
    pub address: String,
    pub database: u32,
    pub method: String,
    /// Of its node's work.
    pub share: f64,
    /// As OBJECT FREQ gives it.
    pub counter: Option<u64>,
    pub command: Option<String>,
    pub sender: Option<String>,
}

#[derive(Serialize)]
pub struct Big {
    pub key: String,
    pub address: String,
    pub database: u32,
    #[serde(rename = "type")]
    pub kind: String,
    pub bytes: u64,
    pub elements: Option<u64>,
    pub ttl_seconds: Option<f64>,
}

#[derive(Default, Serialize)]
pub struct Prefix {
    /// Empty for the keys that have none.
    pub prefix: String,
    pub types: Vec<String>,
    pub count: u64,
    pub bytes: u64,
    /// Of the memory of all keys.
    pub share: f64,
    /// How many of its keys have a TTL.
    pub with_ttl: u64,
    pub longest_ttl_seconds: Option<f64>,
}

impl Inventory {
    pub fn of(history: &History) -> Self {
        let mut scanned = history.samples.read(Probe::Keys, history.now);
        let spared = scanned.clone().filter_map(|node| {
            Some(Spared { address: node.address.clone(), short_of: node.shortage? })
        });
        let infos = scanned.clone().filter_map(|it| history.nodes.get(&it.address)?.info.as_ref());
        Self {
            data_bytes: infos.filter_map(|info| info.value.number("used_memory_dataset")).sum(),
            spared: spared.collect(),
            seen: scanned.next().map(|_| Seen::by(Probe::Keys, history)),
            hot: hot(history),
            big: big(history),
            prefixes: prefixes(history),
            queues: queues::of(history).all,
        }
    }
}

/// Those of the present traffic come before those that only the counters name.
fn hot(history: &History) -> Vec<Hot> {
    let mut all = Vec::new();
    for probe in [Probe::HotKeys, Probe::Keys] {
        let mut weighted = Vec::new();
        for node in history.samples.read(probe, history.now) {
            let Some(traffic) = &node.traffic else { continue };
            let calls = calls_per_second(history, &node.address).max(1.0);
            for key in &traffic.hot_keys {
                let hot = Hot {
                    key: key.key.clone(),
                    address: node.address.clone(),
                    database: key.database,
                    method: traffic.method.clone(),
                    share: key.share,
                    counter: key.counter,
                    command: key.command.clone(),
                    sender: key.host.clone(),
                };
                weighted.push((key.counter.map_or(key.share * calls, |it| it as f64), hot));
            }
        }
        weighted.sort_by(|one, other| other.0.total_cmp(&one.0));
        all.extend(weighted.into_iter().map(|(_, hot)| hot));
    }
    let distinct =
        all.into_iter().unique_by(|it| (it.address.clone(), it.database, it.key.clone()));
    distinct.take(MOST_LISTED).collect()
}

fn calls_per_second(history: &History, address: &str) -> f64 {
    let last = history.nodes.get(address).and_then(|node| node.intervals.back());
    last.map_or(0.0, |it| ratio(it.change("total_commands_processed"), it.seconds))
}

/// The largest and the longest of each type are listed, however many others are larger.
fn big(history: &History) -> Vec<Big> {
    let nodes = history.samples.read(Probe::Keys, history.now);
    let keys = nodes.flat_map(|node| node.largest.iter().map(|key| (&node.address, key)));
    let keys = keys.sorted_by_key(|(_, key)| Reverse(key.bytes)).collect_vec();
    let by_kind = keys.iter().map(|(_, key)| *key).into_group_map_by(|key| &key.kind);
    let leads = |key: &LargeKey| {
        let kin = &by_kind[&key.kind];
        kin[0] == key || kin.iter().min_by_key(|it| Reverse(it.elements)) == Some(&key)
    };
    let listed = keys.iter().enumerate().filter(|(place, it)| *place < MOST_LISTED || leads(it.1));
    let big = listed.map(|(_, (address, key))| Big {
        key: key.key.clone(),
        address: address.to_string(),
        database: key.database,
        kind: key.kind.clone(),
        bytes: key.bytes,
        elements: key.elements,
        ttl_seconds: key.ttl_ms.map(seconds),
    });
    big.collect()
}

fn prefixes(history: &History) -> Vec<Prefix> {
    let groups = history.samples.read(Probe::Keys, history.now).flat_map(|node| &node.key_groups);
    let all_bytes: u64 = groups.clone().map(|group| group.bytes).sum();
    let mut prefixes: BTreeMap<&String, Prefix> = BTreeMap::new();
    for group in groups {
        let prefix = prefixes.entry(&group.prefix).or_default();
        prefix.prefix.clone_from(&group.prefix);
        if !prefix.types.contains(&group.kind) {
            prefix.types.push(group.kind.clone());
        }
        prefix.count += group.count;
        prefix.bytes += group.bytes;
        prefix.share = ratio(prefix.bytes as f64, all_bytes as f64);
        prefix.with_ttl += if group.has_ttl { group.count } else { 0 };
        let ttls = prefix.longest_ttl_seconds.into_iter().chain(group.longest_ttl_ms.map(seconds));
        prefix.longest_ttl_seconds = ttls.reduce(f64::max);
    }
    prefixes.into_values().sorted_by_key(|it| Reverse(it.bytes)).take(MOST_LISTED).collect()
}
