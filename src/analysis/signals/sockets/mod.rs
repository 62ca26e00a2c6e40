//! What the kernel shows of each process's talk with the servers, joined with CLIENT LIST.

mod link;
mod pace;
#[cfg(test)]
mod tests;

use std::cmp::Reverse;
use std::sync::Arc;
use std::time::Duration;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::Serialize;

use super::connections::libraries_of;
use super::processes::application_name;
use crate::analysis::history::process::ProcessHistory;
use crate::analysis::history::{History, Timed};
use crate::evidence::process::Usage;

const SPAN: Duration = Duration::from_secs(10);
/// Two readings can catch two different waits.
pub const LEAST_READINGS: usize = 3;

type Reading = Timed<Arc<Usage>>;

#[derive(Serialize, JsonSchema)]
pub struct Sockets {
    pub source: String,
    pub name: String,
    pub pid: Option<u32>,
    /// `node`, `python`, `ruby`, `php` and the like; none for a compiled program or a JVM.
    pub interpreter: Option<String>,
    /// The client libraries that it is known to have, named as in `connections`.
    pub libraries: Vec<&'static str>,
    /// How many seconds the rates and shares cover: up to about 10.
    pub seconds: f64,
    /// Why only queues and states are known of its sockets, and no times or counts.
    pub limited_by: Option<String>,
    /// Its connections to each peer that may be a server, most first.
    pub links: Vec<link::Link>,
    /// Since it sent to or heard from any of them; none if that is not known.
    pub silent_seconds: Option<f64>,
    /// Its own callers that have waited for a first answer, or to be accepted, for seconds.
    pub waiting_callers: u64,
    #[serde(flatten)]
    pub pace: pace::Pace,
}

/// Of the live processes whose sockets have been read a few times.
pub fn of(history: &History) -> Vec<Sockets> {
    let live = history.processes.iter().filter(|(_, process)| process.lost.is_none());
    live.filter_map(|(source, process)| of_process(history, source, process)).collect()
}

fn of_process(history: &History, source: &str, process: &ProcessHistory) -> Option<Sockets> {
    let readings = recent_readings(process)?;
    let latest = readings.last()?;
    let peers = readings.iter().rev().take(LEAST_READINGS).flat_map(|it| &it.value.sockets);
    let peers = peers.unique_by(|it| &it.peer);
    let links = peers.filter_map(|peer| link::of(history, peer, &readings));
    let links = links.sorted_by_key(|link| Reverse(link.connections)).collect_vec();
    let told = links.iter().flat_map(|link| &link.told_libraries).map(String::as_str);
    let silences: Option<Vec<f64>> = links.iter().map(|link| link.silent_seconds).collect();
    let lately = readings.iter().rev().take(LEAST_READINGS);
    Some(Sockets {
        source: source.to_owned(),
        name: application_name(source, process).to_owned(),
        pid: process.identity.pid,
        interpreter: process.identity.interpreter.clone(),
        libraries: libraries_of(told, [process].into_iter()),
        seconds: seconds_of(&readings),
        limited_by: latest.value.socket_problem.clone(),
        silent_seconds: silences.and_then(|all| all.into_iter().reduce(f64::min)),
        waiting_callers: lately.map(|it| it.value.waiting_callers.unwrap_or(0)).min()?,
        pace: pace::of(&readings),
        links,
    })
}

/// Oldest first. An agent on a crowded host reads seldom, so they may go back further than the span.
fn recent_readings(process: &ProcessHistory) -> Option<Vec<&Reading>> {
    let latest = process.usage.back().filter(|it| it.value.has_sockets())?;
    let within_span = process.usage.iter().filter(|it| it.at >= latest.at - SPAN).count();
    let first = process.usage.len().checked_sub(within_span.max(LEAST_READINGS))?;
    Some(process.usage.range(first..).collect())
}

fn seconds_of(readings: &[&Reading]) -> f64 {
    readings[readings.len() - 1].at.seconds_since(readings[0].at)
}
