//! The fixes for availability, persistence, connections and commands.

mod connections;
mod failover;
mod hygiene;
mod persistence;
mod reaching;
mod refusals;
mod resync;
mod scripts;
mod slots;
mod slow_commands;
mod stalls;

use std::process::{Command, Stdio};

use regex::Regex;
use serde_json::Value;

use super::offered::{Offered, setting, shell};
use super::{finding, info_number, key_count};
use crate::support::program::{alarms, check, entry, run};
use crate::support::servers::{Fleet, OwnedChild, Server, wait_until};

/// Long enough for the playbooks that want to see a fault last.
const SPAN: &str = "4s";

fn look_at(server: &Server) -> Value {
    check(SPAN, &[server.address()])
}

/// For a fault whose real size takes gigabytes: the built-in playbook, with other thresholds.
fn look_with_limits(server: &Server, playbook: &str, limits: &[(&str, f64)]) -> Value {
    let mut text = run(&["playbooks", "show", playbook]).output;
    for (name, value) in limits {
        let limit = Regex::new(&format!(r"(?m)^{name} = \{{ value = [\d.]+,")).unwrap();
        assert!(limit.is_match(&text), "{playbook} has no limit called {name}");
        text = limit.replace(&text, format!("{name} = {{ value = {value},")).into_owned();
    }
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join(format!("{playbook}.toml")), text).unwrap();
    check(SPAN, &[&server.address(), "--playbook-dir", folder.path().to_str().unwrap()])
}

#[track_caller]
fn assert_over(server: &Server, playbook: &str) {
    let report = look_at(server);
    assert!(!alarms(&report).contains(&playbook), "{:#}", report["findings"]);
}

/// The fix has nothing to copy, and says these words.
#[track_caller]
fn assert_only_says(fix: &Offered, words: &str) {
    assert!(fix.copy.is_none() && fix.words.contains(words), "{fix:?}");
}

#[track_caller]
fn assert_not_offered(report: &Value, name: &str) {
    let fix = Offered::find(report, name);
    assert!(fix.is_none(), "{fix:?}");
}

#[track_caller]
fn wait_for(server: &Server, command: &str, words: &str) {
    let has_them = || Ok(server.query::<String>(command).is_ok_and(|it| it.contains(words)));
    wait_until(&format!("{command} has {words}"), has_them).unwrap();
}

fn fill(server: &Server, prefix: &str, count: u64, bytes: usize) {
    let mut batch = redis::pipe();
    for number in 0..count {
        batch.set(format!("{prefix}{number}"), vec![b'x'; bytes]).ignore();
    }
    batch.exec(&mut server.connect().unwrap()).unwrap();
}

/// redis-cli sends the command again and again, with a pause between, until this is dropped.
fn repeating(server: &Server, pause_seconds: &str, words: &[&str]) -> OwnedChild {
    let mut command = Command::new("redis-cli");
    command.args(["-p", &server.port().to_string(), "-r", "-1", "-i", pause_seconds]).args(words);
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    OwnedChild::spawn(command).unwrap()
}

/// Does something again and again on a thread, with a pause between, until this is dropped.
fn looping(pause_ms: u64, mut work: impl FnMut() + Send + 'static) -> std::sync::mpsc::Sender<()> {
    let (running, stopped) = std::sync::mpsc::channel();
    let pause = std::time::Duration::from_millis(pause_ms);
    std::thread::spawn(move || {
        while stopped.recv_timeout(pause) == Err(std::sync::mpsc::RecvTimeoutError::Timeout) {
            work();
        }
    });
    running
}

/// The setting, if this version of the server has it.
fn if_known(setting: &str) -> &str {
    Server::start(&[setting]).map_or("", |_| setting)
}
