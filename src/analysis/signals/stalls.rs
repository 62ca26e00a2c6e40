//! Times when a node kept rediag waiting, less whatever its own work accounts for.

use std::collections::HashMap;
use std::time::Duration;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::Serialize;

use super::ratio;
use crate::analysis::history::History;
use crate::analysis::history::interval::Interval;
use crate::analysis::history::node::NodeHistory;
use crate::base::clock::Timestamp;
use crate::base::connect::address;

const SPAN: Duration = Duration::from_secs(10);
const LONG_SPAN: Duration = Duration::from_secs(300);
/// A busy scheduler can cost any process less than this.
pub const LEAST_STALL_MS: f64 = 150.0;
/// A saturated node makes a caller wait one turn of its event loop, which is seldom longer.
const LONGEST_TURN_MS: f64 = 150.0;
/// A command that takes this long on average can keep a caller waiting by itself.
const SLOW_CALL_USEC: f64 = 1000.0;

#[derive(Serialize, JsonSchema)]
pub struct Stalled {
    pub address: String,
    pub host: String,
    /// How many samples of the last 10 seconds lost 150 ms or more, and how many were taken.
    pub count: usize,
    pub samples: usize,
    /// How many did in the last five minutes.
    pub count_in_five_minutes: usize,
    /// The longest wait, less the usual round trip, slow commands, expiry and forks.
    pub lost_ms: f64,
    /// That round trip in full.
    pub worst_ms: f64,
    /// The quickest round trip to any node on its host.
    pub usual_ms: f64,
    /// The share of a core that it used while it stalled.
    pub cpu_share: f64,
    /// Whether it was sent CLIENT PAUSE in those 10 seconds.
    pub was_paused: bool,
}

/// Of a node, it is from the question that was kept waiting to its answer.
pub struct Stall {
    pub from: Timestamp,
    pub to: Timestamp,
}

/// Those that a slow command or a fork explains too.
pub fn of_any_cause(address: &str, span: Duration, history: &History) -> Vec<Stall> {
    let Some(node) = history.nodes.get(address) else { return Vec::new() };
    let usual_ms = node.fastest_round_trip_ms.unwrap_or(0.0);
    let waits = node.within(span, history.now).filter_map(|interval| interval.longest_wait);
    let long = waits.filter(|(ms, _)| ms - usual_ms >= LEAST_STALL_MS);
    long.map(|(ms, to)| Stall { from: to - Duration::from_secs_f64(ms / 1000.0), to }).collect()
}

pub fn of(history: &History) -> Vec<Stalled> {
    let fastest = fastest_ms_by_host(history);
    let stalled = history.nodes.iter().filter_map(|(address, node)| {
        on(address, node, *fastest.get(address::host(address))?, history)
    });
    stalled.sorted_by(|left, right| right.lost_ms.total_cmp(&left.lost_ms)).collect()
}

fn on(address: &str, node: &NodeHistory, usual_ms: f64, history: &History) -> Option<Stalled> {
    let fork_ms = || Some(node.info.as_ref()?.value.number("latest_fork_usec")? / 1000.0);
    let lost = |interval: &Interval| {
        let waited =
            Some(interval.longest_wait?.0 - usual_ms).filter(|&ms| ms >= LEAST_STALL_MS)?;
        Some(waited - explained_ms(interval, fork_ms().unwrap_or(0.0)))
            .filter(|&ms| ms >= LEAST_STALL_MS)
    };
    let intervals = node.within(SPAN, history.now);
    let stalls = intervals.clone().filter_map(|it| Some((lost(it)?, it))).collect_vec();
    let &(lost_ms, worst) = stalls.iter().max_by(|left, right| left.0.total_cmp(&right.0))?;
    Some(Stalled {
        address: address.to_owned(),
        host: address::host(address).to_owned(),
        count: stalls.len(),
        count_in_five_minutes: node.within(LONG_SPAN, history.now).filter_map(lost).count(),
        was_paused: intervals.clone().any(|it| it.command("client|pause").calls > 0.0),
        samples: intervals.count(),
        lost_ms,
        worst_ms: worst.longest_wait?.0,
        usual_ms,
        cpu_share: ratio(cpu_seconds(worst), worst.seconds),
    })
}

/// A node that has stalled in every sample has no quick answer of its own to be measured against.
/// Its neighbours on the host are as far away.
fn fastest_ms_by_host(history: &History) -> HashMap<&str, f64> {
    let nodes = history.nodes.iter();
    let times =
        nodes.filter_map(|(at, node)| Some((address::host(at), node.fastest_round_trip_ms?)));
    times.into_grouping_map().reduce(|least, _, ms| least.min(ms))
}

fn explained_ms(interval: &Interval, fork_ms: f64) -> f64 {
    let commands = interval.commands.iter().map(|(_, used)| used);
    let slow = commands.filter(|used| used.usec >= used.calls * SLOW_CALL_USEC);
    let known = slow.map(|used| used.usec / 1000.0).sum::<f64>()
        + interval.change("expire_cycle_cpu_milliseconds")
        + interval.change("total_forks") * fork_ms;
    known.max((cpu_seconds(interval) * 1000.0).min(LONGEST_TURN_MS))
}

fn cpu_seconds(interval: &Interval) -> f64 {
    interval.change("used_cpu_user") + interval.change("used_cpu_sys")
}
