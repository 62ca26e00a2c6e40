//! Incidents of snapshots: those for the disk, and those for a replica.

use std::time::Duration;

use anyhow::Result;

use crate::experiments::lab::servers::{Fleet, wait_until};
use crate::experiments::lab::{Scenario, Stage, Variant};

pub const RESYNC_LOOP: Scenario = Scenario {
    id: "resync-loop",
    fault: "Writes overflow a replica's small output buffer during each full sync, so it starts over.",
    cure: "A replica's output buffer holds the writes that arrive during its full sync.",
    stage: resync_loop,
};

pub const PERSISTENCE_STALL: Scenario = Scenario {
    id: "persistence-stall",
    fault: "A backup job sends SAVE, which writes the snapshot on the main thread.",
    cure: "A backup job sends BGSAVE, which leaves the snapshot to a child process.",
    stage: persistence_stall,
};

pub const FAILED_SAVE: Scenario = Scenario {
    id: "failed-save",
    fault: "The snapshot cannot be written, so the node refuses a shop's writes.",
    cure: "The snapshot is written, and the node takes a shop's writes.",
    stage: failed_save,
};

fn resync_loop(variant: Variant) -> Result<Stage> {
    let limit = if variant == Variant::Faulty { "64kb" } else { "256mb" };
    let buffer = format!("client-output-buffer-limit replica {limit} 0 0");
    let stage = Stage::on(Fleet::standalone(1, &[&buffer, "repl-backlog-size 16kb"])?);
    let (primary, replica) = (&stage.fleet.servers[0], &stage.fleet.servers[1]);
    replica.run("REPLICAOF NO ONE")?;
    Stage::fill(primary, "order:", 200)?;
    // A millisecond for each key makes a small snapshot take as long as a large one.
    primary.run("CONFIG SET rdb-key-save-delay 1000")?;
    // From Redis 8 a second channel would carry the writes. Other servers have no such setting.
    let _ = primary.run("CONFIG SET repl-rdb-channel no");
    let mut shop = Stage::connect(primary, "shop")?;
    let write = redis::Cmd::set("page", vec![b'x'; 16 << 10]);
    stage.repeat(Duration::from_millis(10), move || write.exec(&mut shop));
    replica.run(&format!("REPLICAOF 127.0.0.1 {}", primary.port()))?;
    match variant {
        // The first full sync was the one that set the replica up.
        Variant::Faulty => {
            wait_until("the sync has started over", || Ok(primary.info::<u64>("sync_full")? >= 3))?
        }
        Variant::Fixed => replica.wait_for("INFO replication", "master_link_status:up")?,
    }
    Ok(stage)
}

fn persistence_stall(variant: Variant) -> Result<Stage> {
    let stage = Stage::on(Fleet::standalone(0, &[])?);
    let server = &stage.fleet.servers[0];
    Stage::fill(server, "order:", 300)?;
    server.run("CONFIG SET rdb-key-save-delay 1000")?;
    stage.serve_shoppers(server)?;
    let mut backup = Stage::connect(server, "backup")?;
    let save = redis::cmd(if variant == Variant::Faulty { "SAVE" } else { "BGSAVE" });
    stage.repeat(Duration::from_millis(1500), move || save.exec(&mut backup));
    Ok(stage)
}

fn failed_save(variant: Variant) -> Result<Stage> {
    let stage = Stage::on(Fleet::standalone(0, &["save 3600 1"])?);
    let server = &stage.fleet.servers[0];
    // Once it answers, it has looked for a snapshot to load.
    let mut shop = Stage::connect(server, "shop")?;
    if variant == Variant::Faulty {
        // Unlike a folder without write permission, this stops the superuser too.
        std::fs::create_dir(server.folder().join("dump.rdb"))?;
    }
    server.run("BGSAVE")?;
    server.wait_for("INFO persistence", "rdb_bgsave_in_progress:0")?;
    stage.repeat(Duration::from_millis(20), move || redis::Cmd::incr("orders", 1).exec(&mut shop));
    Ok(stage)
}
