//! Which threads hold a connection, as opposed to merely being able to reach it.
//!
//! All threads are walked from their roots together, a level at a time. An object that two threads
//! meet is shared, and the walk does not go through it. If one had already gone through, both are
//! named for what it found. The live agent's `HolderWalk.java` is the same rule: change both.

use std::collections::{BTreeSet, HashMap};
use std::iter::successors;

use super::format::Id;
use super::objects::{Heap, Object};
use super::pools::{DumpedPool, POOL};
use super::threads::DumpedThread;

const DEPTH: usize = 10;
const MOST_STEPS_PER_THREAD: usize = 100_000;
const MOST_VISITS: usize = 1_000_000;
/// Through these, every thread reaches everything.
const BARRIERS: [&str; 4] = [POOL, "java/lang/Thread", "java/lang/Class", "java/lang/ClassLoader"];

#[derive(Default)]
pub struct Walk {
    /// Some thread reaches more objects than were looked at.
    pub gave_up: bool,
    /// The other fields refer to these by position.
    visits: Vec<Visit>,
    first_visits: HashMap<Id, u32>,
    /// For a first visit, those that other threads then made to the same object.
    rivals: HashMap<u32, Vec<u32>>,
    /// The visits to each pooled connection.
    arrivals: HashMap<Id, Vec<u32>>,
}

#[derive(Clone, Copy)]
struct Visit {
    object: Id,
    /// A position in the list of threads.
    thread: u32,
    from: Option<u32>,
}

impl Walk {
    pub fn new<'h>(heap: &'h Heap<'h>, pools: &[DumpedPool], threads: &[DumpedThread]) -> Self {
        let connections = pools.iter().flat_map(|pool| pool.in_use.iter().chain(&pool.not_in_use));
        let arrivals = connections.map(|&connection| (connection, Vec::new())).collect();
        let mut walk = Self { arrivals, ..Self::default() };
        let mut steps_left = vec![MOST_STEPS_PER_THREAD; threads.len()];
        let mut level = Vec::new();
        for (thread, DumpedThread { roots, .. }) in (0..).zip(threads) {
            level.extend(
                roots
                    .iter()
                    .filter_map(|&object| walk.arrive(Visit { object, thread, from: None })),
            );
        }
        for _ in 0..DEPTH {
            // What is shared is settled for the whole level first, so the threads' order is no matter.
            level.retain(|visit| !walk.rivals.contains_key(visit));
            for from in std::mem::take(&mut level) {
                let Visit { object, thread, .. } = walk.visits[from as usize];
                let Some(object) = heap.object(object).filter(is_passable) else { continue };
                let steps_left = &mut steps_left[thread as usize];
                for object in object.strong_references() {
                    if *steps_left == 0 || walk.visits.len() >= MOST_VISITS {
                        walk.gave_up = true;
                        break;
                    }
                    *steps_left -= 1;
                    level.extend(walk.arrive(Visit { object, thread, from: Some(from) }));
                }
            }
        }
        walk
    }

    /// Each thread that arrived, and each that came to some object on its way by a way of its own.
    pub fn threads_reaching(&self, connection: Id) -> BTreeSet<usize> {
        let arrivals = || self.arrivals.get(&connection).into_iter().flatten();
        let steps = arrivals().flat_map(|&arrival| self.way_to(arrival));
        let rivals = steps.filter_map(|step| self.rivals.get(&step)).flatten();
        let came_alone =
            |rival: &&u32| self.way_to(**rival).all(|step| !self.rivals.contains_key(&step));
        let claims = arrivals().chain(rivals.filter(came_alone));
        claims.map(|&visit| self.visits[visit as usize].thread as usize).collect()
    }

    fn way_to(&self, visit: u32) -> impl Iterator<Item = u32> {
        let from = |visit: &u32| self.visits[*visit as usize].from;
        successors(from(&visit), from)
    }

    /// Gives the visit if it is the object's first, so that the walk may go on from it.
    fn arrive(&mut self, visit: Visit) -> Option<u32> {
        let position = self.visits.len() as u32;
        let list = if let Some(arrivals) = self.arrivals.get_mut(&visit.object) {
            arrivals
        } else if let Some(&first) = self.first_visits.get(&visit.object) {
            let is_own = self.visits[first as usize].thread == visit.thread;
            (!is_own).then(|| self.rivals.entry(first).or_default())?
        } else {
            self.first_visits.insert(visit.object, position);
            self.visits.push(visit);
            return Some(position);
        };
        list.push(position);
        self.visits.push(visit);
        None
    }
}

fn is_passable(object: &Object) -> bool {
    !BARRIERS.iter().any(|class| object.is_a(class))
}
