//! One application's pools at their worst moment, and who waited for whom.

use std::cmp::Reverse;

use itertools::Itertools;
use serde::Serialize;

use super::Utc;
use crate::analysis::diagnosis::Diagnosis;
use crate::analysis::signals::pools::groups::{HolderIndex, Role};
use crate::analysis::signals::pools::{Application, Pool, PoolState};

#[derive(Serialize)]
pub struct Waits {
    pub process: String,
    pub at: Utc,
    /// Those of the cycle first, in its order, and then the longest queues.
    pub pools: Vec<WaitedPool>,
    pub edges: Vec<Edge>,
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

/// So many threads hold a connection of one pool while they wait for one of another.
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
        let worst = diagnosis.worst_waits.as_ref()?;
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
        let (stack, threads_with_stack) =
            holder_index.as_ref().and_then(commonest_wait).unwrap_or_default();
        let waited = |pool: &&Pool| WaitedPool {
            name: pool.name.clone(),
            max: pool.max,
            in_use: pool.in_use,
            waiters: pool.waiters,
            state: pool.fate,
        };
        Some(Self {
            process: application.name.clone(),
            at: Utc(worst.at),
            pools: pools.iter().map(waited).collect(),
            edges: holder_index
                .map(|holder_index| edges(&holder_index, &pools, cycle.len()))
                .unwrap_or_default(),
            stack,
            threads_with_stack,
        })
    }

    /// What a picture has room for: the cycle, and each other pool's strongest edge.
    pub fn main_edges(&self, most_pools: usize) -> Vec<&Edge> {
        let shown = self.edges.iter().filter(|edge| edge.from.max(edge.to) < most_pools);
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
