//! What thread dumps show of the pools: who waits, but not for which node, or who holds.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::Serialize;

use super::stack::{self, Activity};
use crate::analysis::history::process::ProcessHistory;
use crate::evidence::process::{ThreadDump, ThreadGroup};

#[derive(Clone, Default, Serialize, JsonSchema)]
pub struct Stacks {
    /// Threads that wait for a Redis connection in the latest thread dump.
    pub waiting: usize,
    /// On how many pools; 0 if the dump does not tell.
    pub pools: usize,
    /// Threads that are in a Redis client and not waiting for a connection.
    pub working: usize,
    /// Threads in SUBSCRIBE, which keep a connection for ever and so are not counted as working.
    pub subscribed: usize,
    /// Threads also waited in the dump before, or there will be no other dump.
    pub persists: bool,
    /// Each thread that waited in the dump before still waits, with the same others.
    pub is_unchanged: bool,
    /// They wait with no limit, and nothing shows that a connection will come back.
    pub looks_stuck: bool,
    /// The dump is cut short, so threads may be missing.
    pub is_truncated: bool,
    #[serde(skip)]
    pub waits_for_ever: bool,
    #[serde(skip)]
    pub call_site: Option<String>,
}

pub fn of(process: &ProcessHistory, is_complete: bool) -> Stacks {
    let mut dumps = process.dumps.iter().rev().map(|dump| &*dump.value);
    let (Some(latest), earlier) = (dumps.next(), dumps.next()) else { return Stacks::default() };
    let count = |is_wanted: fn(Activity) -> bool| -> usize {
        let groups = latest.groups.iter().filter(|group| is_wanted(stack::activity(&group.frames)));
        groups.map(|group| group.threads.len()).sum()
    };
    let waiting = count(|activity| matches!(activity, Activity::Waiting { .. }));
    let working = count(|activity| {
        use Activity::{InClient, Listening, OnNetwork};
        matches!(activity, OnNetwork | InClient | Listening { is_subscribed: false })
    });
    let waits_for_ever = count(|activity| activity == Activity::Waiting { has_limit: true }) == 0;

    let (now, before) = (queues(latest), earlier.map(queues).unwrap_or_default());
    let pools = now.keys().flatten().count();
    // A collection can move a pool, so queues are matched by their threads and not their address.
    let stays = |queue: &BTreeSet<_>| now.values().any(|later| queue.is_subset(later));
    let is_unchanged = !before.is_empty() && before.values().all(stays);
    let is_quiet = match before.is_empty() {
        true => is_complete && working == 0,
        false => is_unchanged && working < pools.max(1),
    };
    let stacks = waiters(latest).map(|group| (&group.frames[..], group.threads.len()));
    Stacks {
        waiting,
        pools,
        working,
        subscribed: count(|activity| activity == Activity::Listening { is_subscribed: true }),
        persists: waiting > 0 && (!before.is_empty() || is_complete && earlier.is_none()),
        is_unchanged,
        looks_stuck: waiting > 0 && waits_for_ever && is_quiet,
        is_truncated: latest.truncated,
        waits_for_ever,
        call_site: stack::commonest_call_site(stacks),
    }
}

pub fn waiters(dump: &ThreadDump) -> impl Iterator<Item = &ThreadGroup> {
    dump.groups
        .iter()
        .filter(|group| matches!(stack::activity(&group.frames), Activity::Waiting { .. }))
}

/// The threads that the latest dump shows waiting, with no limit, for a lock or another thread.
pub fn blocked(process: &ProcessHistory) -> BTreeSet<&str> {
    let groups = process.dumps.back().into_iter().flat_map(|dump| &dump.value.groups);
    let blocked = groups.filter(|group| ["BLOCKED", "WAITING"].contains(&&*group.state));
    blocked.flat_map(|group| &group.threads).map(String::as_str).collect()
}

fn queues(dump: &ThreadDump) -> BTreeMap<Option<&String>, BTreeSet<&String>> {
    let mut queues = BTreeMap::<_, BTreeSet<_>>::new();
    for group in waiters(dump) {
        queues.entry(group.waiting_on.as_ref()).or_default().extend(&group.threads);
    }
    queues
}
