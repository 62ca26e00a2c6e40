//! One application's pools, locks and shared connections at their worst moment, and who waited for whom.

use std::cmp::Reverse;
use std::sync::Arc;

use itertools::Itertools;
use serde::Serialize;

use super::Utc;
use crate::analysis::diagnosis::Diagnosis;
use crate::analysis::history::Timed;
use crate::analysis::signals::pools::groups::{HolderIndex, Role};
use crate::analysis::signals::pools::locks::Lock;
use crate::analysis::signals::pools::locks::cycle::Member;
use crate::analysis::signals::pools::shared::SharedConnection;
use crate::analysis::signals::pools::{Application, Pool, PoolState};
use crate::evidence::process::ThreadGroup;

#[derive(Serialize)]
pub struct Waits {
    pub process: String,
    pub at: Utc,
    /// Those of the cycle first, in its order, and then the longest queues.
    pub pools: Vec<WaitedPool>,
    pub edges: Vec<Edge>,
    /// The locks and shared connections that were waited for.
    pub resources: Vec<WaitedResource>,
    /// The arrows that start or end at one of `resources`, which are numbered on from `pools`.
    pub resource_edges: Vec<Edge>,
    /// The stack that most of the waiting threads have, innermost frame first.
    pub stack: Vec<String>,
    pub threads_with_stack: Vec<String>,
}

#[derive(Serialize)]
pub struct WaitedPool {
    pub name: String,
    pub max: Option<u64>,
    pub in_use: u64,
    pub waiters: u64,
    pub state: PoolState,
}

#[derive(Serialize)]
pub struct WaitedResource {
    /// `lock` or `shared_connection`; or `pool`, for another process's that is in a cycle.
    pub kind: &'static str,
    pub name: String,
    /// Threads at a lock, or commands behind the head of a connection.
    pub waiters: u64,
    /// Who or what keeps them waiting, in words.
    pub holder: String,
    pub holder_stack: Vec<String>,
    pub call_site: Option<String>,
    pub waiting: Vec<String>,
}

/// A box in a picture: a pool or one of the other resources.
pub struct Shown {
    pub name: String,
    pub occupancy: String,
    pub size: u64,
    pub in_use: u64,
    pub waiters: u64,
}

/// So many threads hold one thing while they wait for another.
#[derive(Serialize)]
pub struct Edge {
    /// Positions in `pools`.
    pub from: usize,
    pub to: usize,
    pub threads: usize,
    pub is_in_cycle: bool,
}

impl Waits {
    pub fn of(diagnosis: &Diagnosis) -> Option<Self> {
        diagnosis.worst_waits.of_all().map(Self::at)
    }

    pub fn at(worst: &Timed<Arc<Application>>) -> Self {
        let application: &Application = &worst.value;
        let links = application.deadlock.iter().flat_map(|deadlock| &deadlock.cycle);
        let cycle = links.map(|link| link.place).collect_vec();
        let rank = |pool: &&Pool| {
            let in_cycle = cycle.iter().position(|&place| Some(place) == pool.place);
            (in_cycle.unwrap_or(usize::MAX), Reverse((pool.waiters, pool.in_use)))
        };
        let pools = application.pools.iter().sorted_by_key(rank).collect_vec();
        // An old snapshot says nothing about pools that flow again.
        let holder_index = application.holder_index().filter(|_| application.is_queued);
        let (stack, threads_with_stack) = holder_index
            .as_ref()
            .and_then(commonest_wait)
            .or_else(|| commonest_other_wait(application))
            .unwrap_or_default();
        let mut resources = application.locks.iter().map(WaitedResource::of_lock).collect_vec();
        resources.extend(application.queued_connections().map(WaitedResource::of_connection));
        let resource_edges = cycle_edges(application, &pools, &mut resources);
        let waited = |pool: &&Pool| WaitedPool {
            name: pool.name.clone(),
            max: pool.max,
            in_use: pool.in_use,
            waiters: pool.waiters,
            state: pool.fate,
        };
        Self {
            process: application.name.clone(),
            at: Utc(worst.at),
            pools: pools.iter().map(waited).collect(),
            edges: holder_index
                .map(|holder_index| edges(&holder_index, &pools, cycle.len()))
                .unwrap_or_default(),
            resources,
            resource_edges,
            stack,
            threads_with_stack,
        }
    }

    /// The pools and then the other resources, as the edges number them.
    pub fn boxes(&self) -> Vec<Shown> {
        let pools = self.pools.iter().map(|pool| Shown {
            name: pool.name.clone(),
            occupancy: pool.occupancy(),
            size: pool.max.unwrap_or(0).max(pool.in_use),
            in_use: pool.in_use,
            waiters: pool.waiters,
        });
        let others = self.resources.iter().map(|resource| Shown {
            name: resource.name.clone(),
            occupancy: format!("{}, {} waiting", resource.kind.replace('_', " "), resource.waiters),
            size: 1,
            in_use: 1,
            waiters: resource.waiters,
        });
        pools.chain(others).collect()
    }

