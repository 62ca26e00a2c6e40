//! Heap dumps (HPROF): the pools, waiters and holders that the live agent would have reported.
//!
//! The only text taken from the heap is the names of threads, classes and hosts, and versions.

mod format;
mod holders;
mod index;
mod objects;
mod pools;
mod program;
mod threads;

use std::collections::BTreeSet;

pub use format::MAGIC;
use holders::Walk;
pub use index::LARGEST_DUMP;
use index::{Index, ThreadRoots};
use objects::Heap;
use pools::DumpedPool;
use threads::DumpedThread;

use super::thread_dump::{LIFELONG_THREAD, grouped};
use crate::base::clock::Timestamp;
use crate::evidence::process::{
    Holders, Identity, Library, Message, PoolHolders, Thread, ThreadDump,
};

#[derive(Debug, PartialEq)]
pub struct HeapDump {
    pub taken_at: Timestamp,
    pub identity: Identity,
    /// As a thread dump of the same run has it.
    pub fingerprint: Option<u64>,
    pub libraries: Vec<Library>,
    pub threads: ThreadDump,
    pub holders: Holders,
    /// Where the dump is cut short or damaged, as an offset.
    pub broken_at: Option<usize>,
}

/// None if there is no HPROF header. `progress` is told now and then how many bytes are done.
pub fn read(bytes: &[u8], progress: &dyn Fn(u64)) -> Option<HeapDump> {
    let heap = Heap::new(Index::build(bytes, progress)?);
    let (threads, broken_at) = (threads::all(&heap), heap.index.broken_at);
    let groups = grouped(threads.iter().map(|thread| thread.stacked.clone()));
    Some(HeapDump {
        taken_at: heap.index.taken_at,
        identity: program::identity(&heap),
        fingerprint: fingerprint(&heap, &threads),
        libraries: program::libraries(&heap),
        threads: ThreadDump { groups, truncated: broken_at.is_some(), ..ThreadDump::default() },
        holders: snapshot(&heap, &pools::all(&heap), threads),
        broken_at,
    })
}

impl HeapDump {
    pub fn into_messages(self) -> Vec<Message> {
        let pools = self.holders.pools.iter().map(|holders| holders.pool.clone()).collect();
        vec![
            Message::Hello(self.identity),
            Message::Libraries { libraries: self.libraries },
            Message::Threads(self.threads),
            Message::Pools { pools },
            Message::Holders(self.holders),
        ]
    }
}

fn fingerprint<'h>(heap: &'h Heap<'h>, threads: &[DumpedThread]) -> Option<u64> {
    let thread = threads.iter().find(|thread| thread.stacked.name == LIFELONG_THREAD)?;
    heap.object(thread.object)?.number("eetop").map(i64::cast_unsigned)
}

fn snapshot<'h>(
    heap: &'h Heap<'h>,
    pools: &[DumpedPool],
    mut threads: Vec<DumpedThread>,
) -> Holders {
    // Before JDK 22 a dump has no stacks for virtual threads, although pools list them as waiters.
    let with_stack: BTreeSet<_> = threads.iter().map(|thread| thread.object).collect();
    let waiters = pools.iter().flat_map(|pool| &pool.waiting);
    let stackless = waiters.filter(|waiter| !with_stack.contains(&waiter.id));
    threads.extend(stackless.map(|&waiter| threads::read(heap, waiter, &ThreadRoots::default())));

    let walk = Walk::new(heap, pools, &threads);
    let reaching = |&connection: &u64| {
        walk.threads_reaching(connection).into_iter().map(|at| threads[at].id).collect()
    };
    let holders_of = |pool: &DumpedPool| PoolHolders {
        pool: pool.pool.clone(),
        connections: pool.in_use.iter().map(reaching).collect(),
        waiting: pool.waiting.iter().map(|&waiter| threads::id_of(waiter)).collect(),
        moved: false,
    };
    let mut holders =
        Holders { pools: pools.iter().map(holders_of).collect(), ..Holders::default() };
    let some_unheld = holders.pools.iter().flat_map(|pool| &pool.connections).any(Vec::is_empty);
    let gaps = [
        (heap.index.broken_at.is_some(), "the heap dump is cut short or damaged"),
        (threads.len() > with_stack.len(), "the heap dump lacks the stacks of virtual threads"),
        (walk.gave_up && some_unheld, "a thread reaches too many objects to follow them all"),
    ];
    holders.incomplete = gaps.into_iter().find(|gap| gap.0).map(|gap| gap.1.to_owned());
    describe_threads(&mut holders, threads);
    holders
}

fn describe_threads(holders: &mut Holders, threads: Vec<DumpedThread>) {
    let lists =
        holders.pools.iter().flat_map(|pool| pool.connections.iter().chain([&pool.waiting]));
    let mentioned: BTreeSet<u64> = lists.flatten().copied().collect();
    for thread in threads.into_iter().filter(|thread| mentioned.contains(&thread.id)) {
        let frames = thread.stacked.frames;
        let stack = (!frames.is_empty()).then(|| {
            holders.stacks.iter().position(|known| *known == frames).unwrap_or_else(|| {
                holders.stacks.push(frames);
                holders.stacks.len() - 1
            })
        });
        holders.threads.push(Thread { id: thread.id, name: thread.stacked.name, stack });
    }
}

#[cfg(test)]
mod tests;
