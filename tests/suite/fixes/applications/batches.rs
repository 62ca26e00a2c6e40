//! The fixes of cross-slot-mget.

use serde_json::{Value, json};

use super::scripted::{Scripted, report_on};
use super::snippet::Program;
use crate::fixes::offered::Offered;
use crate::support::program::entry;
use crate::support::servers::Fleet;
use crate::support::traffic::{Traffic, calls};

const MGET: &str = "cross-slot-mget";

/// A report on a cluster that is sent many MGETs of one key.
fn report_with(processes: &[Scripted]) -> Value {
    let cluster = Fleet::cluster(1, 0, &[]).unwrap();
    let _traffic = Traffic::start(&cluster.servers[0], &["MGET price"; 8]);
    report_on(processes, &[&cluster.seed()])
}

fn caught_splitting(module: &str, is_reactive: bool) -> Scripted {
    let batch = json!({"keys": 50, "keys_in_command": 1, "reactive": is_reactive, "sequential": is_reactive});
    Scripted::on(module).saying(json!({"type": "lettuce", "batches": [batch]}))
}

#[test]
fn a_batch_is_flushed_once_and_its_connection_serves_the_next_borrower() {
    let cluster = Fleet::cluster(3, 0, &[]).unwrap();
    for module in ["lettuce-5.3", "lettuce-6.2", "lettuce-newest"] {
        let report = report_with(&[caught_splitting(module, false)]);
        let fix = Offered::in_report(&report, "cross-slot-mget/flush-once");
        let program = Program::with_fix(module, include_str!("hosts/FlushedBatch.java"), &fix);
        assert_eq!(program.run(&[&cluster.seed()]), "50 values, then 7", "{module}");
    }
    assert!(cluster.servers.iter().all(|server| calls(server, "mget") == 0));
}

#[test]
fn the_upgrade_is_of_the_process_that_was_caught_to_a_published_release() {
    let report = report_with(&[Scripted::on("lettuce-5.3"), caught_splitting("lettuce-6.2", true)]);
    assert_eq!(entry(&report, "findings", MGET).unwrap()["application"], "lettuce-6.2");
    let fix = Offered::in_report(&report, "cross-slot-mget/upgrade-lettuce");
    assert!(fix.words.contains("from 6.2.4") && !fix.words.contains("6.1.11"), "{fix:?}");

    let cluster = Fleet::cluster(3, 0, &[]).unwrap();
    let program = Program::with_fix("lettuce-6.2", include_str!("hosts/ReactiveBatch.java"), &fix);
    assert_eq!(program.run(&[&cluster.seed()]), "[1, 2, 3]");
}

#[test]
fn where_applications_differ_and_none_was_caught_it_asks_and_gives_no_code() {
    let report = report_with(&[Scripted::on("lettuce-6.2"), Scripted::on("pools-jedis-4")]);
    assert_eq!(report["questions"][0]["id"], "cross-slot-mget.client");
    let fixes = &entry(&report, "findings", MGET).unwrap()["fixes"];
    assert!(fixes.as_array().unwrap().iter().all(|fix| fix["copy"].is_null()), "{fixes:#}");
    assert!(!fixes.to_string().contains("Lettuce"), "{fixes:#}");
}
