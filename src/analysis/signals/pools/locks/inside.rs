//! The locks that an agent inside the process sees, and their holders in any watched process.

use itertools::Itertools;

use super::{Holder, Lease, Lock, UnitKey, Watched};
use crate::analysis::history::History;
use crate::analysis::history::process::ProcessHistory;
use crate::analysis::signals::pools::application::label;
use crate::analysis::signals::pools::groups::HolderIndex;
use crate::base::clock::Timestamp;
use crate::evidence::keyspace::Probe;
use crate::evidence::process::ThreadGroup;
use crate::evidence::server_output::key_name::escape;
use crate::evidence::waits::{Resource, ResourceKind};

const RECENT_SAMPLES: usize = 5;
/// The keys are read again a little sooner than this.
const LEASE_SECONDS_VALID: f64 = 40.0;

pub fn locks(history: &History, watched: Watched) -> Vec<Lock> {
    let mut locks = Vec::new();
    // Locks kept in Redis are sampled each second.
    for resource in watched.process.latest_resources() {
        if resource.kind == ResourceKind::Lock && resource.queued > 0 {
            let mut lock = with_waiters(resource, watched);
            lock.waiting = resource.queued;
            lock.waiting_in_all = waiting_in_all(resource, history);
            lock.has_no_lease = resource.has_no_lease;
            lock.unserved_seconds = resource.unserved_ms as f64 / 1000.0;
            lock.turns = recent_turns(resource, watched.process);
            add_holder_from_any_process(&mut lock, resource, history, watched);
            lock.lease = lease_of(resource, history).filter(|_| lock.holder.is_none());
            locks.push(lock);
        }
    }
    // The runtime's own are seen only in a snapshot.
    let Some(index) = watched.index else { return locks };
    for (place, resource) in index.graph.resources.iter().enumerate() {
        if resource.kind == ResourceKind::Lock && resource.library.is_none() {
            let mut lock = with_waiters(resource, watched);
            lock.holder = holder_in_snapshot(place, watched, index);
            if lock.waiting > 0 {
                locks.push(lock);
            }
        }
    }
    locks
}

fn waiting_in_all(lock: &Resource, history: &History) -> u64 {
    let live = history.processes.values().filter(|process| process.lost.is_none());
    let same =
        live.flat_map(ProcessHistory::latest_resources).filter(|it| it.is_same_lock_as(lock));
    same.map(|it| it.queued).fold(0, u64::saturating_add).max(lock.queued)
}

fn lease_of(lock: &Resource, history: &History) -> Option<Lease> {
    let sample = history.samples.current(Probe::Locks, history.now)?;
    let key = escape(lock.key.as_ref()?.as_bytes());
    let mut leases = sample.value.nodes.iter().flat_map(|node| &node.leases);
    let lease = leases.find(|it| it.key == key && it.database == lock.database.unwrap_or(0))?;
    let age = history.now.seconds_since(sample.at);
    let seconds_left = lease.left_ms.map(|ms| ms as f64 / 1000.0 - age);
    let is_current = age <= LEASE_SECONDS_VALID && seconds_left.is_none_or(|left| left > 0.0);
    is_current
        .then_some(Lease { seconds_left, untouched_seconds: lease.untouched_ms as f64 / 1000.0 })
}

fn recent_turns(lock: &Resource, process: &ProcessHistory) -> usize {
    let samples = process.resources.iter().rev().take(RECENT_SAMPLES);
    let resources = samples.flat_map(|sample| &sample.value.resources);
    resources.filter(|it| it.id == lock.id).filter_map(|it| it.turn).unique().count()
}

