//! `record` with nobody watching: its lines, its command, and the stalls between its samples.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use rustix::process::Signal;
use serde_json::Value;

use crate::support::apps::{self, App};
use crate::support::program::{
    REDIAG, Run, check_during, command, entry, report, run, wait_for_samples, wait_for_samples_over,
};
use crate::support::pty::Console;
use crate::support::servers::{OwnedChild, Server, wait_until};
use crate::support::versions::is_before_7;

const STALLS: usize = 3;

#[test]
fn stalls_between_the_samples_are_announced_counted_drawn_and_replayed() {
    let server = Server::start(&[]).unwrap();
    let at = |name: &str| server.folder().join(name).display().to_string();
    let (recording, told) = (at("night.rediag"), at("told"));
    // It does not end while the test runs, so the recording goes on only if it is not waited for.
    let hook = format!("cat >>{told}; while [ -e {told} ]; do sleep 1; done");
    let mut record = command(&["record", &server.address(), "-o", &recording, "--format", "json"]);
    record.args(["--on-finding", &hook]).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut recorder = OwnedChild::spawn(record).unwrap();
    let lines = BufReader::new(recorder.stdout.take().unwrap()).lines();
    let mut news = lines.map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());

    // A new connection for each pause would coincide with the stalls too.
    let mut backup = server.connect().unwrap();
    for _ in 0..STALLS {
        wait_for_samples_over(&mut backup, 3);
        redis::cmd("CLIENT").arg("PAUSE").arg(300).exec(&mut backup).unwrap();
    }
    let warning = news.find(|it| it["severity"] == "warning").unwrap();
    assert_eq!(warning["playbook"], "node-stall");
    assert!(["began", "worsened"].contains(&warning["event"].as_str().unwrap()));
    let end = news.find(|it| it["event"] == "ended").unwrap();
    let has_heard_the_end = || Ok(std::fs::read_to_string(&told)?.contains(&end.to_string()));
    wait_until("the command has been given the end", has_heard_the_end).unwrap();
    recorder.signal(Signal::INT).unwrap();
    assert!(recorder.wait().unwrap().success());

    let report = report(&[&recording]);
    let finding = &report["findings"][0];
    assert!(finding["occurrences"].as_array().unwrap().len() >= STALLS, "{finding:#}");
    let named = if is_before_7(&server) { "CLIENT" } else { "CLIENT PAUSE" };
    assert_eq!(finding["recurrence"]["coincides_with"], serde_json::json!([named]));
    let summary = report["summary"].to_string();
    assert!(!summary.contains("or earlier") && !summary.contains("still going"), "{summary}");

    let html = run(&["report", &recording, "--format", "html"]).output;
    let (opening, _) = html.split_once("<h2>").unwrap();
    assert!(opening.contains("waited for any node") && opening.contains(r#"class="occurrence""#));
    let markdown = run(&["report", &recording, "--format", "markdown"]).output;
    let (body, appendix) = markdown.split_once("<details>").unwrap();
    // With no tool to name, it has a fix more.
    let most_lines = if is_before_7(&server) { 80 } else { 70 };
    assert!(body.lines().count() < most_lines && appendix.contains("## Ruled out"), "{body}");

    let mut console = Console::open(&["replay", &recording]);
    console.wait_for("stalls for up to").wait_for("!");
    console.press("n").press("the backup ran\r").wait_for("Added to the timeline");
    assert_eq!(console.press("q").exit_status(), 0);
    assert!(run(&["report", &recording]).output.contains("the backup ran"));
}

#[test]
fn the_stops_of_one_instance_are_counted_and_timed() {
    let server = Server::start(&[]).unwrap();
    let instances = [(); 2].map(|()| App::start(apps::node("steady", &server.address())));
    let [well, sick] = instances.each_ref().map(App::pid);
    let report = check_during(&[&server.address(), "--pid", &well, "--pid", &sick], || {
        for _ in 0..STALLS {
            wait_for_samples(&server, 4);
            instances[1].child.signal(Signal::STOP).unwrap();
            wait_for_samples(&server, 3);
            instances[1].child.signal(Signal::CONT).unwrap();
        }
        wait_for_samples(&server, 4);
    });
    let recurrence = &entry(&report, "findings", "client-starved").unwrap()["recurrence"];
    assert!(recurrence["times"] == STALLS && recurrence["are_stalls"] == true, "{recurrence}");
    assert!(report["summary"][1].as_str().unwrap().contains(&sick), "{}", report["summary"]);
}

#[test]
fn a_finding_on_the_server_has_the_applications_stacks_taken_at_once() {
    let server = Server::start(&[]).unwrap();
    let app = App::start(apps::python("steady", &server.address()));
    let at = |name: &str| server.folder().join(name).display().to_string();
    let (asked, recording) = (at("asked"), at("night.rediag"));
    let agent = format!("tee {asked} | {REDIAG} agent --pid {}", app.pid());
    let mut record = command(&["record", &server.address(), "-o", &recording, "--agent", &agent]);
    record.args(["--allow", "memory"]).stdout(Stdio::null()).stderr(Stdio::null());
    let _recorder = OwnedChild::spawn(record).unwrap();
    let was_asked = || Ok(std::fs::read_to_string(&asked)?.contains(r#""type":"snapshot""#));

    wait_for_samples(&server, 3);
    assert!(!was_asked().unwrap());
    server.run("CONFIG SET maxclients 2").unwrap();
    wait_until("the agent has been asked for its stacks", was_asked).unwrap();
}

#[test]
fn a_process_that_cannot_be_read_is_mentioned_while_recording_and_in_the_list() {
    let server = Server::start(&[]).unwrap();
    let mut record = command(&["record", &server.address(), "--pid", "99999999"]);
    record.env("XDG_STATE_HOME", server.folder()).stdout(Stdio::null()).stderr(Stdio::piped());
    let mut recorder = OwnedChild::spawn(record).unwrap();
    let mut lines = BufReader::new(recorder.stderr.take().unwrap()).lines().map(Result::unwrap);
    let told = lines.nth(1).unwrap();
    assert!(told.contains("cannot be read: there is no process 99999999"), "{told}");
    recorder.signal(Signal::INT).unwrap();
    assert_eq!(lines.filter(|line| line.contains("cannot be read")).count(), 0);

    let mut list = command(&["recordings"]);
    list.env("XDG_STATE_HOME", server.folder());
    assert!(Run::of(list).output.contains("but pid 99999999 could not be read"));
}

#[test]
fn a_healthy_node_gets_no_line_and_the_list_of_recordings_tells_it_from_a_sick_one() {
    let server = Server::start(&[]).unwrap();
    let in_own_folder = |arguments: &[&str]| {
        let mut rediag = command(arguments);
        rediag.env("XDG_STATE_HOME", server.folder());
        Run::of(rediag).output
    };
    let record = || in_own_folder(&["record", &server.address(), "--for", "4s"]);
    assert!(!record().contains("WARNING"));

    server.run("CONFIG SET maxclients 2").unwrap();
    let _others = [server.connect().unwrap(), server.connect().unwrap()];
    assert!(record().contains("began: CRITICAL connection-limit: "));
    let listed = in_own_folder(&["recordings"]);
    assert_eq!(listed.matches("  CRITICAL connection-limit: ").count(), 1, "{listed}");
}
