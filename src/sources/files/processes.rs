//! Works out which dumps are of one process, so that they tell one story.

use std::collections::HashSet;

use super::found::Found;
use crate::base::clock::Timestamp;
use crate::evidence::Evidence;
use crate::evidence::process::{Identity, Message, ThreadDump};
use crate::runtime::jvm::thread_dump::Origin;

struct Process {
    source: String,
    identity: Identity,
    fingerprint: Option<u64>,
    /// Of its latest dump.
    threads: ThreadDump,
    messages: Vec<(Option<Timestamp>, Message)>,
}

/// Evidence with no time is in the order in which it was given.
pub fn evidence(files: &mut [Found]) -> Vec<(Option<Timestamp>, Evidence)> {
    let mut processes: Vec<Process> = Vec::new();
    for file in files {
        let heap = file.heap_dump.take().map(|dump| {
            let (identity, threads) = (dump.identity.clone(), dump.threads.clone());
            let (at, fingerprint) = (Some(dump.taken_at), dump.fingerprint);
            let messages = dump.into_messages().into_iter().map(|message| (at, message)).collect();
            Process { source: file.name.clone(), identity, fingerprint, threads, messages }
        });
        let stacks = file.thread_dumps.drain(..).map(|(at, dump)| {
            let Origin { pid, java_version, fingerprint, .. } = dump.origin;
            let runtime = java_version.map(|version| format!("JVM {version}"));
            let identity =
                Identity { pid, runtime, name: "java".to_owned(), ..Identity::default() };
            let messages = vec![(at, Message::Threads(dump.threads.clone()))];
            Process {
                source: file.name.clone(),
                identity,
                fingerprint,
                threads: dump.threads,
                messages,
            }
        });
        for dumped in heap.into_iter().chain(stacks) {
            join(&mut processes, dumped);
        }
    }
    processes.into_iter().flat_map(Process::into_evidence).collect()
}

fn join(processes: &mut Vec<Process>, mut dumped: Process) {
    if let Some(known) = processes.iter_mut().find(|known| known.is_same_as(&dumped)) {
        return known.absorb(dumped);
    }
    // A log can span restarts.
    if processes.iter().any(|known| known.source == dumped.source) {
        dumped.source += &format!(" (process {})", processes.len() + 1);
    }
    processes.push(dumped);
}

impl Process {
    fn is_same_as(&self, other: &Self) -> bool {
        if let Some((own, others)) = self.fingerprint.zip(other.fingerprint) {
            return own == others;
        }
        if self.identity.pid.zip(other.identity.pid).is_some_and(|(own, others)| own != others) {
            return false;
        }
        // Replicas of one application have the same pid and thread names, but other locks.
        let (own, others) = (hashed_locks(&self.threads), hashed_locks(&other.threads));
        if !own.is_empty() && !others.is_empty() {
            return !own.is_disjoint(&others);
        }
        let (own, others) = (names(&self.threads), names(&other.threads));
        own.intersection(&others).count() * 5 > own.len().min(others.len()) * 4
    }

    fn absorb(&mut self, other: Self) {
        let (own, others) = (&mut self.identity, other.identity);
        own.pid = own.pid.or(others.pid);
        // Only a heap dump knows the main class, and it has the exact version too.
        if others.name != "java" {
            (own.name, own.runtime) = (others.name, others.runtime);
        }
        self.fingerprint = self.fingerprint.or(other.fingerprint);
        self.threads = other.threads;
        // A second copy of a dump must not pass for a later one in which nothing has moved.
        let is_copy = |timed: &(Option<Timestamp>, Message)| {
            timed.0.is_some() && self.messages.contains(timed)
        };
        let news: Vec<_> = other.messages.into_iter().filter(|timed| !is_copy(timed)).collect();
        self.messages.extend(news);
    }

    fn into_evidence(mut self) -> impl Iterator<Item = (Option<Timestamp>, Evidence)> {
        self.messages.retain(|(_, message)| !matches!(message, Message::Hello(_)));
        let first = self.messages.iter().filter_map(|(at, _)| *at).min();
        let messages = [(first, Message::Hello(self.identity))].into_iter().chain(self.messages);
        messages.map(move |(at, message)| {
            (at, Evidence::Process { source: self.source.clone(), message })
        })
    }
}

fn names(dump: &ThreadDump) -> HashSet<&String> {
    dump.groups.iter().flat_map(|group| &group.threads).collect()
}

/// Locks named by their hash code, which unlike an address survives a garbage collection.
fn hashed_locks(dump: &ThreadDump) -> HashSet<&String> {
    let locks = dump.groups.iter().filter_map(|group| group.waiting_on.as_ref());
    locks.filter(|lock| lock.contains('@')).collect()
}
