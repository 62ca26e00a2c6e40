//! What counters have added up to since a node started. That is history, not the present.

use schemars::JsonSchema;
use serde::Serialize;

use super::ratio;
use crate::analysis::history::History;
use crate::evidence::server_output::info::{self, Info};

#[derive(Default, Serialize, JsonSchema)]
pub struct Lifetime {
    /// Each INFO number above zero. `errorstat_OOM` is its count.
    pub counters: Vec<Counter>,
    pub commands: Vec<CommandTotal>,
}

#[derive(Serialize, JsonSchema)]
pub struct Counter {
    pub address: String,
    pub name: String,
    pub count: f64,
    /// The node's, in seconds. Its counters may have been reset since it started.
    pub uptime: Option<f64>,
}

#[derive(Serialize, JsonSchema)]
pub struct CommandTotal {
    pub address: String,
    pub name: String,
    pub calls: f64,
    pub mean_ms: f64,
    /// Of the time of all of the node's commands.
    pub time_share: f64,
}

pub fn of(history: &History) -> Lifetime {
    let mut lifetime = Lifetime::default();
    let pasted = history.nodes.iter().filter(|_| !history.is_watched());
    for (address, node) in pasted.filter(|(_, node)| node.intervals.is_empty()) {
        let Some(info) = &node.info else { continue };
        lifetime.counters.extend(counters(address, &info.value));
        lifetime.commands.extend(commands(address, &info.value));
    }
    lifetime
}

fn counters(address: &str, info: &Info) -> impl Iterator<Item = Counter> {
    let uptime = info.number("uptime_in_seconds");
    info.fields().filter_map(move |(name, value)| {
        let count = info::number(value).or_else(|| info::part_number(value, "count"))?;
        (count > 0.0).then(|| Counter { address: address.into(), name: name.into(), count, uptime })
    })
}

fn commands(address: &str, info: &Info) -> impl Iterator<Item = CommandTotal> {
    let stats = || {
        info.fields().filter_map(|(name, value)| {
            let part = |key| info::part_number(value, key);
            Some((name.strip_prefix("cmdstat_")?, part("calls")?, part("usec")?))
        })
    };
    let all_usec = stats().map(|(_, _, usec)| usec).sum();
    stats().map(move |(name, calls, usec)| CommandTotal {
        address: address.into(),
        name: name.into(),
        calls,
        mean_ms: ratio(usec / 1000.0, calls),
        time_share: ratio(usec, all_usec),
    })
}
