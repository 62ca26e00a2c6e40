//! Silence is a claim: the headline and the exit status say what could not be seen.

use std::net::TcpListener;
use std::process::{Command, Stdio};

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::pool_app::{self, OLDEST_JEDIS, settled_ledger};
use crate::support::program::{Run, alarms, check, command, entry, report, run};
use crate::support::servers::{Fleet, OwnedChild, Server, wait_until};

fn headline(report: &Value) -> &str {
    report["summary"][0].as_str().unwrap()
}

fn checked(server: &Server, arguments: &[&str]) -> Run {
    run(&[&["check", &server.address(), "--for", "3s", "--format", "json"], arguments].concat())
}

fn sleeper() -> OwnedChild {
    let mut command = Command::new("sleep");
    command.arg("600");
    OwnedChild::spawn(command).unwrap()
}

#[test]
fn a_source_that_could_not_be_read_is_in_the_headline() {
    let server = Server::start(&[]).unwrap();
    let mut ended = sleeper();
    ended.kill().unwrap();
    ended.wait().unwrap();
    let pid = ended.id().to_string();
    for (arguments, source) in [
        (["--pid", &pid], format!("pid {pid}")),
        (["--agent", "echo no such host >&2; exit 255"], "agent 1".to_owned()),
        (["--agent", "exec sleep 600"], "agent 1".to_owned()),
    ] {
        let run = checked(&server, &arguments);
        let report = run.json();
        assert_eq!(run.status, 3, "{run:?}");
        assert!(headline(&report).contains(&format!("{source} could not be read")), "{run:?}");
        assert_eq!(report["summary"][1], "Where: Looked at 1 node.");
        assert_eq!(report["unread"][0]["source"], source);
        for playbook in ["pool-deadlock", "pool-leak", "blocked-event-loop", "client-starved"] {
            assert!(entry(&report, "ruled_out", playbook).is_none(), "{playbook}: {run:?}");
        }
    }
}

#[test]
fn the_headline_says_how_far_it_saw() {
    let server = Server::start(&[]).unwrap();
    let alone = checked(&server, &[]);
    assert!(alone.status == 0 && headline(&alone.json()).contains("(servers only)"), "{alone:?}");
    assert!(alone.json()["summary"][4].as_str().unwrap().contains("--pid"));

    let process = sleeper();
    let run = checked(&server, &["--pid", &process.id().to_string()]);
    let report = run.json();
    assert!(run.status == 0 && headline(&report).contains("only from outside"), "{run:?}");
    for playbook in ["pool-deadlock", "blocked-event-loop", "client-starved"] {
        let verdict = entry(&report, "not_checked", playbook).unwrap();
        assert_eq!(
            (&verdict["application"], &verdict["pids"]),
            (&json!("sleep"), &json!([process.id()]))
        );
    }
}

#[test]
fn json_is_printed_when_no_server_answers() {
    let closed = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
    let run = run(&["check", &closed, "--format", "json"]);
    run.assert_refused(3, &closed);
    let report = run.json();
    assert_eq!(
        (&report["unread"][0]["source"], &report["ruled_out"]),
        (&json!(closed), &json!([]))
    );
}

#[test]
fn a_file_that_could_not_be_read_is_no_all_clear() {
    let server = Server::start(&[]).unwrap();
    let folder = tempfile::tempdir().unwrap();
    let [info, other] = ["info.txt", "core"].map(|name| folder.path().join(name));
    std::fs::write(&info, server.query::<String>("INFO all").unwrap()).unwrap();
    std::fs::write(&other, b"\x7fELF\0\0\0\x01").unwrap();
    let run = run(&["report", info.to_str().unwrap(), other.to_str().unwrap()]);
    assert!(run.status == 3 && run.output.contains("NOT CHECKED"), "{run:?}");
}

#[test]
fn nothing_is_ruled_out_for_the_time_that_the_recorder_was_stopped() {
    let server = Server::start(&[]).unwrap();
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("gap.rediag");
    let mut record = command(&["record", &server.address(), "-o", file.to_str().unwrap()]);
    record.stderr(Stdio::null());
    let mut recorder = OwnedChild::spawn(record).unwrap();
    let mut observer = server.connect().unwrap();
    let mut wait_for = |what: &str, holds: &dyn Fn(&str) -> bool| {
        wait_until(what, || {
            let clients: String = redis::cmd("CLIENT").arg("LIST").query(&mut observer)?;
            Ok(clients.lines().filter(|line| line.contains("name=rediag")).any(holds))
        })
        .unwrap();
    };
    let seconds = |line: &str, field: &str| -> u64 {
        line.split(' ').find_map(|it| it.strip_prefix(field)).unwrap().parse().unwrap()
    };
    wait_for("it has sampled", &|line| seconds(line, "age=") >= 3);
    recorder.signal(Signal::STOP).unwrap();
    wait_for("it has been silent", &|line| seconds(line, "idle=") >= 6);
    recorder.signal(Signal::CONT).unwrap();
    wait_for("it has sampled again", &|line| {
        seconds(line, "age=") >= 12 && seconds(line, "idle=") <= 1
    });
    recorder.signal(Signal::TERM).unwrap();
    recorder.wait().unwrap();

    let report = report(&[file]);
    assert!(headline(&report).contains("nothing read for"), "{report:#}");
    assert!(report["timeline"].to_string().contains("Nothing was read for"));
    let stall = entry(&report, "not_checked", "node-stall").unwrap();
    assert!(stall["reason"].as_str().unwrap().starts_with("nothing was read for"), "{stall}");
}

#[test]
fn each_process_is_judged_by_itself_and_equal_findings_fold() {
    let cluster = Fleet::cluster(3, 0, &[]).unwrap();
    let apps = ["DEADLOCK", "DEADLOCK", "LEAK"].map(|mode| {
        let options = [&format!("-Dmode={mode}"), "-Dthreads=40", "-Dpool=4"];
        let mut app = pool_app::start(OLDEST_JEDIS, &cluster, &options);
        settled_ledger(&mut app);
        app
    });
    let mut arguments = vec![cluster.seed(), "--allow=attach".to_owned()];
    arguments.extend(apps.iter().map(|app| format!("--pid={}", app.pid())));
    let report = check("5s", &arguments);
    assert_eq!(alarms(&report), ["pool-deadlock", "pool-leak"], "{:#}", report["findings"]);

    let (deadlock, leak) = (&report["findings"][0], &report["findings"][1]);
    let mut deadlocked = [apps[0].pid(), apps[1].pid()];
    deadlocked.sort();
    assert_eq!((&deadlock["pids"], &leak["pids"]), (&json!(deadlocked), &json!([apps[2].pid()])));
    assert_eq!(deadlock["application"], leak["application"]);
    assert!(deadlock["summary"].as_str().unwrap().ends_with(": 2 of 3 processes)"), "{deadlock:#}");
    assert!(leak["symptom_of"].is_null() && entry(&report, "not_checked", "pool-leak").is_none());
}
