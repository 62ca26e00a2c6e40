//! One process's pools, waiters and holders, from the best evidence that there is of it.

use std::collections::BTreeSet;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Serialize;

use super::calls::{self, Calls};
use super::deadlock::{self, Deadlock};
use super::dumps::{self, Stacks};
use super::groups::HolderIndex;
use super::locks::cycle::{LockCycle, LockLink, Member};
use super::locks::{self, Lock};
use super::pool::{Pool, PoolState};
use super::shared::{self, SharedConnection};
use crate::analysis::history::History;
use crate::analysis::history::process::ProcessHistory;
use crate::evidence::process;
use crate::evidence::waits::WaitGraph;
use crate::runtime::stack::Language;

/// For the released signal `slow` alone. The playbook has a limit of its own.
const SLOW_MS: f64 = 100.0;

#[derive(Clone, Default, Serialize, JsonSchema)]
pub struct Application {
    /// Such as `shop.jar (pid 4242)`.
    pub name: String,
    /// What its runtime calls those that wait: `thread`, `goroutine` or `task`.
    pub unit: &'static str,
    /// Threads that wait for a connection now.
    pub waiting: u64,
    /// They have done so for several samples.
    pub is_queued: bool,
    /// None of them has a wait limit.
    pub waits_for_ever: bool,
    /// Where in the application's own code most of them wait.
    pub call_site: Option<String>,
    /// Empty if only thread dumps were read.
    pub pools: Vec<Pool>,
    /// What its thread dumps show.
    pub stacks: Stacks,
    /// Thread dumps are all that there is of it.
    pub has_only_stacks: bool,
    /// The holders of the pools' connections have been looked for.
    pub knows_holders: bool,
    /// Why some holders may have been missed.
    pub holders_doubt: Option<String>,
    pub deadlock: Option<Deadlock>,
    /// Pools that lend nothing while their holders wait for a lock or another thread.
    pub blocked: Vec<Pool>,
    /// Pools in which half or more of the connections are in use and held by no thread.
    pub leaking: Vec<Pool>,
    /// Pools with a lasting queue that neither a deadlock nor a leak explains, the longest first.
    pub exhausted: Vec<Pool>,
    /// Those of them whose node is slow to answer the application, or rediag.
    pub slow: Vec<Pool>,
    /// Where the holders are not known, what the stacks look like: `deadlock`, `leak` or `exhausted`.
    pub suspicion: Option<&'static str>,
    /// The threads that sit in a call to a Redis client.
    pub calls: Calls,
    /// The locks that its threads wait for, the longest queue first.
    pub locks: Vec<Lock>,
    /// A deadlock through one of its locks or pools that has a lock in it.
    pub lock_cycle: Option<LockCycle>,
    /// The shared connections on which one command has stayed at the head, the fullest first.
    pub shared_connections: Vec<SharedConnection>,
    /// Tells it from other processes of the same name.
    pub source: String,
    #[serde(skip)]
    pub holders: Option<Arc<WaitGraph>>,
    #[serde(skip)]
    pub language: Language,
}

impl Application {
    pub fn of(history: &History, source: &str, process: &ProcessHistory) -> Self {
        let stacks = dumps::of(process, history.is_complete);
        let readings = readings(process, &stacks);
        let holders = process.holders.as_ref().filter(|_| !readings.is_empty());
        let mut application = Self {
            name: label(source, process),
            source: source.to_owned(),
            pools: readings.into_iter().map(|it| Pool::of(history, process, it)).collect(),
            holders: holders.map(|holders| Arc::clone(&holders.value)),
            call_site: stacks.call_site.clone(),
            stacks,
            calls: calls::of(process),
            language: process.language,
            has_only_stacks: process.pools.is_empty() && !process.dumps.is_empty(),
            ..Self::default()
        };
        application.pools.sort_by(|one, other| one.name.cmp(&other.name));
        number_namesakes(&mut application.pools);
        let snapshot = process.holders.as_ref();
        let index = snapshot.map(|graph| HolderIndex::new(&graph.value, process.language));
        let waiter = index.as_ref().and_then(|it| Some(it.frames(it.graph.waits.first()?.unit)));
        application.unit = process.language.read(waiter.unwrap_or_default()).unit();
        if let Some(index) = index.as_ref().filter(|_| application.holders.is_some()) {
            application.add_holders(index, &dumps::blocked(process));
        }
        application.add_queues();
        application.locks = locks::of(history, source, process, index.as_ref());
        application.shared_connections = shared::of(process, index.as_ref());
        application
    }

