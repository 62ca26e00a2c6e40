//! What a node has evicted and refused over the whole watch, which outlasts its intervals.
//!
//! rediag's own connection and commands take memory too, so on a full node some of the evictions
//! are ours. The server does not say which, so they are estimated.

use std::collections::VecDeque;

use super::interval::{Interval, Reading};
use crate::base::bounded::push_bounded;
use crate::base::clock::Timestamp;
use crate::evidence::server_output::info::part_number;

/// Our connection's buffers, which the server shrinks and regrows.
const OWN_BUFFER_BYTES: f64 = 65_536.0;
/// From 7.0, the first call of a command gets it a latency histogram, which stays.
const HISTOGRAM_BYTES: f64 = 32_768.0;
/// The beginning of the watch is this many intervals.
const FIRST_INTERVALS: usize = 3;
/// As many as there can be intervals.
const CORRECTIONS_KEPT: usize = 300;

#[derive(Clone, Default)]
pub struct MemoryPressure {
    /// How long the totals cover.
    pub seconds: f64,
    /// OOM errors.
    pub refused: f64,
    /// Without our own.
    pub evicted: f64,
    pub own_evicted: f64,
    pub first_lookups: Lookups,
    intervals: usize,
    /// What we have made the node allocate, and it has not yet evicted keys for.
    own_bytes: f64,
    corrections: VecDeque<Correction>,
}

/// What an interval's changes do not show.
#[derive(Clone, Copy, Default)]
pub struct Correction {
    at: Timestamp,
    pub own_evicted: f64,
    /// The keys of databases that have been emptied, which INFO then no longer lists.
    pub vanished_keys: f64,
}

#[derive(Clone, Default)]
pub struct Lookups {
    pub hits: f64,
    pub misses: f64,
    pub seconds: f64,
}

impl Lookups {
    pub fn add(&mut self, interval: &Interval) {
        self.hits += interval.change("keyspace_hits");
        self.misses += interval.change("keyspace_misses");
        self.seconds += interval.seconds;
    }
}

impl MemoryPressure {
    pub fn follow(&mut self, interval: &Interval, before: Reading, after: Reading) {
        let own = self.estimate_own(interval, before, after);
        let vanished_keys = vanished_keys(before, after);
        if own > 0.0 || vanished_keys > 0.0 {
            let correction = Correction { at: interval.at, own_evicted: own, vanished_keys };
            push_bounded(&mut self.corrections, correction, CORRECTIONS_KEPT);
        }
        self.own_evicted += own;
        self.evicted += interval.change("evicted_keys") - own;
        self.refused += interval.change("errorstat_OOM");
        self.seconds += interval.seconds;
        if self.intervals < FIRST_INTERVALS {
            self.first_lookups.add(interval);
        }
        self.intervals += 1;
    }

    pub fn correction_of(&self, interval: &Interval) -> Correction {
        self.corrections.iter().find(|it| it.at == interval.at).copied().unwrap_or_default()
    }

    fn estimate_own(&mut self, interval: &Interval, before: Reading, after: Reading) -> f64 {
        // Pasted replies come with no traffic of ours.
        if after.own.calls.is_empty() {
            return 0.0;
        }
        if self.intervals == 0 {
            self.own_bytes = OWN_BUFFER_BYTES;
        }
        self.own_bytes += first_calls(before, after) as f64 * HISTOGRAM_BYTES;
        let evicted = interval.change("evicted_keys");
        if evicted <= 0.0 {
            // Where there was room for what we took, no later eviction is owed to it.
            if after.info.headroom().is_none_or(|room| room > self.own_bytes + OWN_BUFFER_BYTES) {
                self.own_bytes = 0.0;
            }
            return 0.0;
        }
        let data_bytes = before.info.number("used_memory_dataset").unwrap_or(0.0);
        let bytes_per_key = (data_bytes / before.info.keyspace_total("keys").max(1.0)).max(1.0);
        // A write is taken to push out one key. A save resets their count, which is then unknown.
        let writes = interval.change("rdb_changes_since_last_save").abs();
        let own = (evicted - writes).clamp(0.0, (self.own_bytes / bytes_per_key).ceil());
        self.own_bytes = (self.own_bytes - own * bytes_per_key).max(0.0);
        own
    }
}

fn vanished_keys(before: Reading, after: Reading) -> f64 {
    let databases = before.info.databases();
    let gone = databases.filter(|(name, _)| after.info.get(name).is_none());
    gone.filter_map(|(_, value)| part_number(value, "keys")).sum()
}

/// How many commands the node has run for the first time, because we sent them.
fn first_calls(before: Reading, after: Reading) -> usize {
    if after.info.major_version() < Some(7) {
        return 0;
    }
    let is_first =
        |name: &&String| before.info.calls(name).is_none() && after.info.calls(name).is_some();
    after.own.calls.keys().filter(is_first).count()
}
