//! A server as it comes out of the box, and one that has been set up.

use anyhow::Result;

use crate::experiments::lab::servers::Fleet;
use crate::experiments::lab::{Scenario, Stage, Variant};

pub const SCENARIO: Scenario = Scenario {
    id: "hygiene",
    fault: "A server has no memory limit, no replica, no password and no slow log.",
    cure: "A server has a memory limit, a replica, a password and a slow log.",
    stage,
};

fn stage(variant: Variant) -> Result<Stage> {
    let stage = Stage::on(match variant {
        Variant::Faulty => Fleet::standalone(0, &["slowlog-log-slower-than -1"])?,
        Variant::Fixed => {
            Fleet::standalone(1, &["maxmemory 64mb", "requirepass lab", "masterauth lab"])?
        }
    });
    stage.serve_shoppers(&stage.fleet.servers[0])?;
    Ok(stage)
}
