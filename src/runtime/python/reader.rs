//! A live Python process, read through its memory.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};

use super::cpython::binary::Binary;
use super::cpython::heap::Heap;
use super::cpython::search::Interpreter;
use super::cpython::units::UnitClasses;
use super::redis_py::holders::{self, Found};
use super::redis_py::pools::{self, PoolReading};
use super::redis_py::{LIBRARY, PACKAGES, locks};
use super::threads;
use crate::base::consent::Consent;
use crate::evidence::process::{Library, Message};
use crate::evidence::waits::ResourceSample;
use crate::runtime::process::Process;
use crate::runtime::reader::{Offer, Pause, Reader, Topic};

/// Each module, and the name under which it is installed.
const LIBRARIES: [(&str, &str); 8] = [
    ("redis", LIBRARY),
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
const LOOK_FOR_IMPORTS: Duration = Duration::from_secs(2);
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
    found: Found,
    has_locks: bool,
    /// The tasks to look at for locks: all after a scan, and then those that had to do with one.
    near_locks: Vec<u64>,
    /// Each instance adds a reference to its class, so this changes when a pool or lock is made.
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
                found: Found::default(),
                has_locks: false,
                near_locks: Vec::new(),
                class_references: Vec::new(),
                next_search: Instant::now(),
            },
        };
        Ok(self.opened.insert(opened))
    }
}

impl Reader for PythonReader {
    fn offers(&self) -> Vec<Offer> {
        let topics =
            [Topic::Threads, Topic::Libraries, Topic::Resources, Topic::Pools, Topic::Holders];
        topics.map(|topic| Offer::new(topic, Some(Consent::Memory), Pause::None)).into()
    }

    fn read(&mut self, topic: Topic) -> Result<Vec<Message>> {
        let opened = self.opened()?;
        Ok(vec![match topic {
            Topic::Threads => Message::Threads(threads::dump(&opened.interpreter)?),
            Topic::Libraries => opened.libraries(),
            Topic::Resources => opened.sample_locks()?,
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

    fn sample_locks(&mut self) -> Result<Message> {
        self.search_if_due()?;
        let mut sample = ResourceSample::default();
        if self.has_locks {
            let (heap, found) = (self.interpreter.look(), &self.found);
            let units = heap.units(self.interpreter.state, &found.unit_classes, &self.near_locks);
            let locks = locks::read(&heap, &found.lock_classes, &units);
            let involved: BTreeSet<u64> = locks.values().flat_map(|lock| lock.units()).collect();
            self.near_locks.retain(|task| involved.contains(task));
            sample.resources = locks.iter().map(|(id, lock)| lock.resource(id)).collect();
        }
        Ok(Message::Resources(sample))
    }

    fn sample_pools(&mut self) -> Result<Message> {
        self.search_if_due()?;
        let pools = self.read_pools()?.into_iter().map(|reading| reading.pool).collect();
        Ok(Message::Pools { pools })
    }

    fn holders(&mut self) -> Result<Message> {
        self.search()?;
        Ok(Message::Waits(holders::wait_graph(&self.interpreter, &self.found)))
    }

    fn search_if_due(&mut self) -> Result<()> {
        let may_have_news = self.found.pools.is_empty()
            || self.has_locks
            || self.class_references != self.count_references();
        if may_have_news && Instant::now() >= self.next_search {
            self.search()?;
        }
        Ok(())
    }

    /// Finds the pools, locks, tasks and greenlets, in one scan.
    fn search(&mut self) -> Result<()> {
        let started = Instant::now();
        let (heap, state) = (self.interpreter.look(), self.interpreter.state);
        self.pool_classes = pools::classes(&heap, state);
        if self.pool_classes.is_empty() {
            self.check_that_it_has_no_client()?;
            self.next_search = started + LOOK_FOR_IMPORTS;
            return Ok(());
        }
        self.found.lock_classes = locks::classes(&heap, state);
        self.found.unit_classes = UnitClasses::of(&heap, state);
        let references = self.count_references();
        let classes =
            &(&self.pool_classes | &self.found.lock_classes) | &self.found.unit_classes.all();
        let found = self.interpreter.instances_of(&classes)?;
        let heap = self.interpreter.look();
        let is_lock = |&object: &u64| locks::is_lock(&heap, &self.found.lock_classes, object);
        self.has_locks = found.objects.iter().any(is_lock);
        self.found.pools = found.objects.clone();
        let mut readings = self.read_pools().inspect_err(|_| self.found.pools.clear())?;
        if let Some(doubt) = found.doubt.as_ref().filter(|_| readings.is_empty()) {
            bail!("no pool was found, but {doubt}");
        }
        readings.sort_by_key(|it| std::cmp::Reverse((it.pool.waiters, it.pool.in_use)));
        self.found.pools =
            readings.iter().take(MOST_POOLS).map(|reading| reading.address).collect();
        self.found.pools.sort_unstable();
        self.class_references = references;
        let gap = started.elapsed() * GAP_TO_SEARCH_RATIO;
        self.next_search = Instant::now() + gap.min(Duration::from_secs(300));
        self.near_locks = found.objects.clone();
        self.found.objects = found.objects;
        self.found.doubt = found.doubt;
        Ok(())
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
        for &object in self.found.pools.iter().filter(|&&object| is_pool(&heap, object)) {
            let mut later = (0..TRIES).map(|_| self.look_later());
            let reading = pools::read(&heap, object)
                .or_else(|| later.find_map(|heap| pools::read(&heap, object)));
            if reading.is_none() && !is_pool(&self.interpreter.look(), object) {
                continue;
            }
            readings
                .push(reading.context("one of its pools is of a kind that rediag does not know")?);
        }
        self.found.pools = readings.iter().map(|reading| reading.address).collect();
        Ok(readings)
    }

    fn look_later(&self) -> Heap<'_> {
        std::thread::sleep(Duration::from_millis(10));
        self.interpreter.look()
    }

    fn count_references(&self) -> Vec<Option<u64>> {
        self.pool_classes
            .union(&self.found.lock_classes)
            .map(|&class| self.interpreter.memory.u64(class).ok())
            .collect()
    }
}
