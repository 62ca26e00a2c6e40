//! A mixed, healthy system, which rediag watches with every reading consent. It must raise no
//! warning, and its memory and descriptors must stay flat.
//!
//! `cargo bench --features benchmarks --bench quiet -- [MINUTES]`, an hour by default.

// The benchmark uses only part of what the tests share.
#![allow(dead_code, unused_imports)]

#[path = "../../tests/suite/support/apps.rs"]
mod apps;
#[path = "../../tests/suite/support/built.rs"]
mod built;
#[path = "../support/isolated.rs"]
mod isolated;
#[path = "../../tests/suite/support/java.rs"]
mod java;
#[path = "../support/process.rs"]
mod process;
#[path = "../../tests/suite/support/program.rs"]
mod program;
#[path = "../../src/experiments/lab/servers/mod.rs"]
mod servers;

mod shop;
mod watcher;

use std::process::ExitCode;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::Result;

use shop::Shop;
use watcher::Watcher;

const REST: Duration = Duration::from_secs(45);

type Chore = (&'static str, fn(&mut Shop) -> Result<()>);

const CHORES: [Chore; 4] = [
    ("a rolling deployment", Shop::deploy),
    ("a resharding", Shop::reshard),
    ("a planned failover", Shop::fail_over),
    ("a busy neighbour", Shop::host_a_busy_neighbour),
];

fn main() -> Result<ExitCode> {
    let minutes = std::env::args().find_map(|word| word.parse().ok()).unwrap_or(60);
    if !isolated::is_inside() {
        shop::install();
        let status = isolated::itself().arg(minutes.to_string()).status()?;
        return Ok(ExitCode::from(u8::from(!status.success())));
    }
    let mut shop = Shop::open()?;
    let mut watchers =
        [Watcher::start("cache", &shop.cache.seed())?, Watcher::start("jobs", &shop.jobs.seed())?];
    let started = Instant::now();
    for (name, chore) in CHORES.iter().cycle() {
        sleep(REST);
        if started.elapsed() >= Duration::from_mins(minutes) {
            break;
        }
        let sizes = watchers.each_mut().map(Watcher::measure).join("; ");
        println!(
            "{}: {name} ({sizes})",
            humantime::format_rfc3339_seconds(std::time::SystemTime::now())
        );
        chore(&mut shop)?;
    }
    let mut failures = 0;
    for watcher in watchers {
        failures += u8::from(!watcher.finish()?);
    }
    Ok(ExitCode::from(failures))
}
