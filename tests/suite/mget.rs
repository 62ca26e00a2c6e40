//! What the servers' counters say about MGET, under loads that could mislead.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::support::java::JavaApp;
use crate::support::program::{alarms, check, check_that, entry};
use crate::support::servers::{Fleet, PATIENCE};

const MGET: &str = "cross-slot-mget";
/// Reads of every type, and writes, which look up no key.
const OTHER_WORK: &str = "SET s v, GET s, GET missing, STRLEN s, TTL s, TYPE s, EXISTS s, GETEX s, \
    HSET h f v, HGETALL h, HMGET h f g, SADD t m, SISMEMBER t m, ZADD z 1 m, ZRANGE z 0 -1, \
    LRANGE l 0 9, XLEN x, INCR n";

/// The report on one server that is sent those commands 200 times a second.
fn report_under(fleet: &Fleet, commands: &str) -> Value {
    let mut pipeline = redis::pipe();
    for command in commands.split(',') {
        let words: Vec<_> = command.split_whitespace().collect();
        pipeline.cmd(words[0]).arg(&words[1..]);
    }
    let (is_over, started) = (AtomicBool::new(false), Instant::now());
    let mut connection = fleet.servers[0].connect().unwrap();
    std::thread::scope(|scope| {
        scope.spawn(|| {
            while !is_over.load(Ordering::Relaxed) && started.elapsed() < PATIENCE {
                // Refusals are part of some loads.
                let _ = pipeline.exec(&mut connection);
                std::thread::sleep(Duration::from_millis(5));
            }
        });
        let report = check("2s", &[&fleet.seed(), "--playbook", MGET]);
        is_over.store(true, Ordering::Relaxed);
        report
    })
}

fn on_a_cluster(commands: &str) -> Value {
    report_under(&Fleet::cluster(1, 0, &[]).unwrap(), commands)
}

fn one_key_mgets() -> String {
    ["MGET s"; 8].join(",")
}

#[test]
fn one_key_mgets_are_counted_exactly_among_other_reads() {
    let report = on_a_cluster(&format!("{},{OTHER_WORK},{OTHER_WORK}", one_key_mgets()));
    assert_eq!(alarms(&report), [MGET]);
    assert!(report["findings"][0]["summary"].as_str().unwrap().contains("one key each"));
}

#[test]
fn other_reads_take_nothing_from_whole_batches() {
    let report = on_a_cluster(&format!("MGET {},{OTHER_WORK}", "{a} ".repeat(40)));
    let reason = entry(&report, "ruled_out", MGET).unwrap()["reason"].as_str().unwrap();
    assert!(reason.contains("carries 40 keys"), "{reason}");
}

#[test]
fn other_many_key_reads_leave_the_question_open() {
    let report = on_a_cluster(&format!("{},EXISTS {}", one_key_mgets(), "s ".repeat(20)));
    assert!(alarms(&report).is_empty() && entry(&report, "ruled_out", MGET).is_none());
    assert!(entry(&report, "not_checked", MGET).is_some(), "{report:#}");
}

#[test]
fn a_batch_that_is_not_split_at_all_is_refused() {
    let finding = &on_a_cluster("MGET a b c, GET a")["findings"][0];
    assert_eq!(finding["certainty"], "proved");
    assert!(finding["summary"].as_str().unwrap().contains("refuses MGET"), "{finding:#}");
}

#[test]
fn a_standalone_server_has_no_slots_to_split_by() {
    let report = report_under(&Fleet::standalone(0, &[]).unwrap(), &one_key_mgets());
    let reason = entry(&report, "ruled_out", MGET).unwrap()["reason"].as_str().unwrap();
    assert!(reason.contains("not a cluster"), "{reason}");
}

#[test]
fn spring_on_jedis_sends_no_mget_and_is_found_by_its_threads() {
    let cluster = Fleet::cluster(3, 0, &[]).unwrap();
    let seed = format!("-Dseed={}", cluster.seed());
    let app = JavaApp::start("spring-1.8", &[&seed, "-Dexpiry=seconds", "-Drelated=30"]);
    let arguments = [&cluster.seed(), "--pid", &app.pid().to_string()];
    let report = check_that("3s", &arguments, |report| alarms(report) == [MGET]);
    let finding = report["findings"][0].to_string();
    assert!(finding.contains("a GET for each key") && finding.contains("Main.servePage:"));
}
