//! Hung and failing applications in Node, Python and Go, as the server and the kernel show them.

mod client_list;
mod network;
mod processes;

use std::process::Command;

use serde_json::Value;

use crate::support::apps::App;
use crate::support::program::{alarms, check};
use crate::support::servers::Server;

struct Scene {
    app: App,
    server: Server,
}

impl Scene {
    fn start(language: fn(&str, &str) -> Command, name: &str) -> Self {
        let server = Server::start(&[]).unwrap();
        Self { app: App::start(language(name, &server.address())), server }
    }

    fn check_server(&self) -> Value {
        check("5s", &[self.server.address()])
    }

    fn check_both(&self) -> Value {
        check("5s", &[self.server.address(), "--pid".to_owned(), self.app.pid()])
    }
}

/// `expected` is `playbook.conclusion`.
#[track_caller]
fn assert_leads<'a>(report: &'a Value, expected: &str, words: &str) -> &'a Value {
    let finding = &report["findings"][0];
    let name = ["playbook", "conclusion"].map(|key| finding[key].as_str().unwrap_or_default());
    let says_it = finding["summary"].as_str().is_some_and(|summary| summary.contains(words));
    let is_alarm = finding["severity"] != "note";
    assert!(name.join(".") == expected && says_it && is_alarm, "{}", summaries(report));
    finding
}

#[track_caller]
fn assert_quiet(report: &Value) {
    assert!(alarms(report).is_empty(), "{}", summaries(report));
}

fn summaries(report: &Value) -> String {
    let findings = report["findings"].as_array().unwrap().iter();
    findings
        .map(|it| format!("{} {}: {}\n", it["severity"], it["playbook"], it["summary"]))
        .collect()
}
