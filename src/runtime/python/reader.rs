//! A live Python process, read through its memory.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};

use super::cpython::binary::Binary;
use super::cpython::heap::Heap;
use super::cpython::search::Interpreter;
use super::cpython::units::UnitClasses;
use super::redis_py::bursts::Bursts;
use super::redis_py::holders::{self, Found};
use super::redis_py::inherited::{self, Inherited};
use super::redis_py::pools::{self, PoolReading};
use super::redis_py::{LIBRARY, PACKAGES, locks};
use super::threads;
use crate::base::consent::Consent;
use crate::evidence::process::{Library, Message, Pool};
use crate::evidence::waits::ResourceSample;
use crate::runtime::memory::crowd;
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
/// Keeps searches that nobody has asked for to a small share of a core.
const GAP_TO_SEARCH_RATIO: u32 = 200;
const LOOK_FOR_IMPORTS: Duration = Duration::from_secs(2);
/// The holders are asked for right after the first sample, whose search is then as good as a new one.
const STILL_FRESH: Duration = Duration::from_millis(100);
const TRIES: usize = 4;

pub struct PythonReader {
    process: Arc<Process>,
    binary: Binary,
    /// Opened at the first read, which is after the consent.
    opened: Option<Opened>,
    /// There is nothing to do to enter, but a short check waits for the look that follows.
    has_entered: bool,
}

struct Opened {
    interpreter: Interpreter,
    pool_classes: BTreeSet<u64>,
    found: Found,
    /// For each pool that is followed, how many others it stands for.
    unlisted_alike: HashMap<u64, u64>,
    bursts: Bursts,
    inherited: Inherited,
    has_locks: bool,
    lock_queues: locks::Queues,
    /// The tasks to look at for locks: all after a scan, and then those that had to do with one.
    near_locks: Vec<u64>,
    /// Each instance adds a reference to its class, so this changes when a pool or lock is made.
    class_references: Vec<Option<u64>>,
    last_search: Option<Instant>,
    next_search: Instant,
}

impl PythonReader {
    pub fn new(process: &Arc<Process>, binary: Binary) -> Self {
        Self { process: Arc::clone(process), binary, opened: None, has_entered: false }
    }

    fn opened(&mut self) -> Result<&mut Opened> {
        let opened = match self.opened.take() {
            Some(opened) => opened,
            None => Opened {
                interpreter: Interpreter::open(&self.process, &self.binary)?,
                pool_classes: BTreeSet::new(),
                found: Found::default(),
                unlisted_alike: HashMap::new(),
                bursts: Bursts::default(),
                inherited: Inherited::default(),
                has_locks: false,
                lock_queues: locks::Queues::default(),
                near_locks: Vec::new(),
                class_references: Vec::new(),
                last_search: None,
                next_search: Instant::now(),
            },
        };
        Ok(self.opened.insert(opened))
    }
}

impl Reader for PythonReader {
    fn offers(&self) -> Vec<Offer> {
        let topics: &[Topic] = match self.has_entered {
            false => &[Topic::Threads, Topic::Entry],
            true => {
                &[Topic::Threads, Topic::Libraries, Topic::Resources, Topic::Pools, Topic::Holders]
            }
        };
        topics.iter().map(|&topic| Offer::new(topic, Some(Consent::Memory), Pause::None)).collect()
    }

    fn read(&mut self, topic: Topic) -> Result<Vec<Message>> {
        if topic == Topic::Entry {
            self.has_entered = true;
            return Ok(Vec::new());
        }
        let opened = self.opened()?;
        Ok(vec![match topic {
            Topic::Threads => Message::Threads(threads::dump(&opened.interpreter)?),
            Topic::Libraries => opened.libraries(),
            Topic::Resources => opened.sample_resources()?,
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

    fn sample_resources(&mut self) -> Result<Message> {
        self.search_if_due()?;
        let inherited = self.inherited.sample(&self.interpreter);
        let mut sample = ResourceSample { inherited, ..ResourceSample::default() };
        if self.has_locks {
            let (heap, found) = (self.interpreter.look(), &self.found);
            let units = heap.units(self.interpreter.state, &found.unit_classes, &self.near_locks);
            let locks = locks::read(&heap, &found.lock_classes, &units);
            let involved: BTreeSet<u64> = locks.values().flat_map(|lock| lock.units()).collect();
            self.near_locks.retain(|task| involved.contains(task));
            sample.resources = self.lock_queues.follow(locks);
        }
        Ok(Message::Resources(sample))
    }

    fn sample_pools(&mut self) -> Result<Message> {
        self.search_if_due()?;
        let mut pools = Vec::new();
        let readings = self.read_pools()?;
        let full = self.bursts.sample(&self.interpreter, &readings);
        for PoolReading { address, pool, .. } in readings {
            let unlisted_alike = self.unlisted_alike.get(&address).copied().unwrap_or(0);
            pools.push(Pool { unlisted_alike, was_full: full.contains(&address), ..pool });
        }
        Ok(Message::Pools { pools })
    }

    fn holders(&mut self) -> Result<Message> {
        if self.last_search.is_none_or(|ended| ended.elapsed() > STILL_FRESH) {
            self.search()?;
        }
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

    /// Finds the pools, connections, locks, tasks and greenlets, in one scan.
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
        let connection_classes = inherited::classes(&heap, state);
        let mut classes = self.found.unit_classes.all();
        classes.extend(self.pool_classes.iter().chain(&self.found.lock_classes));
        classes.extend(&connection_classes);
        let found = self.interpreter.instances_of(&classes)?;
        let heap = self.interpreter.look();
        let connections = found.objects.iter().copied().filter(|&object| {
            heap.pointer(object + 8).is_some_and(|class| connection_classes.contains(&class))
        });
        self.inherited.add(&self.interpreter, connections);
        let is_lock = |&object: &u64| locks::is_lock(&heap, &self.found.lock_classes, object);
        self.has_locks = found.objects.iter().any(is_lock);
        self.found.pools = found.objects.clone();
        let readings = self.read_pools().inspect_err(|_| self.found.pools.clear())?;
        if let Some(doubt) = found.doubt.as_ref().filter(|_| readings.is_empty()) {
            bail!("no pool was found, but {doubt}");
        }
        let pools = readings.into_iter().map(|reading| (reading.address, reading.pool));
        self.unlisted_alike = crowd::busiest(pools.collect());
        self.found.pools = self.unlisted_alike.keys().copied().collect();
        self.found.pools.sort_unstable();
        self.class_references = references;
        let gap = started.elapsed() * GAP_TO_SEARCH_RATIO;
        self.next_search = Instant::now() + gap.min(Duration::from_secs(300));
        self.near_locks = found.objects.clone();
        self.found.objects = found.objects;
        self.found.doubt = found.doubt;
        self.last_search = Some(Instant::now());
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
