//! Spring Boot's connections when they are opened too often, die unnoticed, or lead to a dead node.

use serde_json::json;

use super::{SPRING, Service, THREADS, assert_leads, java_command};
use crate::support::java::JavaApp;
use crate::support::network::{Network, SERVER};
use crate::support::program::{Run, check, command, entry};
use crate::support::servers::{Fleet, Server};

const QUIET: &str = "-Dlogging.level.io.lettuce=off";

#[test]
fn a_connection_for_each_pipeline_gets_advice_for_lettuce_alone() {
    let server = Server::start(&[]).unwrap();
    let mut service = Service::start(SPRING, server.port(), "PIPELINES", &[]);
    service.wait_until("", |tally| tally.done > 500);
    let report = service.check(&server);
    let fixes = entry(&report, "findings", "connection-churn").unwrap()["fixes"].to_string();
    assert!(fixes.contains("spring.data.redis.lettuce.pool"), "{fixes}");
    assert!(!["Jedis", "PHP", "tcpdump"].iter().any(|word| fixes.contains(word)), "{fixes}");
}

#[test]
fn a_peer_that_vanishes_without_a_reset_explains_the_stuck_threads() {
    let network = Network::start();
    let folder = tempfile::tempdir().unwrap();
    let url = format!("-Dspring.data.redis.url=redis://{SERVER}");
    let java = java_command(SPRING, 1, "CALLS", &[&url], &folder);
    let mut service = Service { app: JavaApp::spawn(network.application.inside(&java)), folder };
    service.wait_until("", |tally| tally.done > 50);
    network.filter("tcp dport 7000 drop");
    service.wait_for(THREADS, "awaitOrCancel");
    network.application.wait_for("ss -tni", "backoff:");

    let checking = command(&["check", "--format", "json", SERVER, "--pid", &service.pid()]);
    let report = Run::of(network.server.inside(&checking)).json();
    assert_leads(&report, "network-path/cut", &["on a dead connection", "tcpUserTimeout"]);
}

#[test]
fn of_two_clients_of_a_killed_primary_the_one_that_never_refreshes_its_map_is_named() {
    let mut fleet = Fleet::cluster(3, 1, &["cluster-node-timeout 2000"]).unwrap();
    // The first primary has the application's key, and the replica.
    let seed = fleet.servers[1].address();
    let nodes = format!("-Dspring.data.redis.cluster.nodes={seed}");
    let refresh = [
        "-Dspring.data.redis.lettuce.cluster.refresh.adaptive=true",
        "-Dspring.data.redis.lettuce.cluster.refresh.period=2s",
        "-Dspring.data.redis.timeout=2s",
        QUIET,
        &nodes,
    ];
    let mut stale = Service::start(SPRING, 1, "CALLS", &[&nodes, QUIET]);
    let mut refreshing = Service::start(SPRING, 1, "CALLS", &refresh);
    refreshing.wait_until("", |tally| tally.done > 50);

    fleet.servers[0].kill().unwrap();
    fleet.replicas()[0].run("CLUSTER FAILOVER TAKEOVER").unwrap();
    for server in &fleet.servers[1..] {
        server.wait_for("CLUSTER NODES", "master,fail ").unwrap();
        server.wait_for("CLUSTER INFO", "cluster_state:ok").unwrap();
    }
    stale.wait_for(THREADS, "awaitOrCancel");
    fleet.replicas()[0].wait_for("INFO commandstats", "cmdstat_get:").unwrap();

    let report = check("5s", &[&seed, "--pid", &stale.pid(), "--pid", &refreshing.pid()]);
    let finding = assert_leads(&report, "stale-topology/dials", &["cluster.refresh.adaptive"]);
    assert_eq!(finding["pids"], json!([stale.app.pid()]));
}
