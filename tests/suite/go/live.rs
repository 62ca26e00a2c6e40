//! A running program, with the consent `memory`.

use std::fs;
use std::process::Command;

use serde_json::Value;

use super::app::{GoApp, POSITION_INDEPENDENT, WITH_SYMBOLS};
use super::{cause, leads_with};
use crate::support::apps::{STRIPPED, go_binary};
use crate::support::inside::{self, sentinel_of, tls_server};
use crate::support::program::{check, check_that, entry};
use crate::support::servers::{Fleet, Server};

fn has_holders(report: &Value) -> bool {
    let mut pools = report["processes"][0]["pools"].as_array().into_iter().flatten();
    pools.any(|pool| pool["unheld"].is_number())
}

#[test]
fn a_nested_borrow_in_redigo_is_proved_however_the_program_was_built() {
    let server = Fleet::standalone(0, &[]).unwrap();
    for flags in [STRIPPED, POSITION_INDEPENDENT, WITH_SYMBOLS] {
        let app =
            GoApp::from_binary(&go_binary("go-pools", flags), "nested", &server.seed(), "redigo");
        // One look proves it, and a check waits for its first look.
        let arguments = [&*server.seed(), "--pid", &app.app.pid(), "--allow", "memory"];
        let report = check_that("4s", &arguments, |it| leads_with(it, "pool-deadlock", "proved"));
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
fn a_failover_clients_pool_is_named_by_its_primary() {
    let primary = Server::start(&[]).unwrap();
    let sentinel = sentinel_of(&primary);
    for library in ["go-redis-8-failover", "go-redis-9-failover"] {
        let app = GoApp::start("nested", &sentinel.address(), library);
        let report = app.diagnosed(|report| leads_with(report, "pool-deadlock", "likely"));
        app.assert_matches(&report);
        assert_eq!(report["findings"][0]["nodes"][0], primary.address());
    }
}

#[test]
fn connections_over_tls_have_their_holders_and_their_node() {
    let certificate = tempfile::NamedTempFile::new().unwrap();
    let server = tls_server(certificate.path());
    let app = GoApp::start("nested", &server.address(), "go-redis-9-tls");
    let target = format!("rediss://{}", server.address());
    let arguments = [&target, "--cacert", certificate.path().to_str().unwrap()];
    let report = inside::diagnose(&arguments, app.app.child.id(), 1);
    app.assert_matches(&report);
    assert_eq!(report["findings"][0]["nodes"][0], server.address());
}

#[test]
fn a_client_for_each_request_is_found_by_its_pools() {
    let server = Fleet::standalone(0, &[]).unwrap();
    for library in ["go-redis-9", "redigo"] {
        let app = GoApp::start("per-request", &server.seed(), library);
        app.diagnosed(|report| report["findings"][0]["conclusion"] == "many-pools");
    }
}

#[test]
fn goroutines_that_are_stuck_inside_watch_are_not_called_a_leak() {
    let server = Fleet::standalone(0, &[]).unwrap();
    let app = GoApp::start("stuck-in-watch", &server.seed(), "go-redis-9");
    let inside = app.diagnosed(|report| report["findings"][0]["conclusion"] == "held-open");
    assert!(entry(&inside, "findings", "pool-leak").is_none());
    let outside = check("2s", &[server.seed()]);
    let summary = &entry(&outside, "findings", "connection-leak").unwrap()["summary"];
    assert!(summary.as_str().unwrap().ends_with("or their holders are stuck"), "{summary}");
}

#[test]
fn a_connection_that_was_never_closed_is_a_leak() {
    let server = Fleet::standalone(0, &[]).unwrap();
    for library in ["go-redis-8", "go-redis-9", "redigo", "redigo-in-a-field"] {
        let app = GoApp::start("leak", &server.seed(), library);
        let report = app.diagnosed(|report| leads_with(report, "pool-leak", "likely"));
        app.assert_matches(&report);
        assert!(entry(&report, "findings", "pool-deadlock").is_none());
    }
}

#[test]
fn blocking_commands_that_hold_the_pool_are_named() {
    let server = Fleet::standalone(0, &[]).unwrap();
    for (library, site) in [("go-redis-9", "main.goRedis9.pop:"), ("redigo", "main.redigoPool.do:")]
    {
        let app = GoApp::start("listen", &server.seed(), library);
        let report = app.diagnosed(|report| entry(report, "findings", "pool-exhausted").is_some());
        app.assert_matches(&report);
        let cause = entry(&report, "findings", "pool-exhausted").unwrap()["cause"].to_string();
        assert!(cause.contains("such as BLPOP") && cause.contains(site), "{cause}");
    }
}

#[test]
fn a_pool_that_is_only_busy_is_no_leak_and_no_deadlock() {
    let server = Fleet::standalone(0, &[]).unwrap();
    for library in ["go-redis-8", "go-redis-9", "redigo", "redigo-slow-dial"] {
        let app = GoApp::start("busy", &server.seed(), library);
        app.diagnosed(|report| {
            entry(report, "findings", "pool-exhausted").is_some()
                && entry(report, "findings", "pool-leak").is_none()
                && entry(report, "findings", "pool-deadlock").is_none()
        });
    }
}

/// The program must be refused with these words once its binary has been edited.
#[track_caller]
fn assert_refused(words: &str, edit: impl FnOnce(&mut [u8])) {
    let server = Fleet::standalone(0, &[]).unwrap();
    let mut bytes = fs::read(go_binary("go-pools", STRIPPED)).unwrap();
    edit(&mut bytes);
    // Another process writes it, since a file that this one has had open may be busy at its start.
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let [source, edited] = ["source", "edited"].map(|name| folder.path().join(name));
    fs::write(&source, bytes).unwrap();
    assert!(Command::new("install").args([&source, &edited]).status().unwrap().success());

    let app = GoApp::from_binary(&edited, "nested", &server.seed(), "redigo");
    check_that("4s", &[&*server.seed(), "--pid", &app.app.pid(), "--allow", "memory"], |report| {
        let reason = report["processes"][0]["unavailable"].to_string();
        reason.contains(words)
            && reason.contains("/debug/pprof/goroutine")
            && entry(report, "ruled_out", "pool-deadlock").is_none()
            && entry(report, "ruled_out", "pool-leak").is_none()
    });
}

#[test]
fn an_unknown_release_of_go_is_refused_and_rules_nothing_out() {
    assert_refused("built by Go 1.99", |bytes| {
        let information = memchr::memmem::rfind(bytes, b"\xff Go buildinf:").unwrap();
        bytes[information + 33..][..6].copy_from_slice(b"go1.99");
    });
}

#[test]
fn a_binary_with_no_section_headers_is_called_packed() {
    // Their offset in the file, and their size, number and index of names.
    assert_refused("is packed", |bytes| {
        bytes[40..48].fill(0);
        bytes[58..64].fill(0);
    });
}
