//! One fault at a time.

use rustix::process::Signal;
use serde_json::json;

use super::{concluded, repeating};
use crate::support::program::{alarms, check, check_that, entry};
use crate::support::servers::{Fleet, Server, wait_until};

#[test]
fn being_refused_by_the_only_node_is_a_finding() {
    let server = Server::start(&["maxclients 1"]).unwrap();
    let mut holder = server.connect().unwrap();
    redis::cmd("PING").exec(&mut holder).unwrap();
    let report = concluded(&[server.address()], "connection-limit", "shut");
    assert_eq!(alarms(&report), ["connection-limit"]);
    assert!(entry(&report, "ruled_out", "slow-commands").is_none());
}

#[test]
fn a_frozen_primary_is_down_and_its_stall_is_only_the_symptom() {
    let cluster = Fleet::cluster(3, 0, &["cluster-node-timeout 1000"]).unwrap();
    cluster.servers[1].signal(Signal::STOP).unwrap();
    for survivor in [&cluster.servers[0], &cluster.servers[2]] {
        survivor.wait_for("CLUSTER INFO", "cluster_state:fail").unwrap();
    }
    let is_one_story = |report: &_| alarms(report) == ["node-down", "node-stall"];
    let report = check_that("6s", &[cluster.seed()], is_one_story);
    assert_eq!(report["findings"][0]["nodes"], json!([cluster.servers[1].address()]));
    assert_eq!(report["findings"][1]["symptom_of"], "node-down");
}

#[test]
fn paused_writes_are_found_and_a_waiting_queue_worker_is_not() {
    let server = Server::start(&[]).unwrap();
    let _worker = repeating(&server, "0", "BLPOP jobs 0");
    let report = check("4s", &[server.address()]);
    assert!(entry(&report, "ruled_out", "node-stall").is_some(), "{report:#}");

    server.run("CLIENT PAUSE 600000 WRITE").unwrap();
    let _writer = repeating(&server, "0.1", "INCR visits");
    server.wait_for("INFO clients", "blocked_clients:2").unwrap();
    let report = concluded(&[server.address()], "node-stall", "writes");
    let finding = &report["findings"][0];
    assert!(finding["summary"].as_str().unwrap().ends_with("1 connection waiting"), "{finding:#}");
    assert!(finding["fixes"][0]["copy"].as_str().unwrap().ends_with("CLIENT UNPAUSE"));
}

#[test]
fn a_failover_that_waits_for_its_replica_is_named_as_the_pause() {
    let fleet = Fleet::standalone(1, &[]).unwrap();
    let [primary, replica] = &fleet.servers[..] else { unreachable!() };
    replica.signal(Signal::STOP).unwrap();
    primary.run("SET unseen 1").unwrap();
    primary.run("FAILOVER").unwrap();
    let _writer = repeating(primary, "0.1", "INCR visits");
    primary.wait_for("INFO clients", "blocked_clients:1").unwrap();
    check_that("6s", &[primary.address()], |report| {
        let mut findings = report["findings"].as_array().unwrap().iter();
        findings.any(|it| it["conclusion"] == "writes" && it["certainty"] == "proved")
    });
}

#[test]
fn writes_that_are_refused_for_want_of_replicas_are_found() {
    let server = Server::start(&["min-replicas-to-write 1"]).unwrap();
    let _writer = repeating(&server, "0.02", "INCR visits");
    server.wait_for("INFO errorstats", "errorstat_NOREPLICAS").unwrap();
    let report = check_that("6s", &[server.address()], |it| alarms(it) == ["refused-commands"]);
    assert!(report["findings"][0].to_string().contains("min-replicas-to-write"), "{report:#}");
}

#[test]
fn a_node_that_only_we_cannot_reach_is_not_down() {
    let cluster = Fleet::cluster(3, 0, &[]).unwrap();
    let mut closed = Server::start(&[]).unwrap();
    closed.kill().unwrap();
    let detour = format!("--map={}={}", cluster.servers[2].address(), closed.address());
    let report = concluded(&[cluster.seed(), detour], "node-down", "hidden");
    assert!(alarms(&report).is_empty(), "{report:#}");
}

