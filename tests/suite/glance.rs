//! How each node is and who sends the load, on real servers.

use redis::Commands;
use serde_json::Value;

use crate::support::program::{check, entry, run};
use crate::support::pty::{Console, ENTER, RIGHT};
use crate::support::servers::{Fleet, Server, wait_until};
use crate::support::traffic::Traffic;

/// Three applications whose connections look alike, of which `checkout` sends nearly everything.
fn applications(server: &Server) -> [Traffic; 3] {
    [("billing", 1), ("checkout", 38), ("search", 1)]
        .map(|(name, reads)| Traffic::start_as(name, server, &vec!["GET price"; reads]))
}

fn has_counters(server: &Server) -> bool {
    server.query::<String>("CLIENT LIST").unwrap().contains("tot-cmds=")
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is no number"))
}

#[test]
fn the_heaviest_caller_is_measured_or_else_marked_as_a_guess() {
    let server = Server::start(&[]).unwrap();
    let _traffic = applications(&server);
    let unaided = check("4s", &[server.address()]);
    let basis = if has_counters(&server) { "counters" } else { "estimate" };
    assert_eq!(unaided["callers"][0]["basis"], basis, "{:#}", unaided["callers"]);
    assert!(unaided["commands_sent"]["monitor"].is_null());

    let report = check("4s", &[&server.address(), "--allow", "monitor"]);
    let heaviest = &report["callers"][0];
    assert_eq!((&heaviest["name"], &heaviest["connections"]), (&"checkout".into(), &1.into()));
    assert!(heaviest["basis"] != "estimate" && number(&heaviest["share"]) > 0.8, "{heaviest:#}");
    assert!(number(&heaviest["bytes_in_per_second"]) > 10.0 * number(&heaviest["per_second"]));
    assert_eq!(heaviest["commands"][0]["name"], "get");

    let redacted =
        run(&["check", &server.address(), "--for", "3s", "--allow", "monitor", "--redact"]);
    assert!(redacted.output.contains("client-") && !redacted.output.contains("checkout"));
}

#[test]
fn a_finding_about_a_command_names_who_sends_it() {
    let fleet = Fleet::cluster(1, 0, &[]).unwrap();
    let _innocent = Traffic::start_as("billing", &fleet.servers[0], &["GET price"; 5]);
    let _storm = Traffic::start_as("checkout", &fleet.servers[0], &["CLUSTER NODES"; 5]);
    let report = check("4s", &[fleet.seed()]);
    let storm = entry(&report, "findings", "topology-storm").expect("a storm");
    let sender = storm["sent_by"].as_str().unwrap();
    assert!(sender.contains("checkout") && !sender.contains("billing"), "{sender}");
}

#[test]
fn the_console_leads_from_a_caller_to_the_command_that_closes_its_connection() {
    let server = Server::start(&[]).unwrap();
    let _traffic = applications(&server);
    let mut console = Console::open(&[server.address()]);
    console.wait_for("No incident found").show("Callers").wait_for("checkout").press("r");
    console.wait_for("Allow `monitor`").press("j").press(ENTER).wait_for("> checkout");
    console.resize(120, 24).press(ENTER).wait_for("CLIENT KILL ID");
    let screen = console.screen();
    let command = screen.lines().find(|line| line.contains("redis-cli")).unwrap();
    let closed = std::process::Command::new("sh").args(["-c", command]).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&closed.stdout).trim(), "1");
    let left: String = server.query("CLIENT LIST").unwrap();
    assert!(left.contains("name=billing") && !left.contains("name=checkout"));
}

#[test]
fn the_odd_node_is_marked_and_its_peers_are_not() {
    let fleet = Fleet::cluster(3, 0, &["maxmemory 64mb"]).unwrap();
    let store = |server: &&Server| {
        server.connect().unwrap().set::<_, _, ()>("big", vec![0_u8; 16 << 20]).is_ok()
    };
    let fullest = fleet.servers.iter().find(store).unwrap();
    let report = check("3s", &[fleet.seed()]);
    for node in report["nodes"].as_array().unwrap() {
        let is_odd = node["odd"].as_array().unwrap().contains(&"memory".into());
        assert_eq!(is_odd, node["address"] == fullest.address(), "{node:#}");
        assert_eq!(node["memory_limit_bytes"], f64::from(64 << 20));
        assert!(node["shard"].is_u64());
    }
    let mut console = Console::open(&[fleet.seed()]);
    console.wait_for(&format!(":{} is unlike its peers in memory", fullest.port()));
    console.show("Nodes").wait_for(&format!("> :{}", fullest.port())).press(ENTER);
    console.wait_for("of 64 MB").press(RIGHT).wait_for("p99").press(RIGHT);
    console.press("/maxmemory:").wait_for("maxmemory:67108864");
}

#[test]
fn a_replica_that_applies_nothing_shows_its_lag() {
    let fleet = Fleet::standalone(1, &[]).unwrap();
    let (primary, replica) = (&fleet.primaries()[0], &fleet.replicas()[0]);
    replica.run("CLIENT PAUSE 60000 WRITE").unwrap();
    primary.connect().unwrap().set::<_, _, ()>("small", 1).unwrap();
    primary.connect().unwrap().set::<_, _, ()>("big", vec![0_u8; 1 << 20]).unwrap();
    let report = check("3s", &[fleet.seed()]);
    let nodes = report["nodes"].as_array().unwrap();
    let lagging = nodes.iter().find(|node| node["role"] == "replica").unwrap();
    assert!(number(&lagging["lag_bytes"]) > 1e6, "{lagging:#}");
}

#[test]
fn the_screen_says_that_a_full_node_is_asked_less() {
    let server = Server::start(&["maxmemory 4mb", "maxmemory-policy allkeys-lru"]).unwrap();
    let mut connection = server.connect().unwrap();
    wait_until("the node evicts", || {
        for _ in 0..500 {
            connection.set::<_, _, ()>(fastrand::u64(..), vec![0_u8; 1000])?;
        }
        Ok(!server.query::<String>("INFO stats")?.contains("evicted_keys:0"))
    })
    .unwrap();
    Console::open(&[server.address()]).wait_for("short of memory, so rediag asks it less often");
}
