//! The locks that threads wait for: those kept in Redis, and the runtime's own.
//!
//! An agent inside the process gives a lock's key and its holder, who may be in another watched
//! process. Thread dumps show whether its queue moves. Where there are both, they are joined by the
//! names of the waiting threads.

pub mod cycle;
mod holder;
mod inside;
mod queues;

use std::cmp::Reverse;

use schemars::JsonSchema;
use serde::Serialize;

use super::groups::HolderIndex;
use crate::analysis::history::History;
use crate::analysis::history::process::ProcessHistory;
use crate::evidence::process::ThreadGroup;
pub use holder::{Holder, HolderState};

#[derive(Clone, Default, Serialize, JsonSchema)]
pub struct Lock {
    /// Its key, or else words such as `a Redisson lock`.
    pub name: String,
    pub key: Option<String>,
    /// The database that has the key.
    pub database: Option<u32>,
    /// The library that keeps it in Redis; none for one of the runtime's own locks.
    pub library: Option<String>,
    /// It is one of the runtime's locks that a Redis client takes in the middle of a call.
    pub is_in_client: bool,
    /// More than 1 where it stands for several locks, each with one waiter at the same call site.
    pub count: usize,
    pub waiting: u64,
    /// Those that wait for it in all the watched processes together, if an agent shows that.
    pub waiting_in_all: u64,
    /// Where in the application's own code most of them wait.
    pub call_site: Option<String>,
    /// None of them has a time limit.
    pub waits_for_ever: bool,
    pub holder: Option<Holder>,
    /// For how long, at least, it has had its present holder; none if no watched process holds it.
    pub held_seconds: Option<f64>,
    /// How many times this process is seen to have taken it in the last five samples.
    pub turns: usize,
    /// The holder's library renews its lease, so it will not expire.
    pub is_renewed: bool,
    /// It is taken with no lease, so it does not expire even if its holder dies.
    pub has_no_lease: bool,
    /// For how long an agent has seen nobody leave its queue.
    pub unserved_seconds: f64,
    /// How many thread dumps in a row, up to the latest, show its queue with nobody leaving.
    pub dumps: usize,
    /// The time that those dumps span.
    pub still_seconds: f64,
    /// The longest gap between two of them in which the waiters were not even woken.
    pub unwoken_seconds: f64,
    /// What the server says of its key, where no holder is in view and keys may be read.
    pub lease: Option<Lease>,
    /// The threads that wait.
    #[serde(skip)]
    pub threads: Vec<ThreadGroup>,
    /// The waiters whose wait nothing else can end.
    #[serde(skip)]
    pub endless_waiters: Vec<UnitKey>,
}

#[derive(Clone, Serialize, JsonSchema)]
pub struct Lease {
    /// None if the key never expires.
    pub seconds_left: Option<f64>,
    /// For how long it was seen to be neither renewed nor taken anew.
    pub untouched_seconds: f64,
}

/// One thread among those of all watched processes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum UnitKey {
    /// By its process's source, and its id in that process's snapshot.
    InSnapshot(String, u64),
    /// By its process's source, and its name in that process's latest thread dump.
    InDump(String, String),
}

/// One process, with what is known of its holders.
#[derive(Clone, Copy)]
struct Watched<'a> {
    source: &'a str,
    process: &'a ProcessHistory,
    index: Option<&'a HolderIndex<'a>>,
}

/// The longest queue first.
pub fn of(
    history: &History,
    source: &str,
    process: &ProcessHistory,
    index: Option<&HolderIndex>,
) -> Vec<Lock> {
    let watched = Watched { source, process, index };
    let mut locks = inside::locks(history, watched);
    for queue in queues::of(watched) {
        match locks.iter_mut().find(|lock| lock.shares_a_waiter_with(&queue)) {
            Some(lock) => lock.add_what_dumps_show(queue),
            // The agent's list is newer, and has every lock of that library.
            None if is_read_from_inside(process, &queue) => {}
            None => locks.push(queue),
        }
    }
    for lock in &mut locks {
        let stacks = lock.threads.iter().map(|group| (&group.frames[..], group.threads.len()));
        lock.call_site = process.language.commonest_call_site(stacks);
        let stack = lock.threads.first().map(|group| process.language.read(&group.frames));
        lock.is_in_client =
            lock.library.is_none() && stack.is_some_and(|it| it.client_call().is_some());
        lock.name = lock.words_for_it();
    }
    locks.sort_by_key(|lock| Reverse(lock.waiting));
    locks
}

fn is_read_from_inside(process: &ProcessHistory, queue: &Lock) -> bool {
    let mut pools = process.pools.back().into_iter().flat_map(|sample| sample.value.iter());
    queue.library.is_some() && pools.any(|pool| pool.library == queue.library)
}

impl Lock {
    /// Such as `importer is idle; renewed`.
    pub fn holder_words(&self) -> String {
        let Some(holder) = &self.holder else { return "not in view".to_owned() };
        let name = holder.name.as_deref().unwrap_or("the thread");
        let process = holder.process.as_ref().map(|it| format!(" in {it}")).unwrap_or_default();
        let lease = if self.is_renewed { "; renewed" } else { "" };
        format!("{name}{process} {}{lease}", holder.state)
    }

    fn waiter_names(&self) -> impl Iterator<Item = &String> {
        self.threads.iter().flat_map(|group| &group.threads)
    }

    fn shares_a_waiter_with(&self, queue: &Self) -> bool {
        let first = self.waiter_names().next();
        queue.count == 1 && queue.waiter_names().any(|name| Some(name) == first)
    }

    fn add_what_dumps_show(&mut self, queue: Self) {
        self.dumps = queue.dumps;
        self.still_seconds = queue.still_seconds;
        self.unwoken_seconds = queue.unwoken_seconds;
        if self.key.is_none() {
            // A library may queue its callers on one of the runtime's locks.
            self.library = queue.library;
            self.waiting = queue.waiting;
            self.threads = queue.threads;
        }
        // The one that heads that queue is still trying for the lock in Redis.
        self.holder
            .take_if(|holder| holder.is_asking_for(self.library.as_deref()) && self.key.is_none());
    }

    fn words_for_it(&self) -> String {
        match (&self.key, &self.library, self.count) {
            (Some(key), ..) => key.clone(),
            (None, Some(library), 2..) => format!("{} {library} locks", self.count),
            (None, Some(library), _) => format!("a {library} lock"),
            (None, None, _) => {
                let kind = if self.is_in_client {
                    "a lock inside the client"
                } else {
                    "an in-process lock"
                };
                // Nothing else tells two of them apart in a cycle.
                match self.holder.as_ref().and_then(|holder| holder.name.as_ref()) {
                    Some(holder) => format!("{kind} of {holder}"),
                    None => kind.to_owned(),
                }
            }
        }
    }
}
