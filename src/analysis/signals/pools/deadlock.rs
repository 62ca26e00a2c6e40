//! What the reduction of a snapshot's graph leaves.

use itertools::Itertools;
use schemars::JsonSchema;
use serde::Serialize;

use super::graph::Graph;
use super::groups::HolderIndex;
use super::pool::{Pool, PoolState};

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

/// A deadlock of pools alone. It also marks the pools that are in it.
pub fn find(index: &HolderIndex, pools: &mut [Pool]) -> Option<Deadlock> {
    let mut graph =
        Graph { holds: vec![None; index.graph.resources.len()], awaited: index.endless_waits() };
    for pool in pools.iter().filter(|pool| pool.fate != PoolState::Leaking) {
        if let Some(place) = pool.place.filter(|_| is_frozen(index, pool)) {
            let candidates = index.holds(place).iter().map(|hold| hold.units.clone());
            graph.holds[place] = Some(candidates.collect());
        }
    }
    let proved = graph.proved_stuck();
    let is_proved = !proved.is_empty() && index.graph.incomplete.is_none();
    let stuck = if is_proved { proved } else { graph.possibly_stuck() };

    let queues = graph.awaited.values().copied().filter(|place| stuck.contains(place)).counts();
    let longest_first =
        queues.keys().copied().sorted_by_key(|&place| (queues[&place], place)).rev().collect_vec();
    let mut cycles = longest_first.iter().map(|&start| graph.cycle(&stuck, start));
    let cycle = cycles.find(|cycle| !cycle.is_empty())?;

    for pool in pools.iter_mut() {
        if pool.place.is_some_and(|place| stuck.contains(&place)) {
            pool.fate = PoolState::Deadlocked;
        }
    }
    Some(Deadlock {
        is_proved,
        threads: queues.values().sum(),
        pools: longest_first.iter().filter_map(|&place| pool_at(pools, place)).cloned().collect(),
        connections: longest_first.iter().map(|&place| index.holds(place).len()).sum(),
        cycle: links(&cycle, pools),
    })
}

fn links(cycle: &[(usize, usize)], pools: &[Pool]) -> Vec<Link> {
    let mut links = Vec::new();
    for (&(place, threads), &(next, _)) in cycle.iter().circular_tuple_windows() {
        if let Some((pool, next)) = pool_at(pools, place).zip(pool_at(pools, next)) {
            links.push(Link { pool: pool.name.clone(), threads, next: next.name.clone(), place });
        }
    }
    links
}

fn pool_at(pools: &[Pool], place: usize) -> Option<&Pool> {
    pools.iter().find(|pool| pool.place == Some(place))
}

/// Every holder waits for a connection or for another thread, and that may be one of the waiters.
/// Which thread is not known, so this is never a proof.
pub fn is_behind_a_lock(index: &HolderIndex, pool: &Pool) -> bool {
    let Some((place, held)) = pool.place.zip(pool.connections.as_ref()) else { return false };
    held.held_blocked > 0
        && held.held_blocked + held.held_waiting == index.holds(place).len()
        && is_frozen(index, pool)
        && index.endless_waits().values().any(|&awaited| awaited == place)
}

/// It had nothing to give throughout the snapshot, and has not moved since.
pub fn is_frozen(index: &HolderIndex, pool: &Pool) -> bool {
    let Some(place) = pool.place else { return false };
    let resource = &index.graph.resources[place];
    let Some(then) = &resource.pool else { return false };
    let now = &pool.reading;
    let holds = index.holds(place);
    let is_full = then.idle == 0 && then.max.is_some_and(|max| holds.len() as u64 >= max.max(1));
    let will_expire = holds.iter().any(|hold| hold.expires_in_ms.is_some());
    let has_not_moved = match then.returned_total {
        // The latest sample may be from just before the snapshot, so its counters may be behind.
        Some(_) => {
            now.borrowed_total <= then.borrowed_total && now.returned_total <= then.returned_total
        }
        None => now.has_not_moved(then),
    };
    is_full && !will_expire && !resource.moved && now.max == then.max && has_not_moved
}