    /// What a picture has room for: the cycle, and each other pool's strongest edge.
    pub fn main_edges(&self, most_pools: usize) -> Vec<&Edge> {
        let shown = self.edges.iter().filter(|edge| edge.from.max(edge.to) < most_pools);
        let shown = shown.chain(&self.resource_edges);
        let ranked = shown.sorted_by_key(|it| (it.from, !it.is_in_cycle, Reverse(it.threads)));
        ranked.unique_by(|edge| edge.from).collect()
    }
}

impl WaitedPool {
    /// `20 of 20 in use, 96 waiting`
    pub fn occupancy(&self) -> String {
        let limit = self.max.map(|max| format!(" of {max}")).unwrap_or_default();
        format!("{}{limit} in use, {} waiting", self.in_use, self.waiters)
    }
}

impl WaitedResource {
    fn of_lock(lock: &Lock) -> Self {
        Self {
            kind: "lock",
            name: lock.name.clone(),
            waiters: lock.waiting,
            holder: lock.holder_words(),
            holder_stack: lock.holder.iter().flat_map(|holder| holder.frames.clone()).collect(),
            call_site: lock.call_site.clone(),
            waiting: names(&lock.threads),
        }
    }

    fn of_connection(connection: &SharedConnection) -> Self {
        Self {
            kind: "shared_connection",
            name: connection.address.clone().unwrap_or_default(),
            waiters: connection.queued - 1,
            holder: connection.head_words(),
            holder_stack: connection.head_thread.iter().flat_map(|it| it.frames.clone()).collect(),
            call_site: connection.sites.first().map(|site| site.call_site.clone()),
            waiting: names(&connection.threads),
        }
    }
}

fn names(groups: &[ThreadGroup]) -> Vec<String> {
    groups.iter().flat_map(|group| group.threads.clone()).sorted().collect()
}

/// A cycle through locks can leave the process, so what it passes elsewhere is added to `resources`.
fn cycle_edges(
    application: &Application,
    pools: &[&Pool],
    resources: &mut Vec<WaitedResource>,
) -> Vec<Edge> {
    let mut steps = Vec::new();
    for link in application.lock_cycle.iter().flat_map(|cycle| &cycle.links) {
        let own_position = match &link.member {
            Member::Lock(source, at) if *source == application.source => Some(pools.len() + at),
            Member::Pool(source, at) if *source == application.source => {
                pools.iter().position(|pool| pool.reading.id == application.pools[*at].reading.id)
            }
            _ => None,
        };
        steps.push((own_position.unwrap_or(pools.len() + resources.len()), link.threads));
        if own_position.is_none() {
            resources.push(WaitedResource {
                kind: if matches!(link.member, Member::Lock(..)) { "lock" } else { "pool" },
                name: link.name.clone(),
                waiters: link.waiters,
                holder: format!("{} waits for {}", link.holder, link.next),
                holder_stack: Vec::new(),
                call_site: None,
                waiting: Vec::new(),
            });
        }
    }
    let pairs = steps.iter().circular_tuple_windows();
    pairs
        .map(|(&(from, threads), &(to, _))| Edge { from, to, threads, is_in_cycle: true })
        .collect()
}

fn commonest_other_wait(application: &Application) -> Option<(Vec<String>, Vec<String>)> {
    let at_locks = application.locks.iter().flat_map(|lock| &lock.threads);
    let on_connections = application.queued_connections().flat_map(|it| &it.threads);
    let group = at_locks.chain(on_connections).max_by_key(|group| group.threads.len())?;
    Some((group.frames.clone(), group.threads.clone()))
}

fn edges(holder_index: &HolderIndex, pools: &[&Pool], cycle_length: usize) -> Vec<Edge> {
    let mut edges = Vec::new();
    for (from, pool) in pools.iter().enumerate() {
        for group in pool.place.into_iter().flat_map(|place| holder_index.groups(place)) {
            if let Role::HoldsAndWants(wanted) = group.role
                && let Some(to) = pools.iter().position(|pool| pool.place == Some(wanted))
            {
                let is_in_cycle = from < cycle_length && to == (from + 1) % cycle_length;
                edges.push(Edge { from, to, threads: group.threads.len(), is_in_cycle });
            }
        }
    }
    edges
}

fn commonest_wait(holder_index: &HolderIndex) -> Option<(Vec<String>, Vec<String>)> {
    let waiting = holder_index.graph.waits.iter().map(|wait| wait.unit);
    let by_stack = waiting
        .sorted()
        .map(|thread| (holder_index.frames(thread), holder_index.name(thread)))
        .into_group_map();
    let (frames, threads) = by_stack.into_iter().max_by_key(|(frames, it)| (it.len(), *frames))?;
    Some((frames.to_vec(), threads))
}
