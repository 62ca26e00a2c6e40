//! One reading of a pool of any of redis-py's kinds. Only the attributes named here are decoded.

use std::collections::BTreeSet;

use super::{LIBRARY, PACKAGES};
use crate::base::connect::address;
use crate::evidence::process::Pool;
use crate::runtime::python::cpython::Kind;
use crate::runtime::python::cpython::heap::Heap;

const CLASSES: [(&str, &str); 3] = [
    ("connection", "ConnectionPool"),
    ("asyncio.connection", "ConnectionPool"),
    ("asyncio.cluster", "ClusterNode"),
];
/// What older versions give `max_connections` for no limit.
const UNLIMITED: u64 = 1 << 31;

#[derive(Clone)]
pub struct PoolReading {
    pub address: u64,
    pub pool: Pool,
    /// The connections that it has lent.
    pub in_use: BTreeSet<u64>,
}

struct Contents {
    in_use: BTreeSet<u64>,
    idle: usize,
    /// None if callers never wait.
    waiters: Option<u64>,
}

pub fn classes(heap: &Heap, interpreter: u64) -> BTreeSet<u64> {
    let mut classes = BTreeSet::new();
    for package in PACKAGES {
        for (module, name) in CLASSES {
            classes
                .extend(heap.classes_under(interpreter, &[(&format!("{package}.{module}"), name)]));
        }
    }
    classes
}

/// Whether an object that may be of a pool's class is a live pool of the process `pid`. A forked
/// worker has a copy of its parent's pool, loans included, until it first uses it.
pub fn is_own_pool(heap: &Heap, classes: &BTreeSet<u64>, object: u64, pid: u32) -> bool {
    let owner = || heap.unsigned(heap.attribute(object, "pid")?);
    heap.references(object).is_some()
        && heap.pointer(object + 8).is_some_and(|class| classes.contains(&class))
        && size_limit(heap, object).is_some()
        && owner().is_none_or(|owner| owner == u64::from(pid))
}

pub fn read(heap: &Heap, object: u64) -> Option<PoolReading> {
    let Contents { in_use, idle, waiters } = contents(heap, object)?;
    let wait_limit_ms = match waiters {
        None => Some(0),
        Some(_) => match heap.attribute(object, "timeout")? {
            timeout if heap.is_none(timeout) => None,
            timeout => Some((heap.number(timeout)? * 1000.0) as u64),
        },
    };
    let pool = Pool {
        id: format!("pool-{object:x}"),
        node: node(heap, object),
        max: Some(size_limit(heap, object)?).filter(|&max| 0 < max && max < UNLIMITED),
        in_use: in_use.len() as u64,
        idle: idle as u64,
        wait_limit_ms,
        library: Some(LIBRARY.to_owned()),
        waiters: waiters.unwrap_or(0),
        ..Pool::default()
    };
    Some(PoolReading { address: object, pool, in_use })
}

impl PoolReading {
    /// A pool that has just had a connection back may not have woken a waiter yet.
    pub fn has_queue(&self) -> bool {
        self.pool.waiters > 0 || self.pool.max.is_some_and(|max| self.pool.in_use >= max)
    }
}

fn size_limit(heap: &Heap, pool: u64) -> Option<u64> {
    heap.number(heap.attribute(pool, "max_connections")?).map(|limit| limit as u64)
}

fn contents(heap: &Heap, pool: u64) -> Option<Contents> {
    let items = |name| heap.items(heap.attribute(pool, name)?);
    let Some(all) = heap.attribute(pool, "_connections") else {
        let waiters = match heap.attribute(pool, "_condition") {
            Some(condition) => Some(condition_waiters(heap, condition)?),
            None => None,
        };
        let in_use = items("_in_use_connections")?.into_iter().collect();
        return Some(Contents { in_use, idle: items("_available_connections")?.len(), waiters });
    };
    let all: BTreeSet<u64> = heap.items(all)?.into_iter().collect();
    let (free, waiters) = match heap.attribute(pool, "_free") {
        Some(free) => (free, None),
        None => queue(heap, heap.attribute(pool, "pool")?).map(|(free, n)| (free, Some(n)))?,
    };
    let in_use = &all - &heap.items(free)?.into_iter().collect();
    Some(Contents { idle: all.len() - in_use.len(), in_use, waiters })
}

