//! What sampling does to a server, and what it keeps.

use redis::Commands;
use serde_json::Value;

use crate::support::program::{check, entry, run};
use crate::support::pty::{Console, DOWN, ENTER};
use crate::support::servers::Server;

/// Runs the command once for each number below `count`, which stands for `#` in its words.
pub fn for_each_number(server: &Server, count: usize, words: &[&str]) {
    let mut commands = redis::pipe();
    for number in 0..count {
        let words = words.iter().map(|word| word.replace('#', &number.to_string()));
        commands.add_command(redis::Cmd::new()).arg(words.collect::<Vec<_>>());
    }
    commands.exec(&mut server.connect().unwrap()).unwrap();
}

pub fn check_allowing(consents: &str, span: &str, server: &Server) -> Value {
    check(span, &[&server.address(), "--allow", consents])
}

fn reason<'a>(report: &'a Value, list: &str, playbook: &str) -> &'a str {
    entry(report, list, playbook).unwrap_or_else(|| panic!("{report:#}"))["reason"]
        .as_str()
        .unwrap()
}

fn counter(server: &Server, field: &str) -> u64 {
    let info: String = server.query("INFO").unwrap();
    let value = info.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':'));
    value.unwrap().parse().unwrap()
}

#[test]
fn without_consent_nothing_is_sampled_and_the_report_says_so() {
    let server = Server::start(&[]).unwrap();
    for_each_number(&server, 50, &["SET", "page:#", "502 Bad Gateway"]);
    let report = check("1s", &[server.address()]);
    assert!(reason(&report, "not_checked", "cached-errors").contains("--allow values"));
    assert!(reason(&report, "not_checked", "big-key").contains("--allow scan"));
    assert!(!server.query::<String>("INFO commandstats").unwrap().contains("cmdstat_scan"));
    assert_eq!(counter(&server, "keyspace_hits"), 0);
}

#[test]
fn it_is_bounded_shares_the_connection_and_stays_out_of_the_rates() {
    let server = Server::start(&[]).unwrap();
    for_each_number(&server, 30_000, &["SET", "user:#", "a secret of user #"]);
    let connections = counter(&server, "total_connections_received");
    let report = check_allowing("scan,values", "2s", &server);

    assert_eq!(counter(&server, "total_connections_received"), connections + 2);
    assert!(reason(&report, "not_checked", "cached-errors").contains("% of the keys"));
    assert!((1..=1500).contains(&report["commands_sent"]["getrange"].as_u64().unwrap()));
    assert_eq!(report["nodes"][0]["commands"], serde_json::json!({}));
    assert_eq!(report["findings"].to_string().matches("cached-errors").count(), 0);
}

#[test]
fn a_large_key_among_many_small_ones_is_found_or_said_to_be_unseen() {
    let server = Server::start(&[]).unwrap();
    for_each_number(&server, 100_000, &["SET", "user:#", "1"]);
    for_each_number(&server, 20_000, &["HSET", "carts", "user #", &"x".repeat(70)]);
    let report = check_allowing("scan", "1s", &server);
    assert!(entry(&report, "ruled_out", "big-key").is_none(), "{report:#}");
    // How far a sample gets in its time depends on the host.
    match entry(&report, "findings", "big-key") {
        Some(found) => assert!(found["summary"].to_string().contains("hash carts")),
        None => assert!(reason(&report, "not_checked", "big-key").contains("of the keys")),
    }
}

#[test]
fn a_scan_that_reaches_its_end_has_seen_all_but_what_it_could_not_measure() {
    let server = Server::start(&["user default on nopass ~page:* &* +@all"]).unwrap();
    for_each_number(&server, 30, &["SET", "page:#", "x"]);
    let verdicts = |report: Value| format!("{} {}", report["ruled_out"], report["not_checked"]);
    assert!(verdicts(check_allowing("scan", "1s", &server)).contains("all 30 keys"));

    server.run("ACL SETUSER default allkeys").unwrap();
    server.run("SETRANGE secret 2000000 x").unwrap();
    server.run("ACL SETUSER default resetkeys ~page:*").unwrap();
    let report = check_allowing("scan", "1s", &server);
    assert!(!verdicts(report).contains("all 31 keys"));
}

