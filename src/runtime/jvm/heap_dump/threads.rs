//! The dump's threads: their stacks, and the objects that they hold directly.

use std::iter::from_fn;

use super::format::Id;
use super::index::ThreadRoots;
use super::objects::{Heap, Object};
use crate::runtime::jvm::thread_dump::{StackedThread, implied_state, name_or_id};

/// As many as jstack prints.
const MOST_FRAMES: usize = 1024;

pub struct DumpedThread {
    pub object: Id,
    /// Java's own id.
    pub id: u64,
    pub stacked: StackedThread,
    /// Its frames' locals, its `ThreadLocal` values, and the fields that a subclass adds.
    pub roots: Vec<Id>,
}

pub fn all<'h>(heap: &'h Heap<'h>) -> Vec<DumpedThread> {
    let threads = heap.index.threads.values();
    threads.filter_map(|roots| Some(read(heap, heap.object(roots.object)?, roots))).collect()
}

pub fn read(heap: &Heap, thread: Object, roots: &ThreadRoots) -> DumpedThread {
    let id = id_of(thread);
    let name = thread.get("name").and_then(Object::text).unwrap_or_default();
    let frames = frames(heap, roots.trace).unwrap_or_default();
    let stacked = StackedThread {
        name: name_or_id(&name, id),
        state: state(thread).unwrap_or(implied_state(&frames)).to_owned(),
        waiting_on: thread.reference("parkBlocker").map(|blocker| format!("{blocker:#018x}")),
        frames,
        ..StackedThread::default()
    };
    let tables = ["threadLocals.table", "inheritableThreadLocals.table"];
    let entries = tables.iter().filter_map(|table| thread.get(table)).flat_map(Object::elements);
    let values = entries.filter_map(|entry| entry.reference("value"));
    let roots =
        roots.locals.iter().copied().chain(values).chain(thread.strong_references()).collect();
    DumpedThread { object: thread.id, id, stacked, roots }
}

pub fn id_of(thread: Object) -> u64 {
    thread.number("tid").map_or(thread.id, i64::cast_unsigned)
}

/// From JVMTI's thread state bits, which a virtual thread does not have.
fn state(thread: Object) -> Option<&'static str> {
    let bits = thread.get("holder").unwrap_or(thread).number("threadStatus")?;
    let states = [(0x400, "BLOCKED"), (0x20, "TIMED_WAITING"), (0x10, "WAITING"), (4, "RUNNABLE")];
    states.into_iter().find(|(bit, _)| bits & bit != 0).map(|(_, state)| state)
}

fn frames(heap: &Heap, trace: u32) -> Option<Vec<String>> {
    let mut ids = *heap.index.traces.get(&trace)?;
    Some(from_fn(|| ids.id()).take(MOST_FRAMES).filter_map(|id| frame(heap, id)).collect())
}

fn frame(heap: &Heap, id: Id) -> Option<String> {
    const NATIVE: i32 = -3;
    let mut frame = *heap.index.frames.get(&id)?;
    let (method, _signature, file) = (frame.id()?, frame.id()?, frame.id()?);
    let class = heap.symbol(*heap.index.class_names_by_serial.get(&frame.u32()?)?);
    let place = match (frame.u32()?.cast_signed(), heap.symbol(file)) {
        (NATIVE, _) => "Native Method".to_owned(),
        (_, file) if file.is_empty() => "Unknown Source".to_owned(),
        (line @ 1.., file) => format!("{file}:{line}"),
        (_, file) => file.into_owned(),
    };
    let class = class.replace('/', ".").replace("+0x", "/0x");
    Some(format!("{class}.{}({place})", heap.symbol(method)))
}
