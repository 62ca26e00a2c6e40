//! The Jedis pool applications, and their own record of who holds and awaits what.
//!
//! `Settings.java` in `tests/apps/pools-workload` lists the modes and the other properties.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;

use super::java::JavaApp;
use super::servers::{Fleet, wait_until};

/// A pipeline helper on Jedis 2.9.0 and commons-pool2 2.4.2.
pub const OLDEST_JEDIS: &str = "pools-jedis-2.9";
/// The stock `ClusterPipeline`.
pub const NEWEST_JEDIS: &str = "pools-jedis-newest";

#[derive(Debug, Deserialize)]
pub struct Ledger {
    pub requests: u64,
    /// How many threads wait on a pool that is full.
    pub parked: usize,
    /// Every thread does.
    pub settled: bool,
    /// By node address.
    pub pools: BTreeMap<String, LedgerPool>,
}

#[derive(Debug, Deserialize)]
pub struct LedgerPool {
    pub waiting: BTreeSet<String>,
    pub holding: BTreeSet<String>,
    pub leaked: usize,
}

/// With no options, 400 threads deadlock on pools of 20.
pub fn start(module: &str, cluster: &Fleet, options: &[&str]) -> JavaApp {
    JavaApp::start(module, &[options, &[&port_option(cluster)]].concat())
}

pub fn port_option(cluster: &Fleet) -> String {
    format!("-Dport={}", cluster.servers[0].port())
}

pub fn ledger(app: &mut JavaApp) -> Ledger {
    app.ask("ledger")
}

pub fn ledger_when(app: &mut JavaApp, condition: impl Fn(&Ledger) -> bool) -> Ledger {
    let mut latest = ledger(app);
    let reached = wait_until("the application is in its incident", || {
        latest = ledger(app);
        Ok(condition(&latest))
    });
    reached.unwrap_or_else(|error| panic!("{error}: {latest:?}"));
    latest
}

/// Waits until every thread is stuck.
pub fn settled_ledger(app: &mut JavaApp) -> Ledger {
    ledger_when(app, |ledger| ledger.settled)
}
