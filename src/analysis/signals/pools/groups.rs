//! A snapshot of holders, read thread by thread.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::pool::Connections;
use super::stack::{self, Activity};
use crate::evidence::process::{Holders, Thread};

/// Pools are numbered by their place in the snapshot.
pub struct HolderIndex<'a> {
    pub holders: &'a Holders,
    threads: HashMap<u64, &'a Thread>,
    awaited: HashMap<u64, usize>,
    /// How many connections each thread holds alone.
    loans: HashMap<u64, usize>,
    activities: Vec<Activity>,
}

/// Threads that stand in the same relation to one pool.
#[derive(Clone, Debug, PartialEq)]
pub struct Group<'a> {
    pub role: Role,
    pub threads: Vec<&'a Thread>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    HoldsAndWants(usize),
    Holds(Activity),
    /// Reaches a connection that another thread reaches too.
    MayHold,
    WaitsHolding,
    Waits,
}

impl<'a> HolderIndex<'a> {
    pub fn new(holders: &'a Holders) -> Self {
        let pools = holders.pools.iter().enumerate();
        let waits = pools.flat_map(|(place, pool)| pool.waiting.iter().map(move |&id| (id, place)));
        let connections = holders.pools.iter().flat_map(|pool| &pool.connections);
        Self {
            holders,
            threads: holders.threads.iter().map(|thread| (thread.id, thread)).collect(),
            awaited: waits.collect(),
            loans: itertools::Itertools::counts(connections.filter_map(|it| sole(it))),
            activities: holders.stacks.iter().map(|frames| stack::activity(frames)).collect(),
        }
    }

    pub fn name(&self, thread: u64) -> String {
        self.threads.get(&thread).map_or_else(|| format!("#{thread}"), |thread| thread.name.clone())
    }

    pub fn frames(&self, thread: u64) -> &'a [String] {
        let stack =
            self.threads.get(&thread).and_then(|thread| self.holders.stacks.get(thread.stack?));
        stack.map_or(&[], Vec::as_slice)
    }

    /// The threads that wait with no limit, each with its pool.
    pub fn endless_waits(&self) -> HashMap<u64, usize> {
        let is_endless = |&(thread, place): &(u64, usize)| match self.activity(thread) {
            Activity::Waiting { has_limit } => !has_limit,
            _ => {
                self.holders.pools[place].pool.wait_limit_ms.is_none()
                    && !stack::has_limit(self.frames(thread))
            }
        };
        self.awaited.iter().map(|(&thread, &place)| (thread, place)).filter(is_endless).collect()
    }

    /// `blocked` has the names of the threads that a thread dump shows blocked.
    pub fn connections(&self, place: usize, blocked: &BTreeSet<&str>) -> Connections {
        let all = &self.holders.pools[place].connections;
        let held = |is_wanted: &dyn Fn(u64) -> bool| {
            all.iter().filter_map(|it| sole(it)).filter(|&it| is_wanted(it)).count()
        };
        let has_others = |thread| self.loans[&thread] > 1 || self.awaited.contains_key(&thread);
        let is_elsewhere = |thread| self.activity(thread) == Activity::Elsewhere;
        // Thread dumps leave out virtual threads, and a stack alone does not show a monitor.
        let is_blocked = |thread| {
            stack::has_frame(self.frames(thread), "LockSupport.park(")
                || blocked.contains(&*self.name(thread))
        };
        let busy = all.iter().filter_map(|it| sole(it)).filter(|it| !self.awaited.contains_key(it));
        Connections {
            held: held(&|_| true),
            ambiguous: all.iter().filter(|threads| threads.len() > 1).count(),
            unheld: all.iter().filter(|threads| threads.is_empty()).count(),
            held_waiting: held(&|thread| self.awaited.contains_key(&thread)),
            held_on_network: held(&|thread| {
                self.activity(thread) == Activity::OnNetwork && !has_others(thread)
            }),
            held_elsewhere: held(&is_elsewhere),
            held_blocked: held(&|thread| is_elsewhere(thread) && is_blocked(thread)),
            held_listening: held(&|it| matches!(self.activity(it), Activity::Listening { .. })),
            held_with_others: held(&has_others),
            holder_site: stack::commonest_call_site(busy.map(|thread| (self.frames(thread), 1))),
        }
    }

    /// Its holders, the largest group first, and then its waiters.
    pub fn groups(&self, place: usize) -> Vec<Group<'a>> {
        let pool = &self.holders.pools[place];
        let as_holder = |threads: &'a Vec<u64>| {
            threads.iter().map(move |&thread| match self.awaited.get(&thread) {
                _ if threads.len() > 1 => (Role::MayHold, thread),
                Some(&wanted) => (Role::HoldsAndWants(wanted), thread),
                None => (Role::Holds(self.activity(thread)), thread),
            })
        };
        let as_waiter = |&thread: &u64| {
            (
                if self.loans.contains_key(&thread) { Role::WaitsHolding } else { Role::Waits },
                thread,
            )
        };
        let mut by_role = BTreeMap::<Role, BTreeMap<u64, &Thread>>::new();
        for (role, id) in
            pool.connections.iter().flat_map(as_holder).chain(pool.waiting.iter().map(as_waiter))
        {
            by_role
                .entry(role)
                .or_default()
                .extend(self.threads.get(&id).map(|&thread| (id, thread)));
        }
        let group = |(role, threads): (Role, BTreeMap<_, _>)| Group {
            role,
            threads: threads.into_values().collect(),
        };
        let mut groups: Vec<Group> = by_role.into_iter().map(group).collect();
        groups.sort_by_key(|group| {
            (
                Some(group.role).filter(|&role| role >= Role::MayHold),
                std::cmp::Reverse(group.threads.len()),
            )
        });
        groups
    }

    fn activity(&self, thread: u64) -> Activity {
        let known = self.threads.get(&thread).and_then(|thread| self.activities.get(thread.stack?));
        known.copied().unwrap_or(Activity::Unknown)
    }
}

/// A connection's holder, if exactly one thread reaches it.
pub fn sole(threads: &[u64]) -> Option<u64> {
    if let [thread] = threads { Some(*thread) } else { None }
}
