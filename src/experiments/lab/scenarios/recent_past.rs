//! A report that held the node up, and ended before anybody looked.

use anyhow::Result;

use crate::experiments::lab::servers::{Fleet, wait_until};
use crate::experiments::lab::{Scenario, Stage, Variant};

pub const SCENARIO: Scenario = Scenario {
    id: "recent-past",
    fault: "A script held the node up three times. That is over by the time that you look.",
    cure: "The script has never run.",
    stage,
};

const SPIN_FOR_60_MS: &str = "local function now() local time = redis.call('TIME') \
    return time[1] * 1e6 + time[2] end local stop = now() + 60000 while now() < stop do end";

fn stage(variant: Variant) -> Result<Stage> {
    let stage = Stage::on(Fleet::standalone(0, &[])?);
    let server = &stage.fleet.servers[0];
    stage.serve_shoppers(server)?;
    if let Variant::Faulty = variant {
        let mut reports = Stage::connect(server, "reports")?;
        for _ in 0..3 {
            redis::cmd("EVAL").arg(SPIN_FOR_60_MS).arg(0).exec(&mut reports)?;
        }
        let now = || server.query::<(u64, u64)>("TIME").map(|(seconds, _)| seconds);
        let ended = now()?;
        wait_until("it is a thing of the past", || Ok(now()? >= ended + 2))?;
    }
    Ok(stage)
}
