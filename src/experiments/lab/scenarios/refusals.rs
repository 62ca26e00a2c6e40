//! Incidents in which a node is quick and well, and of no use to the application.

use std::time::Duration;

use anyhow::Result;

use crate::experiments::lab::servers::Fleet;
use crate::experiments::lab::{Scenario, Stage, Variant};

pub const REFUSED_COMMANDS: Scenario = Scenario {
    id: "refused-commands",
    fault: "A shop's user has lost the permission to write.",
    cure: "A shop's user may read and write.",
    stage: refused_commands,
};

pub const LOST_KEYS: Scenario = Scenario {
    id: "lost-keys",
    fault: "A job clears its own keys with FLUSHALL, which takes a shop's with them.",
    cure: "A job clears its own keys by name.",
    stage: lost_keys,
};

fn refused_commands(variant: Variant) -> Result<Stage> {
    let stage = Stage::on(Fleet::standalone(0, &[])?);
    let server = &stage.fleet.servers[0];
    let rights = if variant == Variant::Faulty { "+@read" } else { "+@read +@write" };
    server.run(&format!("ACL SETUSER shop on nopass ~* {rights}"))?;
    let mut shop = Stage::connect(server, "shop")?;
    redis::cmd("AUTH").arg("shop").arg("any").exec(&mut shop)?;
    stage.repeat(Duration::from_millis(20), move || {
        redis::Cmd::get("cart").exec(&mut shop)?;
        redis::Cmd::incr("orders", 1).exec(&mut shop)
    });
    Ok(stage)
}

fn lost_keys(variant: Variant) -> Result<Stage> {
    let stage = Stage::on(Fleet::standalone(0, &[])?);
    let server = &stage.fleet.servers[0];
    stage.serve_shoppers(server)?;
    let mut job = Stage::connect(server, "job")?;
    let products: Vec<_> = (0..1000).map(|number| (format!("product:{number}"), 1)).collect();
    let clear =
        if variant == Variant::Faulty { redis::cmd("FLUSHALL") } else { redis::Cmd::del("job") };
    let mut turns = [redis::Cmd::mset(&products), clear].into_iter().cycle();
    stage.repeat(Duration::from_millis(1500), move || {
        turns.next().map_or(Ok(()), |command| command.exec(&mut job))
    });
    if variant == Variant::Faulty {
        server.wait_for("INFO commandstats", "cmdstat_flushall:")?;
    }
    Ok(stage)
}
