//! Pools that raise an error at their limit, and are full only for moments that samples miss.
//!
//! Such a pool lends from the end of its list of idle connections, and puts them back there. So the
//! first in that list changes only if all of them were lent at once.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use super::pools::PoolReading;
use crate::runtime::python::cpython::heap::Heap;
use crate::runtime::python::cpython::search::Interpreter;

/// A server that answers a whole burst at once does so in reverse, which leaves the list as it was.
/// So the readings must also be close enough to find it empty.
const READINGS: usize = 50;
const READING_GAP: Duration = Duration::from_millis(2);
const MOST_WATCHED: usize = 16;

/// The first idle connection of each pool that has opened all that it may, by the pool's address.
#[derive(Default)]
pub struct Bursts(HashMap<u64, u64>);

impl Bursts {
    /// The addresses of those that were full at some moment since the last call.
    pub fn sample(&mut self, interpreter: &Interpreter, pools: &[PoolReading]) -> HashSet<u64> {
        let at_limit = pools.iter().filter(|PoolReading { pool, .. }| {
            pool.wait_limit_ms == Some(0) && pool.max == Some(pool.in_use + pool.idle)
        });
        let watched: Vec<u64> = at_limit.take(MOST_WATCHED).map(|it| it.address).collect();
        self.0.retain(|pool, _| watched.contains(pool));
        let mut full = HashSet::new();
        for _ in 0..READINGS {
            let heap = interpreter.look();
            full.extend(watched.iter().filter(|&&pool| self.has_been_full(&heap, pool)));
            if full.len() == watched.len() {
                break;
            }
            std::thread::sleep(READING_GAP);
        }
        full
    }

    fn has_been_full(&mut self, heap: &Heap, pool: u64) -> bool {
        let idle = heap.attribute(pool, "_available_connections").and_then(|it| heap.items(it));
        match idle.as_deref() {
            None => false,
            Some([]) => true,
            Some(&[first, ..]) => self.0.insert(pool, first).is_some_and(|before| before != first),
        }
    }
}
