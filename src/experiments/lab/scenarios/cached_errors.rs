//! A page cache that stored what its origin said during a brief outage.

use std::time::Duration;

use anyhow::Result;
use redis::Commands;

use crate::base::consent::Consent;
use crate::experiments::lab::servers::Fleet;
use crate::experiments::lab::{Scenario, Stage, Variant};

pub const SCENARIO: Scenario = Scenario {
    id: "cached-errors",
    fault: "A shop's origin failed for a moment, and the shop cached each 500 for half an hour.",
    cure: "A shop caches only good pages, beside identical flags and markers for missing products.",
    stage,
};

const TTL_SECONDS: u64 = 1800;

fn stage(variant: Variant) -> Result<Stage> {
    let mut stage = Stage::on(Fleet::cluster(3, 0, &[])?);
    stage.consents.push(Consent::Values);
    for primary in stage.fleet.primaries() {
        let pages = Stage::keys_on(primary, "page:product:", 600)?;
        let mut shop = Stage::connect(primary, "shop")?;
        let mut past = redis::pipe();
        for key in Stage::keys_on(primary, "flag:checkout:", 200)? {
            past.set(key, "true");
        }
        for key in Stage::keys_on(primary, "stock:", 200)? {
            past.set_ex(key, r#"{"error":"not found"}"#, TTL_SECONDS);
        }
        for (number, key) in pages.iter().enumerate() {
            past.set_ex(key, page(key), TTL_SECONDS).get(key);
            if variant == Variant::Faulty && number % 10 != 0 {
                past.set_ex(key, failure(number), TTL_SECONDS - fastrand::u64(..60));
            }
        }
        past.exec(&mut shop)?;
        // The origin has recovered, so a purged page comes back well.
        stage.repeat(Duration::from_millis(4), move || {
            let key = &pages[fastrand::usize(..pages.len())];
            match shop.get::<_, Option<String>>(key)? {
                Some(_) => Ok(()),
                None => shop.set_ex(key, page(key), TTL_SECONDS),
            }
        });
    }
    Ok(stage)
}

fn page(key: &str) -> String {
    format!("<html><title>{key}</title>{}</html>", "<p>A fine product.</p>".repeat(150))
}

fn failure(request: usize) -> String {
    format!(r#"{{"request":{request},"status":500,"error":"Internal Server Error"}}"#)
}
