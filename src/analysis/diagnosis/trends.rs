//! The whole watch in a bounded number of slices, for a report's charts and its before and after.

use std::collections::HashMap;
use std::sync::Arc;

use crate::analysis::history::History;
use crate::analysis::history::interval::{Interval, Name};
use crate::analysis::history::timeline::EventKind;
use crate::base::clock::Timestamp;
use crate::evidence::process::Pool;
use crate::evidence::server_output::info::Info;

const MOST_SLICES: usize = 400;
/// So many of the latest are never merged.
const FINE_SLICES: usize = 100;

#[derive(Clone, Default)]
pub struct Trends {
    /// Oldest first. Where nothing was read there is none.
    pub slices: Vec<Arc<Slice>>,
}

/// One round or several. Its figures are sums over the rounds, so that slices add up.
#[derive(Clone, Default)]
pub struct Slice {
    pub start: Timestamp,
    pub end: Timestamp,
    /// The rounds in which a node gave rates.
    rounds: f64,
    pub node_samples: f64,
    commands: HashMap<Name, f64>,
    server_seconds: f64,
    errors: f64,
    keys_read: f64,
    evictions: f64,
    clients: f64,
    /// The most in any one sample, and not a sum.
    pub longest_wait_ms: Option<f64>,
    /// Of the node that came nearest to its limit.
    pub fullest: Option<Memory>,
    /// By process.
    pools: HashMap<String, Occupancy>,
}

#[derive(Clone, Copy)]
pub struct Memory {
    pub used: f64,
    pub limit: Option<f64>,
}

#[derive(Clone, Copy, Default)]
struct Occupancy {
    samples: f64,
    in_use: f64,
    waiters: f64,
}

impl Trends {
    /// Call when `history` has taken in a sample from the node.
    pub fn add_node(&mut self, at: Timestamp, address: &str, history: &History) {
        let Some(node) = history.nodes.get(address) else { return };
        let latest = node.intervals.back().filter(|interval| interval.at == at);
        if let Some((interval, info)) = latest.zip(node.info.as_ref()) {
            let slice = self.slice_at(at, history);
            slice.add_interval(interval);
            slice.add_gauges(&info.value);
        }
    }

    pub fn add_pools(&mut self, at: Timestamp, source: &str, pools: &[Pool], history: &History) {
        let sum = |part: fn(&Pool) -> u64| pools.iter().map(|pool| part(pool) as f64).sum();
        let (in_use, waiters) = (sum(|pool| pool.in_use), sum(|pool| pool.waiters));
        let occupancy = self.slice_at(at, history).pools.entry(source.to_owned()).or_default();
        occupancy.add(Occupancy { samples: 1.0, in_use, waiters });
    }

    /// All but a last round that only some of the nodes have answered yet.
    pub fn complete(&self) -> &[Arc<Slice>] {
        match &self.slices[..] {
            [.., before, last] if last.nodes() < before.nodes() => {
                &self.slices[..self.slices.len() - 1]
            }
            all => all,
        }
    }

    /// The slices inside a span added together or, if it is finer than they are, those it touches.
    pub fn between(&self, from: Timestamp, to: Timestamp) -> Option<Slice> {
        let sum = |is_wanted: &dyn Fn(&Slice) -> bool| {
            let mut wanted = self.complete().iter().filter(|slice| is_wanted(slice));
            let mut sum = Slice::clone(wanted.next()?);
            wanted.for_each(|slice| sum.absorb(slice));
            Some(sum)
        };
        sum(&|slice| from <= slice.start && slice.end <= to).or_else(|| {
            sum(&|slice| slice.start < slice.end && from <= slice.end && slice.start <= to)
        })
    }

    fn slice_at(&mut self, at: Timestamp, history: &History) -> &mut Slice {
        let is_new = |last: &Arc<Slice>| history.round_of(at) > history.round_of(last.start);
        if self.slices.last().is_none_or(is_new) {
            self.make_room(history);
            self.slices.push(Arc::new(Slice { start: at, end: at, ..Slice::default() }));
        }
        let last = self.slices.len() - 1;
        let slice = Arc::make_mut(&mut self.slices[last]);
        slice.end = slice.end.max(at);
        slice
    }

    /// Merges the two neighbours that make the shortest slice, if it can, not across an event.
    fn make_room(&mut self, history: &History) {
        if self.slices.len() < MOST_SLICES {
            return;
        }
        let events = &history.timeline.events;
        let is_turn = |kind| matches!(kind, EventKind::Finding | EventKind::FixDeployed);
        let cost = |&position: &usize| {
            let (start, end) = (self.slices[position].start, self.slices[position + 1].end);
            let later = events[events.partition_point(|event| event.at < start)..].iter();
            let has_turn = later.take_while(|event| event.at <= end).any(|it| is_turn(it.kind));
            (end.0 - start.0).saturating_mul(if has_turn { 1000 } else { 1 })
        };
        if let Some(position) = (0..MOST_SLICES - FINE_SLICES).min_by_key(cost) {
            let later = self.slices.remove(position + 1);
            Arc::make_mut(&mut self.slices[position]).absorb(&later);
        }
    }
}

