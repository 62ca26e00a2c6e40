//! Goroutine dumps as files.

use std::fs;
use std::io::Write;

use rustix::process::Signal;

use super::app::GoApp;
use crate::support::program::{entry, report};
use crate::support::servers::Fleet;

#[test]
fn each_kind_of_dump_gives_the_waiters_and_their_line() {
    let server = Fleet::standalone(0, &[]).unwrap();
    let app = GoApp::start("listen", &server.seed(), "go-redis-9");
    let dump = fs::read_to_string(app.file("debug2.txt")).unwrap();
    let logged = dump.lines().map(|line| format!("2026-03-01T10:00:00Z stderr F {line}\n"));
    fs::write(app.file("pod.log"), format!("starting\n{}done\n", logged.collect::<String>()))
        .unwrap();
    fs::write(app.file("json.log"), format!("{}\n", serde_json::json!({ "stack": dump }))).unwrap();

    for name in ["debug1.txt", "debug2.txt", "pod.log", "json.log"] {
        let report = report(&[app.file(name)]);
        let finding = entry(&report, "findings", "pool-exhausted").expect(name);
        assert_eq!(finding["certainty"], "suspected");
        assert_eq!(report["processes"][0]["waiting"], 8, "{name}");
        let site = report["processes"][0]["call_site"].as_str().unwrap();
        assert!(
            site.starts_with("main.goRedis9.get:") && site.contains("main.readPrice:"),
            "{site}"
        );
    }
}

#[test]
fn a_dump_that_is_cut_short_says_so_and_rules_nothing_out() {
    let server = Fleet::standalone(0, &[]).unwrap();
    let app = GoApp::start("nested", &server.seed(), "redigo");
    let dump = fs::read_to_string(app.file("debug2.txt")).unwrap();
    fs::write(app.file("cut.txt"), dump.split("\n\n").next().unwrap()).unwrap();
    let run = crate::support::program::run(&[
        "report",
        "--format",
        "json",
        app.file("cut.txt").to_str().unwrap(),
    ]);
    assert!(format!("{run:?}").contains("the goroutine dump is cut short"), "{run:?}");
    assert!(entry(&run.json(), "ruled_out", "pool-deadlock").is_none());
}

#[test]
fn a_dump_shows_a_call_inside_watch_as_a_suspected_deadlock() {
    let server = Fleet::standalone(0, &[]).unwrap();
    let app = GoApp::start("nested", &server.seed(), "go-redis-9");
    for name in ["debug1.txt", "debug2.txt"] {
        let report = report(&[app.file(name)]);
        assert!(super::leads_with(&report, "pool-deadlock", "suspected"), "{}", report["findings"]);
        assert!(report["findings"][0].to_string().contains("4 of them already hold"));
    }
}

#[test]
fn what_a_panic_or_sigquit_prints_has_every_waiter() {
    let server = Fleet::standalone(0, &[]).unwrap();
    for is_panic in [true, false] {
        let mut app = GoApp::start("nested", &server.seed(), "go-redis-9");
        let child = &mut app.app.child;
        // Waiting would close its input, with which it ends.
        let mut input = child.stdin.take().unwrap();
        match is_panic {
            true => writeln!(input, "panic").unwrap(),
            false => child.signal(Signal::QUIT).unwrap(),
        }
        assert_eq!(child.wait().unwrap().code(), Some(2));
        let report = report(&[app.file("errors")]);
        assert!(super::leads_with(&report, "pool-deadlock", "suspected"), "{}", report["findings"]);
        let dump = fs::read_to_string(app.file("errors")).unwrap();
        assert_eq!(report["processes"][0]["waiting"], 12, "{dump}");

        // Go prints memory where it cannot unwind the stack of the thread that took the signal.
        let memory = "0x00007ffc3c5a1f00:  0x0000000000000000  0x0000000000000001\n".repeat(64);
        let preceded = format!("SIGQUIT: quit\n\ngoroutine 0 [idle]:\n{memory}{dump}");
        fs::write(app.file("errors"), preceded).unwrap();
        assert_eq!(self::report(&[app.file("errors")])["processes"][0]["waiting"], 12);
    }
}
