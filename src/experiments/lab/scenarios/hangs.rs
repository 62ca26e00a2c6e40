//! Applications that hang, or go wrong, while the server is idle.

use std::io::{Read, Write};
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

pub const NETWORK_PATH: Scenario = Scenario {
    id: "network-path",
    fault: "A shop's load balancer has lost its connection to Redis, and keeps the shop's open.",
    cure: "A shop has connected to Redis again.",
    stage: network_path,
};

pub const REPLIES_OUT_OF_STEP: Scenario = Scenario {
    id: "replies-out-of-step",
    fault: "A shop gave up on one reply and kept the connection, so each call gets the one before's.",
    cure: "A shop reads the reply to each of its commands.",
    stage: replies_out_of_step,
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

fn network_path(variant: Variant) -> Result<Stage> {
    let mut stage = Stage::on(Fleet::standalone(0, &[])?);
    stage.client = Some(std::process::id());
    let server = &stage.fleet.servers[0];
    if variant == Variant::Fixed {
        stage.serve_shoppers(server)?;
        return Ok(stage);
    }
    let balancer = TcpListener::bind(("127.0.0.2", server.port()))?;
    let mut shop = TcpStream::connect(balancer.local_addr()?)?;
    let (mut swallowing, _) = balancer.accept()?;
    let request = redis::Cmd::get("cart").get_packed_command();
    stage.repeat(PAUSE, move || {
        shop.write_all(&request)?;
        Ok(swallowing.read_exact(&mut vec![0; request.len()])?)
    });
    Ok(stage)
}

fn replies_out_of_step(variant: Variant) -> Result<Stage> {
    const REPLY: &[u8] = b"+PONG\r\n";
    let mut stage = Stage::on(Fleet::standalone(0, &[])?);
    stage.client = Some(std::process::id());
    // A client library would read ahead, and so take the late reply off the socket.
    let mut shop = TcpStream::connect(stage.fleet.seed())?;
    let request = redis::cmd("PING").get_packed_command();
    if variant == Variant::Faulty {
        shop.write_all(&request)?;
    }
    stage.repeat(4 * PAUSE, move || {
        shop.write_all(&request)?;
        Ok(shop.read_exact(&mut [0; REPLY.len()])?)
    });
    Ok(stage)
}
