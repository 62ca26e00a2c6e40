//! What happened before the watch is on the timeline with its own time, and in a note.

use serde_json::Value;

use super::finding;
use crate::fixes::offered::Offered;
use crate::sampling::for_each_number;
use crate::support::program::{alarms, check};
use crate::support::servers::{Fleet, Server, wait_until};

/// Its place on the timeline.
#[track_caller]
fn place(report: &Value, words: &str) -> usize {
    let mut events = report["timeline"].as_array().unwrap().iter();
    let place = events.position(|event| event["text"].as_str().unwrap().contains(words));
    place.unwrap_or_else(|| panic!("{words}: {:#}", report["timeline"]))
}

#[test]
fn slow_commands_a_fork_and_a_peak_that_are_over_are_told() {
    let server = Server::start(&["latency-monitor-threshold 20"]).unwrap();
    server.run("SETRANGE report 40000000 x").unwrap();
    server.run("DEL report").unwrap();
    server.run("BGSAVE").unwrap();
    server.wait_for("INFO persistence", "rdb_bgsave_in_progress:0").unwrap();
    let spin = "for turn = 1, 3e7 do end";
    server.run("SLOWLOG RESET").unwrap();
    for_each_number(&server, 3, &["EVAL", spin, "0"]);
    let now = || server.query::<(u64, u64)>("TIME").unwrap().0;
    let ended = now();
    wait_until("it is a thing of the past", || Ok(now() >= ended + 2)).unwrap();

    let report = check("2s", &[server.address()]);
    assert!(alarms(&report).is_empty(), "{:#}", report["findings"]);
    let found = finding(&report, "recent-past", "Before the watch, and now over");
    assert!(found["summary"].as_str().unwrap().contains("3 slow EVAL commands"), "{found:#}");
    for words in ["started", "forked", "slow EVAL", "latency spike"] {
        assert!(place(&report, words) < place(&report, "The evidence begins"), "{words}");
    }
    place(&report, "had a memory peak of");
    let log = Offered::in_report(&report, "recent-past/read-the-slow-log").paste();
    assert_eq!(log.matches("EVAL").count(), 3);
}

#[test]
fn a_promotion_is_told_and_plain_replication_is_not() {
    let fleet = Fleet::standalone(1, &[]).unwrap();
    let [old, new] = &fleet.servers[..] else { unreachable!() };
    old.run("SET cart full").unwrap();
    old.run("WAIT 1 5000").unwrap();
    assert!(!check("1s", &[fleet.seed()])["timeline"].to_string().contains("promoted"));

    new.run("REPLICAOF NO ONE").unwrap();
    old.run(&format!("REPLICAOF 127.0.0.1 {}", new.port())).unwrap();
    old.wait_for("INFO replication", "master_link_status:up").unwrap();
    // Ages are whole seconds, so a newer link could be from the watch itself.
    let link_age = regex::Regex::new(r" age=([2-9]|\d\d+) idle=\d+ flags=S").unwrap();
    let is_past = || Ok(link_age.is_match(&new.query::<String>("CLIENT LIST")?));
    crate::support::servers::wait_until("the promotion is in the past", is_past).unwrap();
    let report = check("1s", &[new.address()]);
    finding(&report, "recent-past", &format!("{} was promoted to primary", new.address()));
    place(&report, "no later than this");
}
