//! `--via` and `--on`: every connected process on many hosts.

mod containers;
mod pauses;
mod refusals;
mod ssh;

use std::process::Command;

use serde_json::Value;

/// A client that opens so many connections, uses the last, and ends with its input.
fn client(address: &str, connections: usize) -> Command {
    let script = format!(
        "for ((i = 0; i < {connections}; i++)); do exec {{link}}<>/dev/tcp/{}; done
         echo ready
         while read -rt 0.2; (($? > 128)); do echo PING >&$link; read -r <&$link; done",
        address.replace(':', "/")
    );
    let mut command = Command::new("bash");
    command.args(["-c", &script]);
    command
}

/// The host of each process in the report.
fn hosts_of_processes(report: &Value) -> Vec<&str> {
    let processes = report["processes"].as_array().unwrap().iter();
    processes.map(|process| process["host"].as_str().unwrap()).collect()
}

#[track_caller]
fn assert_unread(report: &Value, host: &str, words: &str) {
    let unread = report["unread"].as_array().unwrap();
    let reason = unread.iter().find(|it| it["source"] == host).and_then(|it| it["reason"].as_str());
    assert!(reason.is_some_and(|it| it.contains(words)), "{host}: {words}: {}", report["unread"]);
}
