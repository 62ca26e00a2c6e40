//! Orders that keep coming, and a billing consumer that has died or is working off a burst.

use std::time::Duration;

use anyhow::Result;
use redis::{Connection, RedisResult, Value};

use crate::base::consent::Consent;
use crate::experiments::lab::servers::Fleet;
use crate::experiments::lab::{Scenario, Stage, Variant};
use crate::sources::servers::link::{items, text};

pub const SCENARIO: Scenario = Scenario {
    id: "stream-backlog",
    fault: "The billing consumer took a batch of orders and died, while the shop adds more.",
    cure: "The billing consumer is working off a burst of orders, and acknowledges each.",
    stage,
};

fn stage(variant: Variant) -> Result<Stage> {
    let mut stage = Stage::on(Fleet::standalone(0, &[])?);
    stage.consents.push(Consent::Scan);
    let server = &stage.fleet.servers[0];
    server.run("XGROUP CREATE orders billing 0 MKSTREAM")?;
    let (mut shop, mut billing) =
        (Stage::connect(server, "shop")?, Stage::connect(server, "billing")?);
    add_orders(&mut shop, 20_000)?;
    stage.repeat(Duration::from_millis(20), move || add_orders(&mut shop, 2));
    match variant {
        Variant::Faulty => _ = take_orders(&mut billing)?,
        Variant::Fixed => stage.repeat(Duration::from_millis(20), move || {
            let ids = take_orders(&mut billing)?;
            redis::cmd("XACK").arg(&["orders", "billing", "0-0"]).arg(ids).exec(&mut billing)
        }),
    }
    Ok(stage)
}

fn add_orders(shop: &mut Connection, count: usize) -> RedisResult<()> {
    let mut orders = redis::pipe();
    for _ in 0..count {
        orders.cmd("XADD").arg(&["orders", "MAXLEN", "~", "90000", "*", "total", "19.99"]);
    }
    orders.exec(shop)
}

fn take_orders(billing: &mut Connection) -> RedisResult<Vec<String>> {
    let mut read = redis::cmd("XREADGROUP");
    read.arg(&["GROUP", "billing", "worker-1", "COUNT", "20", "STREAMS", "orders", ">"]);
    let reply: Value = read.query(billing)?;
    let entries = items(&reply).iter().flat_map(|stream| items(&items(stream)[1]));
    Ok(entries.map(|entry| text(&items(entry)[0])).collect())
}
