//! The few figures of a sample that are shown for every node at once, ready to hand.

use super::interval::Interval;
use crate::evidence::server_output::info::{self, Info};

/// A replica acknowledges once a second, so up to this many seconds of writes are always open.
const SECONDS_TO_ACKNOWLEDGE: f64 = 2.0;

/// How things stood. Each is none if the node does not say.
#[derive(Clone, Copy, Debug, Default)]
pub struct Levels {
    pub memory: Option<f64>,
    pub clients: Option<f64>,
    pub blocked: Option<f64>,
    /// How far it has come in the stream of writes.
    pub offset: Option<f64>,
    /// On a primary, the most bytes that a replica is late in acknowledging.
    pub unacknowledged: Option<f64>,
}

/// How much was done in an interval.
#[derive(Clone, Copy, Debug, Default)]
pub struct Work {
    pub calls: f64,
    pub cpu_seconds: f64,
    pub hits: f64,
    pub misses: f64,
    pub evictions: f64,
    pub replicated_bytes: f64,
}

impl Levels {
    pub fn of(info: &Info) -> Self {
        let written = info.number("master_repl_offset");
        let late = info.replicas().filter(|line| {
            info::part(line, "state") == Some("online")
                && info::part_number(line, "lag") >= Some(SECONDS_TO_ACKNOWLEDGE)
        });
        let acknowledged = late.filter_map(|line| info::part_number(line, "offset"));
        Self {
            memory: info.number("used_memory"),
            clients: info.number("connected_clients"),
            blocked: info.number("blocked_clients"),
            offset: info.number("slave_repl_offset").or(written),
            unacknowledged: written.zip(acknowledged.reduce(f64::min)).map(|(all, it)| all - it),
        }
    }
}

impl Work {
    pub fn of(interval: &Interval) -> Self {
        let commands = interval.commands.iter();
        let calls =
            commands.map(|(name, used)| used.callers_part(name, interval.is_on_replica).calls);
        Self {
            // A plain INFO has only the total.
            calls: calls
                .reduce(|sum, more| sum + more)
                .unwrap_or_else(|| interval.change("total_commands_processed")),
            cpu_seconds: interval.change("used_cpu_user") + interval.change("used_cpu_sys"),
            hits: interval.change("keyspace_hits"),
            misses: interval.change("keyspace_misses"),
            evictions: interval.change("evicted_keys"),
            replicated_bytes: interval.change("master_repl_offset"),
        }
    }
}
