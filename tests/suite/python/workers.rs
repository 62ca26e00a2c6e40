//! Applications of several processes.

use std::process::Stdio;

use super::{SECRET, leading, start};
use crate::fixes::offered::Offered;
use crate::support::apps;
use crate::support::inside::diagnose;
use crate::support::program::{alarms, entry};
use crate::support::servers::{OwnedChild, Server, wait_until};

#[test]
fn workers_that_use_one_inherited_connection_are_told_to_open_their_own() {
    let server = Server::start(&[]).unwrap();
    let app = start("threaded.py forked", &server.address(), None);
    let report = diagnose(&[&server.address()], app.child.id(), 3);
    let finding = leading(&report, "replies-out-of-step");
    assert_eq!(finding["certainty"], "proved", "{finding:#}");
    assert_eq!(finding["nodes"][0], server.address());
    drop(app);

    let fix = Offered::in_report(&report, "replies-out-of-step/connect-after-fork");
    let twin = start("threaded.py forked", &server.address(), Some(&fix.copy.unwrap()));
    let report = diagnose(&[&server.address()], twin.child.id(), 3);
    assert!(!alarms(&report).contains(&"replies-out-of-step"), "{:#}", report["findings"]);
}

#[test]
fn a_lock_has_its_holder_in_another_worker_and_its_key_only_with_consent() {
    let server = Server::start(&[]).unwrap();
    let app = start("threaded.py lock-across-workers", &server.address(), None);
    let report = diagnose(&[&server.address()], app.child.id(), 3);
    assert!(leading(&report, "stuck-lock").to_string().contains("holder-0 in threaded.py"));
    assert!(!report.to_string().contains(SECRET), "{report}");

    let report = diagnose(&[&server.address(), "--allow", "scan"], app.child.id(), 3);
    assert!(leading(&report, "stuck-lock")["summary"].as_str().unwrap().contains(SECRET));
}

#[test]
fn the_processes_of_a_celery_worker_are_one_application() {
    let server = Server::start(&[]).unwrap();
    let mut command = apps::python_tool("python");
    command.args(["leaking_worker.py", &server.address()]).stderr(Stdio::null());
    let worker = OwnedChild::spawn(command).unwrap();
    let have_leaked =
        || Ok(server.query::<String>("CLIENT LIST")?.matches("cmd=watch").count() == 8);
    wait_until("both pools are empty", have_leaked).unwrap();

    let report = diagnose(&[&server.address()], worker.id(), 3);
    let finding = leading(&report, "pool-leak");
    assert_eq!(finding["pids"].as_array().unwrap().len(), 2, "{finding:#}");
    assert!(entry(&report, "findings", "replies-out-of-step").is_none());
}
