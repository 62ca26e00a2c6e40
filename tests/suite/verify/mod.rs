//! `rediag verify`, through the real binary.

mod console;
mod libraries;
mod safety;
mod verdicts;

use std::collections::BTreeMap;
use std::io::Read;
use std::process::Stdio;

use serde_json::Value;

use crate::support::program::{self, Run};
use crate::support::servers::{OwnedChild, Server, wait_until};

impl Run {
    #[track_caller]
    fn assert_ended(&self, status: i32, words: &str) {
        assert!(self.status == status && self.errors.contains(words), "{self:?}");
    }
}

/// The arguments follow `rediag verify`, with spaces between.
fn start(arguments: &str) -> OwnedChild {
    let mut command = program::command(&["verify"]);
    command.args(arguments.split(' '));
    command.stdout(Stdio::piped()).stderr(Stdio::piped());
    OwnedChild::spawn(command).unwrap()
}

fn finish(mut child: OwnedChild) -> Run {
    let (mut output, mut errors) = (String::new(), String::new());
    child.stdout.take().unwrap().read_to_string(&mut output).unwrap();
    child.stderr.take().unwrap().read_to_string(&mut errors).unwrap();
    Run { status: child.wait().unwrap().code().unwrap(), output, errors }
}

fn verify(arguments: &str) -> Run {
    finish(start(arguments))
}

fn key_count(servers: &[Server]) -> u64 {
    servers.iter().map(|server| server.query::<u64>("DBSIZE").unwrap()).sum()
}

/// Calls by command, summed over the servers. Before 7.0 all of CLUSTER has one name.
fn calls(servers: &[Server]) -> BTreeMap<String, f64> {
    let mut calls = BTreeMap::new();
    for server in servers {
        for line in server.query::<String>("INFO commandstats").unwrap().lines() {
            let Some((name, rest)) = line.split_once(":calls=") else { continue };
            let count: f64 = rest.split(',').next().unwrap().parse().unwrap();
            *calls.entry(name.replace("cmdstat_", "")).or_default() += count;
        }
    }
    calls
}

/// A run that would go on for minutes, caught once its rounds have begun.
fn start_long_run(server: &Server) -> OwnedChild {
    let gets = || calls(std::slice::from_ref(server)).get("get").copied().unwrap_or(0.0);
    let before = gets();
    let mut child = start(&format!("round-trips {} --allow write --for 5m", server.address()));
    wait_until("the rounds begin", || Ok(gets() > before + 200.0 || child.try_wait()?.is_some()))
        .unwrap();
    child
}
