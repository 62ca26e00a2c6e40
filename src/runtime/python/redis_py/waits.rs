//! What a unit waits for inside redis-py, from the variables of its calls.

use std::collections::HashSet;

use super::is_in_client;
use super::pools::{self, PoolReading};
use crate::runtime::python::cpython::frames::Frame;
use crate::runtime::python::cpython::heap::Heap;
use crate::runtime::python::cpython::units::Unit;
use crate::runtime::python::stack::Note;

const BLOCKING_COMMANDS: [&str; 10] = [
    "BLPOP",
    "BRPOP",
    "BLMOVE",
    "BLMPOP",
    "BRPOPLPUSH",
    "BZPOPMIN",
    "BZPOPMAX",
    "BZMPOP",
    "XREAD",
    "XREADGROUP",
];

/// The pool whose queue it is in.
pub fn awaited_pool(heap: &Heap, unit: &Unit) -> Option<u64> {
    // With a call to the client above it, it is already making or opening its connection.
    let frame = unit.calls.frames.iter().find(|frame| is_in_client(frame))?;
    if frame.code.function != "BlockingConnectionPool.get_connection" {
        return None;
    }
    let has_connection = heap.local(frame, "connection").is_some_and(|it| !heap.is_none(it));
    heap.local(frame, "self").filter(|_| !has_connection)
}

/// The tasks whose end it awaits: one, those of a `gather`, or those of a `TaskGroup`.
pub fn awaited_tasks(heap: &Heap, unit: &Unit) -> Vec<u64> {
    let Some(frame) = unit.calls.frames.first().filter(|frame| frame.is_of_a_generator) else {
        return Vec::new();
    };
    let (owner, field) = match frame.is_in("asyncio.taskgroups") {
        true => (heap.local(frame, "self"), "_tasks"),
        false => (heap.future_awaited_by(frame), "_children"),
    };
    let several = owner.and_then(|owner| heap.items(heap.attribute(owner, field)?));
    several.unwrap_or_else(|| owner.into_iter().collect())
}

/// The tasks that `asyncio.wait_for` will cancel. Before 3.12 it runs each as a task of its own.
pub fn timed_tasks(heap: &Heap, units: &[Unit]) -> HashSet<u64> {
    let frames = units.iter().flat_map(|unit| &unit.calls.frames);
    let timers = frames.filter(|frame| frame.code.function == "wait_for" && frame.is_in("asyncio"));
    let running =
        timers.filter(|frame| heap.local(frame, "timeout").is_some_and(|it| !heap.is_none(it)));
    running.filter_map(|frame| heap.local(frame, "fut")).collect()
}

/// Whether it is inside a timeout or a scope that can cancel it, other than the pool's own.
pub fn can_be_cancelled(heap: &Heap, unit: &Unit) -> bool {
    let is_timer = |manager: u64| {
        let is_named = |name: &str| name.ends_with("Timeout") || name.ends_with("CancelScope");
        let deadline = heap.attribute(manager, "_when").or(heap.attribute(manager, "_deadline"));
        let is_off = deadline.is_some_and(|it| heap.number(it).is_none_or(f64::is_infinite));
        heap.class_of(manager).is_some_and(|class| is_named(&class.name)) && !is_off
    };
    let outside = unit.calls.frames.iter().filter(|frame| !is_in_client(frame));
    outside.flat_map(|frame| heap.managers_in(frame)).any(is_timer)
}

/// What its frames alone would not tell. `pools` has those that have been read already.
pub fn note(heap: &Heap, unit: &Unit, pools: &mut Vec<PoolReading>) -> Option<Note> {
    let Some(address) = awaited_pool(heap, unit) else { return blocking_command(heap, unit) };
    if pools.iter().all(|pool| pool.address != address) {
        pools.push(pools::read(heap, address)?);
    }
    let pool = pools.iter().find(|pool| pool.address == address && pool.has_queue())?;
    Some(match pool.pool.wait_limit_ms {
        Some(_) => Note::QueuedWithLimit,
        None => Note::Queued,
    })
}

fn blocking_command(heap: &Heap, unit: &Unit) -> Option<Note> {
    let is_reading = |frame: &&Frame| frame.code.function.ends_with(".parse_response");
    let frame = unit.calls.frames.iter().filter(is_reading).find(|frame| is_in_client(frame))?;
    let command = heap.local(frame, "command_name").or_else(|| heap.local(frame, "command"))?;
    BLOCKING_COMMANDS.contains(&&*heap.text(command)?).then_some(Note::InBlockingCommand)
}