    /// The threads at its locks, and the commands behind another on its shared connections.
    pub fn held_up(&self) -> u64 {
        let at_locks = self.locks.iter().map(|lock| lock.waiting);
        let behind = self.shared_connections.iter().map(|it| it.queued.saturating_sub(1));
        at_locks.chain(behind).fold(0, u64::saturating_add)
    }

    /// The shared connections on which a command waits behind another.
    pub fn queued_connections(&self) -> impl Iterator<Item = &SharedConnection> {
        self.shared_connections.iter().filter(|connection| connection.queued > 1)
    }

    /// The link of its cycle that starts from the lock at that position.
    pub fn link_from_lock(&self, position: usize) -> Option<&LockLink> {
        let member = Member::Lock(self.source.clone(), position);
        self.lock_cycle.as_ref()?.links.iter().find(|link| link.member == member)
    }

    /// None until the holders have been looked for.
    pub fn holder_index(&self) -> Option<HolderIndex<'_>> {
        Some(HolderIndex::new(self.holders.as_deref()?, self.language))
    }

    fn add_holders(&mut self, index: &HolderIndex, blocked: &BTreeSet<&str>) {
        self.knows_holders = true;
        self.holders_doubt = index.graph.incomplete.clone();
        for pool in &mut self.pools {
            pool.place = index
                .graph
                .resources
                .iter()
                .position(|seen| seen.id == pool.reading.id && !seen.hides_holders);
            pool.connections = pool.place.map(|place| index.connections(place, blocked));
            if pool.is_mostly_unheld() {
                pool.fate = PoolState::Leaking;
            }
        }
        self.deadlock = deadlock::find(index, &mut self.pools);
        for pool in &self.pools {
            if pool.is_queued && deadlock::is_behind_a_lock(index, pool) {
                self.blocked.push(pool.clone());
            }
        }
        let places = self.pools.iter().filter_map(|pool| pool.place);
        let waiters = places.flat_map(|place| index.waiters(place)).copied();
        self.call_site = index.call_site(waiters).or(self.call_site.take());
    }

    fn add_queues(&mut self) {
        let stuck_as = match self.stacks.pools {
            _ if self.stacks.persists && self.stacks.nested > self.stacks.working => {
                Some("deadlock")
            }
            _ if !self.stacks.looks_stuck => None,
            // Hold-and-wait across nodes takes two pools; a leak stops every caller at the first.
            1 => Some("leak"),
            _ => Some("deadlock"),
        };
        if self.pools.is_empty() {
            self.waiting = self.stacks.waiting as u64;
            self.waits_for_ever = self.stacks.waits_for_ever;
            self.suspicion = stuck_as.or(self.stacks.persists.then_some("exhausted"));
            self.is_queued = self.suspicion.is_some();
            return;
        }
        let queued = || self.pools.iter().filter(|pool| pool.waiters > 0);
        self.waiting = queued().fold(0, |sum, pool| sum.saturating_add(pool.waiters));
        self.waits_for_ever = queued().all(|pool| pool.wait_limit_ms.is_none());
        // A damaged dump hides its holders, which makes a deadlock look like a leak.
        let has_no_threads = self.stacks.waiting == 0
            && self.holders.as_ref().is_some_and(|holders| holders.units.is_empty());
        let suspicion = match queued().count() {
            1 if has_no_threads => Some("leak"),
            2.. if has_no_threads => Some("deadlock"),
            _ => stuck_as.filter(|&kind| kind == "deadlock"),
        };
        if self.holders_doubt.is_some() && self.deadlock.is_none() && suspicion.is_some() {
            self.suspicion = suspicion;
            self.is_queued = true;
            for pool in &mut self.pools {
                pool.fate = PoolState::Flowing;
            }
            return;
        }
        let is_explained =
            !self.blocked.is_empty() || queued().any(|pool| pool.fate != PoolState::Flowing);
        for pool in self.pools.iter_mut().filter(|it| it.is_queued && it.fate == PoolState::Flowing)
        {
            pool.fate = PoolState::Exhausted;
        }
        self.leaking = self.with_fate(PoolState::Leaking);
        self.exhausted =
            if is_explained { Vec::new() } else { self.with_fate(PoolState::Exhausted) };
        self.slow =
            self.exhausted.iter().filter(|pool| self.has_slow_node(pool)).cloned().collect();
        self.is_queued = is_explained || !self.exhausted.is_empty();
    }

    fn with_fate(&self, fate: PoolState) -> Vec<Pool> {
        let mut pools: Vec<Pool> =
            self.pools.iter().filter(|it| it.fate == fate).cloned().collect();
        pools.sort_by_key(|pool| std::cmp::Reverse(pool.waiters));
        pools
    }

    /// A thread with several connections could be waiting for any of their nodes, so then only
    /// what rediag sees of the node itself counts.
    fn has_slow_node(&self, pool: &Pool) -> bool {
        let is_slow_to_us = |pool: &Pool| {
            pool.node_answers == Some(false)
                || pool.node_round_trip_ms.is_some_and(|ms| ms >= SLOW_MS)
        };
        let stands_out = |count: usize| count * 2 <= self.pools.len() || self.pools.len() == 1;
        if is_slow_to_us(pool)
            && stands_out(self.pools.iter().filter(|it| is_slow_to_us(it)).count())
        {
            return true;
        }
        let waits_for_it = pool.connections.as_ref().is_some_and(|it| {
            let is_proved_by_stacks = it.held_on_network * 2 > it.held;
            let for_other_reasons = it.held_with_others + it.held_elsewhere + it.held_listening;
            let is_not_denied = for_other_reasons * 2 < it.held.max(1);
            if pool.hold_ms.is_some() {
                is_not_denied
            } else {
                is_proved_by_stacks && self.pools.len() > 1
            }
        });
        waits_for_it
            && pool.hold_ms.is_none_or(|ms| ms >= SLOW_MS)
            && stands_out(self.exhausted.len())
    }
}

