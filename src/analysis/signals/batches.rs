//! Many-key reads as the application makes them: their size, their callers and the API in use.

use std::cmp::Reverse;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::Serialize;

use super::ratio;
use crate::analysis::history::process::ProcessHistory;
use crate::analysis::history::{History, RECENT};
use crate::evidence::lettuce::Batch;
use crate::evidence::process::ThreadGroup;
use crate::evidence::waits::ResourceSample;
use crate::runtime::stack::BatchRead;

/// Tagged keys that fill a few slots are split too, but each command then has more than this.
const MOST_KEYS_IN_A_SCATTERED_PART: u64 = 2;

type Waiters<'a> = (&'a ThreadGroup, BatchRead);

#[derive(Serialize, JsonSchema)]
pub struct Batches {
    /// Tells it from other processes of the same name.
    pub source: String,
    pub name: String,
    /// How many calls of `mget` the agent caught in flight in the last minute.
    pub caught: usize,
    /// Those of them that went out as a command for every key or two.
    pub scattered: usize,
    /// Those of them that asked for one key.
    pub single: usize,
    /// The median number of keys in the scattered ones; none if there are none.
    pub keys: Option<u64>,
    pub most_keys: Option<u64>,
    /// `sync`, `async` or `reactive`; none if it was not seen.
    pub api: Option<&'static str>,
    /// Whether the parts go out one after another; none if it was not seen.
    pub is_sequential: Option<bool>,
    /// The commands in flight at the moments when a batch was, the fullest node first.
    pub nodes: Vec<CommandsInFlight>,
    /// The most threads that one thread dump shows waiting for a batch on a cluster.
    pub waiting: usize,
    /// Those of them in a client that sends a GET for each key.
    pub waiting_for_gets: usize,
    /// Where they wait or, failing that, the class that gets the result.
    pub call_site: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct CommandsInFlight {
    pub address: String,
    pub mean: f64,
    pub most: u64,
}

/// The applications that were seen to make any, the clearest case first.
pub fn of(history: &History) -> Vec<Batches> {
    let live = history.processes.iter().filter(|(_, process)| process.lost.is_none());
    live.map(|(source, process)| of_process(history, source, process))
        .filter(|batches| batches.caught + batches.waiting > 0)
        .sorted_by_key(|batches| Reverse((batches.scattered, batches.waiting)))
        .collect()
}

fn of_process(history: &History, source: &str, process: &ProcessHistory) -> Batches {
    let looks = process.resources.iter().filter(|look| look.at >= history.now - RECENT);
    let looks = looks.map(|look| &*look.value).filter(|it| !it.batches.is_empty()).collect_vec();
    let caught = looks.iter().flat_map(|look| &look.batches).collect_vec();
    let scattered = caught.iter().copied().filter(|batch| is_scattered(batch));
    let scattered = scattered.sorted_by_key(|batch| batch.keys).collect_vec();
    let typical = scattered.get(scattered.len() / 2);

    let language = process.language;
    let caller = looks.iter().rev().map(|look| &look.caller).find(|frames| !frames.is_empty());
    let caller = caller.map(|frames| language.read(frames));
    let caller_site = caller.as_ref().and_then(|stack| stack.call_site());
    let waiters = waiters(history, process, caller_site.as_deref());
    let callback = typical.and_then(|batch| batch.callback.as_deref());
    let is_synchronous = waiters.iter().any(|(_, read)| read.is_synchronous)
        || caller.as_ref().is_some_and(|stack| stack.batch_read().is_synchronous);
    let api = match typical {
        Some(batch) if batch.reactive => Some("reactive"),
        _ if is_synchronous => Some("sync"),
        Some(_) if caller.is_some() || callback.is_some() => Some("async"),
        _ => None,
    };
    let waits_in_turn = waiters.iter().any(|(_, read)| read.is_sequential);
    let stacks = waiters.iter().map(|(group, _)| (&group.frames[..], group.threads.len()));
    Batches {
        source: source.to_owned(),
        name: process.identity.name.clone(),
        caught: caught.len(),
        scattered: scattered.len(),
        single: caught.iter().filter(|batch| batch.keys == 1).count(),
        keys: typical.map(|batch| batch.keys),
        most_keys: scattered.last().map(|batch| batch.keys),
        api,
        is_sequential: typical
            .map(|batch| batch.sequential)
            .or(api.map(|_| false))
            .or(waits_in_turn.then_some(true)),
        nodes: in_flight(&looks),
        waiting: thread_count(waiters.iter()),
        waiting_for_gets: thread_count(waiters.iter().filter(|(_, read)| read.sends_gets)),
        call_site: caller_site
            .or_else(|| language.commonest_call_site(stacks))
            .or_else(|| Some(callback?.rsplit('.').next()?.to_owned())),
    }
}

fn is_scattered(batch: &Batch) -> bool {
    batch.keys_in_command <= MOST_KEYS_IN_A_SCATTERED_PART && batch.keys > batch.keys_in_command * 2
}

/// From the recent dump that has the most. A caller of the async or reactive API has no `mget` in
/// its stack, so it is known by waiting where the agent saw one wait.
fn waiters<'a>(
    history: &History,
    process: &'a ProcessHistory,
    known_site: Option<&str>,
) -> Vec<Waiters<'a>> {
    let mut most = Vec::new();
    for dump in process.recent_dumps(history.recent_since()) {
        let mut waiters = Vec::new();
        for group in &dump.groups {
            let stack = process.language.read(&group.frames);
            let read = stack.batch_read();
            if read.is_awaited || known_site.is_some() && stack.call_site().as_deref() == known_site
            {
                waiters.push((group, read));
            }
        }
        if thread_count(waiters.iter()) >= thread_count(most.iter()) {
            most = waiters;
        }
    }
    most
}

fn thread_count<'a>(waiters: impl Iterator<Item = &'a Waiters<'a>>) -> usize {
    waiters.map(|(group, _)| group.threads.len()).sum()
}

fn in_flight(looks: &[&ResourceSample]) -> Vec<CommandsInFlight> {
    let counts = looks.iter().flat_map(|look| look.in_flight_by_node());
    let summary = |(address, counts): (&String, Vec<u64>)| CommandsInFlight {
        address: address.clone(),
        mean: ratio(counts.iter().map(|&count| count as f64).sum(), counts.len() as f64),
        most: counts.into_iter().max().unwrap_or(0),
    };
    let nodes = counts.into_group_map().into_iter().sorted().map(summary);
    nodes.filter(|it| it.most > 0).sorted_by(|one, other| other.mean.total_cmp(&one.mean)).collect()
}