/// Those that wait for the condition's own lock count too, since 5.0.1 connects while it has that.
fn condition_waiters(heap: &Heap, condition: u64) -> Option<u64> {
    let waiters = |of: u64| {
        let queue = heap.attribute(of, "_waiters")?;
        if heap.is_none(queue) { Some(0) } else { heap.length(queue) }
    };
    Some(waiters(condition)? + waiters(heap.attribute(condition, "_lock")?)?)
}

/// What holds a queue's items, and how many callers wait for one.
fn queue(heap: &Heap, queue: u64) -> Option<(u64, u64)> {
    let (items, waiters) = if let Some(condition) = heap.attribute(queue, "not_empty") {
        (heap.attribute(queue, "queue")?, heap.attribute(condition, "_waiters")?)
    } else if let Some(getters) = heap.attribute(queue, "_getters") {
        (heap.attribute(queue, "_queue")?, getters)
    } else {
        gevent_queue(heap, queue)?
    };
    Some((items, heap.length(waiters)?))
}

/// gevent's queue is compiled. It has its items, its getters and its putters, in that order.
fn gevent_queue(heap: &Heap, queue: u64) -> Option<(u64, u64)> {
    if let Some(getters) = heap.attribute(queue, "getters") {
        return Some((heap.attribute(queue, "queue")?, getters));
    }
    heap.class_of(queue).filter(|class| class.name.starts_with("gevent."))?;
    let [items, getters, _] = heap.fields_holding(queue, &[Kind::List, Kind::Deque])[..] else {
        return None;
    };
    heap.pointer(items).zip(heap.pointer(getters))
}

pub fn node(heap: &Heap, pool: u64) -> Option<String> {
    // Sentinel's pools learn their primary's address later.
    let learner = heap.attribute(pool, "proxy").unwrap_or(pool);
    if let Some(primary) = heap.attribute(learner, "master_address") {
        let [host, port] = heap.items(primary)?[..] else { return None };
        return host_and_port(heap, Some(host), Some(port));
    }
    let settings = settings(heap, pool)?;
    match heap.lookup(settings, "path") {
        Some(path) => heap.text(path),
        None => host_and_port(heap, heap.lookup(settings, "host"), heap.lookup(settings, "port")),
    }
}

pub fn database(heap: &Heap, pool: u64) -> Option<u32> {
    let Some(number) = heap.lookup(settings(heap, pool)?, "db") else { return Some(0) };
    heap.unsigned(number).or_else(|| heap.text(number)?.parse().ok())?.try_into().ok()
}

pub fn node_of_connection(heap: &Heap, connection: u64) -> Option<String> {
    if let Some(path) = heap.attribute(connection, "path") {
        return heap.text(path);
    }
    let host =
        heap.attribute(connection, "_host").or_else(|| heap.attribute(connection, "host"))?;
    host_and_port(heap, Some(host), heap.attribute(connection, "port"))
}

fn settings(heap: &Heap, pool: u64) -> Option<u64> {
    heap.attribute(pool, "_connection_kwargs").or_else(|| heap.attribute(pool, "connection_kwargs"))
}

/// What is left out has redis-py's default, and a port may be given as text.
fn host_and_port(heap: &Heap, host: Option<u64>, port: Option<u64>) -> Option<String> {
    let host = match host {
        Some(host) => heap.text(host)?,
        None => "localhost".to_owned(),
    };
    let port = match port {
        Some(port) => heap.unsigned(port).or_else(|| heap.text(port)?.parse().ok())?,
        None => 6379,
    };
    Some(address::join(&host, port.try_into().ok()?))
}
