//! The fixes of blocked-event-loop and client-starved.

use std::fs;
use std::process::{Command, Stdio};

use rustix::process::Signal;
use serde_json::Value;

use super::snippet::{Program, text_of};
use crate::fixes::offered::{Offered, shell};
use crate::support::java::JavaApp;
use crate::support::pool_app;
use crate::support::program::{Lab, check, entry};
use crate::support::servers::{Fleet, OwnedChild, Server, wait_until};

/// Pastes a command that saves a thread dump, and returns the dump.
pub fn saved_dump(fix: &Offered) -> String {
    let folder = tempfile::tempdir().unwrap();
    shell(&format!("cd {}\n{}\ncat *.txt", folder.path().display(), text_of(fix)))
}

fn report_on(cluster: &Fleet, app: &JavaApp) -> Value {
    check("5s", &[&cluster.seed(), "--pid", &app.pid().to_string()])
}

#[test]
fn a_callback_that_waits_for_redis_is_chained_or_moved() {
    let cluster = Fleet::cluster(1, 0, &[]).unwrap();
    let app = pool_app::start("lettuce-newest", &cluster, &["-Dtagged=true", "-Dcallback=REDIS"]);
    app.wait_for_frames(&["Audit.record"]);
    let report = report_on(&cluster, &app);
    let dump = Offered::in_report(&report, "blocked-event-loop/dump-and-restart");
    assert!(saved_dump(&dump).contains("Audit.record"));
    drop(app);

    let port = cluster.servers[0].port().to_string();
    let chain = Offered::in_report(&report, "blocked-event-loop/chain");
    let offload = Offered::in_report(&report, "blocked-event-loop/offload");
    let host = include_str!("hosts/LettuceCallbacks.java").replace("// OFFLOAD", text_of(&offload));
    for module in ["lettuce-5.3", "lettuce-newest"] {
        assert_eq!(Program::with_fix(module, &host, &chain).run(&[&port]), "found found");
    }
}

#[test]
fn a_callback_of_redisson_is_moved_with_no_word_of_another_library() {
    let cluster = Fleet::cluster(3, 0, &[]).unwrap();
    let mut app = pool_app::start("redisson", &cluster, &[]);
    app.ask::<Value>("work");
    app.wait_for_frames(&["Main.work"]);
    let report = report_on(&cluster, &app);
    drop(app);
    let fix = Offered::in_report(&report, "blocked-event-loop/offload");
    assert!(!format!("{fix:?}").contains("Lettuce"), "{fix:?}");
    let program = Program::with_fix("redisson", include_str!("hosts/RedissonCallback.java"), &fix);
    assert_eq!(program.run(&[&cluster.seed()]), "own");
    assert!(entry(&report, "ruled_out", "pool-exhausted").is_none(), "its pools were not read");
}

#[test]
fn the_threads_of_a_process_that_reads_no_replies_are_listed() {
    let lab = Lab::faulty("blocked-event-loop");
    let report = check("6s", &lab.arguments);
    let pid = lab.arguments.last().unwrap();
    let threads = Offered::in_report(&report, "blocked-event-loop/find-reader").paste();
    assert!(threads.contains("WCHAN") && threads.contains(pid), "{threads}");
}

#[test]
fn a_stopped_process_is_resumed_and_stopped_again() {
    let server = Server::start(&[]).unwrap();
    let mut sleep = Command::new("sleep");
    sleep.arg("300").stdin(Stdio::null());
    let process = OwnedChild::spawn(sleep).unwrap();
    let status = format!("/proc/{}/status", process.id());
    let is_stopped = || fs::read_to_string(&status).unwrap().contains("(stopped)");
    process.signal(Signal::STOP).unwrap();
    wait_until("it has stopped", || Ok(is_stopped())).unwrap();

    let report = check("5s", &[&server.address(), "--pid", &process.id().to_string()]);
    let fix = Offered::in_report(&report, "client-starved/resume");
    fix.paste();
    wait_until("it runs", || Ok(!is_stopped())).unwrap();
    fix.paste_undo();
    wait_until("it has stopped again", || Ok(is_stopped())).unwrap();
}

#[test]
fn the_cause_of_the_collections_is_shown() {
    let cluster = Fleet::cluster(1, 0, &[]).unwrap();
    let options = ["-Dtagged=true", "-Dcollecting=true", "-XX:+UseSerialGC"];
    let app = pool_app::start("lettuce-6.2", &cluster, &options);
    let fix = Offered::in_report(&report_on(&cluster, &app), "client-starved/find-collections");
    assert!(fix.paste().contains("System.gc()"));
}
