//! Which keys a node is busy with, by the cheapest means that it has and the user allows.

use std::collections::HashMap;
use std::time::Duration;

use itertools::Itertools;
use redis::Value;

use super::monitor;
use super::reader::{Outcome, Reader, amount, bytes, databases, fields, words};
use crate::base::connect::Dialer;
use crate::evidence::keyspace::{HotKey, HotSlot, NodeContents, Traffic};
use crate::evidence::server_output::key_name::escape;
use crate::sources::gate::Gate;
use crate::sources::servers::link::items;

const SESSION: Duration = Duration::from_secs(1);
/// What a HOTKEYS session takes, with the latency histograms of its four commands.
const SESSION_BYTES: f64 = 200_000.0;
/// The slots that have been busiest since the node started; a hot one is soon among them.
const SLOTS_COMPARED: &str = "64";

pub async fn sample(reader: &mut Reader, dialer: &Dialer, gate: &Gate) -> Outcome<NodeContents> {
    let traffic = by_any_means(reader, dialer, gate).await;
    reader.advance(1);
    Ok(NodeContents { traffic: Some(traffic?), ..NodeContents::default() })
}

async fn by_any_means(reader: &mut Reader, dialer: &Dialer, gate: &Gate) -> Outcome<Traffic> {
    let may_scan = gate.check(&["HOTKEYS", "START"]).is_ok();
    let is_redis = reader.target.info.product().is_some_and(|(product, _)| product == "Redis");
    let has_room = !reader.is_short_of_memory() || reader.target.turns_over(SESSION_BYTES);
    // Valkey has a command of the same name that works differently.
    if may_scan
        && is_redis
        && reader.version() >= (8, 6)
        && has_room
        && let Ok(traffic) = by_session(reader).await
    {
        return Ok(traffic);
    }
    let has_slot_stats = reader.version() >= if is_redis { (8, 2) } else { (8, 0) };
    match monitor::listen(&reader.target, dialer, gate).await {
        Err(problem) if may_scan && has_slot_stats && reader.target.info.is_cluster() => {
            by_slot(reader).await.map_err(|_| problem)
        }
        heard => heard,
    }
}

/// The server refuses to start while someone else's session runs, and ends ours by itself.
async fn by_session(reader: &mut Reader) -> Outcome<Traffic> {
    let seconds = SESSION.as_secs().to_string();
    let start = ["HOTKEYS", "START", "METRICS", "1", "CPU", "COUNT", "10", "DURATION", &seconds];
    reader.ask(0, words(start)).await?;
    tokio::time::sleep(SESSION).await;
    let ending = ["STOP", "GET", "RESET"].map(|step| words(["HOTKEYS", step]));
    let replies = reader.ask_all(0, ending.into()).await?;
    let report = fields(items(&replies[1]).first().ok_or("HOTKEYS gave no result")?);
    let whole = report.get("all-commands-all-slots-us").and_then(|time| amount(time));
    let by_time = report.get("by-cpu-time-us").ok_or("HOTKEYS gave no times")?;
    // It does not say which database a key is in.
    let fullest = databases(&reader.target).max_by(|left, right| left.1.total_cmp(&right.1));
    let hot_keys = items(by_time).iter().tuples().map(|(name, time)| HotKey {
        database: fullest.map_or(0, |(number, _)| number),
        key: escape(bytes(name)),
        share: share_of(amount(time).unwrap_or(0) as f64, whole.unwrap_or(0) as f64),
        ..HotKey::default()
    });
    Ok(Traffic { hot_keys: hot_keys.collect(), ..timed("HOTKEYS") })
}

/// Fails unless `cluster-slot-stats-enabled` is on.
async fn by_slot(reader: &mut Reader) -> Outcome<Traffic> {
    let question = words(["CLUSTER", "SLOT-STATS", "ORDERBY", "cpu-usec", "LIMIT", SLOTS_COMPARED]);
    let before = slots(&reader.ask(0, question.clone()).await?);
    let stats_before = reader.ask(0, words(["INFO", "commandstats"])).await?;
    tokio::time::sleep(SESSION).await;
    let after = slots(&reader.ask(0, question).await?);
    let stats_after = reader.ask(0, words(["INFO", "commandstats"])).await?;
    let grown = after.iter().filter_map(|(slot, (time, key_count))| {
        Some((time.saturating_sub(before.get(slot)?.0), *slot, *key_count))
    });
    let (time, slot, key_count) = grown.max().ok_or("no slot stands out")?;
    let share = share_of(time as f64, command_time(&stats_after) - command_time(&stats_before));
    let listed = reader.ask(0, words(["CLUSTER", "GETKEYSINSLOT", &slot.to_string(), "1"])).await?;
    let key = escape(items(&listed).first().map_or(&[], bytes));
    let only_key =
        (key_count == 1).then(|| HotKey { key: key.clone(), share, ..HotKey::default() });
    Ok(Traffic {
        hot_keys: only_key.into_iter().collect(),
        hottest_slot: Some(HotSlot { slot, share, key_count, key }),
        ..timed("CLUSTER SLOT-STATS")
    })
}

/// The CPU time and the number of keys of each slot.
fn slots(reply: &Value) -> HashMap<u16, (u64, u64)> {
    let slot = |entry: &Value| {
        let [slot, stats] = items(entry) else { return None };
        let number = |name: &str| amount(fields(stats).get(name)?);
        Some((amount(slot)? as u16, (number("cpu-usec")?, number("key-count")?)))
    };
    items(reply).iter().filter_map(slot).collect()
}

/// Without the commands that rediag itself is sending.
fn command_time(stats: &Value) -> f64 {
    let stats = String::from_utf8_lossy(bytes(stats));
    let lines = stats.lines().filter_map(|line| line.split_once(':'));
    let of_clients = lines.filter(|(name, _)| !name.contains('|') && *name != "cmdstat_info");
    of_clients
        .filter_map(|(_, value)| crate::evidence::server_output::info::part_number(value, "usec"))
        .sum()
}

fn share_of(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { (part / whole).min(1.0) } else { 0.0 }
}

fn timed(method: &str) -> Traffic {
    Traffic { method: method.to_owned(), seconds: SESSION.as_secs_f64(), ..Traffic::default() }
}
