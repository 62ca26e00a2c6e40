//! Faults of the path, staged on a router between the application and the server.

use std::process::Command;

use rustix::process::Signal;
use serde_json::Value;

use super::{assert_leads, assert_quiet};
use crate::fixes::offered::Offered;
use crate::support::apps::{self, App};
use crate::support::network::{Network, SERVER, SERVER_BY_IPV6};
use crate::support::program::{Run, check, command, entry};
use crate::support::relay::Relay;
use crate::support::servers::Server;

fn start(network: &Network, scene: &str, address: &str) -> App {
    App::start(network.application.inside(&apps::node(scene, address)))
}

fn checking(address: &str, app: &App) -> Command {
    command(&["check", "--format", "json", address, "--pid", &app.pid()])
}

/// rediag runs beside the server, and reads the application across namespaces.
fn check_across(network: &Network, address: &str, app: &App) -> Value {
    Run::of(network.server.inside(&checking(address, app))).json()
}

#[test]
fn a_firewall_forgets_a_connection() {
    let network = Network::start();
    let app = start(&network, "steady", SERVER);
    let socket = network.application.run("ss -Htn");
    let port = socket.split_whitespace().nth(3).unwrap().rsplit(':').next().unwrap();
    network.filter(&format!("tcp sport {port} drop"));
    network.application.wait_for("ss -tni", "backoff:");
    let report = check_across(&network, SERVER, &app);
    assert_leads(&report, "network-path.cut", "on a dead connection, while the node answers");

    let mut unprivileged = Command::new("setpriv");
    let rediag = checking(SERVER, &app);
    unprivileged
        .args(["--bounding-set", "-sys_admin"])
        .arg(rediag.get_program())
        .args(rediag.get_args());
    let from_proc = Run::of(network.server.inside(&unprivileged)).json();
    assert_leads(&from_proc, "network-path.cut", "on a dead connection");
    assert!(from_proc["not_checked"].to_string().contains("may not enter"));

    let look = Offered::in_report(&report, "network-path/look");
    assert!(network.router.run(&look.copy.unwrap()).contains("backoff:"));
    network.server.run("redis-cli -p 7000 CONFIG RESETSTAT");
    network.router.run(&Offered::in_report(&report, "network-path/reconnect").copy.unwrap());
    network.server.wait_for("redis-cli -p 7000 INFO commandstats", "cmdstat_get");
}

#[test]
fn a_subscriber_is_quiet_until_the_server_drops_it_unheard() {
    let network = Network::start();
    let app = App::start(network.application.inside(&apps::python("subscriber", SERVER)));
    assert_quiet(&check_across(&network, SERVER, &app));
    network.filter("tcp sport 7000 drop");
    network.server.run("redis-cli -p 7000 CLIENT KILL TYPE pubsub");
    assert_leads(
        &check_across(&network, SERVER, &app),
        "network-path.forgotten",
        "1 dead connection",
    );
}

#[test]
fn a_connect_hangs_over_ipv6() {
    let network = Network::start();
    let app = start(&network, "steady", SERVER_BY_IPV6);
    network.filter("tcp flags syn drop");
    network.server.run("redis-cli -p 7000 CLIENT KILL TYPE normal");
    network.application.wait_for("ss -tn", "SYN-SENT");
    assert_leads(
        &check_across(&network, SERVER_BY_IPV6, &app),
        "network-path.cut",
        "cannot connect",
    );
}

#[test]
fn a_tenth_of_the_packets_are_lost() {
    let network = Network::start();
    let app = start(&network, "steady", SERVER);
    network.filter("tcp dport 7000 numgen inc mod 10 0 drop");
    assert_leads(&check_across(&network, SERVER, &app), "network-path.lossy", "again");
}

#[test]
fn a_tenth_of_the_replies_are_lost() {
    let network = Network::start();
    let app = App::start(network.application.inside(&apps::python("steady", SERVER)));
    network.filter("tcp sport 7000 numgen inc mod 10 0 drop");
    // Where the server's kernel is the first to send again, the application's sees only the delay.
    let report = check_across(&network, SERVER, &app);
    match report["findings"][0]["conclusion"] == "slow" {
        true => assert_leads(&report, "network-path.slow", "while rediag's takes"),
        false => assert_leads(&report, "network-path.lossy", "again"),
    };
}

#[test]
fn a_narrow_link_makes_the_path_slow() {
    let network = Network::start();
    let app = start(&network, "steady", SERVER);
    network.router.run("tc qdisc add dev to2 root tbf rate 16kbit burst 200 limit 100000");
    assert_leads(
        &check_across(&network, SERVER, &app),
        "network-path.slow",
        "while rediag's takes",
    );
}

#[test]
fn workers_behind_address_translation_are_quiet() {
    let network = Network::start();
    network.router.run(
        "nft 'add table ip nat; add chain ip nat out { type nat hook postrouting priority 100; };
         add rule ip nat out masquerade random'",
    );
    let app = start(&network, "workers", SERVER);
    let report = check_across(&network, SERVER, &app);
    assert_quiet(&report);
    assert!(entry(&report, "ruled_out", "network-path").is_some(), "{:#}", report["not_checked"]);
}

#[test]
fn a_proxy_is_quiet_until_it_loses_its_half_of_a_connection() {
    let server = Server::start(&[]).unwrap();
    let proxy = Relay::to(&server);
    let workers = App::start(apps::node("workers", proxy.address()));
    assert_quiet(&check("5s", &[proxy.address(), "--pid", &workers.pid()]));
    drop(workers);
    server.wait_for("INFO clients", "blocked_clients:0").unwrap();

    let app = App::start(apps::node("steady", proxy.address()));
    proxy.lose_connections();
    let report = check("5s", &[proxy.address(), "--pid", &app.pid()]);
    assert_leads(&report, "network-path.swallowed", "does not have");
}

#[test]
fn an_application_still_waits_for_a_frozen_server_that_is_not_watched() {
    let network = Network::start();
    let app = start(&network, "steady", SERVER);
    network.redis.signal(Signal::STOP).unwrap();
    let successor = network.router.start_redis();
    let report = Run::of(network.router.inside(&checking("127.0.0.1:7000", &app))).json();
    assert_leads(&report, "network-path.astray", SERVER);
    drop(successor);
}
