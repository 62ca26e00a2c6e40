//! Mails that keep being queued as Sidekiq queues them, and a worker that has gone or is catching up.

use std::time::Duration;

use anyhow::Result;
use redis::{Cmd, Connection, RedisResult};

use crate::base::consent::Consent;
use crate::experiments::lab::servers::Fleet;
use crate::experiments::lab::{Scenario, Stage, Variant};

pub const SCENARIO: Scenario = Scenario {
    id: "queue-backlog",
    fault: "The mail worker has stopped taking jobs, while the shop queues more.",
    cure: "The mail worker is working off a burst of jobs, faster than the shop queues them.",
    stage,
};

const QUEUE: &str = "queue:mail";
const JOB: &str = r#"{"class":"Receipt"}"#;

fn stage(variant: Variant) -> Result<Stage> {
    let mut stage = Stage::on(Fleet::standalone(0, &[])?);
    stage.consents.push(Consent::Scan);
    let server = &stage.fleet.servers[0];
    server.run("SADD queues mail")?;
    let (mut shop, mut worker) = (Stage::connect(server, "shop")?, Stage::connect(server, "mail")?);
    Cmd::lpush(QUEUE, vec![JOB; 8000]).exec(&mut shop)?;
    stage.repeat(Duration::from_millis(25), move || Cmd::lpush(QUEUE, JOB).exec(&mut shop));
    match variant {
        Variant::Faulty => take_a_job(&mut worker)?,
        Variant::Fixed => stage.repeat(Duration::from_millis(8), move || take_a_job(&mut worker)),
    }
    Ok(stage)
}

fn take_a_job(worker: &mut Connection) -> RedisResult<()> {
    Cmd::brpop(QUEUE, 1.0).exec(worker)
}
