//! Works out which dumps are of one process, so that they tell one story.

use std::collections::HashSet;

use super::found::Found;
use crate::base::clock::Timestamp;
use crate::evidence::Evidence;
use crate::evidence::process::{Message, ThreadDump};
use crate::runtime::dumps::DumpedProcess;

struct Process {
    source: String,
    /// With the threads of its latest dump.
    dumped: DumpedProcess,
    messages: Vec<(Option<Timestamp>, Message)>,
}

/// Evidence with no time is in the order in which it was given.
pub fn evidence(files: &mut [Found]) -> Vec<(Option<Timestamp>, Evidence)> {
    let mut processes: Vec<Process> = Vec::new();
    for file in files {
        if let Some(dump) = file.memory_dump.take() {
            let at = Some(dump.taken_at);
            let messages = dump.messages.into_iter().map(|message| (at, message)).collect();
            join(&mut processes, Process { source: file.name.clone(), dumped: dump.of, messages });
        }
        for (at, dumped) in file.thread_dumps.drain(..) {
            let messages = vec![(at, Message::Threads(dumped.threads.clone()))];
            join(&mut processes, Process { source: file.name.clone(), dumped, messages });
        }
    }
    processes.into_iter().flat_map(Process::into_evidence).collect()
}

fn join(processes: &mut Vec<Process>, mut new: Process) {
    if let Some(known) = processes.iter_mut().find(|known| is_same(&known.dumped, &new.dumped)) {
        return known.absorb(new);
    }
    // A log can span restarts.
    if processes.iter().any(|known| known.source == new.source) {
        new.source += &format!(" (process {})", processes.len() + 1);
    }
    processes.push(new);
}

fn is_same(one: &DumpedProcess, other: &DumpedProcess) -> bool {
    if let Some((own, others)) = one.fingerprint.zip(other.fingerprint) {
        return own == others;
    }
    if one.identity.pid.zip(other.identity.pid).is_some_and(|(own, others)| own != others) {
        return false;
    }
    // Replicas of one application have the same pid and thread names, but other objects.
    if !one.landmarks.is_empty() && !other.landmarks.is_empty() {
        return !one.landmarks.is_disjoint(&other.landmarks);
    }
    let (own, others) = (names(&one.threads), names(&other.threads));
    own.intersection(&others).count() * 5 > own.len().min(others.len()) * 4
}

impl Process {
    fn absorb(&mut self, other: Self) {
        let known = &mut self.dumped;
        known.identity.pid = known.identity.pid.or(other.dumped.identity.pid);
        // A dump that knows the program's name has the runtime's exact version too.
        if other.dumped.is_named {
            known.identity.name = other.dumped.identity.name;
            known.identity.runtime = other.dumped.identity.runtime;
        }
        known.fingerprint = known.fingerprint.or(other.dumped.fingerprint);
        known.landmarks = other.dumped.landmarks;
        known.threads = other.dumped.threads;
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
        let messages =
            [(first, Message::Hello(self.dumped.identity))].into_iter().chain(self.messages);
        messages.map(move |(at, message)| {
            (at, Evidence::Process { source: self.source.clone(), message })
        })
    }
}

fn names(dump: &ThreadDump) -> HashSet<&String> {
    dump.groups.iter().flat_map(|group| &group.threads).collect()
}
