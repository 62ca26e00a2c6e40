//! What a node remembers of the time before the watch: slow commands, stalls, its start, a
//! promotion, a fork and its peak of memory.

use std::collections::BTreeSet;

use itertools::Itertools;
use serde::Serialize;

use super::Timed;
use super::node::NodeHistory;
use crate::base::clock::Timestamp;
use crate::base::text::{bytes, command_name, counted, duration};
use crate::evidence::server::{Question, SlowEntry};
use crate::evidence::server_output::OWN_CLIENT_NAME;
use crate::evidence::server_output::info::Info;

/// Somebody who comes in the morning still wants to see the night.
const SECONDS_LOOKED_BACK: f64 = 86_400.0;
/// After a longer pause, slow commands belong to another burst.
const SECONDS_BETWEEN_BURSTS: f64 = 120.0;
const MOST_BURSTS: usize = 5;
/// A slow log can be set to keep every command.
const LEAST_SLOW_US: u64 = 1000;
/// A lower peak is within the ebb and flow of buffers and expiries.
const PEAK_OVER_USED: f64 = 1.5;
const LEAST_BYTES_OVER_USED: f64 = 8.0 * 1024.0 * 1024.0;
/// A node that is first read later, or after a seek, may have had its peak during the watch.
const SECONDS_OF_FIRST_READINGS: f64 = 60.0;

#[derive(Clone, Default)]
pub struct Past {
    pub events: Vec<PastEvent>,
    /// Only a node's first answer to each question is about the time before the watch.
    read: BTreeSet<Question>,
}

