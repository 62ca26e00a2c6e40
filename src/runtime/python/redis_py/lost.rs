//! The proof of a leak: CPython counts every reference, so it shows when a lent connection has none
//! but its pool's. No code can then give it back.
//!
//! A connection's parts, such as its parser, refer to it too. As in the collector, the references
//! among those parts are subtracted, and any that remain come from outside. One that is overlooked
//! here counts as from outside, so a mistake can only withhold the proof.

use std::collections::{HashMap, HashSet, VecDeque};

use super::reach;
use crate::runtime::python::cpython::Kind;
use crate::runtime::python::cpython::heap::Heap;

const MOST_PARTS: usize = 400;

pub fn is_lost(heap: &Heap, pool: u64, connection: u64) -> bool {
    let mut parts = HashMap::new();
    let mut explained = HashMap::from([(connection, 1)]);
    let mut queue = VecDeque::from([connection]);
    while let Some(part) = queue.pop_front().filter(|_| parts.len() < MOST_PARTS) {
        let mut referents = referents(heap, part);
        referents.retain(|&referent| referent != pool);
        for &referent in &referents {
            let count = explained.entry(referent).or_insert(0);
            *count += 1;
            if *count == 1 {
                queue.push_back(referent);
            }
        }
        parts.insert(part, referents);
    }

    let mut pending: Vec<u64> = parts.keys().copied().collect();
    pending.retain(|part| heap.references(*part) != Some(explained[part]));
    let mut reachable = HashSet::new();
    while let Some(part) = pending.pop() {
        if reachable.insert(part) {
            pending.extend(parts.get(&part).into_iter().flatten());
        }
    }
    !reachable.contains(&connection)
}

/// Each stands for one reference that the object itself owns.
fn referents(heap: &Heap, object: u64) -> Vec<u64> {
    match heap.kind(object) {
        Some(Kind::Method) => heap.pointer(object + 24).into_iter().collect(),
        Some(Kind::Generator) => Vec::new(),
        _ => reach::children(heap, object),
    }
}
