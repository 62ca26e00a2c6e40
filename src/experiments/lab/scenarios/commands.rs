//! Incidents that the application's own commands cause.

use std::time::Duration;

use anyhow::Result;

use crate::experiments::lab::servers::{Fleet, wait_until};
use crate::experiments::lab::{Scenario, Stage, Variant};

pub const SLOW_COMMANDS: Scenario = Scenario {
    id: "slow-commands",
    fault: "An admin page finds a user's sessions with KEYS, on a node with 300,000 keys.",
    cure: "An admin page reads a user's sessions from a set.",
    stage: slow_commands,
};

pub const BUSY_SCRIPT: Scenario = Scenario {
    id: "busy-script",
    fault: "A worker's script polls for a job that cannot arrive while the script runs.",
    cure: "A worker's script takes a job if there is one, and returns.",
    stage: busy_script,
};

pub const ROUND_TRIPS: Scenario = Scenario {
    id: "round-trips",
    fault: "An export reads its rows one GET at a time.",
    cure: "An export reads its rows in pipelines of 100.",
    stage: round_trips,
};

pub const EXPIRY_STALL: Scenario = Scenario {
    id: "expiry-stall",
    fault: "A set of 600,000 visitors expires every few seconds, and is freed on the main thread.",
    cure: "A set of 600,000 visitors expires every few seconds, and is freed in the background.",
    stage: expiry_stall,
};

fn slow_commands(variant: Variant) -> Result<Stage> {
    let stage = Stage::on(Fleet::standalone(0, &[])?);
    let server = &stage.fleet.servers[0];
    Stage::fill(server, "session:", 300_000)?;
    server.run("SADD sessions-of:4242 session:4242")?;
    stage.serve_shoppers(server)?;
    let mut admin = Stage::connect(server, "admin-page")?;
    let lookup = match variant {
        Variant::Faulty => ["KEYS", "*:4242*"],
        Variant::Fixed => ["SMEMBERS", "sessions-of:4242"],
    };
    stage.repeat(Duration::from_millis(100), move || {
        redis::Cmd::new().arg(&lookup).exec(&mut admin)
    });
    Ok(stage)
}

fn busy_script(variant: Variant) -> Result<Stage> {
    let stage = Stage::on(Fleet::standalone(0, &["lua-time-limit 500"])?);
    let server = &stage.fleet.servers[0];
    let script = match variant {
        Variant::Faulty => "while redis.call('LLEN', KEYS[1]) == 0 do end",
        Variant::Fixed => "return redis.call('LPOP', KEYS[1])",
    };
    let mut worker = Stage::connect(server, "worker")?;
    let hash: String = redis::cmd("SCRIPT").arg("LOAD").arg(script).query(&mut worker)?;
    stage.start_repeating(Duration::from_millis(10), move || {
        redis::cmd("EVALSHA").arg(&hash).arg(1).arg("jobs").exec(&mut worker)
    });
    if variant == Variant::Faulty {
        wait_until("the script has blocked the server", || Ok(server.run("PING").is_err()))?;
    } else {
        server.wait_for("INFO commandstats", "cmdstat_evalsha:")?;
    }
    Ok(stage)
}

fn round_trips(variant: Variant) -> Result<Stage> {
    let stage = Stage::on(Fleet::standalone(0, &[])?);
    let server = &stage.fleet.servers[0];
    Stage::fill(server, "row:", 100)?;
    let mut export = Stage::connect(server, "export")?;
    let reads: Vec<_> = (0..100).map(|row| redis::Cmd::get(format!("row:{row}"))).collect();
    let mut pipeline = redis::pipe();
    reads.iter().for_each(|read| _ = pipeline.add_command(read.clone()));
    stage.repeat(Duration::from_millis(10), move || match variant {
        Variant::Faulty => reads.iter().try_for_each(|read| read.exec(&mut export)),
        Variant::Fixed => pipeline.exec(&mut export),
    });
    Ok(stage)
}

fn expiry_stall(variant: Variant) -> Result<Stage> {
    let lazy = if variant == Variant::Fixed { "yes" } else { "no" };
    let stage = Stage::on(Fleet::standalone(0, &[&format!("lazyfree-lazy-expire {lazy}")])?);
    let server = &stage.fleet.servers[0];
    stage.serve_shoppers(server)?;
    let mut counter = Stage::connect(server, "visitor-count")?;
    let visits = (0..12_000).map(|batch| {
        let visitors: Vec<_> = (0..50).map(|number| format!("v{batch}-{number}")).collect();
        redis::Cmd::sadd("visitors", visitors)
    });
    let mut window = redis::pipe();
    visits.for_each(|visit| _ = window.add_command(visit));
    window.pexpire("visitors", 1);
    stage.repeat(Duration::from_millis(1500), move || window.exec(&mut counter));
    wait_until("the set has expired", || {
        Ok(!server.query::<String>("INFO stats")?.contains("expired_keys:0"))
    })?;
    Ok(stage)
}
