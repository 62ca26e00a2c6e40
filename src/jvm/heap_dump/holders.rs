//! Which threads hold a connection, as opposed to merely being able to reach it.
//!
//! All threads are walked from their roots together, a level at a time. An object that two threads
//! meet is shared, and the walk does not go through it. The live agent applies the same rule, and
//! a test holds the two to the same answer.

use std::collections::hash_map::Entry;
use std::collections::{BTreeSet, HashMap};

use super::format::Id;
use super::objects::{Heap, Object};
use super::pools::DumpedPool;
use super::threads::DumpedThread;

const DEPTH: usize = 10;
const MOST_STEPS_PER_THREAD: usize = 100_000;
const MOST_OBJECTS: usize = 2_000_000;
/// Through these, every thread reaches everything.
const BARRIERS: [&str; 4] = [
    "pool2/impl/BaseGenericObjectPool",
    "java/lang/Thread",
    "java/lang/Class",
    "java/lang/ClassLoader",
];

pub struct Walk {
    /// For each pooled connection, the ids of the threads that reach it.
    pub reached_by: HashMap<Id, BTreeSet<u64>>,
    /// Some thread reaches more objects than were looked at.
    pub gave_up: bool,
    /// The one thread that has met each object, or none once it is shared.
    owners: HashMap<Id, Option<u64>>,
}

pub fn walk<'h>(heap: &'h Heap<'h>, pools: &[DumpedPool], threads: &[DumpedThread]) -> Walk {
    let connections = pools.iter().flat_map(|pool| pool.in_use.iter().chain(&pool.not_in_use));
    let reached_by = connections.map(|&connection| (connection, BTreeSet::new())).collect();
    let mut walk = Walk { reached_by, gave_up: false, owners: HashMap::new() };
    let mut steps_left = vec![MOST_STEPS_PER_THREAD; threads.len()];
    let mut level: Vec<Vec<Id>> =
        threads.iter().map(|thread| walk.meet(thread.id, thread.roots.iter().copied())).collect();
    for _ in 0..DEPTH {
        // What is shared is settled for the whole level first, so the threads' order is no matter.
        for objects in &mut level {
            objects.retain(|object| walk.owners[object].is_some());
        }
        for ((thread, objects), steps_left) in threads.iter().zip(&mut level).zip(&mut steps_left) {
            let passable = objects.iter().filter_map(|&id| heap.object(id)).filter(is_passable);
            let next = passable.flat_map(Object::strong_references).take(*steps_left);
            *objects = walk.meet(thread.id, next.inspect(|_| *steps_left -= 1));
            walk.gave_up |= *steps_left == 0;
        }
    }
    walk
}

impl Walk {
    /// Gives the objects that no thread had met.
    fn meet(&mut self, thread: u64, objects: impl Iterator<Item = Id>) -> Vec<Id> {
        let mut fresh = Vec::new();
        for object in objects {
            if let Some(threads) = self.reached_by.get_mut(&object) {
                threads.insert(thread);
                continue;
            }
            let is_full = self.owners.len() >= MOST_OBJECTS;
            match self.owners.entry(object) {
                Entry::Occupied(mut owner) => _ = owner.get_mut().take_if(|it| *it != thread),
                Entry::Vacant(_) if is_full => self.gave_up = true,
                Entry::Vacant(owner) => {
                    owner.insert(Some(thread));
                    fresh.push(object);
                }
            }
        }
        fresh
    }
}

fn is_passable(object: &Object) -> bool {
    !BARRIERS.iter().any(|class| object.is_a(class))
}
