//! The queues at locks, as thread dumps show them: who waits, and whether anybody gets through.

use std::collections::{BTreeMap, HashSet};

use super::{Holder, Lock, UnitKey, Watched};
use crate::analysis::signals::pools::dumps::DumpPair;
use crate::evidence::process::{ThreadDump, ThreadGroup};
use crate::runtime::stack::{Language, LockStage};

/// Of CPU in a second, for a thread that only wakes now and then to try the lock.
const MOST_MS_OF_WAKING: f64 = 1.0;

/// Threads that wait for one lock, or each for its own at one call site.
#[derive(Default)]
struct Queue<'a> {
    library: Option<&'static str>,
    /// What they are parked on, where that is one object.
    object: Option<&'a String>,
    locks: usize,
    groups: Vec<&'a ThreadGroup>,
    has_limit: bool,
}

pub fn of(watched: Watched) -> Vec<Lock> {
    let Watched { process, .. } = watched;
    let Some(latest) = process.dumps.back() else { return Vec::new() };
    let now = queues(&latest.value, process.language);
    let mut locks: Vec<Lock> = now.iter().map(|it| describe(it, &latest.value, watched)).collect();

    // Each queue is followed back through the dumps, until somebody is found to have left it.
    let mut followed: Vec<(usize, HashSet<&String>)> =
        now.iter().map(Queue::names).enumerate().collect();
    let newest_first = process.dumps.iter().rev();
    for (later, earlier) in newest_first.clone().zip(newest_first.skip(1)) {
        if followed.is_empty() {
            break;
        }
        let pair = DumpPair::new(earlier, later);
        let before = queues(pair.earlier, process.language);
        let asking = those_asking(&later.value, process.language);
        followed.retain_mut(|(place, names)| {
            // A collection can move a lock, so its queue is known by its threads.
            let same = before.iter().map(Queue::names).find(|then| !then.is_disjoint(names));
            let has_stayed = |name: &&String| names.contains(name) || asking.contains(name);
            let Some(then) = same.filter(|then| then.iter().all(has_stayed)) else { return false };
            if now[*place].parked().any(|name| then.contains(name) && has_worked(name, &pair)) {
                return false;
            }
            extend(&mut locks[*place], &then, &pair);
            *names = then;
            true
        });
    }
    locks
}

/// One that is caught trying for the key again is in no queue, and yet has not got through.
fn those_asking(dump: &ThreadDump, language: Language) -> HashSet<&String> {
    let is_asking = |group: &&ThreadGroup| {
        let wait = language.read(&group.frames).lock_wait(&group.state);
        wait.is_some_and(|wait| wait.stage == LockStage::Asking)
    };
    dump.groups.iter().filter(is_asking).flat_map(|group| &group.threads).collect()
}

/// At a busy lock the same threads may be found waiting every time, having had it in between.
fn has_worked(thread: &str, pair: &DumpPair) -> bool {
    pair.cpu_ms_of(thread).is_some_and(|used| used > MOST_MS_OF_WAKING * pair.seconds.max(10.0))
}

fn extend(lock: &mut Lock, waiters: &HashSet<&String>, pair: &DumpPair) {
    lock.dumps += 1;
    lock.still_seconds += pair.seconds;
    let woken = waiters.iter().filter(|name| pair.cpu_ms_of(name).is_some_and(|used| used > 0.0));
    // One of them may be polling on behalf of the rest.
    if woken.count() <= 1 && waiters.len() > 1 {
        lock.unwoken_seconds = lock.unwoken_seconds.max(pair.seconds);
    }
}

fn describe(queue: &Queue, dump: &ThreadDump, watched: Watched) -> Lock {
    let mut lock = Lock {
        library: queue.library.map(str::to_owned),
        count: queue.locks,
        waiting: queue.groups.iter().map(|group| group.threads.len() as u64).sum(),
        waits_for_ever: !queue.has_limit,
        dumps: 1,
        threads: queue.groups.iter().copied().cloned().collect(),
        ..Lock::default()
    };
    if queue.library.is_some() {
        return lock;
    }
    let owner = dump.owners.iter().find(|owner| Some(&owner.id) == queue.object);
    if let Some((owner, thread)) = owner.and_then(|it| Some((it, dump.group_of(&it.thread)?))) {
        let mut holder = Holder::of(&owner.thread, thread, watched.process.language);
        holder.candidates.push(UnitKey::InDump(watched.source.to_owned(), owner.thread.clone()));
        holder.is_simultaneous = true;
        lock.holder = Some(holder);
    }
    for group in queue.groups.iter().filter(|group| group.waits_for_ever()) {
        for name in &group.threads {
            lock.endless_waiters.push(UnitKey::InDump(watched.source.to_owned(), name.clone()));
        }
    }
    lock
}

fn queues(dump: &ThreadDump, language: Language) -> Vec<Queue<'_>> {
    let mut by_object = BTreeMap::<_, Queue>::new();
    let mut lone = Vec::new();
    for group in &dump.groups {
        let Some(wait) = language.read(&group.frames).lock_wait(&group.state) else { continue };
        let mut queue = Queue {
            library: wait.library,
            object: group.waiting_on.as_ref().filter(|_| wait.stage == LockStage::Queued),
            locks: 1,
            groups: vec![group],
            has_limit: wait.has_limit,
        };
        match (wait.stage, queue.object) {
            (LockStage::Subscribing | LockStage::Asking, _) => {}
            (_, None) => lone.push(queue),
            (_, Some(object)) => {
                if let Some(known) = by_object.remove(object) {
                    queue.absorb(known);
                }
                by_object.insert(object, queue);
            }
        }
    }
    let (single, mut queues): (Vec<_>, Vec<_>) = by_object
        .into_values()
        .partition(|queue| queue.library.is_some() && queue.names().len() == 1);
    // A poller joins the queue at its call site. Lone waiters at one call site are put together.
    for queue in lone.into_iter().chain(single) {
        let site = queue.call_site(language);
        let at_site = queues.iter_mut().find(|other| {
            let may_join = queue.object.is_none() || other.locks == other.names().len();
            may_join && other.library == queue.library && other.call_site(language) == site
        });
        match at_site {
            Some(other) => {
                other.locks += usize::from(queue.object.is_some() && other.object.is_some());
                other.absorb(queue);
            }
            None => queues.push(queue),
        }
    }
    queues
}

impl<'a> Queue<'a> {
    fn names(&self) -> HashSet<&'a String> {
        self.groups.iter().flat_map(|group| &group.threads).collect()
    }

    /// Those that do not poll.
    fn parked(&self) -> impl Iterator<Item = &'a String> {
        let parked = self.groups.iter().filter(|group| group.waiting_on.is_some());
        parked.flat_map(|group| &group.threads)
    }

    fn call_site(&self, language: Language) -> Option<String> {
        language.read(&self.groups.first()?.frames).call_site()
    }

    fn absorb(&mut self, other: Self) {
        self.groups.extend(other.groups);
        self.has_limit |= other.has_limit;
    }
}
