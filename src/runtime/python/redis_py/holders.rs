//! The wait graph, from two looks and a watch on the connections between them.
//!
//! One look at a busy process is torn, and many connections then seem to have no holder. redis-py
//! counts no loans, but using a connection changes its count of references. So a connection is
//! called unheld, and a pool still, only if that count never moved and both looks agree.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::time::Duration;

use super::locks::{self, Locks};
use super::pools::{self, PoolReading};
use super::reach::{self, Candidates};
use super::{lost, waits};
use crate::evidence::waits::{Hold, Resource, Unit, Wait, WaitGraph};
use crate::runtime::python::cpython::heap::Heap;
use crate::runtime::python::cpython::search::Interpreter;
use crate::runtime::python::cpython::units::{self, UnitClasses};
use crate::runtime::python::describe::{self, Kernel};
use crate::runtime::python::stack::{Note, runs_a_loop};

const READINGS: usize = 40;
/// A little more than the interpreter's own interval between threads, so as not to keep step.
const READING_GAP: Duration = Duration::from_micros(5300);
const MOST_WATCHED: usize = 2000;

#[derive(Default)]
struct Look {
    pools: Vec<PoolReading>,
    candidates: Candidates,
    /// The connections to which only their pool refers.
    lost: HashSet<u64>,
    locks: Locks,
    /// Those that hold or wait, by address.
    units: BTreeMap<u64, Involved>,
    /// The units whose calls could not all be read.
    torn: BTreeSet<u64>,
    is_cut_short: bool,
    has_loop_without_tasks: bool,
}

struct Involved {
    name: String,
    stack: Vec<String>,
    awaited_pool: Option<u64>,
    can_be_cancelled: bool,
}

/// What the last scan found.
#[derive(Default)]
pub struct Found {
    pub pools: Vec<u64>,
    pub lock_classes: BTreeSet<u64>,
    pub unit_classes: UnitClasses,
    /// Among them are the tasks and greenlets.
    pub objects: Vec<u64>,
    /// Why some may have been missed.
    pub doubt: Option<String>,
}

pub fn wait_graph(interpreter: &Interpreter, found: &Found) -> WaitGraph {
    let first = look(interpreter, found);
    let untouched = untouched_connections(interpreter, &first);
    let second = look(interpreter, found);
    let has_unheld = second.candidates.values().any(BTreeSet::is_empty);
    let incomplete = if first.is_cut_short || second.is_cut_short {
        Some("the process has more to read than one look may".to_owned())
    } else if !first.torn.is_disjoint(&second.torn) {
        Some("some stacks could not be read whole".to_owned())
    } else if has_unheld && second.has_loop_without_tasks {
        Some("it runs an event loop, but no task was found".to_owned())
    } else if second.pools.len() < found.pools.len() {
        Some("a pool changed while it was read".to_owned())
    } else {
        found.doubt.clone()
    };
    let mut graph = WaitGraph { incomplete, ..WaitGraph::default() };
    for reading in &second.pools {
        add_pool(&mut graph, reading, [&first, &second], &untouched);
    }
    add_locks(&mut graph, &first, &second);
    add_units(&mut graph, second);
    graph
}

fn look(interpreter: &Interpreter, found: &Found) -> Look {
    let heap = interpreter.look();
    let mut pools: Vec<_> = found.pools.iter().filter_map(|&it| pools::read(&heap, it)).collect();
    let units = heap.units(interpreter.state, &found.unit_classes, &found.objects);
    let candidates = reach::candidates(&heap, &pools, &units);
    let locks = locks::read(&heap, &found.lock_classes, &units);
    let mut holders: HashSet<u64> = candidates.values().flatten().copied().collect();
    holders.extend(locks.values().flat_map(|lock| lock.units()));
    let timed = waits::timed_tasks(&heap, &units);
    let kernel = Kernel::of(&interpreter.process);

    let mut look = Look { pools: pools.clone(), candidates, locks, ..Look::default() };
    look.has_loop_without_tasks = has_loop_without_tasks(&units);
    look.lost = lost_connections(&heap, &look);
    let queued = queued_units(&heap, &units, &pools);
    for unit in units {
        if unit.calls.is_torn {
            look.torn.insert(unit.address);
        }
        let awaited_pool = queued.get(&unit.address).copied();
        if awaited_pool.is_none() && !holders.contains(&unit.address) {
            continue;
        }
        let can_be_cancelled =
            timed.contains(&unit.address) || waits::can_be_cancelled(&heap, &unit);
        let note = if waits::awaited_tasks(&heap, &unit).iter().any(|it| queued.contains_key(it)) {
            Some(if can_be_cancelled { Note::ParkedWithLimit } else { Note::Parked })
        } else {
            waits::note(&heap, &unit, &mut pools).or_else(|| kernel.note(&unit))
        };
        let stack = describe::stack(&unit, note);
        let involved = Involved { name: unit.name, stack, awaited_pool, can_be_cancelled };
        look.units.insert(unit.address, involved);
    }
    look.is_cut_short = heap.is_spent();
    look
}

/// The pool that each unit waits for, by the unit's address.
fn queued_units(heap: &Heap, units: &[units::Unit], pools: &[PoolReading]) -> HashMap<u64, u64> {
    let has_queue = |pool: &u64| pools.iter().any(|it| it.address == *pool && it.has_queue());
    let mut queued = HashMap::new();
    for unit in units {
        if let Some(pool) = waits::awaited_pool(heap, unit).filter(has_queue) {
            queued.insert(unit.address, pool);
        }
    }
    queued
}

