//! A client that is held to a sliver of the CPU by signals, as `cpulimit` does it.
//!
//! A control group's quota would take privileges, and collection pauses a JVM.

use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result};
use rustix::process::Signal;

use crate::experiments::lab::servers::{Fleet, OwnedChild, server_program};
use crate::experiments::lab::{Scenario, Stage, Variant};

pub const SCENARIO: Scenario = Scenario {
    id: "client-starved",
    fault: "A CPU limiter keeps a client stopped for all but 10 ms in every 300.",
    cure: "A client runs with no limit on its CPU.",
    stage,
};

fn stage(variant: Variant) -> Result<Stage> {
    let mut stage = Stage::on(Fleet::standalone(0, &[])?);
    let server = &stage.fleet.servers[0];
    server.run("SET greeting hello")?;
    let beside_server =
        |name| Some(server_program()?.with_file_name(name)).filter(|it| it.exists());
    let program = beside_server("redis-cli").or_else(|| beside_server("valkey-cli"));
    let mut client = Command::new(program.context("this lab needs redis-cli beside redis-server")?);
    client.args(["-p", &server.port().to_string(), "-r", "-1", "-i", "0.02", "GET", "greeting"]);
    client.env_remove("REDISCLI_AUTH").env_remove("VALKEYCLI_AUTH");
    client.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    let client = OwnedChild::spawn(client)?;
    server.wait_for("INFO commandstats", "cmdstat_get:")?;
    stage.client = Some(client.id());
    stage.repeat(Duration::from_millis(10), move || {
        if variant == Variant::Faulty {
            client.signal(Signal::STOP)?;
            std::thread::sleep(Duration::from_millis(290));
        }
        Ok(client.signal(Signal::CONT)?)
    });
    Ok(stage)
}
