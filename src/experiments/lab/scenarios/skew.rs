//! One shard that does more than its part, because of one key.

use std::time::Duration;

use anyhow::Result;

use crate::base::consent::Consent;
use crate::experiments::lab::servers::Fleet;
use crate::experiments::lab::{Scenario, Stage, Variant};

pub const BIG_KEY: Scenario = Scenario {
    id: "big-key",
    fault: "A shop keeps its whole catalogue in one value, and fetches it again and again.",
    cure: "A shop keeps each product under a key of its own.",
    stage: big_key,
};

pub const HOT_KEY: Scenario = Scenario {
    id: "hot-key",
    fault: "Every request to a shop reads the same banner from Redis.",
    cure: "A shop keeps the banner in its own memory, and reads only products from Redis.",
    stage: hot_key,
};

fn big_key(variant: Variant) -> Result<Stage> {
    let stage = shop(Consent::Scan)?;
    if variant == Variant::Faulty {
        keep_reading(&stage, "catalogue:all:", 2 << 20, 1, Duration::from_millis(100))?;
    }
    Ok(stage)
}

fn hot_key(variant: Variant) -> Result<Stage> {
    let stage = shop(Consent::Monitor)?;
    if variant == Variant::Faulty {
        keep_reading(&stage, "banner:home:", 200, 40, Duration::from_millis(10))?;
    }
    Ok(stage)
}

fn shop(consent: Consent) -> Result<Stage> {
    let mut stage = Stage::on(Fleet::cluster(3, 0, &[])?);
    stage.consents.push(consent);
    for primary in stage.fleet.primaries() {
        let keys = Stage::keys_on(primary, "product:", 1000)?;
        let mut shop = Stage::connect(primary, "shop")?;
        let mut stock = redis::pipe();
        keys.iter().for_each(|key| _ = stock.set(key, "x".repeat(200)));
        stock.exec(&mut shop)?;
        stage.repeat(Duration::from_millis(20), move || {
            let mut reads = redis::pipe();
            (0..6).for_each(|_| _ = reads.get(&keys[fastrand::usize(..keys.len())]));
            reads.exec(&mut shop)
        });
    }
    Ok(stage)
}

/// Stores one key on the second primary, and reads it `at_once` times between pauses.
fn keep_reading(
    stage: &Stage,
    prefix: &str,
    bytes: usize,
    at_once: usize,
    pause: Duration,
) -> Result<()> {
    let owner = &stage.fleet.primaries()[1];
    let key = Stage::keys_on(owner, prefix, 1)?.remove(0);
    let mut shop = Stage::connect(owner, "shop")?;
    redis::cmd("SET").arg(&key).arg("x".repeat(bytes)).exec(&mut shop)?;
    let mut reads = redis::pipe();
    (0..at_once).for_each(|_| _ = reads.get(&key));
    stage.repeat(pause, move || reads.exec(&mut shop));
    Ok(())
}
