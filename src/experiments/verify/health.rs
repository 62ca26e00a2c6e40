//! One node's health: whether there is room for a run, and whether it has got worse since.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use super::slowdown::Slowdown;
use crate::base::text::{bytes, number};
use crate::client::{Batch, Command, Error, Node};
use crate::evidence::server_output::info::Info;

/// Before 7.0, INFO takes one section at a time.
const SECTIONS: [&str; 4] = ["memory", "stats", "clients", "commandstats"];
const MONITORING: [&str; 5] =
    ["info", "client|list", "config|get", "latency|latest", "slowlog|get"];

pub const ERROR_WINDOW: Duration = Duration::from_millis(400);
const ERROR_MARGIN_PER_SECOND: f64 = 10.0;
const LEAST_GROWTH_MARGIN: f64 = 32.0 * 1024.0 * 1024.0;
const LEAST_MEMORY_RESERVE: f64 = 1024.0 * 1024.0;

#[derive(Clone)]
pub struct Reading {
    taken: Instant,
    round_trip: Duration,
    info: Info,
}

/// Calls of a command, and the server's time for them.
#[derive(Clone, Copy, Default)]
pub struct Work {
    pub calls: f64,
    pub microseconds: f64,
}

impl Reading {
    pub async fn of(node: &Node) -> Result<Self, Error> {
        let mut batch = Batch::default();
        for section in SECTIONS.iter() {
            batch.push(&Command::new("INFO").arg(section));
        }
        let started = Instant::now();
        let mut replies = node.send(batch).wait().await?;
        let (taken, mut text) = (Instant::now(), String::new());
        for _ in SECTIONS {
            text += replies.next_reply()?.as_str().unwrap_or_default();
        }
        Ok(Self { taken, round_trip: taken - started, info: Info::parse(text) })
    }

    /// By command, without those that only watch the server, as this reading does.
    pub fn work_since(&self, earlier: &Self) -> BTreeMap<String, Work> {
        let before: BTreeMap<_, _> = earlier.work().collect();
        let since = |(name, now): (&str, Work)| {
            let before = before.get(name).copied().unwrap_or_default();
            let work = Work {
                calls: now.calls - before.calls,
                microseconds: now.microseconds - before.microseconds,
            };
            (work.calls > 0.0 && !MONITORING.contains(&name)).then(|| (name.to_owned(), work))
        };
        self.work().filter_map(since).collect()
    }

    /// Commands that were pipelined share a read.
    pub fn socket_reads_since(&self, earlier: &Self) -> u64 {
        (self.counter("total_reads_processed") - earlier.counter("total_reads_processed")) as u64
    }

    /// Why the node cannot take this much more memory and these connections, if it cannot.
    pub fn lack_of_room(&self, memory: f64, connections: usize) -> Option<String> {
        if self.info.number("used_memory").is_none() {
            return Some(
                "does not report its memory, so the run could not tell if it did harm".into(),
            );
        }
        let needed = memory + self.memory_reserve();
        if let Some(headroom) = self.info.headroom().filter(|headroom| *headroom < needed) {
            return Some(format!(
                "has {} left below maxmemory and the run needs {}, so it could evict your \
                 keys or fail your writes",
                bytes(headroom.max(0.0)),
                bytes(needed),
            ));
        }
        let taken = self.counter("connected_clients") + self.counter("cluster_connections");
        let free = self.info.number("maxclients")? - taken;
        // The application must keep at least as many as the run takes.
        (free < 2.0 * connections as f64).then(|| {
            format!("has only {} connections left below maxclients", number(free.max(0.0)))
        })
    }

    fn work(&self) -> impl Iterator<Item = (&str, Work)> {
        let totals = self.info.command_totals();
        totals.map(|(name, it)| (name, Work { calls: it.calls, microseconds: it.usec }))
    }

    /// Left for the application, whose use of memory does not stand still.
    fn memory_reserve(&self) -> f64 {
        LEAST_MEMORY_RESERVE.max(self.counter("maxmemory") * 0.02)
    }

    fn counter(&self, name: &str) -> f64 {
        self.info.number(name).unwrap_or(0.0)
    }

    fn errors_per_second_since(&self, earlier: &Self) -> f64 {
        let errors = |reading: &Self| {
            reading.counter("total_error_replies") + reading.counter("rejected_connections")
        };
        (errors(self) - errors(earlier)) / (self.taken - earlier.taken).as_secs_f64()
    }
}

/// The node as it was before the run. It may have been unwell then; what counts is a change.
pub struct Baseline {
    last: Reading,
    round_trip: Slowdown,
    errors_per_second: f64,
    memory_allowed: f64,
    window_start: Reading,
    last_window_was_bad: bool,
}

impl Baseline {
    /// The readings are oldest first, and at least two.
    pub fn new(readings: &[Reading], memory_needed: f64) -> Self {
        let last = readings[readings.len() - 1].clone();
        let mut round_trips: Vec<_> = readings.iter().map(|reading| reading.round_trip).collect();
        round_trips.sort();
        let used = last.counter("used_memory");
        Self {
            round_trip: Slowdown::from(round_trips[round_trips.len() / 2]),
            errors_per_second: last.errors_per_second_since(&readings[0]),
            memory_allowed: used + memory_needed + LEAST_GROWTH_MARGIN.max(used * 0.1),
            window_start: last.clone(),
            last_window_was_bad: false,
            last,
        }
    }

    /// How the node has got worse, if it has.
    pub fn worsening(&mut self, now: &Reading) -> Option<String> {
        self.worse_memory(now)
            .or_else(|| self.round_trip.note(now.round_trip))
            .or_else(|| self.worse_errors(now))
    }

    fn worse_memory(&self, now: &Reading) -> Option<String> {
        if now.counter("evicted_keys") > self.last.counter("evicted_keys") {
            return Some("began to evict keys".into());
        }
        if now.info.headroom().is_some_and(|headroom| headroom < now.memory_reserve() / 2.0) {
            return Some("came near maxmemory".into());
        }
        let [before, used] = [&self.last, now].map(|reading| reading.counter("used_memory"));
        (used > self.memory_allowed)
            .then(|| format!("grew from {} to {} of memory", bytes(before), bytes(used)))
    }

    fn worse_errors(&mut self, now: &Reading) -> Option<String> {
        if now.taken - self.window_start.taken < ERROR_WINDOW {
            return None;
        }
        let rate = now.errors_per_second_since(&self.window_start);
        let is_bad = rate > 2.0 * self.errors_per_second + ERROR_MARGIN_PER_SECOND;
        self.window_start = now.clone();
        let was_bad = std::mem::replace(&mut self.last_window_was_bad, is_bad);
        (is_bad && was_bad).then(|| {
            format!(
                "went from {} to {} errors a second",
                number(self.errors_per_second),
                number(rate)
            )
        })
    }
}
