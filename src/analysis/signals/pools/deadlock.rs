//! What the reduction of a snapshot's graph leaves.

use itertools::Itertools;
use schemars::JsonSchema;
use serde::Serialize;

use super::graph::Graph;
use super::groups::HolderIndex;
use super::pool::{Pool, PoolState};
use crate::evidence::process::{self, PoolHolders};

#[derive(Clone, Serialize, JsonSchema)]
pub struct Deadlock {
    /// Every connection of these pools is held by a thread that waits on one of them.
    /// Otherwise that is so only if the ambiguous and the unheld connections never come back.
    pub is_proved: bool,
    /// The threads that wait, with no limit, on these pools.
    pub threads: usize,
    /// The pools that can never give a connection and have waiters, the longest queue first.
    pub pools: Vec<Pool>,
    /// Their connections, all in use.
    pub connections: usize,
    /// One cycle: the holders of each pool wait on the next, and those of the last on the first.
    pub cycle: Vec<Link>,
}

#[derive(Clone, Serialize, JsonSchema)]
pub struct Link {
    pub pool: String,
    /// How many of its holders wait on `next`.
    pub threads: usize,
    pub next: String,
    #[serde(skip)]
    pub place: usize,
}

/// Also marks the pools that are in it.
pub fn find(holder_index: &HolderIndex, pools: &mut [Pool]) -> Option<Deadlock> {
    let snapshot = &holder_index.holders.pools;
    let pool_at = |place| pools.iter().find(|pool| pool.place == Some(place));
    let locked = |(place, seen): (usize, &'_ PoolHolders)| {
        pool_at(place)
            .is_some_and(|now| now.fate != PoolState::Leaking && is_locked(seen, &now.reading))
    };
    let connections =
        snapshot.iter().enumerate().map(|it| locked(it).then_some(&it.1.connections[..]));
    let graph = Graph { pools: connections.collect(), awaited: holder_index.endless_waits() };

    let proved = Some(graph.proved_stuck())
        .filter(|it| !it.is_empty() && holder_index.holders.incomplete.is_none());
    let (is_proved, stuck) = (proved.is_some(), proved.unwrap_or_else(|| graph.possibly_stuck()));
    let queues = graph.awaited.values().copied().filter(|place| stuck.contains(place)).counts();
    let awaited = queues.iter().map(|(&place, &queue)| (queue, place)).sorted().rev().collect_vec();
    let cycle =
        awaited.iter().map(|&(_, start)| graph.cycle(&stuck, start)).find(|it| !it.is_empty())?;

    let name = |place| pool_at(place).map(|pool| pool.name.clone()).unwrap_or_default();
    let link = |(&(place, threads), &(next, _))| Link {
        pool: name(place),
        threads,
        next: name(next),
        place,
    };
    let cycle = cycle.iter().circular_tuple_windows().map(link).collect();
    for pool in
        pools.iter_mut().filter(|pool| pool.place.is_some_and(|place| stuck.contains(&place)))
    {
        pool.fate = PoolState::Deadlocked;
    }
    let marked =
        |&(_, place): &(usize, usize)| pools.iter().find(|pool| pool.place == Some(place)).cloned();
    Some(Deadlock {
        is_proved,
        threads: queues.values().sum(),
        pools: awaited.iter().filter_map(marked).collect(),
        connections: awaited.iter().map(|&(_, place)| snapshot[place].connections.len()).sum(),
        cycle,
    })
}

/// Every holder waits for a connection or for another thread, and that may be one of the waiters.
/// The graph has no locks in it, so this is never a proof.
pub fn is_behind_a_lock(holder_index: &HolderIndex, pool: &Pool) -> bool {
    let Some((place, held)) = pool.place.zip(pool.connections.as_ref()) else { return false };
    let seen = &holder_index.holders.pools[place];
    held.held_blocked > 0
        && held.held_blocked + held.held_waiting == seen.connections.len()
        && is_locked(seen, &pool.reading)
        && holder_index.endless_waits().values().any(|&awaited| awaited == place)
}

/// It had nothing to give throughout the snapshot, and has not moved since.
fn is_locked(seen: &PoolHolders, now: &process::Pool) -> bool {
    let then = &seen.pool;
    let is_full =
        then.idle == 0 && then.max.is_some_and(|max| seen.connections.len() as u64 >= max.max(1));
    // The latest sample may be from just before the snapshot, so its counters may be behind.
    let is_not_later =
        now.borrowed_total <= then.borrowed_total && now.returned_total <= then.returned_total;
    let has_counters = then.returned_total.is_some();
    is_full
        && !seen.moved
        && now.max == then.max
        && if has_counters { is_not_later } else { now.has_not_moved(then) }
}
