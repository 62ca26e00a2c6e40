//! Every way of connecting, for `check` and for `verify`.

mod addresses;
mod logins;
mod tls;

use serde_json::Value;

use crate::support::program::{self, Run};
use crate::support::servers::{Server, wait_until};

/// A command line as it is typed, with any variables first.
fn run(subcommand: &str, line: &str) -> Run {
    let words = shlex::split(line).unwrap();
    let is_variable = |word: &&String| word.starts_with(char::is_uppercase) && word.contains('=');
    let variables: Vec<_> = words.iter().take_while(is_variable).collect();
    let mut command = program::command(&subcommand.split(' ').collect::<Vec<_>>());
    command.args(&words[variables.len()..]);
    command.envs(variables.iter().filter_map(|variable| variable.split_once('=')));
    Run::of(command)
}

#[track_caller]
fn check_that(line: &str, is_expected: impl Fn(&Value) -> bool) -> Value {
    let run = run("check --format json --for 2", line);
    assert!(!format!("{run:?}").contains("hunter"), "a password was shown: {run:?}");
    let report = run.json();
    assert!(is_expected(&report), "{line}: {}\n{:#}", run.errors, report["nodes"]);
    report
}

#[track_caller]
fn assert_watches(line: &str, count: usize) -> Value {
    check_that(line, |report| states(report) == vec!["ok"; count])
}

#[track_caller]
fn assert_verifies(line: &str) {
    let run = run("verify round-trips --allow write --for 1s", line);
    // On a busy machine its guard may stop it, but only after it has written its keys.
    assert!(run.status < 2 || run.errors.contains("its keys were removed"), "{line}: {run:?}");
}

#[track_caller]
fn assert_reaches(line: &str, count: usize) {
    assert_watches(line, count);
    assert_verifies(line);
}

#[track_caller]
fn assert_refused(line: &str, words: &str) {
    run("check --for 60", line).assert_refused(3, words);
}

fn states(report: &Value) -> Vec<&str> {
    of_each(report, "nodes", "state")
}

fn of_each<'a>(report: &'a Value, list: &str, field: &str) -> Vec<&'a str> {
    report[list].as_array().unwrap().iter().filter_map(|entry| entry[field].as_str()).collect()
}

#[track_caller]
fn assert_some(report: &Value, list: &str, field: &str, words: &str) {
    let texts = of_each(report, list, field);
    assert!(texts.iter().any(|text| text.contains(words)), "{words} is not in {texts:#?}");
}

fn wait_for_reply(server: &Server, command: &str, words: &str) {
    server.wait_for(command, words).unwrap();
}
