//! Applications that hang while the server is idle.

use std::io::Write;
use std::net::{TcpListener, TcpStream};
use std::time::Duration;

use anyhow::Result;
use itertools::Itertools;

use crate::experiments::lab::servers::Fleet;
use crate::experiments::lab::{Scenario, Stage, Variant};

pub const BLOCKED_CONNECTION: Scenario = Scenario {
    id: "blocked-connection",
    fault: "A shop waits for jobs with BLPOP on the connection that its requests share.",
    cure: "A shop waits for jobs with BLPOP on a connection of its own.",
    stage: blocked_connection,
};

pub const CONNECTION_LEAK: Scenario = Scenario {
    id: "connection-leak",
    fault: "A checkout has returned early after WATCH eight times, and its pool has no connection left.",
    cure: "A checkout finishes each transaction, and gives its connection back.",
    stage: connection_leak,
};

pub const STOPPED_TRAFFIC: Scenario = Scenario {
    id: "stopped-traffic",
    fault: "A web application is stuck. It keeps its connection to Redis, and answers no caller.",
    cure: "A web application answers each caller from Redis.",
    stage: stopped_traffic,
};

const PAUSE: Duration = Duration::from_millis(50);

fn blocked_connection(variant: Variant) -> Result<Stage> {
    let stage = Stage::on(Fleet::standalone(0, &[])?);
    let server = &stage.fleet.servers[0];
    let mut jobs = Stage::connect(server, "shop")?;
    jobs.send_packed_command(&redis::Cmd::blpop("jobs", 0.0).get_packed_command())?;
    server.wait_for("CLIENT LIST", "cmd=blpop")?;
    if variant == Variant::Faulty {
        for _ in 0..20 {
            jobs.send_packed_command(&redis::Cmd::get("cart").get_packed_command())?;
        }
    } else {
        stage.serve_shoppers(server)?;
    }
    stage.start_repeating(PAUSE, move || jobs.recv_response().map(drop));
    Ok(stage)
}

fn connection_leak(variant: Variant) -> Result<Stage> {
    let stage = Stage::on(Fleet::standalone(0, &[])?);
    let server = &stage.fleet.servers[0];
    let mut pool: Vec<_> = (0..8).map(|_| Stage::connect(server, "checkout")).try_collect()?;
    for connection in &mut pool {
        redis::cmd("WATCH").arg("stock").exec(connection)?;
        if variant == Variant::Fixed {
            redis::pipe().atomic().get("stock").exec(connection)?;
        }
    }
    stage.repeat(PAUSE, move || match variant {
        Variant::Faulty => Ok(()),
        Variant::Fixed => redis::pipe().atomic().get("stock").exec(&mut pool[0]),
    });
    Ok(stage)
}

fn stopped_traffic(variant: Variant) -> Result<Stage> {
    let mut stage = Stage::on(Fleet::standalone(0, &[])?);
    stage.client = Some(std::process::id());
    let mut connection = Stage::connect(&stage.fleet.servers[0], "web")?;
    let web = TcpListener::bind("127.0.0.1:0")?;
    let address = web.local_addr()?;
    let mut callers: Vec<_> = (0..5).map(|_| TcpStream::connect(address)).try_collect()?;
    stage.repeat(PAUSE, move || {
        if variant == Variant::Faulty {
            return Ok(());
        }
        if callers.is_empty() {
            callers.push(TcpStream::connect(address)?);
        }
        let _caller = callers.remove(0);
        let (mut request, _) = web.accept()?;
        redis::Cmd::get("page").exec(&mut connection)?;
        Ok(request.write_all(b"ok")?)
    });
    Ok(stage)
}
