//! A node against its maxmemory: what fills it, what it refuses and what it evicts.

use schemars::JsonSchema;
use serde::Serialize;

use crate::analysis::history::interval::{Interval, is_database};
use crate::analysis::history::node::{NodeHistory, Role};
use crate::analysis::history::{History, RECENT};
use crate::analysis::signals::node::Node;
use crate::analysis::signals::ratio;
use crate::evidence::server_output::info::Info;

/// What any connection may hold without being behind.
const BYTES_PER_CLIENT: f64 = 65_536.0;
/// Fewer lookups than this give no hit ratio.
const LEAST_LOOKUPS: f64 = 100.0;
/// Tools that inspect keys count hits too, which would flatter the past.
const INSPECTIONS: [&str; 5] = ["type", "pttl", "strlen", "getrange", "hscan"];

#[derive(Serialize, JsonSchema)]
pub struct Memory {
    pub address: String,
    pub limit: f64,
    /// What counts against the limit, which leaves out the buffers of replicas and of the AOF.
    pub used: f64,
    pub share: f64,
    /// At the present growth; none if it is not growing.
    pub seconds_until_full: Option<f64>,
    pub policy: String,
    pub keys: f64,
    /// The share of its keys that have a TTL.
    pub ttl_share: f64,
    /// OOM errors, now and in the last minute.
    pub refused_per_second: f64,
    pub refused: f64,
    /// The command that is most often refused, for whatever reason.
    pub refused_command: Option<String>,
    /// What clients' buffers hold beyond the usual: the most in the last minute.
    pub client_bytes: f64,
    /// The connection with the largest output buffer.
    pub heaviest_client: Option<Client>,
    pub evicted_per_second: f64,
    /// In the last minute.
    pub evicted: f64,
    /// The largest fall in the number of keys that eviction caused in the last minute.
    pub keys_lost: f64,
    /// Our longest round trip after a second with thrice the usual evictions.
    pub burst_round_trip_ms: f64,
    /// The largest share of a second that it spent over the limit, evicting. 0 before 7.0.
    pub time_over_limit: f64,
    pub hit_ratio: Option<f64>,
    /// When the watch began, or since the counters were reset, whichever is better.
    pub hit_ratio_before: Option<f64>,
    /// When the watch began.
    pub hit_ratio_at_first: Option<f64>,
    pub lookups_per_second: f64,
}

#[derive(Serialize, JsonSchema)]
pub struct Client {
    pub id: u64,
    pub host: String,
    pub name: String,
    pub bytes: f64,
}

pub fn of(history: &History, nodes: &[Node]) -> Vec<Memory> {
    let primaries = nodes.iter().filter(|node| node.role != Some(Role::Replica));
    primaries.filter_map(|node| of_node(node, history.nodes.get(&node.address)?, history)).collect()
}

