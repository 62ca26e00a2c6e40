//! Each repair is seen to work on a real cluster, whose data stays as it was.

use std::time::Instant;

use super::*;
use crate::support::servers::Fleet;

/// Runs on a cluster that holds a key of the user's, and checks what every verification promises.
fn fixed(playbook: &str, options: &str) -> Value {
    let fleet = Fleet::cluster(3, 0, &[]).unwrap();
    fleet.servers[0].run("SET b mine").unwrap();
    let before = calls(&fleet.servers);
    let outcome =
        verify(&format!("{playbook} {} --allow write --format json {options}", fleet.seed()));
    let (result, after) = (outcome.json(), calls(&fleet.servers));
    assert_eq!((outcome.status, result["verdict"].as_str()), (0, Some("fixed")), "{result:#}");
    assert!(outcome.errors.contains("operations a second"), "the load should be stated");
    assert!(result["notes"].to_string().contains("not your application"));
    assert_eq!((&result["after"]["errors"], &result["after"]["stuck"]), (&0.into(), &0.into()));
    assert!(result["after"]["p99_ms"].as_f64() >= result["after"]["p50_ms"].as_f64());

    for name in ["get", "mget", "psetex", "unlink", "hello", "ping"] {
        let counted = after.get(name).unwrap_or(&0.0) - before.get(name).unwrap_or(&0.0);
        assert_eq!(result["commands_sent"][name].as_f64().unwrap_or(0.0), counted, "{name}");
    }
    assert_eq!(key_count(&fleet.servers), 1);
    assert_eq!(fleet.servers[0].query::<String>("GET b").unwrap(), "mine");
    result
}

#[test]
fn the_topology_storm_is_fixed() {
    let result = fixed("topology-storm", "--for 3s");
    assert!(result["before"]["commands"].to_string().contains("cluster"));
    assert_eq!(
        result["after"]["commands"],
        serde_json::json!({ "psetex": result["after"]["calls"] })
    );
}

#[test]
fn the_split_mget_is_fixed_and_every_cure_is_compared() {
    let result = fixed("cross-slot-mget", "--for 6s --sequential");
    let [cures, spread] = [0, 1].map(|table| result["tables"][table]["rows"].as_array().unwrap());
    let median =
        |row: usize, column: usize| cures[row][column].as_str().unwrap().parse::<f64>().unwrap();
    assert_eq!((&cures[0][0], &cures[cures.len() - 1][0]), (&"5".into(), &"1,000".into()));
    assert!(median(3, 1) > median(3, 5), "{cures:?}");
    assert_eq!(spread[1], serde_json::json!(["one tag", "1 of 3", "100%"]));
}

#[test]
fn the_pool_deadlock_is_fixed() {
    let result = fixed("pool-deadlock", "--for 3s");
    assert!((8..=80).contains(&result["before"]["stuck"].as_u64().unwrap()));
}

#[test]
fn round_trips_are_fixed_within_the_cap_on_rate() {
    let started = Instant::now();
    let result = fixed("round-trips", "--for 3s --max-rate 1000 --batch-size 20");
    assert!(
        result["commands_sent"]["get"].as_f64().unwrap()
            < 1000.0 * started.elapsed().as_secs_f64().min(3.2)
    );
}

#[test]
fn pools_as_large_as_the_thread_count_do_not_deadlock() {
    let fleet = Fleet::cluster(2, 0, &[]).unwrap();
    let options = "--allow write --format json --for 1s --threads 8 --pool-size 8";
    let result = verify(&format!("pool-deadlock {} {options}", fleet.seed())).json();
    assert_eq!(result["before"]["stuck"], 0);
    assert!(result["before"]["calls"].as_u64() > Some(0));
}

#[test]
fn a_saved_result_joins_a_report() {
    let server = Server::start(&[]).unwrap();
    let file = server.folder().join("verified.json").display().to_string();
    verify(&format!("round-trips {} --allow write --for 1s -o {file}", server.address()));
    let saved = std::fs::read_to_string(&file).unwrap();
    let verdict = |result: &Value| (result["verdict"].clone(), result["summary"].clone());
    let report = program::run(&["report", &file, "--format", "json"]).json();
    assert_eq!(
        verdict(&report["verifications"][0]),
        verdict(&serde_json::from_str(&saved).unwrap())
    );

    std::fs::write(&file, &saved[..saved.len() / 2]).unwrap();
    let report = program::run(&["report", &file, "--format", "json"]).json();
    assert!(report["files"][0]["problem"].as_str().unwrap().contains("cut short"));
}

#[test]
fn it_connects_through_a_sentinel_a_socket_and_a_map() {
    let settings = ["cluster-announce-ip 127.0.0.1", "cluster-announce-port 1"];
    let (hidden, server) = (
        Fleet::cluster(1, 0, &settings).unwrap().servers.remove(0),
        Server::start(&["unixsocket s"]).unwrap(),
    );
    let watch = |name| format!("sentinel monitor {name} 127.0.0.1 {} 1", server.port());
    let sentinel = Server::start(&[&watch("orders"), &watch("carts")]).unwrap();
    let run = |target: &str| {
        verify(&format!("round-trips {target} --allow write --for 1s --format json"))
    };
    run(&sentinel.address()).assert_ended(2, "--sentinel-service");
    run(&hidden.address()).assert_ended(3, "--map 127.0.0.1:1=");
    for target in [
        format!("{} --sentinel-service orders", sentinel.address()),
        format!("-s {}", server.folder().join("s").display()),
        format!("{0} --map 127.0.0.1:1={0}", hidden.address()),
    ] {
        assert!(run(&target).json()["after"]["calls"].as_u64() > Some(0), "{target}");
    }
}
