//! The `Lock`s that units hold or are waiting for.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;
use std::time::Instant;

use super::{LIBRARY, PACKAGES, is_in_client, pools};
use crate::evidence::waits::{Resource, ResourceKind};
use crate::runtime::python::cpython::Kind;
use crate::runtime::python::cpython::frames::Frame;
use crate::runtime::python::cpython::heap::Heap;
use crate::runtime::python::cpython::units::Unit;

/// A lock's name is a key, so its id has only a hash of it, which no other run could reproduce.
static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::new);

#[derive(Clone, Default)]
pub struct LockReading {
    /// Each unit that waits, and for how long it may.
    pub waiters: BTreeMap<u64, Option<u64>>,
    pub holder: Option<Holder>,
    /// A hash of each waiter's token, which is new for each call of `acquire`.
    attempts: BTreeSet<u64>,
    has_no_lease: bool,
    key: Option<String>,
    node: Option<String>,
    database: Option<u32>,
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

/// For each lock that is awaited, its waiters' attempts and when one of them last ended.
#[derive(Default)]
pub struct Queues(BTreeMap<String, (BTreeSet<u64>, Instant)>);

impl Queues {
    /// Takes each sample, in order.
    pub fn follow(&mut self, locks: Locks) -> Vec<Resource> {
        let mut earlier = std::mem::take(&mut self.0);
        let mut resources = Vec::new();
        for (id, lock) in locks {
            let unserved = earlier.remove(&id).filter(|(then, _)| then.is_subset(&lock.attempts));
            let since = unserved.map_or_else(Instant::now, |(_, since)| since);
            let unserved_ms = since.elapsed().as_millis() as u64;
            resources.push(Resource { unserved_ms, ..lock.resource(&id) });
            if !lock.attempts.is_empty() {
                self.0.insert(id, (lock.attempts, since));
            }
        }
        resources
    }
}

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
    // The units that have each lock in a variable, for one that was taken with no `with` block.
    let mut at_hand = BTreeMap::<u64, Vec<&Unit>>::new();
    for unit in units {
        let acquiring = acquiring_frame(unit);
        let awaited = acquiring.and_then(|frame| heap.local(frame, "self"));
        if let Some((frame, object)) = acquiring.zip(awaited)
            && let Some(lock) = entry(&mut locks, heap, object)
        {
            let limit = milliseconds(heap, heap.local(frame, "blocking_timeout"));
            lock.waiters.insert(unit.address, limit);
            let token = heap.local(frame, "token").and_then(|token| heap.byte_string(token));
            lock.attempts.insert(HASHER.hash_one((unit.address, token)));
        }
        let is_other_lock =
            |&object: &u64| Some(object) != awaited && is_lock(heap, classes, object);
        let frames = || unit.calls.frames.iter();
        let objects = frames().flat_map(|frame| heap.objects_in(frame)).filter(is_other_lock);
        for object in objects.collect::<BTreeSet<_>>() {
            if frames().any(|frame| heap.managers_in(frame).contains(&object)) {
                set_holder(&mut locks, heap, object, unit);
            } else {
                at_hand.entry(object).or_default().push(unit);
            }
        }
    }
    for (object, units) in at_hand {
        if let [unit] = units[..]
            && has_token(heap, object)
            && entry(&mut locks, heap, object).is_some_and(|lock| lock.holder.is_none())
        {
            set_holder(&mut locks, heap, object, unit);
        }
    }
    locks
}

fn entry<'a>(locks: &'a mut Locks, heap: &Heap, lock: u64) -> Option<&'a mut LockReading> {
    let name = heap.attribute(lock, "name")?;
    let name = heap.text(name).map(String::into_bytes).or_else(|| heap.byte_string(name))?;
    // A cluster's client has no one pool.
    let pool = heap.attribute(lock, "redis").and_then(|it| heap.attribute(it, "connection_pool"));
    let node = pool.and_then(|pool| pools::node(heap, pool));
    let database = pool.and_then(|pool| pools::database(heap, pool));
    let id = format!("lock-{:x}", HASHER.hash_one((&name, &node, database)));
    let key = String::from_utf8(name).ok();
    let has_no_lease = heap.attribute(lock, "timeout").is_some_and(|it| heap.is_none(it));
    Some(locks.entry(id).or_insert(LockReading {
        has_no_lease,
        key,
        node,
        database,
        ..LockReading::default()
    }))
}

fn set_holder(locks: &mut Locks, heap: &Heap, object: u64, unit: &Unit) {
    if let Some(lock) = entry(locks, heap, object) {
        let lease_ms = milliseconds(heap, heap.attribute(object, "timeout"));
        lock.holder =
            Some(Holder { unit: unit.address, name: unit.name.clone(), object, lease_ms });
    }
}

/// A lock has a token from `acquire` to `release`.
fn has_token(heap: &Heap, lock: u64) -> bool {
    let Some(store) = heap.attribute(lock, "local") else { return false };
    let mut tokens = Vec::from_iter(heap.attribute(store, "token"));
    // A `threading.local` has a dictionary, in which each thread has its own.
    for field in heap.fields_holding(store, &[Kind::Dictionary]) {
        let threads = heap.pointer(field).and_then(|all| heap.entries(all)).unwrap_or_default();
        tokens.extend(threads.iter().filter_map(|&(_, own)| heap.lookup(own, "token")));
    }
    tokens.into_iter().any(|token| !heap.is_none(token))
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
            has_no_lease: self.has_no_lease,
            key: self.key.clone(),
            deployment: self.node.clone(),
            database: self.database,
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

fn milliseconds(heap: &Heap, seconds: Option<u64>) -> Option<u64> {
    Some((heap.number(seconds?)? * 1000.0) as u64)
}
