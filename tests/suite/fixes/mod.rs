//! Advice is tested like code: each test stages an incident and runs the very text that is offered.

mod applications;
mod keyspace;
mod logs;
pub mod offered;
mod servers;
mod settings;
mod waits;

use serde_json::Value;

use crate::support::program::entry;
use crate::support::servers::Server;

#[track_caller]
fn finding<'a>(report: &'a Value, playbook: &str) -> &'a Value {
    entry(report, "findings", playbook).unwrap_or_else(|| panic!("{report:#}"))
}

fn info_number(server: &Server, field: &str) -> u64 {
    server.info(field).unwrap()
}

fn key_count(server: &Server) -> u64 {
    server.query("DBSIZE").unwrap()
}
