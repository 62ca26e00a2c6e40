//! Finding the nodes, measuring them, and refusing what cannot be watched.

use std::io::Write;
use std::net::TcpListener;
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::support::program::{Run, check, check_that, command, run};
use crate::support::servers::{Fleet, Server};
use crate::support::traffic::{Traffic, calls};

fn roles(report: &Value) -> Vec<(&str, &str)> {
    let nodes = report["nodes"].as_array().unwrap().iter().filter(|node| node["state"] == "ok");
    nodes.map(|node| (node["address"].as_str().unwrap(), node["role"].as_str().unwrap())).collect()
}

#[test]
fn any_one_address_leads_to_every_node() {
    for fleet in [Fleet::cluster(2, 2, &[]).unwrap(), Fleet::standalone(2, &[]).unwrap()] {
        let replica = fleet.replicas()[1].address();
        let report =
            check_that("2s", &[&replica], |report| roles(report).len() == fleet.servers.len());
        for (servers, role) in [(fleet.primaries(), "primary"), (fleet.replicas(), "replica")] {
            assert!(
                servers.iter().all(|server| roles(&report).contains(&(&server.address(), role))),
                "{report:#}"
            );
        }
    }
}

#[test]
fn a_rate_is_within_five_percent_of_the_servers_own_count() {
    let server = Server::start(&[]).unwrap();
    let _traffic = Traffic::start(&server, &["GET a"; 10]);
    // Our own stopwatch also covers rediag's start, so a busy machine may need another try.
    let errors = (0..8).map(|_| {
        let (started, before) = (Instant::now(), calls(&server, "get"));
        let report = check("4s", &[server.address()]);
        let counted = (calls(&server, "get") - before) as f64 / started.elapsed().as_secs_f64();
        (report["nodes"][0]["commands"]["get"]["per_second"].as_f64().unwrap() / counted - 1.0)
            .abs()
    });
    assert!(errors.into_iter().any(|error| error < 0.05));
}

#[test]
fn our_own_commands_are_counted_exactly_and_are_in_no_rate() {
    let fleet = Fleet::cluster(1, 0, &["requirepass sesame"]).unwrap();
    let before = calls(&fleet.servers[0], "slowlog|get");
    let report = check("3s", &[&fleet.seed(), "-a", "sesame"]);
    assert_eq!(report["nodes"][0]["commands"], serde_json::json!({}));
    assert_eq!(
        report["commands_sent"]["slowlog|get"],
        calls(&fleet.servers[0], "slowlog|get") - before
    );
    assert_eq!(report["commands_sent"]["auth"], 1, "one connection is kept");
}

#[test]
fn a_counter_reset_is_a_gap_and_not_a_spike() {
    let server = Server::start(&[]).unwrap();
    let mut flood = redis::pipe();
    (0..100_000).for_each(|_| _ = flood.cmd("PING"));
    flood.exec(&mut server.connect().unwrap()).unwrap();
    let _resets = Traffic::start(&server, &["CONFIG RESETSTAT"]);
    let _pings = Traffic::start(&server, &["PING"]);
    let report = check("2s", &[server.address()]);
    let rate = report["nodes"][0]["commands"]["ping"]["per_second"].as_f64();
    assert!(rate.is_none_or(|rate| (0.0..=110.0).contains(&rate)), "{report:#}");
}

#[test]
fn a_password_is_taken_from_a_flag_a_url_or_the_environment_and_is_never_shown() {
    let server = Server::start(&["requirepass s3cr/t"]).unwrap();
    let address = server.address();
    let mut by_variable = command(&["check", "--for", "1s", &address]);
    by_variable.env("REDISCLI_AUTH", "s3cr/t");
    let by_url = run(&["check", "--for", "1s", &format!("redis://:s3cr%2Ft@{address}")]);
    for run in
        [Run::of(by_variable), by_url, run(&["check", "--for", "1s", &address, "-a", "s3cr/t"])]
    {
        assert!(run.status == 0 && !format!("{run:?}").contains("s3cr"), "{run:?}");
    }
    run(&["check", "--for", "60s", &address]).assert_refused(3, "needs a password");
    run(&["check", "--for", "60s", &address, "-a", "wrong"])
        .assert_refused(3, "refused the password");
}

#[test]
fn a_wrong_address_or_a_port_that_is_not_redis_gets_one_sentence() {
    let mut stopped = Server::start(&[]).unwrap();
    stopped.kill().unwrap();
    run(&["check", "--for", "60s", &stopped.address()]).assert_refused(3, "cannot connect to");
    run(&["check", "cache:port"]).assert_refused(2, "HOST:PORT");

    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    std::thread::spawn(move || {
        let (mut visitor, _) = listener.accept().unwrap();
        visitor.write_all(b"HTTP/1.1 400 Bad Request\r\n\r\n").unwrap();
        visitor.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        std::io::copy(&mut visitor, &mut std::io::sink())
    });
    run(&["check", "--for", "60s", &address]).assert_refused(3, "not as Redis does");
}

#[test]
fn a_misplaced_subcommand_or_recording_is_pointed_to_its_place() {
    for line in [&["chekc", "127.0.0.1:1"][..], &["--pid", "1", "check", "127.0.0.1:1"]] {
        let run = run(line);
        assert!(run.status == 2 && run.errors.contains("write `rediag check` first"), "{run:?}");
    }
    run(&["check", crate::recording::KEPT]).assert_refused(2, "is a recording; give it to");
    run(&["demo", "pyton-deadlock"]).assert_refused(2, "the nearest is `python-deadlock`");
}