#[test]
fn an_abandoned_move_and_a_deleted_slot_are_found() {
    let cluster = Fleet::cluster(3, 0, &[]).unwrap();
    let [source, target, _] = &cluster.servers[..] else { unreachable!() };
    let id: String = target.query("CLUSTER MYID").unwrap();
    source.run(&format!("CLUSTER SETSLOT 7 MIGRATING {id}")).unwrap();
    let report = concluded(&[cluster.seed()], "node-down", "stuck");
    assert_eq!(report["findings"][0]["nodes"], json!([source.address()]));

    source.run("CLUSTER DELSLOTS 20 21").unwrap();
    let report = concluded(&[cluster.seed()], "node-down", "unowned");
    assert!(
        report["findings"][0]["summary"].as_str().unwrap().starts_with("2 slots have no owner")
    );
}

#[test]
fn a_replica_that_is_turned_away_is_told_from_a_dead_primary() {
    let mut fleet = Fleet::standalone(1, &[]).unwrap();
    let replica = fleet.servers[1].address();
    fleet.servers[1].run("CONFIG SET masterauth wrong").unwrap();
    fleet.servers[0].run("CLIENT KILL TYPE replica").unwrap();
    fleet.servers[1].wait_for("INFO replication", "master_link_status:down").unwrap();
    let report = concluded(std::slice::from_ref(&replica), "node-down", "link");
    assert_eq!(report["findings"][0]["nodes"], json!([replica]));

    fleet.servers[0].kill().unwrap();
    let report = concluded(&[replica], "node-down", "gone");
    assert_eq!(report["findings"][0]["severity"], "critical");
}

#[test]
fn a_client_that_never_follows_moved_has_a_stale_topology() {
    let cluster = Fleet::cluster(3, 0, &[]).unwrap();
    // The slot of `foo` is 12182, which is the third primary's.
    let _client = repeating(&cluster.servers[0], "0.02", "GET foo");
    cluster.servers[0].wait_for("INFO errorstats", "errorstat_MOVED").unwrap();
    let report = concluded(&[cluster.seed()], "stale-topology", "stale");
    assert_eq!(report["findings"][0]["nodes"], json!([cluster.seed()]));
}

#[test]
fn a_monitor_that_nobody_reads_is_named_with_its_id() {
    let server = Server::start(&[]).unwrap();
    let mut monitor = server.connect().unwrap();
    let id: u64 = redis::cmd("CLIENT").arg("ID").query(&mut monitor).unwrap();
    redis::cmd("MONITOR").exec(&mut monitor).unwrap();
    let (write, mut writer) =
        (redis::Cmd::set("page", vec![b'x'; 1 << 20]), server.connect().unwrap());
    wait_until("the monitor is behind", || {
        write.exec(&mut writer)?;
        let list: String = server.query("CLIENT LIST")?;
        Ok(list.split(' ').any(|part| part.starts_with("omem=") && part.len() > 12))
    })
    .unwrap();
    let report = concluded(&[server.address()], "slow-subscriber", "behind");
    let kill = report["findings"][0]["fixes"][0]["copy"].as_str().unwrap();
    assert!(kill.ends_with(&format!("CLIENT KILL ID {id}")), "{kill}");
}

#[test]
fn trouble_that_is_over_is_not_found() {
    let server = Server::start(&["slowlog-log-slower-than 0", "maxclients 5"]).unwrap();
    let script = "for number = 1, 3000000 do end";
    redis::cmd("EVAL").arg(script).arg(0).exec(&mut server.connect().unwrap()).unwrap();
    server.run("KEYS *").unwrap();
    drop((0..10).flat_map(|_| server.connect()).collect::<Vec<_>>());
    wait_until("the crowd has gone", || {
        Ok(server.query::<String>("INFO").is_ok_and(|info| info.contains("connected_clients:1\r")))
    })
    .unwrap();
    let report = check("3s", &[server.address()]);
    for playbook in ["slow-commands", "busy-script", "connection-limit"] {
        assert!(entry(&report, "ruled_out", playbook).is_some(), "{report:#}");
    }
}