#[test]
fn in_the_console_it_is_asked_for_shows_its_progress_and_stops_at_esc() {
    let server = Server::start(&[]).unwrap();
    for_each_number(&server, 100_000, &["SET", "user:#", "1"]);
    let mut console = Console::open(&[server.address()]);
    console.wait_for("No incident found").press("p/big-key").press(ENTER).press(ENTER);
    console.wait_for("step 1 of").press(ENTER).wait_for("needs --allow scan").press(ENTER);
    console.wait_for("Find out by sampling").press(ENTER).wait_for("in small throttled");
    console.press(DOWN).press(ENTER).wait_for("of 100000; esc stops it");
    console.press("\x1b").wait_for("Sampling stopped");

    let mut scans_at_the_next_second = || {
        let header = |console: &Console| console.screen().lines().next().map(str::to_owned);
        let former = header(&console);
        console.wait_until("the clock has moved", |console| header(console) != former);
        let stats: String = server.query("INFO commandstats").unwrap();
        stats.lines().find(|line| line.starts_with("cmdstat_scan:")).map(str::to_owned)
    };
    assert_eq!(scans_at_the_next_second(), scans_at_the_next_second());
}

#[test]
fn a_recorded_sample_gives_the_finding_with_no_value_and_can_be_redacted() {
    let server = Server::start(&[]).unwrap();
    for_each_number(&server, 50, &["SET", "page:#", r#"{"status":500,"token":"hunter2"}"#]);
    let file = server.folder().join("incident.rediag");
    let (address, path) = (server.address(), file.to_str().unwrap());
    run(&["record", &address, "--allow", "values", "--for", "1s", "-o", path]);

    let report = run(&["report", path, "--format", "json"]);
    assert_eq!(report.json()["findings"][0]["playbook"], "cached-errors");
    assert!(!report.output.contains("hunter2"));
    let redacted = run(&["report", path, "--format", "json", "--redact"]);
    assert_eq!(redacted.json()["findings"][0]["playbook"], "cached-errors");
    assert!(report.output.contains("page:") && !redacted.output.contains("page:"));
}

#[test]
fn a_full_node_is_not_monitored_and_loses_no_key() {
    // A command's first use would otherwise allocate its latency histogram.
    let server = Server::start(&["maxmemory 8mb", "maxmemory-policy allkeys-lru"]).unwrap();
    let _ = server.run("CONFIG SET latency-tracking no");
    let mut connection = server.connect().unwrap();
    for number in 0..9000 {
        connection.set::<_, _, ()>(format!("page:{number}"), "x".repeat(1000)).unwrap();
    }
    // Room for a connection's own buffers, which any client needs.
    server.run(&format!("CONFIG SET maxmemory {}", (8 << 20) + 200_000)).unwrap();
    let evicted = counter(&server, "evicted_keys");
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("listen.toml"), ALWAYS_LISTEN).unwrap();
    let (address, playbooks) = (server.address(), folder.path().to_str().unwrap());
    let report =
        check("1s", &[&address, "--allow", "scan,values,monitor", "--playbook-dir", playbooks]);

    assert!(reason(&report, "not_checked", "listen").contains("MONITOR could evict"));
    assert!(report["commands_sent"]["getrange"].as_u64() > Some(0));
    assert_eq!(counter(&server, "evicted_keys"), evicted);
}

#[test]
fn a_denied_command_is_not_taken_for_health() {
    let server = Server::start(&["user default on nopass ~* &* +@all -getrange"]).unwrap();
    for_each_number(&server, 50, &["SET", "page:#", "502 Bad Gateway"]);
    let report = check_allowing("values", "1s", &server);
    assert!(reason(&report, "not_checked", "cached-errors").contains("NOPERM"));
}

const ALWAYS_LISTEN: &str = r#"
id = "listen"
title = "Listen"
about = "Wants the hot keys."
step = [{ id = "heard", question = "Heard?", needs = ["hot-keys"], when = "false", yes = {} }]
conclusion = []
"#;
