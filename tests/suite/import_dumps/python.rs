//! The stacks that Python's own tools print of a real application.

use std::fs::{self, File};

use rustix::process::Signal;
use serde_json::Value;

use crate::support::apps::{self, App};
use crate::support::program::{alarms, report};
use crate::support::servers::Server;

/// The reports on py-spy's dump of a scene, and on the one that faulthandler writes as it aborts.
fn reports_on(scene: &str) -> [Value; 2] {
    let (server, folder) = (Server::start(&[]).unwrap(), tempfile::tempdir().unwrap());
    let (spied, aborted) = (folder.path().join("py-spy"), folder.path().join("stderr"));
    let mut python = apps::python_tool("python");
    python.args(["-X", "faulthandler", "threaded.py", scene, &server.address()]);
    python.stderr(File::create(&aborted).unwrap());
    let mut app = App::start(python);
    let dump = apps::python_tool("py-spy").args(["dump", "--locals", "--pid", &app.pid()]).output();
    fs::write(&spied, dump.unwrap().stdout).unwrap();
    // Waiting would close its input, with which it ends.
    let _input = app.child.stdin.take();
    app.child.signal(Signal::ABORT).unwrap();
    app.child.wait().unwrap();
    [report(&[spied]), report(&[aborted])]
}

#[test]
fn threads_that_wait_for_redis_pys_pool_are_found_with_their_place() {
    for report in reports_on("deadlock") {
        assert_eq!(alarms(&report), ["pool-exhausted"], "{report:#}");
        let words = report["findings"][0].to_string();
        assert!(words.contains("7 threads") && words.contains("threaded.queue_for"), "{words}");
        assert!(report["files"][0]["problem"].is_null(), "{:#}", report["files"]);
        assert!(!report.to_string().contains("hunter2"));
    }
}

#[test]
fn threads_that_wait_for_something_else_are_no_finding() {
    for report in reports_on("kept-lock") {
        assert_eq!(report["files"][0]["kind"], "thread dump");
        assert!(!alarms(&report).contains(&"pool-exhausted"), "{report:#}");
    }
}
