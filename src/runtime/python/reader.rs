//! A live Python process, read through its memory.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};

use super::cpython::binary::Binary;
use super::cpython::heap::Heap;
use super::cpython::search::{Interpreter, Matches};
use super::cpython::units::UnitClasses;
use super::redis_py::pools::{self, PoolReading};
use super::redis_py::{PACKAGES, holders};
use super::threads;
use crate::base::consent::Consent;
use crate::evidence::process::{Library, Message};
use crate::runtime::process::Process;
use crate::runtime::reader::{Offer, Pause, Reader, Topic};

/// Each module, and the name under which it is installed.
const LIBRARIES: [(&str, &str); 8] = [
    ("redis", "redis-py"),
    ("valkey", "valkey-py"),
    ("hiredis", "hiredis"),
    ("django_redis", "django-redis"),
    ("celery", "celery"),
    ("gunicorn", "gunicorn"),
    ("gevent", "gevent"),
    ("uvloop", "uvloop"),
];
const OTHER_CLIENTS: [&str; 7] =
    ["aioredis", "aredis", "asyncio_redis", "coredis", "glide", "glide_sync", "txredisapi"];
/// An application that makes a client for each request has thousands. The busiest are kept.
const MOST_POOLS: usize = 200;
/// Keeps searches that nobody has asked for to a small share of a core.
const GAP_TO_SEARCH_RATIO: u32 = 200;
const TRIES: usize = 4;

pub struct PythonReader {
    process: Arc<Process>,
    binary: Binary,
    /// Opened at the first read, which is after the consent.
    opened: Option<Opened>,
}

struct Opened {
    interpreter: Interpreter,
    pool_classes: BTreeSet<u64>,
    pools: Vec<u64>,
    /// Each instance adds a reference to its class, so this changes when a pool is made.
    class_references: Vec<Option<u64>>,
    next_search: Instant,
}

impl PythonReader {
    pub fn new(process: &Arc<Process>, binary: Binary) -> Self {
        Self { process: Arc::clone(process), binary, opened: None }
    }

    fn opened(&mut self) -> Result<&mut Opened> {
        let opened = match self.opened.take() {
            Some(opened) => opened,
            None => Opened {
                interpreter: Interpreter::open(&self.process, &self.binary)?,
                pool_classes: BTreeSet::new(),
                pools: Vec::new(),
                class_references: Vec::new(),
                next_search: Instant::now(),
            },
        };
        Ok(self.opened.insert(opened))
    }
}

impl Reader for PythonReader {
    fn offers(&self) -> Vec<Offer> {
        let topics = [Topic::Threads, Topic::Libraries, Topic::Pools, Topic::Holders];
        topics.map(|topic| Offer::new(topic, Some(Consent::Memory), Pause::None)).into()
    }

    fn read(&mut self, topic: Topic) -> Result<Vec<Message>> {
        let opened = self.opened()?;
        Ok(vec![match topic {
            Topic::Threads => Message::Threads(threads::dump(&opened.interpreter)?),
            Topic::Libraries => opened.libraries(),
            Topic::Pools => opened.sample_pools()?,
            Topic::Holders => opened.holders()?,
            _ => return Ok(Vec::new()),
        }])
    }
}

impl Opened {
    fn libraries(&self) -> Message {
        let heap = self.interpreter.look();
        let mut libraries = Vec::new();
        for (module, name) in LIBRARIES {
            if let Some(globals) = heap.module(self.interpreter.state, module) {
                let version = heap.lookup(globals, "__version__").and_then(|it| heap.text(it));
                libraries.push(Library { name: name.to_owned(), version });
            }
        }
        Message::Libraries { libraries }
    }

    fn sample_pools(&mut self) -> Result<Message> {
        let may_have_new =
            self.pools.is_empty() || self.class_references != self.count_references();
        if may_have_new && Instant::now() >= self.next_search {
            self.search(BTreeSet::new())?;
        }
        let pools = self.read_pools()?.into_iter().map(|reading| reading.pool).collect();
        Ok(Message::Pools { pools })
    }

    fn holders(&mut self) -> Result<Message> {
        let classes = UnitClasses::of(&self.interpreter.look(), self.interpreter.state);
        let found = self.search(classes.all())?;
        Ok(Message::Waits(holders::wait_graph(&self.interpreter, &self.pools, &classes, &found)))
    }

    /// Finds the pools again, and in the same scan the instances of other classes.
    fn search(&mut self, others: BTreeSet<u64>) -> Result<Matches> {
        let started = Instant::now();
        self.pool_classes = pools::classes(&self.interpreter.look(), self.interpreter.state);
        if self.pool_classes.is_empty() {
            self.check_that_it_has_no_client()?;
        }
        let references = self.count_references();
        let found = self.interpreter.instances_of(&(&self.pool_classes | &others))?;
        self.pools = found.objects.clone();
        let mut readings = self.read_pools().inspect_err(|_| self.pools.clear())?;
        if let Some(doubt) = found.doubt.as_ref().filter(|_| readings.is_empty()) {
            bail!("no pool was found, but {doubt}");
        }
        readings.sort_by_key(|it| std::cmp::Reverse((it.pool.waiters, it.pool.in_use)));
        self.pools = readings.iter().take(MOST_POOLS).map(|reading| reading.address).collect();
        self.pools.sort_unstable();
        self.class_references = references;
        let gap = started.elapsed() * GAP_TO_SEARCH_RATIO;
        self.next_search = Instant::now() + gap.min(Duration::from_secs(300));
        Ok(found)
    }

    /// Finding no pool must not pass for there being none.
    fn check_that_it_has_no_client(&self) -> Result<()> {
        let heap = self.interpreter.look();
        let mut clients = OTHER_CLIENTS.into_iter().chain(PACKAGES);
        match clients.find(|client| heap.module(self.interpreter.state, client).is_some()) {
            Some(client) => {
                bail!("it uses `{client}`, in which rediag finds no pool of redis-py's")
            }
            None => Ok(()),
        }
    }

    /// It forgets those that have been freed. One that was caught while it changed is read again.
    fn read_pools(&mut self) -> Result<Vec<PoolReading>> {
        let (heap, pid) = (self.interpreter.look(), self.interpreter.process.own_pid);
        let is_pool =
            |heap: &Heap, object| pools::is_own_pool(heap, &self.pool_classes, object, pid);
        let mut readings = Vec::new();
        for &object in self.pools.iter().filter(|&&object| is_pool(&heap, object)) {
            let mut later = (0..TRIES).map(|_| self.look_later());
            let reading = pools::read(&heap, object)
                .or_else(|| later.find_map(|heap| pools::read(&heap, object)));
            if reading.is_none() && !is_pool(&self.interpreter.look(), object) {
                continue;
            }
            readings
                .push(reading.context("one of its pools is of a kind that rediag does not know")?);
        }
        self.pools = readings.iter().map(|reading| reading.address).collect();
        Ok(readings)
    }

    fn look_later(&self) -> Heap<'_> {
        std::thread::sleep(Duration::from_millis(10));
        self.interpreter.look()
    }

    fn count_references(&self) -> Vec<Option<u64>> {
        self.pool_classes.iter().map(|&class| self.interpreter.memory.u64(class).ok()).collect()
    }
}
