//! The fixes for memory and for what is stored.

mod big_key;
mod cached_errors;
mod eviction;
mod expiry_stall;
mod hot_key;
mod lost_keys;
mod out_of_memory;
mod slow_subscriber;
mod stream_backlog;

use redis::Connection;
use serde_json::Value;

use super::offered::Offered;
use super::{finding, info_number, key_count};
use crate::support::program::{check, check_during, entry, run, wait_for_samples};
use crate::support::servers::{Server, wait_until};

/// Checks the server, and does something to it between two samples and `samples_after` more.
fn check_while(server: &Server, samples_after: u64, options: &[&str], act: impl FnOnce()) -> Value {
    check_during(&[&[server.address().as_str()], options].concat(), || {
        wait_for_samples(server, 2);
        act();
        wait_for_samples(server, samples_after);
    })
}

/// Runs a fix that is a `rediag check`, and returns its report.
#[track_caller]
fn follow(fix: &Offered) -> Value {
    let words = shlex::split(fix.copy.as_ref().unwrap()).unwrap();
    assert_eq!(words[0], "rediag");
    run(&[&words[1..], &["--format".to_owned(), "json".to_owned()]].concat()).json()
}

#[track_caller]
fn assert_says(text: &Value, words: &str) {
    assert!(text.to_string().contains(words), "no {words:?} in {text:#}");
}

/// No fix in the whole report may be a command that removes keys, or lets the node remove them.
#[track_caller]
fn assert_nothing_removes_data(report: &Value) {
    let harmful = ["UNLINK", " DEL ", "TRIM", "EXPIRE ", "FLUSH", "maxmemory-policy"];
    let findings = report["findings"].as_array().unwrap().iter();
    for fix in findings.flat_map(|finding| finding["fixes"].as_array().unwrap()) {
        let copy = fix["copy"].as_str().unwrap_or("");
        assert!(!harmful.iter().any(|word| copy.contains(word)), "{fix:#}");
    }
}

/// Stores values of 2 KB, a few at a time, until `count` have been tried.
fn fill(server: &Server, prefix: &str, count: usize, ttl: Option<u64>) {
    let mut connection = server.connect().unwrap();
    let value = "x".repeat(2000);
    for batch in 0..count / 20 {
        let mut writes = redis::pipe();
        for number in batch * 20..(batch + 1) * 20 {
            writes.cmd("SET").arg(format!("{prefix}{number}")).arg(&value);
            writes.arg(ttl.map(|seconds| ("EX", seconds)));
        }
        // A node that cannot evict refuses the last of them.
        let _ = writes.exec(&mut connection);
    }
}

/// A client that sends one command and never reads the reply, with its id.
fn deaf_client(server: &Server, command: &redis::Cmd) -> (Connection, u64) {
    let mut connection = server.connect().unwrap();
    let id = redis::cmd("CLIENT").arg("ID").query(&mut connection).unwrap();
    connection.send_packed_command(&command.get_packed_command()).unwrap();
    wait_until("its reply is piling up", || {
        let line: String = server.query(&format!("CLIENT LIST ID {id}"))?;
        Ok(!line.contains(" omem=0 "))
    })
    .unwrap();
    (connection, id)
}

fn is_connected(server: &Server, id: u64) -> bool {
    !server.query::<String>(&format!("CLIENT LIST ID {id}")).unwrap().is_empty()
}

fn mget(key: &str, times: usize) -> redis::Cmd {
    redis::cmd("MGET").arg(vec![key; times]).clone()
}
