//! A node at its maxmemory, which either refuses writes or evicts.

use std::time::Duration;

use anyhow::Result;
use redis::{Commands, Connection, RedisResult};

use crate::base::consent::Consent;
use crate::experiments::lab::servers::Fleet;
use crate::experiments::lab::{Scenario, Stage, Variant};

pub const OUT_OF_MEMORY: Scenario = Scenario {
    id: "out-of-memory",
    fault: "A shop writes carts with no TTL to a node whose policy evicts only keys that have one.",
    cure: "A shop writes carts with a TTL, so the node can evict the oldest.",
    stage: out_of_memory,
};

pub const EVICTION: Scenario = Scenario {
    id: "eviction",
    fault: "Every few seconds a report job builds a key that takes half of a full cache's memory.",
    cure: "The report is built elsewhere, and the cache has the memory that its pages need.",
    stage: eviction,
};

const MAXMEMORY: &str = "maxmemory 16mb";
const VALUE_BYTES: usize = 2000;
/// More than fit.
const KEYS: usize = 9000;

fn out_of_memory(variant: Variant) -> Result<Stage> {
    let ttl = (variant == Variant::Fixed).then_some(3600);
    full_node("maxmemory-policy volatile-lru", "cart:", ttl)
}

fn eviction(variant: Variant) -> Result<Stage> {
    let stage = full_node("maxmemory-policy allkeys-lru", "page:", Some(3600))?;
    if variant == Variant::Fixed {
        stage.fleet.servers[0].run("CONFIG SET maxmemory 256mb")?;
    } else {
        let mut job = Stage::connect(&stage.fleet.servers[0], "reports")?;
        let pause = Duration::from_millis(1300);
        stage.repeat(pause, move || {
            job.setrange::<_, _, ()>("report:daily", 7 << 20, "end")?;
            std::thread::sleep(pause);
            job.unlink::<_, ()>("report:daily")?;
            write(&mut job, "page:", Some(3600), KEYS / 2)
        });
    }
    Ok(stage)
}

fn full_node(policy: &str, prefix: &'static str, ttl: Option<u64>) -> Result<Stage> {
    let mut stage = Stage::on(Fleet::standalone(0, &[MAXMEMORY, policy])?);
    stage.consents.push(Consent::Scan);
    let mut shop = Stage::connect(&stage.fleet.servers[0], "shop")?;
    // The last of these are refused where nothing can be evicted.
    let _ = write(&mut shop, prefix, ttl, KEYS);
    stage.repeat(Duration::from_millis(10), move || write(&mut shop, prefix, ttl, 1));
    Ok(stage)
}

fn write(shop: &mut Connection, prefix: &str, ttl: Option<u64>, count: usize) -> RedisResult<()> {
    let (mut writes, value) = (redis::pipe(), "x".repeat(VALUE_BYTES));
    for _ in 0..count {
        writes.cmd("SET").arg(format!("{prefix}{}", fastrand::u32(..))).arg(&value);
        writes.arg(ttl.map(|seconds| ("EX", seconds)));
    }
    writes.exec(shop)
}
