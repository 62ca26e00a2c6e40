//! Deadlocks that go through a lock. A lock kept in Redis joins processes, so there is one graph
//! of the locks and pools of them all.

use std::collections::HashMap;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::Serialize;

use super::{Lock, UnitKey};
use crate::analysis::signals::pools::graph::Graph;
use crate::analysis::signals::pools::{Application, Pool, PoolState, deadlock};

#[derive(Clone, Serialize, JsonSchema)]
pub struct LockCycle {
    /// Otherwise some hold and some wait of it were not seen at one time.
    pub is_proved: bool,
    /// The threads, in all processes, that wait with no limit for what is in it or behind it.
    pub threads: usize,
    /// How many processes it goes through.
    pub processes: usize,
    /// The holders of each wait for the next, and those of the last for the first.
    pub links: Vec<LockLink>,
}

#[derive(Clone, Serialize, JsonSchema)]
pub struct LockLink {
    /// The lock's name, or `the pool of NODE`.
    pub name: String,
    /// Such as `worker-3`, `worker-3 in shop (pid 7)` or `8 threads`.
    pub holder: String,
    /// Where that holder waits.
    pub call_site: Option<String>,
    /// How many threads wait for it with no limit.
    pub waiters: u64,
    pub next: String,
    /// How many of its holders wait for `next`.
    pub threads: usize,
    #[serde(skip)]
    pub member: Member,
}

/// A lock or a pool, by the source of its process and its position in that process's list.
#[derive(Clone, PartialEq)]
pub enum Member {
    Lock(String, usize),
    Pool(String, usize),
}

#[derive(Default)]
struct Deployment {
    graph: Graph,
    /// What each resource of the graph is. `next` and `threads` are filled in later.
    links: Vec<LockLink>,
    is_simultaneous: Vec<bool>,
    numbers: HashMap<UnitKey, u64>,
}

/// Gives each application the first cycle that one of its locks or pools is in.
pub fn mark(applications: &mut [Application]) {
    let mut deployment = Deployment::default();
    for application in applications.iter() {
        for (position, lock) in application.locks.iter().enumerate() {
            deployment.add_lock(Member::Lock(application.source.clone(), position), lock);
        }
    }
    let locks = deployment.links.len();
    if locks == 0 {
        return;
    }
    for application in applications.iter() {
        deployment.add_pools(application);
    }
    let stuck = deployment.graph.proved_stuck();
    let threads = deployment.graph.awaited.values().filter(|it| stuck.contains(it)).count();
    for &start in stuck.range(..locks) {
        let steps = deployment.graph.cycle(&stuck, start);
        // From a lock that is only behind a deadlock, the walk ends in a cycle without it.
        if steps.first().is_none_or(|&(first, _)| first != start) {
            continue;
        }
        let cycle = deployment.describe(&steps, threads);
        for application in applications.iter_mut().filter(|it| it.lock_cycle.is_none()) {
            mark_application(application, &cycle);
        }
    }
}

fn mark_application(application: &mut Application, cycle: &LockCycle) {
    for link in cycle.links.iter().filter(|link| link.member.source() == application.source) {
        application.lock_cycle.get_or_insert_with(|| cycle.clone());
        if let Member::Pool(_, position) = link.member {
            application.pools[position].fate = PoolState::Deadlocked;
        }
    }
}

impl Member {
    fn source(&self) -> &str {
        let (Self::Lock(source, _) | Self::Pool(source, _)) = self;
        source
    }
}

impl Deployment {
    fn add_lock(&mut self, member: Member, lock: &Lock) {
        let holder = lock.holder.clone().unwrap_or_default();
        let mut who = holder.name.unwrap_or_default();
        if let Some(process) = holder.process {
            who = format!("{who} in {process}");
        }
        let holds = (!holder.candidates.is_empty()).then(|| vec![holder.candidates]);
        let link = link(member, lock.name.clone(), who, holder.call_site);
        self.add(link, holds, lock.endless_waiters.clone(), holder.is_simultaneous);
    }

    fn add_pools(&mut self, application: &Application) {
        let Some(index) = application.holder_index() else { return };
        let key = |unit: &u64| UnitKey::InSnapshot(application.source.clone(), *unit);
        for (position, pool) in application.pools.iter().enumerate() {
            let Some(place) = pool.place.filter(|_| deadlock::is_frozen(&index, pool)) else {
                continue;
            };
            let holds = index.holds(place).iter().map(|it| it.units.iter().map(key).collect());
            let waiters = index.waiters(place).iter().filter(|&&it| index.waits_for_ever(it));
            let member = Member::Pool(application.source.clone(), position);
            let site = index.call_site(index.sole_holders(place));
            let link = link(member, name_of(pool), String::new(), site);
            let is_whole = index.graph.incomplete.is_none();
            self.add(link, Some(holds.collect()), waiters.map(key).collect(), is_whole);
        }
    }

    fn add(
        &mut self,
        mut link: LockLink,
        holds: Option<Vec<Vec<UnitKey>>>,
        waiters: Vec<UnitKey>,
        is_simultaneous: bool,
    ) {
        link.waiters = waiters.len() as u64;
        for waiter in self.numbered(waiters) {
            self.graph.awaited.insert(waiter, self.links.len());
        }
        let holds = holds.map(|holds| holds.into_iter().map(|it| self.numbered(it)).collect());
        self.graph.holds.push(holds);
        self.links.push(link);
        self.is_simultaneous.push(is_simultaneous);
    }

    fn numbered(&mut self, units: Vec<UnitKey>) -> Vec<u64> {
        let mut numbers = Vec::new();
        for unit in units {
            let next = self.numbers.len() as u64;
            numbers.push(*self.numbers.entry(unit).or_insert(next));
        }
        numbers
    }

    fn describe(&self, steps: &[(usize, usize)], threads: usize) -> LockCycle {
        let mut links = Vec::new();
        for (&(place, holders), &(next, _)) in steps.iter().circular_tuple_windows() {
            let mut link = self.links[place].clone();
            link.next = self.links[next].name.clone();
            link.threads = holders;
            if link.holder.is_empty() {
                link.holder = crate::base::text::counted(holders, "thread");
            }
            links.push(link);
        }
        LockCycle {
            is_proved: steps.iter().all(|&(place, _)| self.is_simultaneous[place]),
            threads,
            processes: links.iter().map(|link| link.member.source()).unique().count(),
            links,
        }
    }
}

fn link(member: Member, name: String, holder: String, call_site: Option<String>) -> LockLink {
    LockLink { name, holder, call_site, waiters: 0, next: String::new(), threads: 0, member }
}

fn name_of(pool: &Pool) -> String {
    format!("the pool of {}", pool.name)
}
