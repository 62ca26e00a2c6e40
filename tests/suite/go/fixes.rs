//! The fixes for go-redis and redigo, pasted into a program that checks what each does.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use super::app::GoApp;
use super::{cause, leads_with};
use crate::fixes::offered::Offered;
use crate::support::program::entry;
use crate::support::servers::Fleet;

const SOURCES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/apps/go-pools");

fn report_of(server: &Fleet, scene: &str, library: &str, playbook: &str) -> Value {
    let app = GoApp::start(scene, &server.seed(), library);
    app.diagnosed(|report| entry(report, "findings", playbook).is_some())
}

#[test]
fn every_fix_compiles_and_does_what_it_says() {
    let server = Fleet::standalone(0, &[]).unwrap();
    let mut fixes = Vec::new();
    for (name, library) in [("go-redis", "go-redis-9"), ("redigo", "redigo")] {
        let nested = report_of(&server, "nested", library, "pool-deadlock");
        let leak = report_of(&server, "leak", library, "pool-leak");
        let scene = if name == "redigo" { "busy" } else { "listen" };
        let full = report_of(&server, scene, library, "pool-exhausted");
        fixes.push((name, "give-back", Offered::in_report(&leak, "pool-leak/give-back")));
        fixes.push((name, "enlarge", Offered::in_report(&full, "pool-exhausted/enlarge")));
        if name == "redigo" {
            let limit = Offered::in_report(&nested, "pool-deadlock/limit-wait");
            fixes.push((name, "limit-wait", limit));
        } else {
            let once = Offered::in_report(&nested, "pool-deadlock/borrow-once");
            let separate = Offered::in_report(&full, "pool-exhausted/separate-listeners");
            fixes.extend([(name, "borrow-once", once), (name, "separate-listeners", separate)]);
        }
    }
    let original = format!("{SOURCES}/pasted/main.go");
    let mut program = fs::read_to_string(&original).unwrap();
    for (library, id, fix) in fixes {
        program = program.replace(&format!("// PASTE {library} {id}"), &fix.copy.expect(id));
    }
    assert!(!program.contains("// PASTE"));

    let folder = tempfile::tempdir().unwrap();
    let (pasted, overlay) = (folder.path().join("main.go"), folder.path().join("overlay.json"));
    fs::write(&pasted, program).unwrap();
    fs::write(&overlay, json!({"Replace": {original: pasted}}).to_string()).unwrap();
    let mut go = Command::new("go");
    go.args(["run", "-overlay"]).arg(overlay).args(["./pasted", &server.seed()]);
    let result = go.current_dir(SOURCES).output().unwrap();
    assert!(result.status.success(), "{}", String::from_utf8_lossy(&result.stderr));
}

#[test]
fn a_deadlock_that_the_wait_limit_breaks_is_no_reason_to_restart() {
    let server = Fleet::standalone(0, &[]).unwrap();
    for scene in ["nested-anew", "nested-briefly"] {
        let app = GoApp::start(scene, &server.seed(), "go-redis-9");
        let report = app.diagnosed(|report| leads_with(report, "pool-deadlock", "likely"));
        assert!(cause(&report).contains("forms again"), "{}", cause(&report));
        assert!(Offered::find(&report, "pool-deadlock/restart").is_none());
        // Just after a wait has timed out, only one may be waiting.
        let summary = report["findings"][0]["summary"].to_string();
        assert!(summary.replace("goroutines", "goroutine").contains(" goroutine in "), "{summary}");
    }
}

#[test]
fn holders_behind_a_mutex_may_be_deadlocked() {
    let server = Fleet::standalone(0, &[]).unwrap();
    let app = GoApp::start("locked", &server.seed(), "go-redis-9");
    let report = app.diagnosed(|report| leads_with(report, "pool-deadlock", "suspected"));
    assert!(cause(&report).contains("main.locked.func1:"), "{}", cause(&report));
}
