//! A running program, with the consent `memory`.

use std::fs;

use serde_json::Value;

use super::app::{GoApp, POSITION_INDEPENDENT, STRIPPED, WITH_SYMBOLS, built};
use super::{cause, leads_with};
use crate::support::program::entry;
use crate::support::servers::Fleet;

fn has_holders(report: &Value) -> bool {
    let mut pools = report["processes"][0]["pools"].as_array().into_iter().flatten();
    pools.any(|pool| pool["unheld"].is_number())
}

#[test]
fn a_nested_borrow_in_redigo_is_proved_however_the_program_was_built() {
    let server = Fleet::standalone(0, &[]).unwrap();
    for flags in [STRIPPED, POSITION_INDEPENDENT, WITH_SYMBOLS] {
        let app = GoApp::from_binary(&built(flags), "nested", &server.seed(), "redigo");
        let report = app.diagnosed(|report| leads_with(report, "pool-deadlock", "proved"));
        app.assert_matches(&report);
        assert_eq!(report["findings"][0]["nodes"][0], server.seed());
        assert!(cause(&report).contains("from main.readPrice:"), "{}", cause(&report));
        assert!(report["processes"][0]["libraries"].to_string().contains("1.9.3"));
        assert!(!report.to_string().contains("{cart}:price"), "a key left the process");
    }
}

#[test]
fn the_holders_and_waiters_of_go_redis_match_its_own_record() {
    let server = Fleet::standalone(0, &[]).unwrap();
    for (scene, library) in
        [("nested", "go-redis-8"), ("nested", "go-redis-9"), ("locked", "go-redis-9")]
    {
        let app = GoApp::start(scene, &server.seed(), library);
        app.assert_matches(&app.diagnosed(has_holders));
    }
}

#[test]
fn a_cluster_clients_pool_is_named_by_its_node() {
    let cluster = Fleet::cluster(3, 0, &[]).unwrap();
    let app = GoApp::start("nested", &cluster.seed(), "go-redis-9-cluster");
    let report = app.diagnosed(has_holders);
    app.assert_matches(&report);
    let node = report["findings"][0]["nodes"][0].as_str().unwrap();
    assert!(cluster.servers.iter().any(|server| node.ends_with(&format!(":{}", server.port()))));
}

#[test]
fn a_connection_that_was_never_closed_is_a_leak() {
    let server = Fleet::standalone(0, &[]).unwrap();
    for library in ["go-redis-8", "go-redis-9", "redigo"] {
        let app = GoApp::start("leak", &server.seed(), library);
        let report = app.diagnosed(|report| leads_with(report, "pool-leak", "likely"));
        app.assert_matches(&report);
        assert!(entry(&report, "findings", "pool-deadlock").is_none());
    }
}

#[test]
fn blocking_commands_that_hold_the_pool_are_named() {
    let server = Fleet::standalone(0, &[]).unwrap();
    let app = GoApp::start("listen", &server.seed(), "go-redis-9");
    let report = app.diagnosed(|report| entry(report, "findings", "pool-exhausted").is_some());
    app.assert_matches(&report);
    let cause = entry(&report, "findings", "pool-exhausted").unwrap()["cause"].to_string();
    assert!(cause.contains("blocking commands") && cause.contains("main.goRedis9.pop:"), "{cause}");
}

#[test]
fn a_pool_that_is_only_busy_is_no_leak_and_no_deadlock() {
    let server = Fleet::standalone(0, &[]).unwrap();
    for library in ["go-redis-9", "redigo", "redigo-slow-dial"] {
        let app = GoApp::start("busy", &server.seed(), library);
        app.diagnosed(|report| {
            entry(report, "findings", "pool-exhausted").is_some()
                && entry(report, "findings", "pool-leak").is_none()
                && entry(report, "findings", "pool-deadlock").is_none()
        });
    }
}

#[test]
fn an_unknown_release_of_go_is_refused_and_rules_nothing_out() {
    let server = Fleet::standalone(0, &[]).unwrap();
    let original = built(STRIPPED);
    let mut bytes = fs::read(&original).unwrap();
    let information = memchr::memmem::rfind(&bytes, b"\xff Go buildinf:").unwrap();
    bytes[information + 33..][..6].copy_from_slice(b"go1.99");
    // Another process writes it, since a file that this one has had open may be busy at its start.
    let source = original.with_file_name("patched");
    fs::write(&source, bytes).unwrap();
    let later = original.with_file_name("later");
    assert!(
        std::process::Command::new("install").args([&source, &later]).status().unwrap().success()
    );

    let app = GoApp::from_binary(&later, "nested", &server.seed(), "redigo");
    app.diagnosed(|report| {
        let reason = report["processes"][0]["unavailable"].to_string();
        reason.contains("built by Go 1.99")
            && reason.contains("/debug/pprof/goroutine")
            && entry(report, "ruled_out", "pool-deadlock").is_none()
            && entry(report, "ruled_out", "pool-leak").is_none()
    });
}
