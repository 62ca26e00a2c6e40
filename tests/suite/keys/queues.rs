//! Backlogs in the queues of real libraries, and their look-alikes.

use serde_json::Value;

use super::{finding, listed};
use crate::fixes::offered::Offered;
use crate::sampling::{check_allowing, for_each_number};
use crate::support::apps::{self, App};
use crate::support::program::{alarms, check, entry, run};
use crate::support::servers::Server;
use crate::support::traffic::Traffic;

fn diagnosed(program: &str, scene: &str) -> (Value, Server) {
    let server = Server::start(&[]).unwrap();
    let _app = App::start(apps::queues(program, scene, &server.address()));
    (check_allowing("scan", "2s", &server), server)
}

#[track_caller]
fn backlog<'a>(report: &'a Value, conclusion: &str, words: &str) -> &'a Value {
    let found = finding(report, "queue-backlog", words);
    assert_eq!([&found["conclusion"], &found["severity"]], [conclusion, "warning"], "{found:#}");
    assert_eq!(alarms(report)[0], "queue-backlog");
    assert!(found["avoid"].as_str().unwrap().starts_with("Do not delete"));
    found
}

#[track_caller]
fn assert_is_ruled_out(report: &Value) {
    assert!(alarms(report).is_empty(), "{:#}", report["findings"]);
    assert!(entry(report, "ruled_out", "queue-backlog").is_some(), "{report:#}");
}

/// The fix prints the length three times, and changes nothing.
#[track_caller]
fn assert_only_measures(fix: Offered, server: &Server, key: &str) {
    let length: u64 = server.query(&format!("LLEN {key}")).unwrap();
    assert_eq!(fix.paste(), format!("{length}\n").repeat(3));
}

#[test]
fn a_celery_queue_with_no_worker_is_told_from_its_busy_neighbour() {
    let (report, server) = diagnosed("mail.py", "one-queue-unserved");
    backlog(&report, "stopped", "the Celery queue receipts have stopped taking jobs:");
    assert_eq!(listed(&report, "queues", "key", "receipts")["out_per_second"], 0.0);
    assert_eq!(listed(&report, "queues", "key", "celery")["library"], "Celery");
    assert_only_measures(Offered::in_report(&report, "queue-backlog/restart"), &server, "receipts");
}

#[test]
fn a_slow_celery_worker_is_not_called_stopped() {
    let (report, server) = diagnosed("mail.py", "slow");
    backlog(&report, "slow", "the Celery queue celery are too slow");
    let out = report["keys"]["queues"][0]["out_per_second"].as_f64().unwrap();
    assert!((1.0..8.0).contains(&out), "it takes at most 5 a second, not {out}");
    assert_only_measures(
        Offered::in_report(&report, "queue-backlog/add-workers"),
        &server,
        "celery",
    );
}

#[test]
fn a_burst_that_celery_works_off_has_a_time_to_drain() {
    let (report, _server) = diagnosed("mail.py", "draining");
    assert_is_ruled_out(&report);
    assert!(report["keys"]["queues"][0]["seconds_to_drain"].as_f64() > Some(5.0));
}

#[test]
fn celerys_results_that_never_expire_are_found() {
    let (report, _server) = diagnosed("mail.py", "lasting-results");
    backlog(&report, "finished", "about 1,200 have no TTL");
}

#[test]
fn an_rq_queue_with_no_worker_is_found_although_it_does_not_grow() {
    let (report, _server) = diagnosed("mail.py", "rq-unserved");
    backlog(&report, "stopped", "the RQ queue reports have stopped taking jobs: 120 wait");
}

#[test]
fn bullmq_with_no_worker_is_told_from_bullmq_paused() {
    let (report, _server) = diagnosed("mail.js", "unserved");
    backlog(&report, "stopped", "the BullMQ queue mail have stopped taking jobs:");
    assert_eq!(report["keys"]["queues"][0]["consumers"], 0);

    let (report, _server) = diagnosed("mail.js", "overdue");
    backlog(&report, "stopped", "the BullMQ queue mail have stopped taking jobs: 50 wait");

    let (report, _server) = diagnosed("mail.js", "paused");
    backlog(&report, "stopped", "Somebody has paused the BullMQ queue mail: 300 wait");
    assert!(Offered::find(&report, "queue-backlog/restart").is_none());
}

#[test]
fn a_slow_bullmq_worker_is_counted() {
    let (report, _server) = diagnosed("mail.js", "slow");
    backlog(&report, "slow", "the BullMQ queue mail are too slow");
    assert_eq!(report["keys"]["queues"][0]["consumers"], 1);
}

#[test]
fn finished_jobs_are_an_alarm_only_if_nothing_removes_them() {
    let (report, _server) = diagnosed("mail.js", "keeps-everything");
    backlog(&report, "finished", "Finished jobs of the BullMQ queue mail are never removed");

    let (report, _server) = diagnosed("mail.js", "healthy");
    assert_is_ruled_out(&report);
    assert_eq!(report["keys"]["queues"][0]["scheduled"], 2000);
}

#[test]
fn capped_lists_and_lists_that_lie_still_are_no_backlog() {
    let server = Server::start(&[]).unwrap();
    for list in ["recent", "archive"] {
        for_each_number(&server, 2000, &["LPUSH", list, "#"]);
    }
    let _writer = Traffic::start(&server, &["LPUSH recent item", "LTRIM recent 0 9999"]);
    assert_is_ruled_out(&check_allowing("scan", "2s", &server));
}

#[test]
fn the_counters_alone_suspect_workers_that_have_stopped_and_the_scan_names_their_list() {
    let server = Server::start(&[]).unwrap();
    for_each_number(&server, 500, &["LPUSH", "orders", "#"]);
    server.run("RPOP orders").unwrap();
    let _producer = Traffic::start(&server, &["LPUSH orders order"]);
    let report = check("2s", &[server.address()]);
    backlog(&report, "deserted", "workers may have stopped");

    let line = Offered::in_report(&report, "queue-backlog/sample").copy.unwrap() + " --format json";
    let report = run(&shlex::split(&line).unwrap()[1..]).json();
    backlog(&report, "stopped", "the list orders have stopped");
}
