//! The protocol, in both directions, between the console and an agent and between an agent and an
//! application. Whatever is on the other side may be a released version.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError, mpsc};
use std::time::Duration;

use itertools::Itertools;
use rediag::reporter::Reporter;
use serde_json::{Value, json};

use super::{Names, add_fields, assert_kept, closed_port, command_line, contract, lines_of};
use crate::support::agent::Agent;
use crate::support::program::run;
use crate::support::pty::Console;
use crate::support::recording::Unpacked;
use crate::support::servers::wait_until;

const AGENTS_LINES: &str = "protocol/agent-to-console.jsonl";
/// The agent of 0.1.0 discards a whole `allow` whose `consents` has any other. Never add to these.
const FIRST_CONSENTS: [&str; 6] = ["attach", "heap-dump", "monitor", "scan", "values", "write"];
/// The reporter of 0.1.0 closes its socket at any other question. Never add to these.
const FIRST_QUESTIONS: [&str; 4] = ["holders", "lettuce", "libraries", "pools"];

/// Objects may have gained fields, and nothing else may differ.
pub fn has_all_of(present: &Value, released: &Value) -> bool {
    match (present, released) {
        (Value::Object(present), Value::Object(released)) => released
            .iter()
            .all(|(name, value)| present.get(name).is_some_and(|own| has_all_of(own, value))),
        (Value::Array(present), Value::Array(released)) => {
            present.len() == released.len()
                && present.iter().zip(released).all(|(own, value)| has_all_of(own, value))
        }
        _ => present == released,
    }
}

pub fn record_a_released_agent(folder: &Path) -> PathBuf {
    let recording = folder.join("agent.rediag");
    let agent = format!("cat '{}' -", contract(AGENTS_LINES).display());
    let output = format!("--output={}", recording.display());
    let recorded = run(&["record", &closed_port(), "--agent", &agent, "--for=1s", &output]);
    assert!(recording.exists(), "{recorded:?}");
    recording
}

fn parsed(line: &str) -> Value {
    serde_json::from_str(line).unwrap()
}

fn every_consent() -> Vec<String> {
    let names = command_line::names_in_help(&["check"]);
    let values = names.iter().filter_map(|name| name.strip_prefix("rediag check --allow "));
    values.filter(|value| *value != "<>").map(str::to_owned).collect()
}

/// These tests play the application themselves, and a process has only one socket.
fn own_socket() -> (MutexGuard<'static, ()>, String) {
    static TURN: Mutex<()> = Mutex::new(());
    let turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    (turn, format!("/tmp/.rediag_pid{}", std::process::id()))
}

fn add_message(message: &Value, names: &mut Names) {
    add_fields(message, message["type"].as_str().unwrap(), names);
}

#[test]
fn the_console_takes_in_all_that_a_released_agent_says() {
    let folder = tempfile::tempdir().unwrap();
    let records = Unpacked::read(&record_a_released_agent(folder.path())).records();
    for line in lines_of(AGENTS_LINES) {
        let mut messages = records.iter().map(|record| &record["is"]["process"]["message"]);
        assert!(messages.any(|message| has_all_of(message, &parsed(&line))), "{line}");
    }
}

#[test]
fn the_console_asks_in_words_that_a_released_agent_accepts() {
    let folder = tempfile::tempdir().unwrap();
    let heard = folder.path().join("heard");
    fs::write(&heard, "").unwrap();
    // Its output stays open while it listens.
    let agent = format!(
        "grep -v -e lost -e working '{}'; cat 3>&1 >'{}'",
        contract(AGENTS_LINES).display(),
        heard.display()
    );
    let consents = every_consent().join(",");
    let mut console = Console::open(&[&closed_port(), "--agent", &agent, "--allow", &consents]);
    console.wait_for("1 app").press("r");
    let is_asked = || Ok(fs::read_to_string(&heard)?.contains(r#""type":"snapshot""#));
    wait_until("the agent is asked for a snapshot", is_asked).unwrap();
    assert_eq!(console.press("q").exit_status(), 0);

    let requests = fs::read_to_string(&heard).unwrap().lines().map(parsed).collect_vec();
    assert_eq!(requests[0]["type"], "allow");
    for allow in requests.iter().filter(|request| request["type"] == "allow") {
        let consents = allow["consents"].as_array().unwrap().iter();
        let consents = consents.map(|consent| consent.as_str().unwrap()).sorted().collect_vec();
        assert_eq!(consents, FIRST_CONSENTS, "send new consents in a field of their own");
    }
}

#[test]
fn a_reporter_and_its_agent_say_all_that_they_did() {
    let (_turn, socket) = own_socket();
    let reporter = Reporter::start().unwrap();
    reporter.library("redis-rs", "1.0.0");
    let pool = reporter.pool("192.0.2.1:7000", Some(1), Some(Duration::from_secs(1)));
    let _loan = pool.wait(&reporter.caller("holder")).borrowed();
    let _wait = pool.wait(&reporter.caller("waiter"));

    let mut stream = UnixStream::connect(socket).unwrap();
    let mut answers = BufReader::new(stream.try_clone().unwrap()).lines();
    let mut fields = Names::new();
    for question in FIRST_QUESTIONS {
        writeln!(stream, "{}", json!({"type": question})).unwrap();
        add_message(&parsed(&answers.next().unwrap().unwrap()), &mut fields);
    }
    assert_kept("reporter-fields", &fields);

    let mut agent = Agent::attached_to(std::process::id());
    let mut fields = Names::new();
    for kind in ["hello", "libraries", "pools"] {
        add_message(&agent.next(kind), &mut fields);
    }
    let mut usage = agent.next("usage");
    // These depend on the machine, and on the tests that run beside this one.
    usage["connections"] = json!([]);
    usage["throttled_ms"] = Value::Null;
    add_message(&usage, &mut fields);
    agent.ask_for_snapshot();
    add_message(&agent.next("holders"), &mut fields);
    assert_kept("agent-fields", &fields);
}

#[test]
fn the_agent_asks_a_released_reporter_only_what_it_accepts() {
    let (_turn, socket) = own_socket();
    let listener = UnixListener::bind(&socket).unwrap();
    let (questions, asked) = mpsc::channel();
    std::thread::spawn(move || {
        for stream in listener.incoming() {
            answer_as_released(&stream.unwrap(), &questions);
        }
    });
    let mut agent = Agent::attached_to(std::process::id());
    agent.next("pools");
    agent.ask_for_snapshot();
    agent.next("holders");
    agent.next("pools");
    agent.leave();
    fs::remove_file(socket).unwrap();

    let asked: Names = asked.try_iter().collect();
    let is_accepted = |question: &String| FIRST_QUESTIONS.contains(&question.as_str());
    assert!(asked.iter().all(is_accepted) && asked.contains("libraries"), "{asked:?}");
}

fn answer_as_released(mut stream: &UnixStream, questions: &mpsc::Sender<String>) {
    let answers = lines_of(AGENTS_LINES);
    for line in BufReader::new(stream).lines().map_while(Result::ok) {
        let question = parsed(&line)["type"].as_str().unwrap().to_owned();
        let _ = questions.send(question.clone());
        if !FIRST_QUESTIONS.contains(&question.as_str()) {
            return;
        }
        let answer = answers.iter().find(|answer| parsed(answer)["type"] == question).unwrap();
        let _ = writeln!(stream, "{answer}");
    }
}
