//! Which processes are watched, and to which application each belongs.

use schemars::JsonSchema;
use serde::Serialize;

use super::libraries::{self, Libraries};
use crate::analysis::history::History;
use crate::analysis::history::process::ProcessHistory;

#[derive(Serialize, JsonSchema)]
pub struct Process {
    /// Tells processes apart: `pid 4242`, `agent 1`.
    pub source: String,
    /// Its script, jar or binary. The processes of one name are one application.
    pub application: String,
    pub pid: Option<u32>,
    /// Its pid, if it was watched with `--pid`, and so runs on the same host as rediag.
    pub local_pid: Option<u32>,
    pub host: Option<String>,
    /// Such as `JVM 17.0.9`; none for a process that is seen only from outside.
    pub runtime: Option<String>,
    /// The client libraries of this process alone.
    pub libraries: Libraries,
}

/// None that is lost.
pub fn of(history: &History) -> Vec<Process> {
    let live = history.processes.iter().filter(|(_, process)| process.lost.is_none());
    live.map(|(source, process)| Process {
        source: source.clone(),
        application: application_name(source, process).to_owned(),
        pid: process.identity.pid,
        local_pid: source.strip_prefix("pid ").and_then(|pid| pid.parse().ok()),
        host: process.identity.host.clone(),
        runtime: process.identity.runtime.clone(),
        libraries: libraries::of([process]),
    })
    .collect()
}

pub fn application_name<'a>(source: &'a str, process: &'a ProcessHistory) -> &'a str {
    if process.identity.name.is_empty() { source } else { &process.identity.name }
}
