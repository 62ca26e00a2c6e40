//! Incidents of connections: too many, too brief, or not read.

use std::time::Duration;

use anyhow::Result;
use itertools::Itertools;

use crate::experiments::lab::servers::{Fleet, wait_until};
use crate::experiments::lab::{Scenario, Stage, Variant};

pub const CONNECTION_LIMIT: Scenario = Scenario {
    id: "connection-limit",
    fault: "A mailer has leaked 55 of a node's 60 connections, and a batch job cannot get its 10.",
    cure: "A mailer keeps 2 connections, and a batch job gets its 10.",
    stage: connection_limit,
};

pub const CONNECTION_CHURN: Scenario = Scenario {
    id: "connection-churn",
    fault: "A web application opens a new connection for each request.",
    cure: "A web application keeps its connection from one request to the next.",
    stage: connection_churn,
};

pub const SLOW_SUBSCRIBER: Scenario = Scenario {
    id: "slow-subscriber",
    fault: "A dashboard has subscribed to a price feed, and has stopped reading it.",
    cure: "A dashboard has subscribed to a price feed, and keeps up with it.",
    stage: slow_subscriber,
};

fn connection_limit(variant: Variant) -> Result<Stage> {
    let stage = Stage::on(Fleet::standalone(0, &["maxclients 60"])?);
    let server = &stage.fleet.servers[0];
    let count = if variant == Variant::Faulty { 55 } else { 2 };
    let mut mailer: Vec<_> = (0..count).map(|_| Stage::connect(server, "mailer")).try_collect()?;
    let client = redis::Client::open(("127.0.0.1", server.port()))?;
    stage.repeat(Duration::from_millis(900), move || {
        let batch = (0..10).flat_map(|_| client.get_connection()).collect_vec();
        for mut connection in batch {
            let _ = redis::Cmd::get("job").exec(&mut connection);
        }
        redis::Cmd::get("outbox").exec(&mut mailer[0])
    });
    Ok(stage)
}

fn connection_churn(variant: Variant) -> Result<Stage> {
    let stage = Stage::on(Fleet::standalone(0, &[])?);
    let client = redis::Client::open(("127.0.0.1", stage.fleet.servers[0].port()))?;
    let mut connection = client.get_connection()?;
    stage.repeat(Duration::from_millis(2), move || {
        if variant == Variant::Faulty {
            connection = client.get_connection()?;
        }
        redis::Cmd::get("session:1").exec(&mut connection)
    });
    Ok(stage)
}

fn slow_subscriber(variant: Variant) -> Result<Stage> {
    let stage = Stage::on(Fleet::standalone(0, &[])?);
    let server = &stage.fleet.servers[0];
    let client = redis::Client::open(("127.0.0.1", server.port()))?;
    stage.start_repeating(Duration::ZERO, move || {
        let mut dashboard = client.get_connection()?;
        redis::cmd("CLIENT").arg("SETNAME").arg("dashboard").exec(&mut dashboard)?;
        let mut prices = dashboard.as_pubsub();
        prices.subscribe("prices")?;
        if variant == Variant::Faulty {
            // By then most servers have dropped it, and it subscribes again.
            std::thread::sleep(Duration::from_secs(20));
            return Ok(());
        }
        loop {
            prices.get_message()?;
        }
    });
    server.wait_for("INFO stats", "pubsub_channels:1")?;
    let mut feed = Stage::connect(server, "price-feed")?;
    let publish = redis::Cmd::publish("prices", vec![b'7'; 64 << 10]);
    stage.repeat(Duration::from_millis(20), move || publish.exec(&mut feed));
    if variant == Variant::Faulty {
        // Valkey 9.1 leaves such large messages out of `omem`.
        wait_until("messages have piled up", || Ok(server.info::<f64>("used_memory")? > 4e6))?;
    }
    Ok(stage)
}
