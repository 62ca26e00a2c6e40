//! Which units have a connection at hand.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::pools::PoolReading;
use crate::runtime::python::cpython::Kind;
use crate::runtime::python::cpython::heap::Heap;
use crate::runtime::python::cpython::units::Unit;

/// Far enough for a cluster's pipeline, or for a list of pipelines in a field.
const FARTHEST: usize = 3;
/// A container with more than this holds the application's data.
const WIDEST: usize = 128;

/// For each connection, the addresses of the units that may hold it.
pub type Candidates = BTreeMap<u64, BTreeSet<u64>>;

pub fn candidates(heap: &Heap, pools: &[PoolReading], units: &[Unit]) -> Candidates {
    let connections = pools.iter().flat_map(|pool| &pool.in_use);
    let mut found: Candidates = connections.map(|&it| (it, BTreeSet::new())).collect();
    if found.is_empty() {
        return found;
    }
    let mut roots = HashMap::<u64, Owner>::new();
    let mut connection_of = HashMap::new();
    for unit in units {
        for object in unit.calls.frames.iter().flat_map(|frame| heap.objects_in(frame)) {
            add(&mut roots, object, Owner::One(unit.address));
            // A pipeline, a PubSub or a client with a single connection.
            let own = connection_of.entry(object).or_insert_with(|| own_connection(heap, object));
            for connection in [Some(object), *own].into_iter().flatten() {
                found.entry(connection).and_modify(|units| _ = units.insert(unit.address));
            }
        }
    }
    look_further(heap, pools, roots, &mut found);
    found
}

/// What several units reach only through other objects belongs to none of them.
#[derive(Clone, Copy, PartialEq)]
enum Owner {
    One(u64),
    Several,
}

fn add(owners: &mut HashMap<u64, Owner>, object: u64, owner: Owner) {
    let known = owners.entry(object).or_insert(owner);
    if *known != owner {
        *known = Owner::Several;
    }
}

fn own_connection(heap: &Heap, object: u64) -> Option<u64> {
    heap.kind(object).filter(|&kind| kind == Kind::Instance)?;
    heap.attribute(object, "connection")
}

/// Goes outwards from the variables, a step at a time, and never through a pool or a connection.
fn look_further(
    heap: &Heap,
    pools: &[PoolReading],
    mut level: HashMap<u64, Owner>,
    found: &mut Candidates,
) {
    let mut closed: HashSet<u64> = pools.iter().map(|pool| pool.address).collect();
    closed.extend(found.keys());
    for _ in 0..FARTHEST {
        if found.values().all(|units| !units.is_empty()) {
            return;
        }
        let mut next = HashMap::new();
        for (object, owner) in level {
            if closed.insert(object) && owner != Owner::Several {
                for child in children(heap, object) {
                    add(&mut next, child, owner);
                }
            }
        }
        for (connection, units) in found.iter_mut().filter(|(_, units)| units.is_empty()) {
            if let Some(Owner::One(unit)) = next.get(connection) {
                units.insert(*unit);
            }
        }
        level = next;
    }
}

pub fn children(heap: &Heap, object: u64) -> Vec<u64> {
    let is_narrow = heap.count(object + 16, WIDEST as u64).is_some();
    match heap.kind(object) {
        Some(Kind::Instance) => heap.attributes(object),
        Some(Kind::List | Kind::Tuple | Kind::Set | Kind::Deque) if is_narrow => {
            heap.items(object).unwrap_or_default()
        }
        Some(Kind::Dictionary) if is_narrow => {
            heap.entries(object).into_iter().flatten().map(|(_, value)| value).collect()
        }
        Some(Kind::Generator) => {
            heap.suspended_frame(object).map(|frame| heap.objects_in(&frame)).unwrap_or_default()
        }
        _ => Vec::new(),
    }
}
