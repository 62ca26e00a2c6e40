//! Several findings at once.

use serde_json::json;

use super::{debug_settings, repeating};
use crate::support::pool_app::{self, NEWEST_JEDIS};
use crate::support::program::{alarms, check_that, entry};
use crate::support::servers::Fleet;

#[test]
fn a_slow_command_that_exhausts_a_pool_is_one_story() {
    let cluster = Fleet::cluster(3, 0, &debug_settings()).unwrap();
    let options = ["-Dmode=SINGLE", "-Dthink=20", "-Dthreads=40", "-Dpool=4"];
    let mut app = pool_app::start(NEWEST_JEDIS, &cluster, &options);
    let slow = &cluster.servers[2];
    let _job = repeating(slow, "0", "DEBUG SLEEP 0.2");
    pool_app::ledger_when(&mut app, |ledger| !ledger.pools[&slow.address()].waiting.is_empty());
    let arguments = [cluster.seed(), format!("--pid={}", app.pid()), "--allow=attach".into()];
    let report = check_that("6s", &arguments, |report| {
        entry(report, "findings", "pool-exhausted").is_some_and(|it| it["symptom_of"].is_string())
    });
    assert_eq!(report["findings"][0]["playbook"], "slow-commands");
    assert_eq!(report["findings"][0]["nodes"], json!([slow.address()]));
    assert_eq!(
        entry(&report, "findings", "pool-exhausted").unwrap()["symptom_of"],
        "slow-commands"
    );
}

#[test]
fn two_unrelated_incidents_are_both_shown() {
    let cluster = Fleet::cluster(3, 0, &debug_settings()).unwrap();
    let _job = repeating(&cluster.servers[0], "0.1", "DEBUG SLEEP 0.1");
    cluster.servers[0].wait_for("INFO commandstats", "cmdstat_debug").unwrap();
    cluster.servers[1].signal(rustix::process::Signal::STOP).unwrap();
    let report = check_that("6s", &[cluster.seed()], |report| alarms(report).len() >= 2);
    for (playbook, server) in [("slow-commands", 0), ("node-stall", 1)] {
        let finding = entry(&report, "findings", playbook).unwrap();
        assert_eq!(finding["nodes"], json!([cluster.servers[server].address()]));
        assert!(finding["symptom_of"].is_null());
    }
}
