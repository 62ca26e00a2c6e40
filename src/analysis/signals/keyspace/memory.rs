//! A node against its maxmemory: what fills it, what it refuses and what it evicts.

use std::collections::BTreeMap;
use std::time::Duration;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::Serialize;

use super::buffers::{self, Client, Crowd};
use super::evictions::{self, Step};
use super::host::{Host, Hosts};
use super::load::bytes_to_clients;
use crate::analysis::history::interval::Interval;
use crate::analysis::history::memory_pressure::Lookups;
use crate::analysis::history::node::Role;
use crate::analysis::history::{History, RECENT, WINDOW};
use crate::analysis::signals::lookup::Lookup;
use crate::analysis::signals::node::{Field, Node};
use crate::analysis::signals::ratio;
use crate::analysis::signals::series::seconds_rising;
use crate::evidence::server::OwnTraffic;
use crate::evidence::server_output::info::Info;

/// Fewer lookups than this give no hit ratio.
const LEAST_LOOKUPS: f64 = 100.0;
const LASTING: Duration = Duration::from_secs(15);
/// Tools that inspect keys count hits too, which would flatter the past.
const INSPECTIONS: [&str; 5] = ["type", "pttl", "strlen", "getrange", "hscan"];

/// Except in `own_evicted`, keys that made room for rediag itself are not counted as evicted.
#[derive(Serialize, JsonSchema)]
pub struct Memory {
    pub address: String,
    pub limit: f64,
    /// What counts against the limit, which leaves out the buffers of replicas and of the AOF.
    pub used: f64,
    pub share: f64,
    /// At the present growth; none if it is not growing.
    pub seconds_until_full: Option<f64>,
    /// For how long it has grown with hardly a rest, up to a minute.
    pub seconds_growing: f64,
    /// By how many bytes maxmemory has been lowered in the last minute.
    pub limit_lowered_by: f64,
    /// By how many bytes it has been raised in the last few seconds.
    pub limit_raised_by: f64,
    pub policy: String,
    pub keys: f64,
    /// The share of its keys that have a TTL.
    pub ttl_share: f64,
    /// The fullest of its host and its replicas' hosts; none if INFO does not give their memory.
    pub host: Option<Host>,
    /// As in `nodes`.
    pub info: Lookup<Option<Field>>,
    pub settings: Lookup<Option<Field>>,
    /// How long the figures that are called `while_watched` cover.
    pub watched_seconds: f64,
    /// OOM errors, now and in the last minute.
    pub refused_per_second: f64,
    pub refused: f64,
    pub refused_while_watched: f64,
    /// The command that is most often refused, for whatever reason.
    pub refused_command: Option<String>,
    /// What clients' buffers hold beyond the usual: the most in the last minute.
    pub client_bytes: f64,
    /// The connection with the largest output buffer, other than a replica's or a migration's.
    pub heaviest_client: Option<Client>,
    /// The group of like connections whose buffers hold the most.
    pub heaviest_crowd: Option<Crowd>,
    pub evicted_per_second: f64,
    /// In the last minute.
    pub evicted: f64,
    pub evicted_while_watched: f64,
    /// About how many keys have made room for rediag's own connection and commands.
    pub own_evicted: f64,
    /// The largest fall in the number of keys that eviction caused in the last minute.
    pub keys_lost: f64,
    /// How long ago the last sample was that had a real part in it; none if there was no fall.
    pub seconds_since_keys_were_lost: Option<f64>,
    /// The largest such fall within two seconds or so, at more than twice the usual pace.
    pub keys_lost_at_once: f64,
    /// The most bytes a second that clients sent, and were sent, while it evicted in the last minute.
    pub peak_input: f64,
    pub peak_output: f64,
    /// Our longest round trip after a second with thrice the usual evictions.
    pub burst_round_trip_ms: f64,
    /// The largest share of a second that it spent over the limit, evicting. 0 before 7.0.
    pub time_over_limit: f64,
    pub hit_ratio: Option<f64>,
    /// Over the last 15 s, and so steadier. None in the first 30 s, when that is much of the watch.
    pub lasting_hit_ratio: Option<f64>,
    /// When the watch began, or since the counters were reset, whichever is better.
    pub hit_ratio_before: Option<f64>,
    /// When the watch began.
    pub hit_ratio_at_first: Option<f64>,
    /// From the reset of its counters until a few seconds ago.
    pub lifetime_hit_ratio: Option<f64>,
    pub lookups_per_second: f64,
    pub misses_per_second: f64,
    pub misses_per_second_at_first: f64,
    /// Over its uptime, so it is too low if the counters have been reset.
    pub lifetime_misses_per_second: f64,
    /// It has been seen to change its role or its slots, so its past had another load.
    pub was_reassigned: bool,
}

pub fn of(history: &History, nodes: &[Node]) -> Vec<Memory> {
    let hosts = Hosts::of(history);
    let primaries = nodes.iter().filter(|node| node.role != Some(Role::Replica));
    primaries.filter_map(|node| of_node(node, &hosts, history)).collect()
}

