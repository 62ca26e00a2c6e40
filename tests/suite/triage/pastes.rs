//! What the playbooks make of replies that somebody saved with redis-cli.

use std::process::Command;

use serde_json::Value;

use super::debug_settings;
use crate::support::program::{alarms, entry, run};
use crate::support::servers::{Fleet, Server, wait_until};

fn report_on(server: &Server, commands: &[&str]) -> Value {
    let folder = tempfile::tempdir().unwrap();
    let mut paste = String::new();
    for command in commands {
        let mut cli = Command::new("redis-cli");
        cli.args(["--no-raw", "-p", &server.port().to_string()]).args(command.split(' '));
        let reply = String::from_utf8(cli.output().unwrap().stdout).unwrap();
        paste += &format!("{}> {command}\n{reply}", server.address());
    }
    let file = folder.path().join("session.txt");
    std::fs::write(&file, paste).unwrap();
    run(&["report", "--format=json", file.to_str().unwrap()]).json()
}

#[test]
fn a_slow_log_is_the_present_only_beside_an_info_that_dates_it() {
    let server = Server::start(&debug_settings()).unwrap();
    server.run("DEBUG SLEEP 0.25").unwrap();
    let undated = report_on(&server, &["SLOWLOG GET"]);
    assert_eq!(entry(&undated, "findings", "slow-commands").unwrap()["severity"], "note");
    assert!(alarms(&report_on(&server, &["INFO all"])).is_empty());
    assert_eq!(alarms(&report_on(&server, &["SLOWLOG GET", "INFO all"])), ["slow-commands"]);
}

#[test]
fn one_info_shows_a_failed_save() {
    let server = Server::start(&[]).unwrap();
    // Once it answers, it has looked for a snapshot to load.
    server.run("PING").unwrap();
    std::fs::create_dir(server.folder().join("dump.rdb")).unwrap();
    server.run("BGSAVE").unwrap();
    wait_until("the save has failed", || {
        Ok(server.query::<String>("INFO")?.contains("rdb_last_bgsave_status:err"))
    })
    .unwrap();
    assert_eq!(alarms(&report_on(&server, &["INFO"])), ["failed-save"]);
}

#[test]
fn cluster_nodes_alone_shows_a_failed_primary() {
    let mut cluster = Fleet::cluster(3, 0, &["cluster-node-timeout 500"]).unwrap();
    assert!(alarms(&report_on(&cluster.servers[0], &["CLUSTER NODES"])).is_empty());
    cluster.servers[2].kill().unwrap();
    let (witness, dead) = (&cluster.servers[0], cluster.servers[2].address());
    wait_until("it is flagged", || Ok(witness.query::<String>("CLUSTER NODES")?.contains("fail ")))
        .unwrap();
    let report = report_on(witness, &["CLUSTER NODES"]);
    assert_eq!(alarms(&report), ["node-down"]);
    assert_eq!(report["findings"][0]["nodes"][0], dead);
}
