//! What thread dumps show of the pools: who waits, but not for which node, or who holds.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Serialize;

use crate::analysis::history::Timed;
use crate::analysis::history::process::ProcessHistory;
use crate::evidence::process::{ThreadDump, ThreadGroup};
use crate::runtime::stack::{Activity, Language};

#[derive(Clone, Default, Serialize, JsonSchema)]
pub struct Stacks {
    /// Threads that wait for a Redis connection in the latest thread dump.
    pub waiting: usize,
    /// How many of them already hold a connection, where a stack can show that.
    pub nested: usize,
    /// On how many pools; 0 if the dump does not tell.
    pub pools: usize,
    /// Threads that are in a Redis client and not waiting for a connection.
    pub working: usize,
    /// How many of those are in a blocking command, such as BLPOP.
    pub listening: usize,
    /// Where in the application's own code most of those are.
    pub listener_site: Option<String>,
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
    let language = process.language;
    let mut dumps = process.dumps.iter().rev().map(|dump| &*dump.value);
    let Some(latest) = dumps.next() else { return Stacks::default() };
    let earlier = dumps.next();
    let mut stacks = count_threads(latest, language);

    let now = queues(latest, language);
    let before = earlier.map(|dump| queues(dump, language)).unwrap_or_default();
    stacks.pools = now.keys().flatten().count();
    // A collection can move a pool, so queues are matched by their threads and not their address.
    stacks.is_unchanged = !before.is_empty()
        && before.values().all(|queue| now.values().any(|later| queue.is_subset(later)));
    let is_quiet = if before.is_empty() {
        is_complete && stacks.working == 0
    } else {
        stacks.is_unchanged && stacks.working < stacks.pools.max(1)
    };
    if stacks.waiting > 0 {
        stacks.persists = !before.is_empty() || is_complete && earlier.is_none();
        stacks.looks_stuck = stacks.waits_for_ever && is_quiet;
    }
    let waiting = waiters(latest, language).map(|group| (&group.frames[..], group.threads.len()));
    stacks.call_site = language.commonest_call_site(waiting);
    stacks
}

fn count_threads(dump: &ThreadDump, language: Language) -> Stacks {
    let mut stacks =
        Stacks { is_truncated: dump.truncated, waits_for_ever: true, ..Stacks::default() };
    let queued_in = waiters(dump, language).find_map(|it| language.read(&it.frames).client_call());
    let mut listeners = Vec::new();
    for group in &dump.groups {
        let threads = group.threads.len();
        let stack = language.read(&group.frames);
        // A thread in another client library has none of these pools' connections.
        let is_in_other_library = || {
            let calls = queued_in.as_ref().zip(stack.client_call());
            calls.is_some_and(|(queued, own)| queued.library != own.library)
        };
        match stack.activity() {
            Activity::Waiting { has_limit } => {
                stacks.waiting += threads;
                stacks.nested += if stack.keeps_connection() { threads } else { 0 };
                stacks.waits_for_ever &= !has_limit;
            }
            Activity::Listening { is_subscribed: true } => stacks.subscribed += threads,
            Activity::Elsewhere | Activity::Unknown => {}
            _ if is_in_other_library() => {}
            Activity::Listening { .. } => {
                stacks.working += threads;
                stacks.listening += threads;
                listeners.push((&group.frames[..], threads));
            }
            _ => stacks.working += threads,
        }
    }
    stacks.listener_site = language.commonest_call_site(listeners.into_iter());
    stacks
}

pub fn waiters(dump: &ThreadDump, language: Language) -> impl Iterator<Item = &ThreadGroup> {
    dump.groups.iter().filter(move |group| {
        matches!(language.read(&group.frames).activity(), Activity::Waiting { .. })
    })
}

/// The threads that the latest dump shows waiting, with no limit, for a lock or another thread.
pub fn blocked(process: &ProcessHistory) -> BTreeSet<&str> {
    let groups = process.dumps.back().into_iter().flat_map(|dump| &dump.value.groups);
    let blocked = groups.filter(|group| group.waits_for_ever());
    blocked.flat_map(|group| &group.threads).map(String::as_str).collect()
}

/// The waiting threads, by the address of what they wait on.
fn queues(dump: &ThreadDump, language: Language) -> BTreeMap<Option<&String>, BTreeSet<&String>> {
    let mut queues = BTreeMap::<_, BTreeSet<_>>::new();
    for group in waiters(dump, language) {
        queues.entry(group.waiting_on.as_ref()).or_default().extend(&group.threads);
    }
    queues
}

/// Two thread dumps of one process, and what happened between them.
pub struct DumpPair<'a> {
    pub earlier: &'a ThreadDump,
    /// 0 if neither the dumps nor their files say.
    pub seconds: f64,
    cpu_ms: HashMap<&'a str, f64>,
}

impl<'a> DumpPair<'a> {
    pub fn new(earlier: &'a Timed<Arc<ThreadDump>>, later: &'a Timed<Arc<ThreadDump>>) -> Self {
        let seconds = match (earlier.value.uptime_ms, later.value.uptime_ms) {
            (Some(then), Some(now)) => now.abs_diff(then) as f64 / 1000.0,
            _ => later.at.seconds_since(earlier.at),
        };
        let before = cpu_by_name(&earlier.value);
        let mut cpu_ms = HashMap::new();
        for (name, now) in cpu_by_name(&later.value) {
            cpu_ms.extend(before.get(name).map(|then| (name, (now - then).abs())));
        }
        Self { earlier: &earlier.value, seconds, cpu_ms }
    }

    /// What the threads of that name used between the dumps, if the dumps say.
    pub fn cpu_ms_of(&self, thread: &str) -> Option<f64> {
        self.cpu_ms.get(thread).copied()
    }
}

fn cpu_by_name(dump: &ThreadDump) -> HashMap<&str, f64> {
    let mut totals = HashMap::new();
    for used in &dump.cpu {
        *totals.entry(used.thread.as_str()).or_default() += used.ms;
    }
    totals
}
