//! The record of an application's pools, waits and loans. One lock makes each answer one instant.

use std::collections::BTreeMap;
use std::panic::Location;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use crate::evidence::process::{Holders, Library, Message, Pool, PoolHolders, Thread};
use crate::evidence::protocol::Question;

#[derive(Clone, Default)]
pub struct SharedRegistry(Arc<Mutex<PoolRegistry>>);

impl SharedRegistry {
    pub fn lock(&self) -> MutexGuard<'_, PoolRegistry> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[derive(Default)]
pub struct PoolRegistry {
    pub libraries: Vec<Library>,
    pools: BTreeMap<u64, Pool>,
    entries: BTreeMap<u64, Entry>,
    last_key: u64,
}

/// A wait, which may become a loan.
pub struct Entry {
    pub pool: u64,
    /// Its id and name, or none once a loan is abandoned.
    pub caller: Option<(u64, Arc<str>)>,
    pub place: &'static Location<'static>,
    pub is_loan: bool,
}

impl PoolRegistry {
    pub fn next_key(&mut self) -> u64 {
        self.last_key += 1;
        self.last_key
    }

    pub fn add_pool(&mut self, node: &str, max: Option<u64>, wait_limit: Option<Duration>) -> u64 {
        let key = self.next_key();
        let pool = Pool {
            id: format!("pool-{key}"),
            node: Some(node.to_owned()),
            max,
            wait_limit_ms: wait_limit.map(|limit| limit.as_millis() as u64),
            borrowed_total: Some(0),
            returned_total: Some(0),
            ..Pool::default()
        };
        self.pools.insert(key, pool);
        key
    }

    pub fn remove_pool(&mut self, key: u64) {
        self.pools.remove(&key);
        self.entries.retain(|_, entry| entry.pool != key);
    }

    pub fn open(&mut self, entry: Entry) -> u64 {
        let key = self.next_key();
        self.pools.entry(entry.pool).and_modify(|pool| pool.waiters += 1);
        self.entries.insert(key, entry);
        key
    }

    pub fn lend(&mut self, key: u64) {
        let Some(entry) = self.entries.get_mut(&key) else { return };
        entry.is_loan = true;
        self.pools.entry(entry.pool).and_modify(|pool| {
            (pool.waiters, pool.in_use) = (pool.waiters - 1, pool.in_use + 1);
            pool.idle = pool.idle.saturating_sub(1);
            pool.borrowed_total = pool.borrowed_total.map(|total| total + 1);
        });
    }

    pub fn abandon(&mut self, key: u64) {
        self.entries.entry(key).and_modify(|entry| entry.caller = None);
    }

    pub fn close(&mut self, key: u64) {
        let Some(entry) = self.entries.remove(&key) else { return };
        self.pools.entry(entry.pool).and_modify(|pool| {
            if entry.is_loan {
                (pool.in_use, pool.idle) = (pool.in_use - 1, pool.idle + 1);
                pool.returned_total = pool.returned_total.map(|total| total + 1);
            } else {
                pool.waiters -= 1;
            }
        });
    }

    pub fn answer(&self, question: Question) -> Message {
        match question {
            Question::Libraries => Message::Libraries { libraries: self.libraries.clone() },
            Question::Pools => Message::Pools { pools: self.pools.values().cloned().collect() },
            Question::Lettuce => Message::Lettuce(Default::default()),
            Question::Holders => Message::Holders(self.holders()),
        }
    }

    fn holders(&self) -> Holders {
        let empty = |pool: &Pool| PoolHolders { pool: pool.clone(), ..PoolHolders::default() };
        let mut pools: BTreeMap<_, _> =
            self.pools.iter().map(|(key, it)| (key, empty(it))).collect();
        let (mut threads, mut places) = (BTreeMap::new(), Vec::new());
        for entry in self.entries.values() {
            let Some(pool) = pools.get_mut(&entry.pool) else { continue };
            let ids = entry.caller.iter().map(|(id, _)| *id);
            if entry.is_loan {
                pool.connections.push(ids.collect())
            } else {
                pool.waiting.extend(ids)
            }
            let Some((id, name)) = &entry.caller else { continue };
            if !places.contains(&entry.place) {
                places.push(entry.place);
            }
            // Entries are in order of time, so a caller is shown at its latest call.
            let stack = places.iter().position(|&place| place == entry.place);
            threads.insert(id, Thread { id: *id, name: name.to_string(), stack });
        }
        let stack = |place: &&Location| vec![format!("{}:{}", place.file(), place.line())];
        Holders {
            pools: pools.into_values().collect(),
            threads: threads.into_values().collect(),
            stacks: places.iter().map(stack).collect(),
            ..Holders::default()
        }
    }
}
