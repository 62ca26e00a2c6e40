//! Running the real binary, and reading what it printed.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use rustix::process::Signal;
use serde_json::Value;

use super::servers::{OwnedChild, Server, wait_until};

/// `tests/ship.sh` names another binary to try.
pub const REDIAG: &str = match option_env!("REDIAG_UNDER_TEST") {
    Some(path) => path,
    None => env!("CARGO_BIN_EXE_rediag"),
};

/// Kept from the passwords and the recordings of whoever runs the tests.
pub fn command<Word: AsRef<str>>(arguments: &[Word]) -> Command {
    let mut command = Command::new(REDIAG);
    command.args(arguments.iter().map(Word::as_ref)).stdin(Stdio::null());
    command.env_remove("REDISCLI_AUTH").env_remove("VALKEYCLI_AUTH");
    command.env("XDG_STATE_HOME", concat!(env!("CARGO_TARGET_TMPDIR"), "/state"));
    command
}

#[derive(Debug)]
pub struct Run {
    pub status: i32,
    pub output: String,
    pub errors: String,
}

pub fn run<Word: AsRef<str>>(arguments: &[Word]) -> Run {
    Run::of(command(arguments))
}

impl Run {
    pub fn of(mut command: Command) -> Self {
        let finished = command.output().unwrap();
        let run = Self {
            status: finished.status.code().expect("rediag should exit by itself"),
            output: String::from_utf8(finished.stdout).unwrap(),
            errors: String::from_utf8(finished.stderr).unwrap(),
        };
        assert!(!run.output.contains("playbook is faulty"), "{}", run.output);
        run
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.output).unwrap_or_else(|_| panic!("not JSON: {self:?}"))
    }

    /// Checks that it failed with `status` and said one line, which has `words` in it.
    #[track_caller]
    pub fn assert_refused(&self, status: i32, words: &str) {
        let is_one_line = self.errors.lines().count() == 1;
        assert!(self.status == status && is_one_line && self.errors.contains(words), "{self:?}");
    }
}

/// The JSON report of `rediag check`, having checked that the exit status agrees with it.
pub fn check<Word: AsRef<str>>(span: &str, arguments: &[Word]) -> Value {
    let mut command = command(&["check", "--format", "json", "--for", span]);
    command.args(arguments.iter().map(Word::as_ref));
    report_of(command)
}

/// The JSON report of `rediag report`, having checked that the exit status agrees with it.
pub fn report(files: &[impl AsRef<std::path::Path>]) -> Value {
    let mut command = command(&["report", "--format", "json"]);
    command.args(files.iter().map(AsRef::as_ref));
    report_of(command)
}

/// The JSON report of a check that is interrupted when `meanwhile` returns.
pub fn check_during<Word: AsRef<str>>(arguments: &[Word], meanwhile: impl FnOnce()) -> Value {
    let mut command = command(&["check", "--format", "json", "--for", "10m"]);
    command.args(arguments.iter().map(Word::as_ref)).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = OwnedChild::spawn(command).unwrap();
    meanwhile();
    child.signal(Signal::INT).unwrap();
    let output = std::io::read_to_string(child.stdout.take().unwrap()).unwrap();
    let errors = std::io::read_to_string(child.stderr.take().unwrap()).unwrap();
    let status = child.wait().unwrap().code().expect("rediag should catch the interruption");
    report_in(Run { status, output, errors })
}

/// Waits until a running rediag has sampled the server so many more times.
pub fn wait_for_samples(server: &Server, samples: u64) {
    wait_for_samples_over(&mut server.connect().unwrap(), samples);
}

pub fn wait_for_samples_over(connection: &mut redis::Connection, samples: u64) {
    let mut own_calls = 0;
    let mut calls_of_others = || {
        let stats: String = redis::cmd("INFO").arg("commandstats").query(connection)?;
        let count = stats.split("cmdstat_info:calls=").nth(1).and_then(|it| it.split(',').next());
        let of_others = count.unwrap_or("0").parse::<u64>()? - own_calls;
        own_calls += 1;
        anyhow::Ok(of_others)
    };
    let goal = calls_of_others().unwrap() + samples;
    wait_until("rediag has taken its samples", || Ok(calls_of_others()? >= goal)).unwrap();
}

fn report_of(command: Command) -> Value {
    report_in(Run::of(command))
}

fn report_in(run: Run) -> Value {
    let report = run.json();
    assert_eq!(run.status, exit_status_for(&report), "{run:?}");
    report
}

fn exit_status_for(report: &Value) -> i32 {
    if !alarms(report).is_empty() {
        return 1;
    }
    let has_unread = report["unread"].as_array().is_some_and(|unread| !unread.is_empty());
    if has_unread { 3 } else { 0 }
}

/// Diagnoses once, and shows the report unless it is as expected. Stage the fault first.
#[track_caller]
pub fn check_that<Word: AsRef<str>>(
    span: &str,
    arguments: &[Word],
    is_expected: impl Fn(&Value) -> bool,
) -> Value {
    let report = check(span, arguments);
    let parts = ["findings", "ruled_out", "not_checked", "nodes", "processes"];
    assert!(
        is_expected(&report),
        "{}",
        parts.map(|part| format!("{part}: {}", report[part])).join("\n")
    );
    report
}

/// The playbooks of the findings above a note, in order.
pub fn alarms(report: &Value) -> Vec<&str> {
    let findings = report["findings"].as_array().unwrap().iter();
    let alarming = findings.filter(|finding| finding["severity"] != "note");
    alarming.map(|finding| finding["playbook"].as_str().unwrap()).collect()
}

/// The entry for a playbook in `findings`, `ruled_out` or `not_checked`.
pub fn entry<'a>(report: &'a Value, list: &str, playbook: &str) -> Option<&'a Value> {
    report[list].as_array().unwrap().iter().find(|entry| entry["playbook"] == playbook)
}

/// A running `rediag lab`.
pub struct Lab {
    pub child: OwnedChild,
    /// What it said to give to `rediag`; the first is the address.
    pub arguments: Vec<String>,
}

impl Lab {
    pub fn faulty(playbook: &str) -> Self {
        Self::start(&["lab", playbook])
    }

    pub fn fixed(playbook: &str) -> Self {
        Self::start(&["lab", playbook, "--fixed"])
    }

    fn start(arguments: &[&str]) -> Self {
        let mut command = command(arguments);
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = OwnedChild::spawn(command).unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
        let Some(arguments) = lines.find_map(|line| shlex::split(line.strip_prefix("  rediag ")?))
        else {
            panic!("{}", std::io::read_to_string(child.stderr.take().unwrap()).unwrap());
        };
        Self { child, arguments }
    }
}

impl Drop for Lab {
    /// Asked politely, it removes its folders too.
    fn drop(&mut self) {
        if matches!(self.child.try_wait(), Ok(None)) && self.child.signal(Signal::TERM).is_ok() {
            let _ = self.child.wait();
        }
    }
}
