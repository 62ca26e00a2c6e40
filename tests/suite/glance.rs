//! How each node is and who sends the load, on real servers.

use redis::Commands;
use serde_json::Value;

use crate::support::program::check;
use crate::support::pty::{Console, ENTER, RIGHT};
use crate::support::servers::{Fleet, Server, wait_until};
use crate::support::traffic::Traffic;

/// Three applications whose connections look alike, of which `checkout` sends nearly everything.
fn applications(server: &Server) -> [Traffic; 3] {
    [("billing", 1), ("checkout", 38), ("search", 1)]
        .map(|(name, reads)| Traffic::start_as(name, server, &vec!["GET price"; reads]))
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is no number"))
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
