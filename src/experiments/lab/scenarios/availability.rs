//! Nodes that die, stand still or change roles.

use std::time::Duration;

use anyhow::Result;

use crate::experiments::lab::servers::Fleet;
use crate::experiments::lab::{Scenario, Stage, Variant};

pub const NODE_DOWN: Scenario = Scenario {
    id: "node-down",
    fault: "One of a cluster's three primaries has died, and it has no replica.",
    cure: "All three primaries of a cluster are up.",
    stage: node_down,
};

pub const NODE_STALL: Scenario = Scenario {
    id: "node-stall",
    fault: "One of a cluster's three primaries is paused for most of every three seconds.",
    cure: "None of a cluster's three primaries is paused.",
    stage: node_stall,
};

pub const STALE_TOPOLOGY: Scenario = Scenario {
    id: "stale-topology",
    fault: "After a failover a shop goes on writing to the old primary, which is now a replica.",
    cure: "After a failover a shop writes to the new primary.",
    stage: stale_topology,
};

fn node_down(variant: Variant) -> Result<Stage> {
    let mut stage = Stage::on(Fleet::cluster(3, 0, &["cluster-node-timeout 3000"])?);
    stage.serve_shoppers(&stage.fleet.servers[0])?;
    if variant == Variant::Faulty {
        stage.fleet.servers[2].kill()?;
        for survivor in &stage.fleet.servers[..2] {
            survivor.wait_for("CLUSTER INFO", "cluster_state:fail")?;
        }
    }
    Ok(stage)
}

fn node_stall(variant: Variant) -> Result<Stage> {
    let stage = Stage::on(Fleet::cluster(3, 0, &[])?);
    stage.fleet.servers.iter().try_for_each(|server| stage.serve_shoppers(server))?;
    if variant == Variant::Faulty {
        let mut freezer = Stage::connect(&stage.fleet.servers[1], "freezer")?;
        stage.repeat(Duration::from_millis(2900), move || {
            redis::cmd("CLIENT").arg("PAUSE").arg(2600).exec(&mut freezer)
        });
    }
    Ok(stage)
}

fn stale_topology(variant: Variant) -> Result<Stage> {
    let stage = Stage::on(Fleet::standalone(1, &[])?);
    let (old, new) = (&stage.fleet.servers[0], &stage.fleet.servers[1]);
    new.run("REPLICAOF NO ONE")?;
    old.run(&format!("REPLICAOF 127.0.0.1 {}", new.port()))?;
    old.wait_for("INFO replication", "master_link_status:up")?;
    let mut shop = Stage::connect(if variant == Variant::Faulty { old } else { new }, "shop")?;
    stage.repeat(Duration::from_millis(20), move || redis::Cmd::incr("orders", 1).exec(&mut shop));
    Ok(stage)
}