fn with_waiters(resource: &Resource, watched: Watched) -> Lock {
    let mut lock = Lock {
        key: resource.key.clone(),
        database: resource.database,
        library: resource.library.clone(),
        count: 1,
        ..Lock::default()
    };
    let Some(index) = watched.index else { return lock };
    let Some(place) = index.graph.resources.iter().position(|it| it.id == resource.id) else {
        return lock;
    };
    let mut waiters = index.waiters(place).to_vec();
    waiters.retain(|&unit| !has_stopped_waiting(&index.name(unit), watched.process));
    // A wait that was seen during an earlier turn may have been served since.
    if index.place_in_same_turn(resource).is_some() {
        for &unit in waiters.iter().filter(|&&unit| index.waits_for_ever(unit)) {
            lock.endless_waiters.push(UnitKey::InSnapshot(watched.source.to_owned(), unit));
        }
    }
    lock.waiting = waiters.len() as u64;
    lock.waits_for_ever = !waiters.is_empty() && waiters.iter().all(|&it| index.waits_for_ever(it));
    lock.threads = index.thread_groups(waiters.into_iter());
    lock
}

fn add_holder_from_any_process(
    lock: &mut Lock,
    awaited: &Resource,
    history: &History,
    watched: Watched,
) {
    if awaited.turn.is_some() {
        add_holder(lock, awaited, watched);
        return;
    }
    for (source, process) in history.processes.iter().filter(|(_, it)| it.lost.is_none()) {
        let mut resources = process.latest_resources().iter();
        let Some(held) = resources.find(|it| it.turn.is_some() && it.is_same_lock_as(awaited))
        else {
            continue;
        };
        let index =
            process.holders.as_ref().map(|it| HolderIndex::new(&it.value, process.language));
        add_holder(lock, held, Watched { source, process, index: index.as_ref() });
        if let Some(holder) = &mut lock.holder {
            let held_since = process.turn_of(held).map(|turn| turn.since);
            holder.is_simultaneous &= last_look(watched.process) >= held_since;
            holder.process = (source != watched.source).then(|| label(source, process));
        }
        return;
    }
}

fn add_holder(lock: &mut Lock, held: &Resource, holding: Watched) {
    lock.held_seconds = holding.process.turn_of(held).map(|turn| turn.seconds);
    lock.is_renewed = held.is_renewed;
    let in_snapshot = holding
        .index
        .and_then(|index| holder_in_snapshot(index.place_in_same_turn(held)?, holding, index));
    let by_name = || {
        let name = held.holder.as_ref()?;
        let thread = holding.process.dumps.back()?.value.group_of(name)?;
        Some(Holder::of(name, thread, holding.process.language))
    };
    let unseen = Holder::of_unknown_stack(held.holder.clone());
    lock.holder = Some(in_snapshot.or_else(by_name).unwrap_or(unseen));
}

fn holder_in_snapshot(place: usize, holding: Watched, index: &HolderIndex) -> Option<Holder> {
    let hold = index.holds(place).first()?;
    let Some(&unit) = hold.units.first() else { return Some(Holder::ended()) };
    let name = index.name(unit);
    let then = ThreadGroup { frames: index.frames(unit).to_vec(), ..ThreadGroup::default() };
    let thread = in_later_dump(&name, holding.process).unwrap_or(&then);
    let mut holder = Holder::of(&name, thread, index.language);
    holder.is_simultaneous = index.graph.incomplete.is_none();
    if hold.expires_in_ms.is_none() {
        for &unit in &hold.units {
            holder.candidates.push(UnitKey::InSnapshot(holding.source.to_owned(), unit));
        }
    }
    Some(holder)
}

/// A runtime with no rules for locks cannot tell from a stack.
fn has_stopped_waiting(name: &str, process: &ProcessHistory) -> bool {
    in_later_dump(name, process).is_some_and(|thread| {
        let stack = process.language.read(&thread.frames);
        process.language.knows_locks() && stack.lock_wait(&thread.state).is_none()
    })
}

/// That thread in a dump that is newer than the snapshot, if there is one.
fn in_later_dump<'a>(name: &str, process: &'a ProcessHistory) -> Option<&'a ThreadGroup> {
    let snapshot = process.holders.as_ref()?;
    process.dumps.back().filter(|dump| dump.at > snapshot.at)?.value.group_of(name)
}

/// When its waiters were last seen waiting.
fn last_look(process: &ProcessHistory) -> Option<Timestamp> {
    let dump = process.dumps.back().map(|dump| dump.at);
    dump.max(process.holders.as_ref().map(|snapshot| snapshot.at))
}
