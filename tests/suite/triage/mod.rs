//! The servers' playbooks on real servers, staged otherwise than in the lab.

mod faults;
mod pastes;
mod quiet;
mod stories;

use std::process::{Command, Stdio};

use serde_json::Value;

use crate::support::program::{check_that, entry};
use crate::support::servers::{OwnedChild, Server};

/// The report of one check, in which the playbook must come to the conclusion.
#[track_caller]
fn concluded(arguments: &[String], playbook: &str, conclusion: &str) -> Value {
    check_that("6s", arguments, |report| {
        entry(report, "findings", playbook).is_some_and(|it| it["conclusion"] == conclusion)
    })
}

/// redis-cli sends the command again and again, with a pause between, until this is dropped.
fn repeating(server: &Server, pause_seconds: &str, command: &str) -> OwnedChild {
    let options = format!("-r -1 -i {pause_seconds} {command}");
    client("redis-cli", server, &options)
}

fn client(program: &str, server: &Server, options: &str) -> OwnedChild {
    let mut command = Command::new(program);
    command.args(["-p", &server.port().to_string()]).args(options.split(' '));
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    OwnedChild::spawn(command).unwrap()
}

/// From 7.0 on, DEBUG must be enabled, and before it the setting does not exist.
fn debug_settings() -> Vec<&'static str> {
    let setting = "enable-debug-command yes";
    Server::start(&[setting]).map_or(Vec::new(), |_| vec![setting])
}
