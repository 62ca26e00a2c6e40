//! The static binary for arm64, under qemu-user, against real servers and applications.

#[allow(dead_code, unused_imports, reason = "the suite uses the rest")]
#[path = "suite/support/mod.rs"]
mod support;

use std::process::Command;

use serde_json::Value;

use support::apps::{self, App};
use support::inside::tls_server;
use support::program::{Lab, Run, alarms, entry};
use support::servers::Server;

const BINARY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/target/static/rediag-aarch64");

fn check(arguments: &[&str]) -> Value {
    let mut command = Command::new("qemu-aarch64");
    command.args([BINARY, "check", "--format", "json", "--for", "10s"]).args(arguments);
    Run::of(command).json()
}

#[test]
fn it_finds_a_storm_in_a_cluster() {
    let lab = Lab::faulty("topology-storm");
    assert_eq!(alarms(&check(&[&lab.arguments[0]])).first(), Some(&"topology-storm"));
}

#[test]
fn it_scans_a_server_over_tls() {
    let pem = tempfile::NamedTempFile::new().unwrap();
    let server = tls_server(pem.path());
    let report = check(&[&server.address(), "--tls", "--insecure", "--allow", "scan"]);
    assert!(entry(&report, "ruled_out", "big-key").is_some(), "{:#}", report["not_checked"]);
}

#[test]
fn it_says_that_reading_memory_has_not_been_tried_there() {
    let server = Server::start(&[]).unwrap();
    let app = App::start(apps::python_script("threaded.py", "deadlock", &server.address()));
    // The kernel cannot start the emulated binary by itself, as it would have to for `--pid`.
    let agent = format!("qemu-aarch64 {BINARY} agent --pid {}", app.pid());
    let report = check(&[&server.address(), "--agent", &agent, "--allow", "memory"]);
    assert!(report.to_string().contains("tried only on x86-64, and this is aarch64"), "{report:#}");
    assert!(entry(&report, "ruled_out", "pool-deadlock").is_none());
}
