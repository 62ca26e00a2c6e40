//! The `Lock`s that units are waiting for, and who is inside a `with` block of each.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;

use super::{LIBRARY, PACKAGES, is_in_client};
use crate::evidence::waits::{Resource, ResourceKind};
use crate::runtime::python::cpython::frames::Frame;
use crate::runtime::python::cpython::heap::Heap;
use crate::runtime::python::cpython::units::Unit;

/// A lock's name is a key, so only a hash of it leaves, which no other run could reproduce.
static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::new);

#[derive(Clone, Default)]
pub struct LockReading {
    /// Each unit that waits, and for how long it may.
    pub waiters: BTreeMap<u64, Option<u64>>,
    pub holder: Option<Holder>,
}

#[derive(Clone, PartialEq)]
pub struct Holder {
    pub unit: u64,
    name: String,
    object: u64,
    pub lease_ms: Option<u64>,
}

/// By id.
pub type Locks = BTreeMap<String, LockReading>;

pub fn classes(heap: &Heap, interpreter: u64) -> BTreeSet<u64> {
    let mut classes = BTreeSet::new();
    for package in PACKAGES {
        let modules = [format!("{package}.lock"), format!("{package}.asyncio.lock")];
        let named = [(&*modules[0], "Lock"), (&*modules[1], "Lock")];
        classes.extend(heap.classes_under(interpreter, &named));
    }
    classes
}

pub fn is_lock(heap: &Heap, classes: &BTreeSet<u64>, object: u64) -> bool {
    heap.pointer(object + 8).is_some_and(|class| classes.contains(&class))
        && heap.attribute(object, "blocking_timeout").is_some()
}

pub fn read(heap: &Heap, classes: &BTreeSet<u64>, units: &[Unit]) -> Locks {
    let mut locks = Locks::new();
    for unit in units {
        let Some(frame) = acquiring_frame(unit) else { continue };
        let Some(id) = heap.local(frame, "self").and_then(|lock| id(heap, lock)) else { continue };
        let limit = milliseconds(heap, heap.local(frame, "blocking_timeout"));
        locks.entry(id).or_default().waiters.insert(unit.address, limit);
    }
    if locks.is_empty() {
        return locks;
    }
    for unit in units {
        let awaited = acquiring_frame(unit).and_then(|frame| heap.local(frame, "self"));
        let managers = unit.calls.frames.iter().flat_map(|frame| heap.managers_in(frame));
        for object in managers.filter(|&it| Some(it) != awaited && is_lock(heap, classes, it)) {
            if let Some(lock) = id(heap, object).and_then(|id| locks.get_mut(&id)) {
                let lease_ms = milliseconds(heap, heap.attribute(object, "timeout"));
                let name = unit.name.clone();
                lock.holder = Some(Holder { unit: unit.address, name, object, lease_ms });
            }
        }
    }
    locks
}

impl LockReading {
    pub fn units(&self) -> impl Iterator<Item = u64> {
        self.waiters.keys().copied().chain(self.holder.as_ref().map(|holder| holder.unit))
    }

    pub fn resource(&self, id: &str) -> Resource {
        let holder = self.holder.as_ref();
        Resource {
            id: id.to_owned(),
            kind: ResourceKind::Lock,
            capacity: Some(1),
            queued: self.waiters.len() as u64,
            library: Some(LIBRARY.to_owned()),
            // Small enough for any reader of JSON.
            turn: holder.map(|holder| HASHER.hash_one((holder.unit, holder.object)) >> 16),
            holder: holder.map(|holder| holder.name.clone()),
            ..Resource::default()
        }
    }
}

/// Its frame, if it is in the middle of taking a lock.
fn acquiring_frame(unit: &Unit) -> Option<&Frame> {
    let mut frames = unit.calls.frames.iter();
    frames.find(|frame| frame.code.function == "Lock.acquire" && is_in_client(frame))
}

fn id(heap: &Heap, lock: u64) -> Option<String> {
    let name = heap.attribute(lock, "name")?;
    let name = heap.text(name).map(String::into_bytes).or_else(|| heap.byte_string(name))?;
    Some(format!("lock-{:x}", HASHER.hash_one(name)))
}

fn milliseconds(heap: &Heap, seconds: Option<u64>) -> Option<u64> {
    Some((heap.number(seconds?)? * 1000.0) as u64)
}