#[derive(Clone, Default)]
pub struct PastEvent {
    pub kind: PastKind,
    /// When it began and ended; none if the node does not keep that.
    pub span: Option<(Timestamp, Timestamp)>,
    /// Worded to follow the node's address.
    pub text: String,
    /// The command, or the latency monitor's event.
    pub name: String,
    /// For how long it held the node up, in all.
    pub stalled_ms: f64,
    /// The longest pause within it, in seconds.
    pub longest_pause: f64,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum PastKind {
    #[default]
    SlowCommands,
    Latency,
    Start,
    Restart,
    Failover,
    Fork,
    MemoryPeak,
}

impl Past {
    /// Returns what it has newly learnt.
    pub fn follow(&mut self, node: &NodeHistory, began: Timestamp) -> &[PastEvent] {
        let known = self.events.len();
        let Some(Timed { at, value: info }) = &node.info else { return &[] };
        let mut events = Vec::new();
        if self.read.insert(Question::Info) {
            events.extend(start(*at, info));
            events.extend(fork(node, info));
            let is_first = at.seconds_since(began) < SECONDS_OF_FIRST_READINGS;
            events.extend(memory_peak(node, info).filter(|_| is_first));
        }
        let has_clients =
            !node.client_lists.is_empty() || node.unanswered.contains_key(&Question::Clients);
        if has_clients && self.read.insert(Question::Clients) {
            events.extend(promotion(node, info));
        }
        if let Some(log) = node.slow_log.as_ref().filter(|_| self.read.insert(Question::SlowLog)) {
            events.extend(slow_commands(log.iter().filter(|entry| entry.at < began).collect()));
        }
        if node.latency_events.is_some() && self.read.insert(Question::Latency) {
            events.extend(latency(node));
        }
        let is_recent = |(from, to): (Timestamp, Timestamp)| {
            from <= began && began.seconds_since(to) < SECONDS_LOOKED_BACK
        };
        self.events.extend(events.into_iter().filter(|event| event.span.is_none_or(is_recent)));
        &self.events[known..]
    }
}

impl PastEvent {
    fn new(kind: PastKind, at: Option<Timestamp>, text: String) -> Self {
        Self { kind, span: at.map(|at| (at, at)), text, ..Self::default() }
    }
}

fn before(at: Timestamp, seconds: f64) -> Timestamp {
    Timestamp(at.0.saturating_sub((seconds * 1000.0) as i64))
}

/// In this life of the process. Before 7.0 it is not counted.
fn has_been_a_replica(info: &Info) -> Option<bool> {
    Some(info.number("total_net_repl_input_bytes")? > 0.0)
}

fn start(at: Timestamp, info: &Info) -> Option<PastEvent> {
    let started = Some(before(at, info.number("uptime_in_seconds")?));
    // A replica counts the keys of its last resync here too.
    let loaded = info.number("rdb_last_load_keys_loaded").unwrap_or(0.0);
    Some(if loaded > 0.0 && has_been_a_replica(info) == Some(false) {
        let text = format!("restarted, and loaded {} from disk", counted(loaded as usize, "key"));
        PastEvent::new(PastKind::Restart, started, text)
    } else {
        PastEvent::new(PastKind::Start, started, "started or restarted".to_owned())
    })
}

/// The node keeps the time of its last save, and the length of its last fork for any purpose.
fn fork(node: &NodeHistory, info: &Info) -> Option<PastEvent> {
    let stalled_ms = info.number("latest_fork_usec").filter(|&usec| usec > 0.0)? / 1000.0;
    let stall = duration(stalled_ms / 1000.0);
    let took = info.number("rdb_last_bgsave_time_sec").filter(|&seconds| seconds >= 0.0);
    let saved = info.number("rdb_last_save_time").map(|at| node.clock_converter()(at as i64));
    let has_saved =
        info.get("rdb_last_bgsave_status") == Some("ok") && info.number("rdb_saves") != Some(0.0);
    let event = match saved.zip(took).filter(|_| has_saved) {
        Some((saved, took)) => {
            let text = format!("forked to save its data; its latest fork stopped it for {stall}");
            PastEvent::new(PastKind::Fork, Some(before(saved, took)), text)
        }
        None => {
            PastEvent::new(PastKind::Fork, None, format!("forked, which stopped it for {stall}"))
        }
    };
    Some(PastEvent { stalled_ms, ..event })
}

fn memory_peak(node: &NodeHistory, info: &Info) -> Option<PastEvent> {
    let (peak, used) = (info.number("used_memory_peak")?, info.number("used_memory")?);
    if peak < (used * PEAK_OVER_USED).max(used + LEAST_BYTES_OVER_USED) {
        return None;
    }
    let at = info.number("used_memory_peak_time").map(|at| node.clock_converter()(at as i64));
    let text = format!("had a memory peak of {}, and now uses {}", bytes(peak), bytes(used));
    Some(PastEvent::new(PastKind::MemoryPeak, at, text))
}

/// A promoted node keeps its former primary's id, but not the time. Its replicas connect soon after.
fn promotion(node: &NodeHistory, info: &Info) -> Option<PastEvent> {
    let offset = info.number("second_repl_offset").filter(|&offset| offset > 0.0)?;
    if info.is_replica() != Some(false) || has_been_a_replica(info) == Some(false) {
        return None;
    }
    let number = |field| info.number(field).unwrap_or(0.0);
    let are_first_links =
        number("sync_full") + number("sync_partial_ok") <= number("connected_slaves");
    let linked = node.client_lists.back().filter(|_| are_first_links).and_then(|list| {
        let links =
            list.value.iter().filter(|it| it.flags.contains('S') && it.is_servers_own_link());
        let ages = links.flat_map(|it| it.sample.iter().map(|it| it.age_s).chain([it.least_age_s]));
        Some(before(list.at, ages.max()? as f64))
    });
    let text = "was promoted to primary in a failover";
    if linked.is_some() {
        let text = format!("{text}, no later than this, when a replica connected to it");
        return Some(PastEvent::new(PastKind::Failover, linked, text));
    }
    let has_written_little = number("repl_backlog_first_byte_offset") <= offset;
    (has_written_little || number("uptime_in_seconds") < SECONDS_LOOKED_BACK)
        .then(|| PastEvent::new(PastKind::Failover, None, text.to_owned()))
}

/// The bursts of one command that took longest. The log is oldest first.
fn slow_commands(log: Vec<&Timed<SlowEntry>>) -> Vec<PastEvent> {
    // Ids count from 0, so a higher one shows that older entries are gone or were not read.
    let first_of_more = log.first().map(|entry| entry.value.id).filter(|&id| id > 0);
    let slow = log.into_iter().filter(|entry| {
        entry.value.duration_us >= LEAST_SLOW_US && entry.value.client_name != OWN_CLIENT_NAME
    });
    let mut bursts = Vec::new();
    for entries in slow.into_group_map_by(|entry| &entry.value.command).into_values() {
        let runs =
            entries.chunk_by(|one, next| next.at.seconds_since(one.at) <= SECONDS_BETWEEN_BURSTS);
        bursts.extend(runs.map(|run| burst(run, Some(run[0].value.id) == first_of_more)));
    }
    bursts.sort_by(|one, other| {
        other.stalled_ms.total_cmp(&one.stalled_ms).then(one.name.cmp(&other.name))
    });
    bursts.truncate(MOST_BURSTS);
    bursts
}

fn burst(entries: &[&Timed<SlowEntry>], may_have_more: bool) -> PastEvent {
    let (first, last) = (entries[0], entries[entries.len() - 1]);
    let worst = entries.iter().map(|entry| &entry.value).fold(&first.value, |worst, entry| {
        if entry.duration_us > worst.duration_us { entry } else { worst }
    });
    let (name, took) = (command_name(&worst.command), duration(worst.duration_us as f64 / 1e6));
    let on = worst.key.as_ref().map(|key| format!(" on {key}")).unwrap_or_default();
    let caller = format!("{} {}", worst.client_host, worst.client_name);
    let from = match caller.trim() {
        "" => String::new(),
        // The client through which a script calls has no address.
        "?" => " in a script".to_owned(),
        caller => format!(" from {caller}"),
    };
    let text = match entries.len() {
        1 => format!("ran a slow {name}{on}{from}, which took {took}"),
        count => {
            let at_least = if may_have_more { "at least " } else { "" };
            let span = duration(last.at.seconds_since(first.at).round().max(1.0));
            format!(
                "ran {at_least}{count} slow {name} commands in {span}; the slowest{on}{from} took {took}"
            )
        }
    };
    let pauses = entries.iter().tuple_windows().map(|(one, next)| next.at.seconds_since(one.at));
    PastEvent {
        kind: PastKind::SlowCommands,
        span: Some((first.at, last.at)),
        text,
        name: worst.command.clone(),
        stalled_ms: entries.iter().map(|entry| entry.value.duration_us as f64 / 1000.0).sum(),
        longest_pause: pauses.fold(0.0, f64::max),
    }
}

fn latency(node: &NodeHistory) -> impl Iterator<Item = PastEvent> {
    node.latency_events.iter().flatten().map(|Timed { at, value }| {
        let stall = duration(value.latest_ms as f64 / 1000.0);
        let text = format!("had a latency spike of {stall}, of the kind {}", value.event);
        PastEvent {
            name: value.event.clone(),
            stalled_ms: value.latest_ms as f64,
            ..PastEvent::new(PastKind::Latency, Some(*at), text)
        }
    })
}