/// Two pools to one server must be told apart, above all in a cycle.
fn number_namesakes(pools: &mut [Pool]) {
    let namesakes = pools.chunk_by_mut(|one, other| one.name == other.name);
    for pools in namesakes.filter(|pools| pools.len() > 1) {
        pools.sort_by(|one, other| one.reading.id.cmp(&other.reading.id));
        for (pool, number) in pools.iter_mut().zip(1..) {
            pool.name += &format!(" #{number}");
        }
    }
}

/// The latest reading of each pool.
fn readings<'a>(process: &'a ProcessHistory, stacks: &Stacks) -> Vec<&'a process::Pool> {
    let Some(sample) = process.pools.back() else { return Vec::new() };
    // A heap dump is one instant, and a later thread dump can show that it has passed.
    let has_later_dump =
        process.dumps.back().is_some_and(|dump| dump.at.seconds_since(sample.at) > 5.0);
    if has_later_dump && (stacks.waiting > 0) != sample.value.iter().any(|pool| pool.waiters > 0) {
        return Vec::new();
    }
    // A snapshot can find pools that the sample before it lacked.
    let newer = process.holders.iter().filter(|holders| holders.at >= sample.at);
    let in_snapshot = newer.flat_map(|holders| holders.value.pools()).map(|(pool, _)| pool);
    let is_new = |seen: &&process::Pool| sample.value.iter().all(|pool| pool.id != seen.id);
    sample.value.iter().chain(in_snapshot.filter(is_new)).collect()
}

pub fn label(source: &str, process: &ProcessHistory) -> String {
    let identity = &process.identity;
    let place = match (identity.pid, &identity.host) {
        (Some(pid), Some(host)) if !source.starts_with("pid ") => format!("pid {pid} on {host}"),
        (Some(pid), _) => format!("pid {pid}"),
        (None, _) => source.to_owned(),
    };
    if identity.name.is_empty() { place } else { format!("{} ({place})", identity.name) }
}
