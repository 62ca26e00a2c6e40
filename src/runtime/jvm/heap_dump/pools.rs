//! commons-pool2's pools of Redis connections, from version 2.4 on.

use std::collections::HashSet;
use std::iter::successors;

use super::format::Id;
use super::objects::{Heap, Object};
use crate::base::connect::address;
use crate::evidence::process::Pool;

pub const POOL: &str = "pool2/impl/GenericObjectPool";
/// Database and HTTP pools are built on the same class.
const WORDS_FOR_REDIS: [&str; 4] = ["redis", "jedis", "valkey", "lettuce"];
/// Between them, these lead from the factory or a connection to the address in every Jedis.
const TOWARDS_ADDRESS: [&str; 7] = [
    "hostAndPort",
    "value",
    "jedisSocketFactory",
    "connectionBuilder",
    "socketFactory",
    "client",
    "connection",
];

pub struct DumpedPool<'h> {
    pub pool: Pool,
    pub in_use: Vec<Id>,
    pub not_in_use: Vec<Id>,
    pub waiting: Vec<Object<'h>>,
}

pub fn all<'h>(heap: &'h Heap<'h>) -> Vec<DumpedPool<'h>> {
    let is_open = |pool: &Object| pool.is_a(POOL) && pool.number("closed") == Some(0);
    let mut pools: Vec<_> = heap.large_instances().filter(is_open).filter_map(read).collect();
    pools.sort_by(|one, other| one.pool.node.cmp(&other.pool.node));
    pools
}

fn read(pool: Object) -> Option<DumpedPool> {
    let (factory, queue) = (pool.get("factory")?, pool.get("idleObjects")?);
    let members = map_values(pool.get("allObjects")?);
    let any_connection = members.first().and_then(|member| member.get("object"));
    let parts = || [pool, factory].into_iter().chain(any_connection);
    if !parts().any(is_about_redis) {
        return None;
    }
    let (mut in_use, mut not_in_use) = (Vec::new(), Vec::new());
    for member in &members {
        let is_allocated = member.get("state.name")?.text()? == "ALLOCATED";
        let list = if is_allocated { &mut in_use } else { &mut not_in_use };
        list.extend(member.reference("object"));
    }
    let waiting = waiters(queue.get("notEmpty")?);
    let total = |counter| pool.get(counter)?.number("value")?.try_into().ok();

    let pool = Pool {
        id: format!("{:x}", pool.id),
        node: parts().find_map(|part| address(part, 4)),
        max: pool.number("maxTotal")?.try_into().ok(),
        in_use: in_use.len() as u64,
        idle: queue.number("count")?.try_into().ok()?,
        wait_limit_ms: wait_limit_ms(pool)?.try_into().ok(),
        borrowed_total: total("borrowedCount"),
        returned_total: total("returnedCount"),
        waiters: waiting.len() as u64,
        ..Pool::default()
    };
    Some(DumpedPool { pool, in_use, not_in_use, waiting })
}

fn is_about_redis(object: Object) -> bool {
    let mut names =
        object.lineage().iter().map(|name| String::from_utf8_lossy(name).to_lowercase());
    names.any(|name| WORDS_FOR_REDIS.iter().any(|word| name.contains(word)))
}

fn address(object: Object, steps_left: u8) -> Option<String> {
    if let Some((host, port)) = object.get("host").and_then(Object::text).zip(object.number("port"))
    {
        return Some(address::join(&host, port.try_into().ok()?));
    }
    let steps_left = steps_left.checked_sub(1)?;
    TOWARDS_ADDRESS.iter().find_map(|field| address(object.get(field)?, steps_left))
}

/// Negative if there is no limit.
fn wait_limit_ms(pool: Object) -> Option<i64> {
    if pool.number("blockWhenExhausted")? == 0 {
        return Some(0);
    }
    pool.number("maxWaitMillis").or_else(|| {
        let limit = pool.get("maxWaitDuration").or_else(|| pool.get("maxWait"))?;
        let whole = limit.number("seconds")?.saturating_mul(1000);
        Some(whole.saturating_add(limit.number("nanos")? / 1_000_000))
    })
}

/// The threads in a condition's queue that are still parked on it.
fn waiters(condition: Object) -> Vec<Object> {
    let nodes = chain(condition.get("firstWaiter"), "nextWaiter");
    let threads = nodes.filter_map(|node| node.get("waiter").or_else(|| node.get("thread")));
    threads.filter(|thread| thread.reference("parkBlocker") == Some(condition.id)).collect()
}

/// The values of a `ConcurrentHashMap`, including a table that is being resized.
fn map_values(map: Object) -> Vec<Object> {
    let tables = ["table", "nextTable"].into_iter().filter_map(|table| map.get(table));
    let bins = tables.flat_map(Object::elements);
    // A crowded bin is a tree, whose nodes are also a list.
    let nodes = bins.flat_map(|bin| chain(bin.get("first").or(Some(bin)), "next"));
    let mut seen = HashSet::new();
    nodes.filter_map(|node| node.get("val")).filter(|value| seen.insert(value.id)).collect()
}

/// A linked list, which in a damaged file may be circular.
fn chain<'h>(first: Option<Object<'h>>, link: &str) -> impl Iterator<Item = Object<'h>> {
    let mut seen = HashSet::new();
    successors(first, |node| node.get(link)).take_while(move |node| seen.insert(node.id))
}
