//! What it costs to look inside a large Python or Go process, beside py-spy and pprof, and whether
//! many looks at a healthy one raise a false alarm.
//!
//! With the word `python` or `go`, only that runtime runs; with `holders`, `watching` or `looks`,
//! only that part.

// The benchmark uses only part of what the tests share.
#![allow(dead_code, unused_imports)]

#[path = "../../tests/suite/support/agent.rs"]
mod agent;
#[path = "../../tests/suite/support/apps.rs"]
mod apps;
#[path = "../../tests/suite/support/built.rs"]
mod built;
#[path = "../support/process.rs"]
mod process;
#[path = "../../src/experiments/lab/servers/mod.rs"]
mod servers;

mod go;
mod measure;
mod python;

fn main() {
    let server = servers::Server::start(&[]).unwrap();
    let runtimes = ["python", "go"];
    if is_wanted("python", &runtimes) {
        python::run(&server);
    }
    if is_wanted("go", &runtimes) {
        go::run(&server);
    }
}

fn has_part(part: &str) -> bool {
    is_wanted(part, &["holders", "watching", "looks"])
}

/// It is named, or none of its kind is.
fn is_wanted(word: &str, kind: &[&str]) -> bool {
    let named: Vec<String> = std::env::args().filter(|it| kind.contains(&it.as_str())).collect();
    named.is_empty() || named.iter().any(|it| it == word)
}
