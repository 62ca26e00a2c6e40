//! What Lettuce sends for a many-key read: an MGET for each slot, each in a write of its own.

use std::time::Duration;

use anyhow::Result;
use itertools::Itertools;
use redis::{Connection, RedisResult};

use crate::client::slot_of;
use crate::experiments::lab::servers::Fleet;
use crate::experiments::lab::{Scenario, Stage, Variant};

pub const SCENARIO: Scenario = Scenario {
    id: "cross-slot-mget",
    fault: "A pricing service reads 60 prices at a time, and its client sends an MGET for each slot.",
    cure: "A pricing service reads 60 prices at a time, with one write of GETs to each node.",
    stage,
};

const CALLERS: usize = 3;
const KEYS_PER_NODE: usize = 20;

fn stage(variant: Variant) -> Result<Stage> {
    let stage = Stage::on(Fleet::cluster(3, 0, &[])?);
    let mut prices = Vec::new();
    for primary in stage.fleet.primaries() {
        let keys = Stage::keys_on(primary, "price:", 1000)?;
        let mut writes = redis::pipe();
        keys.iter().for_each(|key| _ = writes.set(key, fastrand::u32(100..100_000)));
        writes.exec(&mut primary.connect()?)?;
        prices.push(keys);
    }
    for _ in 0..CALLERS {
        let primaries = stage.fleet.primaries().iter();
        let mut connections: Vec<_> =
            primaries.map(|primary| Stage::connect(primary, "pricing")).try_collect()?;
        let prices = prices.clone();
        stage.repeat(Duration::from_millis(50), move || {
            let mut awaited = Vec::new();
            for (connection, keys) in connections.iter_mut().zip(&prices) {
                let batch = fastrand::choose_multiple(keys, KEYS_PER_NODE);
                awaited.push((send(variant, connection, batch)?, connection));
            }
            awaited.into_iter().try_for_each(|(replies, connection)| {
                (0..replies).try_for_each(|_| connection.recv_response().map(drop))
            })
        });
    }
    Ok(stage)
}

/// Gives the number of replies to come.
fn send(variant: Variant, connection: &mut Connection, keys: Vec<&String>) -> RedisResult<usize> {
    if variant == Variant::Fixed {
        let mut reads = redis::pipe();
        keys.iter().for_each(|key| _ = reads.get(key));
        connection.send_packed_command(&reads.get_packed_pipeline())?;
        return Ok(keys.len());
    }
    let by_slot = keys.into_iter().into_group_map_by(|key| slot_of(key.as_bytes()));
    for keys in by_slot.values() {
        connection.send_packed_command(&redis::cmd("MGET").arg(keys).get_packed_command())?;
    }
    Ok(by_slot.len())
}
