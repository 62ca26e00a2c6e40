//! What Spring Data Redis 1.8 sends for a write with an expiry in milliseconds, or in seconds.

use std::time::{Duration, Instant};

use anyhow::Result;

use crate::experiments::lab::servers::Fleet;
use crate::experiments::lab::{Scenario, Stage, Variant};

pub const SCENARIO: Scenario = Scenario {
    id: "topology-storm",
    fault: "A shop caches pages with PSETEX, and asks one replica for the topology before each.",
    cure: "A shop caches pages with SETEX, which needs no topology lookup.",
    stage,
};

fn stage(variant: Variant) -> Result<Stage> {
    let stage = Stage::on(Fleet::cluster(3, 3, &[])?);
    let opened = Instant::now();
    for primary in stage.fleet.primaries() {
        let keys = Stage::keys_on(primary, "page:", 500)?;
        let mut owner = Stage::connect(primary, "shop")?;
        let mut victim = Stage::connect(&stage.fleet.replicas()[1], "shop")?;
        stage.repeat(Duration::from_millis(2), move || {
            // Visitors come in waves, so that one can see the flood follow the writes.
            let lull = 1.0 + (opened.elapsed().as_secs_f64() / 2.5).sin();
            std::thread::sleep(Duration::from_secs_f64(0.003 * lull));
            let key = || &keys[fastrand::usize(..keys.len())];
            for _ in 0..fastrand::u8(2..6) {
                redis::cmd("GET").arg(key()).exec(&mut owner)?;
            }
            let (command, expiry) = match variant {
                Variant::Faulty => {
                    redis::cmd("CLUSTER").arg("NODES").exec(&mut victim)?;
                    ("PSETEX", 600_000)
                }
                Variant::Fixed => ("SETEX", 600),
            };
            redis::cmd(command).arg(key()).arg(expiry).arg("<html>...</html>").exec(&mut owner)
        });
    }
    Ok(stage)
}
