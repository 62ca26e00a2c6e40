//! What CLIENT LIST shows of an application.

use std::process::Command;

use super::{Scene, assert_leads, assert_quiet};
use crate::fixes::offered::Offered;
use crate::support::apps::{self, App};
use crate::support::program::{check, entry, report};
use crate::support::servers::{Server, wait_until};
use crate::support::traffic::calls;

/// Starts the scene again with the fix's code in place of the faulty line.
fn assert_cures(fix: &Offered, scene: &str) {
    let server = Server::start(&[]).unwrap();
    let mut command = apps::node(scene, &server.address());
    command.env("FIX", fix.copy.as_ref().unwrap());
    let _app = App::start(command);
    server.wait_for("CLIENT LIST", "cmd=brpop").unwrap();
    wait_until("requests are served", || Ok(calls(&server, "get") > 10)).unwrap();
    assert!(entry(&check("1s", &[server.address()]), "ruled_out", "blocked-connection").is_some());
}

fn wait_for_connections(server: &Server, with: &str, count: usize) {
    let has_them = || Ok(server.query::<String>("CLIENT LIST")?.matches(with).count() >= count);
    wait_until(&format!("{count} connections have {with}"), has_them).unwrap();
}

fn report_on_a_paste(server: &Server) -> serde_json::Value {
    let file = server.folder().join("clients.txt");
    std::fs::write(&file, server.query::<String>("CLIENT LIST").unwrap()).unwrap();
    report(&[file])
}

#[test]
fn brpop_on_the_shared_connection_of_ioredis() {
    let scene = Scene::start(apps::node, "ioredis-brpop");
    scene.server.wait_for("CLIENT LIST", "cmd=brpop").unwrap();
    let report = scene.check_both();
    assert_leads(&report, "blocked-connection.shared", "shop.js sent BRPOP");
    assert_leads(&report_on_a_paste(&scene.server), "blocked-connection.shared", "BRPOP");

    assert_eq!(calls(&scene.server, "get"), 0);
    Offered::in_report(&report, "blocked-connection/unblock").paste();
    wait_until("the queued commands have run", || Ok(calls(&scene.server, "get") > 10)).unwrap();
    assert_cures(&Offered::in_report(&report, "blocked-connection/ioredis"), "ioredis-brpop");
}

#[test]
fn brpop_on_the_shared_connection_of_node_redis() {
    let scene = Scene::start(apps::node, "node-redis-brpop");
    scene.server.wait_for("CLIENT LIST", "cmd=brpop").unwrap();
    let report = scene.check_both();
    assert_leads(&report, "blocked-connection.shared", "BRPOP");
    assert_cures(&Offered::in_report(&report, "blocked-connection/node-redis"), "node-redis-brpop");
}

#[test]
fn workers_and_a_subscriber_on_their_own_connections_are_quiet() {
    let report = Scene::start(apps::node, "workers").check_both();
    assert_quiet(&report);
    for playbook in ["blocked-connection", "connection-leak", "network-path", "stopped-traffic"] {
        assert!(entry(&report, "ruled_out", playbook).is_some(), "{:#}", report["not_checked"]);
    }
}

#[test]
fn xread_holds_a_whole_pool_of_go_redis() {
    let scene = Scene::start(apps::go, "xread");
    wait_for_connections(&scene.server, "cmd=xread", 20);
    assert_leads(&scene.check_server(), "blocked-connection.pool", "All 20 connections");
    assert_leads(&report_on_a_paste(&scene.server), "blocked-connection.pool", "XREAD");

    let twin = Scene::start(apps::go, "xread-own-client");
    wait_for_connections(&twin.server, "cmd=xread", 20);
    assert_quiet(&twin.check_server());
}

#[test]
fn go_redis_leaks_its_pool() {
    let scene = Scene::start(apps::go, "leak");
    wait_for_connections(&scene.server, "cmd=get", 20);
    assert_leads(&scene.check_both(), "connection-leak.abandoned", "all 20 of its connections");
}

#[test]
fn a_pool_that_is_idle_after_a_burst_of_transactions_is_quiet() {
    assert_quiet(&Scene::start(apps::python, "idle-after-a-burst").check_both());
}

#[test]
fn a_client_for_each_request_is_a_leak_and_a_pool_that_warms_up_is_not() {
    let languages: [fn(&str, &str) -> Command; 2] = [apps::node, apps::python];
    let leaking = languages.map(|language| Scene::start(language, "client-per-request"));
    let warming = Scene::start(apps::node, "warming-up");
    wait_for_connections(&warming.server, "id=", 80);
    assert_quiet(&warming.check_server());
    for scene in leaking {
        wait_for_connections(&scene.server, "cmd=get", 80);
        assert_leads(&scene.check_server(), "connection-leak.rising", "maxclients is");
    }
}

#[test]
fn a_rolling_deployment_is_quiet() {
    let mut scene = Scene::start(apps::node, "steady");
    let address = scene.server.address();
    let checking = std::thread::spawn(move || check("5s", &[address]));
    while !checking.is_finished() {
        scene.app = App::start(apps::node("steady", &scene.server.address()));
        let served = calls(&scene.server, "get");
        wait_until("it has served", || Ok(calls(&scene.server, "get") > served + 50)).unwrap();
    }
    assert_quiet(&checking.join().unwrap());
}