fn of_node(node: &Node, hosts: &Hosts, history: &History) -> Option<Memory> {
    let past = history.nodes.get(&node.address)?;
    let info = &past.info.as_ref()?.value;
    let room = info.headroom()?;
    let limit = info.number("maxmemory")?;
    let usage = &node.usage;
    let pressure = &past.memory_pressure;
    let recent = past.within(RECENT, history.now).collect_vec();
    let steps = recent.iter().map(|interval| Step::of(interval, pressure)).collect_vec();
    let latest_steps = &steps[..past.within(WINDOW, history.now).count()];
    let growth = usage.rate("used_memory");
    let now = Lookups {
        hits: usage.rate("keyspace_hits") * usage.seconds,
        misses: usage.rate("keyspace_misses") * usage.seconds,
        seconds: usage.seconds,
    };
    let at_first = &pressure.first_lookups;
    let lifetime = lookups_before(&now, info, &past.own);
    Some(Memory {
        address: node.address.clone(),
        limit,
        used: limit - room,
        share: 1.0 - room / limit,
        seconds_until_full: (growth > 0.0).then(|| room.max(0.0) / growth),
        seconds_growing: seconds_rising(
            past.intervals.iter().rev().take(recent.len()).map(AsRef::as_ref),
            "used_memory",
        ),
        limit_lowered_by: recent.iter().map(|it| -it.change("maxmemory")).sum::<f64>().max(0.0),
        limit_raised_by: past
            .within(WINDOW, history.now)
            .map(|it| it.change("maxmemory").max(0.0))
            .sum(),
        policy: info.get("maxmemory_policy").unwrap_or("unknown").to_owned(),
        keys: node.keys,
        ttl_share: ratio(node.keys_with_ttl, node.keys),
        host: hosts.fullest_for(&node.address, info),
        info: node.info.clone(),
        settings: node.settings.clone(),
        watched_seconds: pressure.seconds,
        refused_per_second: usage.rate("errorstat_OOM"),
        refused: recent.iter().fold(0.0, |sum, it| sum + it.change("errorstat_OOM")),
        refused_while_watched: pressure.refused,
        refused_command: most_refused_command(node),
        client_bytes: buffers::most_held(info, &recent),
        heaviest_client: buffers::heaviest_client(past, history),
        heaviest_crowd: buffers::heaviest_crowd(past, history),
        evicted_per_second: ratio(evicted(latest_steps), usage.seconds),
        evicted: evicted(&steps),
        evicted_while_watched: pressure.evicted,
        own_evicted: pressure.own_evicted,
        keys_lost: evictions::keys_lost(&steps),
        seconds_since_keys_were_lost: evictions::last_loss(&steps)
            .map(|at| history.now.seconds_since(at)),
        keys_lost_at_once: evictions::keys_lost_at_once(&steps),
        peak_input: evictions::peak_while_evicting(&steps, |it| it.change("total_net_input_bytes")),
        peak_output: evictions::peak_while_evicting(&steps, |it| {
            bytes_to_clients(|field| it.change(field), info)
        }),
        burst_round_trip_ms: evictions::round_trip_after_a_burst(&steps),
        time_over_limit: evictions::peak_while_evicting(&steps, seconds_over_limit).min(1.0),
        hit_ratio: hit_ratio(&now),
        lasting_hit_ratio: hit_ratio(&lookups_in(past.within(LASTING, history.now)))
            .filter(|_| pressure.seconds >= 2.0 * LASTING.as_secs_f64()),
        hit_ratio_before: hit_ratio(at_first)
            .into_iter()
            .chain(hit_ratio(&lifetime))
            .reduce(f64::max),
        hit_ratio_at_first: hit_ratio(at_first),
        lifetime_hit_ratio: hit_ratio(&lifetime),
        lookups_per_second: ratio(now.hits + now.misses, now.seconds),
        misses_per_second: ratio(now.misses, now.seconds),
        misses_per_second_at_first: ratio(at_first.misses, at_first.seconds),
        lifetime_misses_per_second: ratio(lifetime.misses, lifetime.seconds),
        was_reassigned: past.reassigned_at.is_some(),
    })
}

fn evicted(steps: &[Step]) -> f64 {
    steps.iter().fold(0.0, |sum, step| sum + step.evicted)
}

fn seconds_over_limit(interval: &Interval) -> f64 {
    interval.change("total_eviction_exceeded_time") / 1000.0
}

fn most_refused_command(node: &Node) -> Option<String> {
    let refused = node.usage.commands().filter(|rate| rate.rejected_per_second > 0.0);
    let most = refused.max_by(|a, b| a.rejected_per_second.total_cmp(&b.rejected_per_second));
    most.map(|rate| rate.name)
}

fn lookups_in<'a>(intervals: impl Iterator<Item = &'a Interval>) -> Lookups {
    let mut lookups = Lookups::default();
    intervals.for_each(|interval| lookups.add(interval));
    lookups
}

fn lookups_before(now: &Lookups, info: &Info, own: &OwnTraffic) -> Lookups {
    let total = |field| info.number(field).unwrap_or(0.0);
    let ours = |counts: &BTreeMap<String, u64>, name| counts.get(name).map_or(0.0, |&it| it as f64);
    let others_calls = |name| Some((info.calls(name)? - ours(&own.calls, name)).max(0.0));
    let inspections: f64 = INSPECTIONS.into_iter().filter_map(others_calls).sum();
    let others = |field| total(field) - ours(&own.counters, field);
    Lookups {
        hits: (others("keyspace_hits") - now.hits - inspections).max(0.0),
        misses: (others("keyspace_misses") - now.misses).max(0.0),
        seconds: (total("uptime_in_seconds") - now.seconds).max(1.0),
    }
}

fn hit_ratio(lookups: &Lookups) -> Option<f64> {
    let all = lookups.hits + lookups.misses;
    (all >= LEAST_LOOKUPS).then(|| (lookups.hits / all).min(1.0))
}