/// Each figure is none if its source gave nothing in the slice.
impl Slice {
    /// The callers' calls a second, on all nodes together.
    pub fn commands(&self) -> impl Iterator<Item = (&str, f64)> {
        self.commands.iter().map(|(name, sum)| (&**name, sum.max(0.0) / self.rounds))
    }

    pub fn calls(&self, is_wanted: impl Fn(&str) -> bool) -> Option<f64> {
        let wanted = self.commands.iter().filter(|(name, _)| is_wanted(name));
        self.per_round(wanted.fold(0.0, |sum, (_, calls)| sum + calls))
    }

    /// The share of its time that a node spent in commands, on average.
    pub fn busy_share(&self) -> Option<f64> {
        (self.node_samples > 0.0).then(|| self.server_seconds.max(0.0) / self.node_samples)
    }

    pub fn errors(&self) -> Option<f64> {
        self.per_round(self.errors)
    }

    pub fn evictions(&self) -> Option<f64> {
        self.per_round(self.evictions)
    }

    pub fn clients(&self) -> Option<f64> {
        self.per_round(self.clients)
    }

    pub fn keys_read(&self) -> Option<f64> {
        self.per_round(self.keys_read)
    }

    pub fn connections_in_use(&self) -> Option<f64> {
        self.pools.values().map(|it| it.in_use / it.samples).reduce(|sum, more| sum + more)
    }

    pub fn waiters(&self) -> Option<f64> {
        self.pools.values().map(|it| it.waiters / it.samples).reduce(|sum, more| sum + more)
    }

    /// How many nodes answered in a round, on average.
    pub fn nodes(&self) -> f64 {
        self.per_round(self.node_samples).unwrap_or(0.0)
    }

    fn per_round(&self, sum: f64) -> Option<f64> {
        (self.rounds > 0.0).then(|| sum.max(0.0) / self.rounds)
    }

    fn add_interval(&mut self, interval: &Interval) {
        let rate = |field| interval.change(field) / interval.seconds;
        self.rounds = 1.0;
        self.node_samples += 1.0;
        self.errors += rate("total_error_replies");
        self.evictions += rate("evicted_keys");
        self.add_wait(interval.longest_wait.map(|(ms, _)| ms));
        self.keys_read += rate("keyspace_hits") + rate("keyspace_misses");
        for (name, used) in &interval.commands {
            let calls = used.callers_part(name, interval.is_on_replica).calls;
            if calls != 0.0 {
                *self.commands.entry(name.clone()).or_default() += calls / interval.seconds;
            }
            self.server_seconds += used.usec / 1e6 / interval.seconds;
        }
    }

    fn add_gauges(&mut self, info: &Info) {
        self.clients += info.number("connected_clients").unwrap_or(0.0);
        let limit = info.number("maxmemory").filter(|&limit| limit > 0.0);
        self.add_memory(info.number("used_memory").map(|used| Memory { used, limit }));
    }

    fn add_wait(&mut self, ms: Option<f64>) {
        self.longest_wait_ms = self.longest_wait_ms.into_iter().chain(ms).reduce(f64::max);
    }

    fn add_memory(&mut self, memory: Option<Memory>) {
        let fullness = |it: &Memory| (it.limit.map(|limit| it.used / limit), it.used);
        if let Some(memory) = memory
            && self.fullest.is_none_or(|fullest| fullness(&memory) > fullness(&fullest))
        {
            self.fullest = Some(memory);
        }
    }

    fn absorb(&mut self, later: &Self) {
        self.add_wait(later.longest_wait_ms);
        self.add_memory(later.fullest);
        self.evictions += later.evictions;
        self.clients += later.clients;
        self.end = later.end;
        self.rounds += later.rounds;
        self.node_samples += later.node_samples;
        self.server_seconds += later.server_seconds;
        self.errors += later.errors;
        self.keys_read += later.keys_read;
        for (name, calls) in &later.commands {
            *self.commands.entry(name.clone()).or_default() += calls;
        }
        for (source, occupancy) in &later.pools {
            self.pools.entry(source.clone()).or_default().add(*occupancy);
        }
    }
}

impl Occupancy {
    fn add(&mut self, other: Self) {
        self.samples += other.samples;
        self.in_use += other.in_use;
        self.waiters += other.waiters;
    }
}
