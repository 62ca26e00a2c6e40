//! One thread that reads every reply and runs its callback, as in Netty, Node.js or asyncio.
//!
//! It is no JVM, so rediag sees the replies that lie unread, and no stack.

use std::time::Duration;

use anyhow::Result;

use crate::experiments::lab::servers::Fleet;
use crate::experiments::lab::{Scenario, Stage, Variant};
use crate::reporter::Reporter;

pub const SCENARIO: Scenario = Scenario {
    id: "blocked-event-loop",
    fault: "A shop's event loop runs a callback that blocks for a minute, so replies lie unread.",
    cure: "A shop's event loop leaves slow work to others, and reads each reply as it comes.",
    stage,
};

const REQUESTS_IN_FLIGHT: usize = 20;

fn stage(variant: Variant) -> Result<Stage> {
    let mut stage = Stage::on(Fleet::cluster(3, 0, &[])?);
    let mut sockets = Vec::new();
    for primary in stage.fleet.primaries() {
        let key = Stage::keys_on(primary, "cart:", 1)?.remove(0);
        primary.run(&format!("SET {key} {}", "item,".repeat(100)))?;
        let requests = redis::cmd("GET").arg(key).get_packed_command().repeat(REQUESTS_IN_FLIGHT);
        sockets.push((Stage::connect(primary, "shop")?, requests));
    }
    stage.start_repeating(Duration::from_millis(50), move || {
        for (connection, requests) in &mut sockets {
            connection.send_packed_command(requests)?;
        }
        if variant == Variant::Faulty {
            std::thread::sleep(Duration::from_secs(60));
        }
        sockets.iter_mut().try_for_each(|(connection, _)| {
            (0..REQUESTS_IN_FLIGHT).try_for_each(|_| connection.recv_response().map(drop))
        })
    });
    for primary in stage.fleet.primaries() {
        primary.wait_for("INFO commandstats", "cmdstat_get:")?;
    }
    stage.reporter = Some(Reporter::start()?);
    Ok(stage)
}
