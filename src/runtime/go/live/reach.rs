//! Which goroutines are nearest to each borrowed connection.
//!
//! The pointers of all goroutines are followed together, a step at a time, and an object belongs
//! to those that reach it first. The walk never passes through a pool, a goroutine, one of the
//! scheduler's processors, or an object that many share, since everything can be reached that way.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use itertools::Itertools;

use super::goroutines::Goroutine;
use super::heap::Heap;
use super::pages::{Pages, words};
use super::pools::FoundPool;
use super::program::Program;

/// The connection of a transaction is five steps away, and the application may wrap that.
const MOST_STEPS: usize = 8;
const MOST_SHARERS: usize = 4;
/// Of a large array only the start is read.
const MOST_BYTES_OF_OBJECT: u64 = 4096;
const LARGEST_FEW: usize = 200;
const LONGEST_WALK: Duration = Duration::from_secs(5);

/// The ids of the goroutines, by an object's address.
type Reached = HashMap<u64, BTreeSet<u64>>;

pub struct Walk<'a> {
    pub program: &'a Program,
    pub heap: &'a Heap,
    pub pages: &'a Pages,
    pub pools: &'a [FoundPool],
    /// The connections that the pools list as lent.
    pub listed: HashSet<u64>,
    /// How many there are to find, listed or not.
    pub wanted: usize,
}

#[derive(Default)]
pub struct Holders {
    pub of_connection: Reached,
    /// The connections that no pool lists, by their pool's address.
    pub unlisted: HashMap<u64, Vec<u64>>,
}

impl Walk<'_> {
    /// Most of a large heap hangs from crowds of goroutines with one stack, so those are followed
    /// only if the others do not account for every connection.
    pub fn run(&self, goroutines: &[Goroutine]) -> Result<Holders> {
        let sizes = goroutines.iter().map(Goroutine::key).counts();
        let is_few = |it: &&Goroutine| sizes[&it.key()] <= LARGEST_FEW.max(self.wanted);
        let few = goroutines.iter().filter(is_few).collect_vec();
        if few.len() < goroutines.len() {
            let holders = self.starting_from(&few, goroutines)?;
            if holders.of_connection.len() >= self.wanted {
                return Ok(holders);
            }
        }
        self.starting_from(&goroutines.iter().collect_vec(), goroutines)
    }

    fn starting_from(&self, followed: &[&Goroutine], goroutines: &[Goroutine]) -> Result<Holders> {
        let deadline = Instant::now() + LONGEST_WALK;
        let pools: HashMap<u64, &FoundPool> =
            self.pools.iter().map(|it| (it.address, it)).collect();
        let barriers = goroutines.iter().map(|it| it.address).chain(pools.keys().copied());
        let mut seen: HashSet<u64> = barriers.filter_map(|it| self.start_of(it)).collect();
        let listed: HashMap<u64, u64> =
            self.listed.iter().filter_map(|&it| Some((self.start_of(it)?, it))).collect();

        let mut step = Reached::new();
        for goroutine in followed {
            let roots = goroutine.stack.iter().flat_map(|stack| &stack.roots);
            for start in roots.filter_map(|&root| self.start_of(root)) {
                step.entry(start).or_default().insert(goroutine.id);
            }
        }
        step.retain(|start, _| !seen.contains(start));

        let mut holders = Holders::default();
        for _ in 0..MOST_STEPS {
            if holders.of_connection.len() >= self.wanted {
                break;
            }
            seen.extend(step.keys());
            let mut next = Reached::new();
            for (start, owners) in step {
                ensure!(Instant::now() < deadline, "there were too many objects to follow");
                if let Some(&connection) = listed.get(&start) {
                    holders.of_connection.insert(connection, owners);
                    continue;
                }
                let Some(object) = self.heap.object_at(start) else { continue };
                let bytes =
                    self.pages.bytes(start, MOST_BYTES_OF_OBJECT.min(object.end - start))?;
                if let Some(pool) = lender(&bytes, &pools) {
                    holders.unlisted.entry(pool).or_default().push(start);
                    holders.of_connection.insert(start, owners);
                } else if owners.len() <= MOST_SHARERS && !self.is_processor(&bytes) {
                    let targets = words(&bytes).filter_map(|word| self.start_of(word));
                    for target in targets.filter(|target| !seen.contains(target)) {
                        next.entry(target).or_default().extend(&owners);
                    }
                }
            }
            step = next;
        }
        Ok(holders)
    }

    /// Every timer points to one, so a goroutine that waits with a time limit reaches it. It is
    /// large enough to begin with the address of its type.
    fn is_processor(&self, object: &[u8]) -> bool {
        let Program { module, types, .. } = self.program;
        let header = words(object).next().filter(|it| module.types.contains(it));
        object.len() as u64 == MOST_BYTES_OF_OBJECT
            && header.is_some_and(|it| types.at(it).is_ok_and(|found| found.name == "runtime.p"))
    }

    fn start_of(&self, pointer: u64) -> Option<u64> {
        self.heap.object_at(pointer).map(|object| object.start)
    }
}

/// A borrowed connection that no pool lists is small, and points to its pool.
fn lender(object: &[u8], pools: &HashMap<u64, &FoundPool>) -> Option<u64> {
    let mut mentioned = words(object).take(4).filter_map(|word| pools.get(&word));
    mentioned.find(|pool| pool.kind.lender_of(object) == Some(pool.address)).map(|it| it.address)
}