fn lost_connections(heap: &Heap, look: &Look) -> HashSet<u64> {
    let loans = look.pools.iter().flat_map(|pool| pool.in_use.iter().map(|&it| (pool.address, it)));
    let unheld = loans.filter(|(_, connection)| look.candidates[connection].is_empty());
    let lost = unheld.take(MOST_WATCHED).filter(|&(pool, it)| lost::is_lost(heap, pool, it));
    lost.map(|(_, connection)| connection).collect()
}

fn has_loop_without_tasks(units: &[units::Unit]) -> bool {
    let mut frames = units.iter().flat_map(|unit| &unit.calls.frames);
    units.iter().all(|unit| unit.thread_id.is_some())
        && frames.any(|frame| runs_a_loop(&frame.code.module, &frame.code.function))
}

fn untouched_connections(interpreter: &Interpreter, look: &Look) -> HashSet<u64> {
    let references = |connection: u64| interpreter.memory.u64(connection).ok();
    let connections = look.candidates.keys().take(MOST_WATCHED);
    let mut counts: HashMap<u64, _> = connections.map(|&it| (it, references(it))).collect();
    for _ in 0..READINGS {
        if counts.is_empty() {
            break;
        }
        std::thread::sleep(READING_GAP);
        counts.retain(|&connection, count| references(connection) == *count);
    }
    counts.into_keys().collect()
}

fn add_pool(
    graph: &mut WaitGraph,
    reading: &PoolReading,
    [first, second]: [&Look; 2],
    untouched: &HashSet<u64>,
) {
    let id = &reading.pool.id;
    let earlier = first.pools.iter().find(|pool| pool.address == reading.address);
    let mut moved = earlier.is_none_or(|earlier| earlier.in_use != reading.in_use);
    for connection in &reading.in_use {
        let holders = &second.candidates[connection];
        let is_steady = untouched.contains(connection)
            && first.candidates.get(connection) == Some(holders)
            && holders.iter().all(|unit| first.stack_of(*unit) == second.stack_of(*unit));
        moved |= !is_steady;
        let is_lost =
            is_steady && first.lost.contains(connection) && second.lost.contains(connection);
        // A connection that changed hands during a look seems to have no holder, or several.
        let is_certain =
            is_lost || is_steady && (graph.incomplete.is_none() || !holders.is_empty());
        // A waiter that was served during a look seems to hold and wait, but seldom in both.
        let is_credible =
            |&unit: &u64| second.nested_stack(unit).is_none_or(|it| first.has_nested(it));
        if is_certain || holders.len() == 1 && holders.iter().all(is_credible) {
            let units = holders.iter().copied().collect();
            graph.holds.push(Hold { resource: id.clone(), units, is_lost, ..Hold::default() });
        }
    }
    let awaited = Some(reading.address);
    let waits_then = first.units.iter().filter(|(_, unit)| unit.awaited_pool == awaited);
    for (address, _) in waits_then {
        moved |= second.units.get(address).is_none_or(|unit| unit.awaited_pool != awaited);
    }
    for (&address, unit) in second.units.iter().filter(|(_, unit)| unit.awaited_pool == awaited) {
        graph.waits.push(Wait {
            unit: address,
            resource: id.clone(),
            limit_ms: reading.pool.wait_limit_ms,
            has_alternatives: unit.can_be_cancelled,
        });
    }
    graph.resources.push(Resource::of_pool(reading.pool.clone(), moved));
}

fn add_locks(graph: &mut WaitGraph, first: &Look, second: &Look) {
    for (id, lock) in &second.locks {
        let moved = first.locks.get(id).is_none_or(|earlier| earlier.holder != lock.holder);
        graph.resources.push(Resource { moved, ..lock.resource(id) });
        if let Some(holder) = &lock.holder {
            graph.holds.push(Hold {
                resource: id.clone(),
                units: vec![holder.unit],
                expires_in_ms: holder.lease_ms,
                is_lost: false,
            });
        }
        for (&unit, &limit_ms) in &lock.waiters {
            let involved = &second.units[&unit];
            // Each try takes a connection, so it may be in a pool's queue instead.
            if involved.awaited_pool.is_none() {
                let has_alternatives = involved.can_be_cancelled;
                graph.waits.push(Wait { unit, resource: id.clone(), limit_ms, has_alternatives });
            }
        }
    }
}

fn add_units(graph: &mut WaitGraph, look: Look) {
    let mut places = HashMap::new();
    for (id, Involved { name, stack, .. }) in look.units {
        let place = places.entry(stack).or_insert_with_key(|stack: &Vec<String>| {
            graph.stacks.push(stack.clone());
            graph.stacks.len() - 1
        });
        graph.units.push(Unit { id, name, stack: Some(*place), ..Unit::default() });
    }
}

impl Look {
    /// The stack of a holder, if it waits for a connection.
    fn nested_stack(&self, holder: u64) -> Option<&[String]> {
        self.units.get(&holder)?.awaited_pool.and(self.stack_of(holder))
    }

    fn has_nested(&self, stack: &[String]) -> bool {
        self.candidates.values().flatten().any(|&holder| self.nested_stack(holder) == Some(stack))
    }

    fn stack_of(&self, unit: u64) -> Option<&[String]> {
        self.units.get(&unit).map(|unit| unit.stack.as_slice())
    }
}