fn of_node(node: &Node, past: &NodeHistory, history: &History) -> Option<Memory> {
    let (info, usage) = (&past.info.as_ref()?.value, &node.usage);
    let (room, limit) = (info.headroom()?, info.number("maxmemory")?);
    let recent: Vec<&Interval> = past.within(RECENT, history.now).collect();
    let evictions: Vec<f64> = recent.iter().map(|it| it.change("evicted_keys")).collect();
    let usual = super::median(evictions.clone()).unwrap_or(0.0);
    let evicting = || recent.iter().zip(&evictions).filter(|(_, evicted)| **evicted > 0.0);
    let bursts = evicting().filter(|(_, evicted)| **evicted > (3.0 * usual).max(1000.0));
    let time_over = |it: &Interval| it.change("total_eviction_exceeded_time") / 1000.0 / it.seconds;
    let refused = usage.commands().filter(|rate| rate.rejected_per_second > 0.0);
    let growth = usage.rate("used_memory");
    let [hits, misses] =
        ["keyspace_hits", "keyspace_misses"].map(|it| usage.rate(it) * usage.seconds);
    let at_first = |field| past.intervals.iter().take(3).map(|it| it.change(field)).sum();
    let hit_ratio_at_first = hit_ratio(at_first("keyspace_hits"), at_first("keyspace_misses"));
    let earlier = hit_ratio_at_first.into_iter().chain(lifetime_hit_ratio(info, hits, misses));
    Some(Memory {
        address: node.address.clone(),
        limit,
        used: limit - room,
        share: 1.0 - room / limit,
        seconds_until_full: (growth > 0.0).then(|| room.max(0.0) / growth),
        policy: info.get("maxmemory_policy").unwrap_or("unknown").to_owned(),
        keys: node.keys,
        ttl_share: ratio(node.keys_with_ttl, node.keys),
        refused_per_second: usage.rate("errorstat_OOM"),
        refused: recent.iter().fold(0.0, |sum, it| sum + it.change("errorstat_OOM")),
        refused_command: refused
            .max_by(|a, b| a.rejected_per_second.total_cmp(&b.rejected_per_second))
            .map(|rate| rate.name),
        client_bytes: most_client_bytes(info, &recent),
        heaviest_client: heaviest_client(past),
        evicted_per_second: usage.rate("evicted_keys"),
        evicted: evictions.iter().fold(0.0, |sum, evicted| sum + evicted),
        keys_lost: keys_lost(&recent, &evictions),
        burst_round_trip_ms: bursts.filter_map(|(it, _)| it.round_trip_ms).fold(0.0, f64::max),
        time_over_limit: evicting().map(|(it, _)| time_over(it)).fold(0.0, f64::max).min(1.0),
        hit_ratio: hit_ratio(hits, misses),
        hit_ratio_before: earlier.max_by(f64::total_cmp),
        hit_ratio_at_first,
        lookups_per_second: ratio(hits + misses, usage.seconds),
    })
}

fn most_client_bytes(info: &Info, newest_first: &[&Interval]) -> f64 {
    let beyond_usual = |held: f64, clients: f64| held - clients * BYTES_PER_CLIENT;
    let now = |field| info.number(field).unwrap_or(0.0);
    let mut level = beyond_usual(now("mem_clients_normal"), now("connected_clients"));
    newest_first.iter().fold(level.max(0.0), |most, interval| {
        level -= beyond_usual(
            interval.change("mem_clients_normal"),
            interval.change("connected_clients"),
        );
        most.max(level)
    })
}

fn heaviest_client(node: &NodeHistory) -> Option<Client> {
    let groups = node.client_lists.back()?.value.iter().filter(|it| !it.flags.contains(['S', 'M']));
    let group = groups.max_by_key(|group| group.largest_output_bytes)?;
    let bytes = group.largest_output_bytes as f64;
    let (id, host, name) = (group.largest_id, group.host.clone(), group.name.clone());
    (bytes > BYTES_PER_CLIENT).then_some(Client { id, host, name, bytes })
}

/// In a calm cache each evicted key makes room for a new one, and their number stays level.
fn keys_lost(intervals: &[&Interval], evictions: &[f64]) -> f64 {
    let falls = intervals.iter().zip(evictions).scan(0.0, |fall: &mut f64, (interval, evicted)| {
        let databases = interval.changes.iter().filter(|(name, _)| is_database(name));
        let fewer: f64 = databases.map(|(_, change)| -change).sum();
        *fall = (*fall + fewer.min(*evicted)).max(0.0);
        Some(*fall)
    });
    falls.fold(0.0, f64::max)
}

fn lifetime_hit_ratio(info: &Info, hits_now: f64, misses_now: f64) -> Option<f64> {
    let inspections: f64 = INSPECTIONS.into_iter().filter_map(|name| info.calls(name)).sum();
    let hits = info.number("keyspace_hits")? - hits_now - inspections;
    hit_ratio(hits.max(0.0), info.number("keyspace_misses")? - misses_now)
}

fn hit_ratio(hits: f64, misses: f64) -> Option<f64> {
    (hits + misses >= LEAST_LOOKUPS).then(|| (hits / (hits + misses)).min(1.0))
}
