//! The applications' part of the report.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde::Serialize;

use super::waits::Waits;
use crate::analysis::diagnosis::Diagnosis;
use crate::analysis::history::process::ProcessHistory;
use crate::analysis::signals::pools::groups::HolderIndex;
use crate::analysis::signals::pools::{Application, Pool, PoolState};
use crate::evidence::process::{Library, Usage};

#[derive(Serialize)]
pub struct ReportedProcess {
    pub source: String,
    pub pid: Option<u32>,
    pub host: Option<String>,
    pub name: String,
    pub runtime: Option<String>,
    /// Why its agent is gone; the rest is then as last seen.
    pub lost: Option<String>,
    /// What could not be read, and why.
    pub unavailable: BTreeMap<String, String>,
    pub libraries: Option<Vec<Library>>,
    pub usage: Option<Usage>,
    /// Threads that wait for a connection; none if neither pools nor threads were read.
    pub waiting: Option<u64>,
    pub call_site: Option<String>,
    pub pools: Vec<ReportedPool>,
    /// At their worst moment.
    pub waits: Option<Waits>,
    /// How long looking for the holders paused it.
    pub pause_ms: Option<f64>,
}

/// The lists of threads are from the last look for holders, and none if there was no look.
#[derive(Serialize)]
pub struct ReportedPool {
    pub node: Option<String>,
    pub max: Option<u64>,
    pub in_use: u64,
    pub waiters: u64,
    pub wait_limit_ms: Option<u64>,
    pub state: PoolState,
    pub waiting: Option<Vec<String>>,
    /// One name for each connection that exactly one thread reaches.
    pub holding: Option<Vec<String>>,
    /// For each connection that several threads reach, those threads.
    pub ambiguous: Option<Vec<Vec<String>>>,
    /// How many connections no thread reaches.
    pub unheld: Option<usize>,
}

pub fn of(diagnosis: &Diagnosis) -> Vec<ReportedProcess> {
    let history = &diagnosis.history;
    history
        .processes
        .iter()
        .map(|(source, process)| ReportedProcess::of(diagnosis, source, process))
        .collect()
}

impl ReportedProcess {
    fn of(diagnosis: &Diagnosis, source: &str, process: &ProcessHistory) -> Self {
        let history = &diagnosis.history;
        let application = Application::of(history, source, process);
        let holder_index = application.holder_index();
        let identity = process.identity.clone();
        let knows_waiters = !process.dumps.is_empty() || !process.pools.is_empty();
        Self {
            source: source.to_owned(),
            pid: identity.pid,
            host: identity.host,
            name: identity.name,
            runtime: identity.runtime,
            lost: process.lost.clone(),
            unavailable: process.unavailable.clone(),
            libraries: process.libraries.clone(),
            usage: process.usage.back().map(|usage| Usage::clone(&usage.value)),
            waiting: knows_waiters.then_some(application.waiting),
            call_site: application.call_site.clone(),
            pools: application
                .pools
                .iter()
                .map(|pool| ReportedPool::of(pool, holder_index.as_ref()))
                .collect(),
            waits: diagnosis.worst_waits.of(source).map(Waits::at),
            pause_ms: application.holders.as_ref().and_then(|holders| holders.pause_ms),
        }
    }
}

impl ReportedPool {
    fn of(pool: &Pool, holder_index: Option<&HolderIndex>) -> Self {
        let seen = holder_index.zip(pool.place);
        Self {
            node: pool.address.clone(),
            max: pool.max,
            in_use: pool.in_use,
            waiters: pool.waiters,
            wait_limit_ms: pool.wait_limit_ms,
            state: pool.fate,
            waiting: seen.map(|(index, place)| names(index, index.waiters(place).iter().copied())),
            holding: seen.map(|(index, place)| names(index, index.sole_holders(place))),
            ambiguous: seen.map(|(index, place)| candidates_of_contested_holds(index, place)),
            unheld: pool.connections.as_ref().map(|connections| connections.unheld),
        }
    }
}

fn names(index: &HolderIndex, units: impl Iterator<Item = u64>) -> Vec<String> {
    units.map(|unit| index.name(unit)).sorted().collect()
}

fn candidates_of_contested_holds(index: &HolderIndex, place: usize) -> Vec<Vec<String>> {
    let contested = index.holds(place).iter().filter(|hold| hold.units.len() > 1);
    contested.map(|hold| names(index, hold.units.iter().copied())).collect()
}
