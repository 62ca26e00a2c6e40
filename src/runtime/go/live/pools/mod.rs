//! Finding the pools of go-redis and redigo, and reading each.

mod channel;
mod command;
mod go_redis;
mod peer;
mod redigo;

use std::collections::HashSet;
use std::rc::Rc;
use std::time::{Duration, Instant, UNIX_EPOCH};

use anyhow::{Result, ensure};

use super::goroutines;
use super::heap::Heap;
use super::pages::{Pages, WORD};
use super::program::Program;
use super::types::Type;
use super::value::Value;
use crate::evidence::process::Pool;
use crate::runtime::memory::crowd;

const LONGEST_SEARCH: Duration = Duration::from_secs(10);
const RECENT_SECONDS: u64 = 3;
const LARGEST_POOL: u64 = 10_000_000;

/// One version of one library.
pub trait PoolKind {
    fn structure(&self) -> &Rc<Type>;

    /// A quick test of the bytes of some object, which spares most of them a closer look.
    fn may_be(&self, bytes: &[u8], heap: &Heap) -> bool;

    /// An error if it is no pool, or no longer one.
    fn read(&self, pool: &Value) -> Result<Reading>;

    fn node(&self, pool: &Value) -> Option<String>;

    /// The connections in use. None if the pool keeps no list of them.
    fn lent(&self, pool: &Value, in_use: u64) -> Result<Option<Vec<Loan>>>;

    /// The buffer through which a borrowed connection writes.
    fn write_buffer<'a>(&self, pool: &Value<'a>, loan: u64) -> Result<Value<'a>>;

    /// Whether an application may have the pool as a field, and not as an object of its own.
    fn can_be_a_field(&self) -> bool {
        false
    }

    /// For a pool with no such list: which pool the object would be a borrowed connection of.
    fn lender_of(&self, _object: &[u8]) -> Option<u64> {
        None
    }

    /// The node behind an object of which [`Self::lender_of`] has told.
    fn node_of_loan(&self, _pool: &Value, _loan: u64) -> Option<String> {
        None
    }
}

pub struct Reading {
    /// Without its id and its node.
    pub pool: Pool,
    /// The addresses of the goroutines in its queue.
    pub waiting: Vec<u64>,
    /// It changes when a full pool lends a connection.
    pub progress: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Loan {
    pub address: u64,
    /// It changes when the connection is used.
    pub used_at: u64,
}

#[derive(Clone)]
pub struct FoundPool {
    pub address: u64,
    pub kind: Rc<dyn PoolKind>,
    /// The last that was known, since a pool may have no connection to tell it by.
    pub node: Option<String>,
    unlisted_alike: u64,
}

impl Loan {
    /// Older versions of go-redis keep that time in whole seconds, so a use may not have changed it.
    pub fn may_have_been_used_unseen(&self) -> bool {
        UNIX_EPOCH.elapsed().is_ok_and(|now| now.as_secs().abs_diff(self.used_at) <= RECENT_SECONDS)
    }
}

impl FoundPool {
    pub fn value<'a>(&self, program: &'a Program, pages: &'a Pages) -> Value<'a> {
        program.value(pages, self.address, self.kind.structure())
    }

    pub fn read(&self, program: &Program, pages: &Pages) -> Result<Reading> {
        let mut reading = self.kind.read(&self.value(program, pages))?;
        reading.pool.id = format!("pool@{:x}", self.address);
        reading.pool.node = self.node.clone();
        reading.pool.waiters = reading.waiting.len() as u64;
        reading.pool.unlisted_alike = self.unlisted_alike;
        Ok(reading)
    }

    pub fn has_sent_blocking_command(&self, program: &Program, pages: &Pages, loan: u64) -> bool {
        let buffer = self.kind.write_buffer(&self.value(program, pages), loan);
        buffer.is_ok_and(|buffer| command::is_blocking(&buffer))
    }
}

/// Go's collector never moves an object, so a pool stays where it is found.
pub fn search(program: &Program) -> Result<Vec<FoundPool>> {
    let mut kinds = go_redis::kinds(program)?;
    kinds.extend(redigo::kinds(program)?);
    ensure!(
        !kinds.is_empty(),
        "it has no pool of go-redis or redigo, the clients that rediag knows"
    );

    let pages = program.look();
    let heap = program.spans.read(&pages)?;
    let mut pools = Vec::new();
    let mut readings = Vec::new();
    for kind in kinds {
        for address in candidates(&*kind, program, &heap, &pages)? {
            let mut pool =
                FoundPool { address, kind: Rc::clone(&kind), node: None, unlisted_alike: 0 };
            if let Ok(reading) = pool.read(program, &pages) {
                pool.node = kind.node(&pool.value(program, &pages));
                readings.push((address, Pool { node: pool.node.clone(), ..reading.pool }));
                pools.push(pool);
            }
        }
    }
    let followed = crowd::busiest(readings);
    pools.retain(|pool| followed.contains_key(&pool.address));
    for pool in &mut pools {
        pool.unlisted_alike = followed[&pool.address];
    }
    Ok(pools)
}

fn candidates(
    kind: &dyn PoolKind,
    program: &Program,
    heap: &Heap,
    pages: &Pages,
) -> Result<Vec<u64>> {
    let size = kind.structure().size;
    let deadline = Instant::now() + LONGEST_SEARCH;
    let mut found = Vec::new();
    for span in heap.spans_for(size) {
        ensure!(Instant::now() < deadline, "its heap is too large to search for pools");
        let bytes = pages.memory.bytes(span.start, span.length() as usize)?;
        for offset in span.offsets(size, pages)? {
            if kind.may_be(&bytes[offset as usize..][..size as usize], heap) {
                found.push(span.start + offset);
            }
        }
    }
    for range in &program.module.globals {
        let bytes = pages.bytes(range.start, range.end.saturating_sub(range.start))?;
        for (offset, window) in bytes.windows(size as usize).enumerate().step_by(WORD as usize) {
            if kind.may_be(window, heap) {
                found.push(range.start + offset as u64);
            }
        }
    }
    if kind.can_be_a_field() {
        let may_be =
            |&address: &u64| pages.bytes(address, size).is_ok_and(|it| kind.may_be(&it, heap));
        found.extend(pointers_of_waiters(program, pages)?.into_iter().filter(may_be));
    }
    found.sort_unstable();
    found.dedup();
    Ok(found)
}

/// Whoever waits for a pool points to it, wherever it lies.
fn pointers_of_waiters(program: &Program, pages: &Pages) -> Result<HashSet<u64>> {
    let goroutines = program.goroutines.read(&program.functions, pages)?;
    let waiters = goroutines::waiting_for_pools(&goroutines, &program.functions);
    let stacks = waiters.into_iter().flat_map(|waiter| &waiter.stack);
    Ok(stacks.flat_map(|stack| &stack.roots).copied().collect())
}
