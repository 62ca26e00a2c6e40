//! What looking costs the servers and rediag itself: on one node, on many, and while they fail.
//!
//! With `cost`, `real`, `played`, `keys`, `scan` or `sockets`, only that part runs. `soak [MINUTES]` runs
//! only if named.

// The benchmark uses only part of what the tests share.
#![allow(dead_code, unused_imports)]

#[path = "../support/key_times.rs"]
mod key_times;
#[path = "../support/process.rs"]
mod process;
#[path = "../../tests/suite/support/program.rs"]
mod program;
#[path = "../../tests/suite/support/pty.rs"]
mod pty;
#[path = "../../tests/suite/support/relay.rs"]
mod relay;
#[path = "../../src/experiments/lab/servers/mod.rs"]
mod servers;

mod cost;
mod faults;
mod playback;
mod scale;
mod scan;
mod sockets;

use std::time::Duration;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

fn main() {
    let maximum = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }).unwrap();
    let words: Vec<String> = std::env::args().skip(1).filter(|it| !it.starts_with('-')).collect();
    if words.first().is_some_and(|word| word == "soak") {
        let minutes = words.get(1).map_or(60, |word| word.parse().expect("a number of minutes"));
        return faults::soak(Duration::from_mins(minutes));
    }
    let parts: [(&str, fn()); 6] = [
        ("cost", cost::run),
        ("real", scale::real),
        ("played", scale::played),
        ("keys", faults::keys),
        ("scan", scan::run),
        ("sockets", sockets::run),
    ];
    for (name, part) in parts {
        if words.is_empty() || words.iter().any(|word| word == name) {
            part();
        }
    }
}
