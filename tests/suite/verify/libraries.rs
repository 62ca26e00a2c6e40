//! Each faulty pattern beside the real library that it imitates, by the servers' counters.

use std::time::Instant;

use super::*;
use crate::support::java::JavaApp;
use crate::support::pool_app::{self, NEWEST_JEDIS, OLDEST_JEDIS};
use crate::support::servers::Fleet;

fn before(playbook: &str, fleet: &Fleet, options: &str) -> Value {
    let arguments =
        format!("{playbook} {} --allow write --format json --for 2s {options}", fleet.seed());
    verify(arguments.trim_end()).json()["before"].take()
}

/// The sum of a field of INFO over the servers.
fn total(fleet: &Fleet, field: &str) -> f64 {
    let of = |server: &Server| server.query::<redis::InfoDict>("INFO").unwrap().get::<f64>(field);
    fleet.servers.iter().filter_map(of).sum()
}

#[test]
fn jedis_and_its_imitation_send_only_gets_and_deadlock_on_the_same_pools() {
    let fleet = Fleet::cluster(3, 0, &[]).unwrap();
    for module in [OLDEST_JEDIS, NEWEST_JEDIS] {
        let gets_before = calls(&fleet.servers).get("get").copied().unwrap_or(0.0);
        let mut app = pool_app::start(module, &fleet, &["-Dthreads=40", "-Dpool=3", "-Dkeys=10"]);
        let ledger = pool_app::settled_ledger(&mut app);
        let calls = calls(&fleet.servers);
        // The GETs of a stuck request never leave the client.
        assert_eq!(calls.get("get").unwrap_or(&0.0) - gets_before, 10.0 * ledger.requests as f64);
        assert_eq!((ledger.parked, calls.get("mget")), (40, None));
    }

    let connections_before = total(&fleet, "total_connections_received");
    let imitation = before("pool-deadlock", &fleet, "--threads 40 --pool-size 3 --batch-size 10");
    let gets = 10 * imitation["calls"].as_u64().unwrap();
    assert_eq!(imitation["commands"], serde_json::json!({ "get": gets }));
    assert!(imitation["stuck"].as_u64() > Some(30), "{imitation}");
    // For each node: the pool, the repair client's connection, and this test's.
    assert_eq!(total(&fleet, "total_connections_received") - connections_before, 3.0 * (3.0 + 2.0));
}

#[test]
fn spring_data_redis_and_its_imitation_send_one_node_a_lookup_for_each_write() {
    let fleet = Fleet::cluster(3, 0, &[]).unwrap();
    let on_each_node = || {
        let count = |server| {
            let calls = calls(std::slice::from_ref(server));
            let of = |name| calls.get(name).copied().unwrap_or(0.0);
            (of("cluster") + of("cluster|nodes"), of("psetex"))
        };
        fleet.servers.iter().map(count).collect::<Vec<_>>()
    };
    // The most lookups on one node, those on the others, and the writes on all.
    let since = |earlier: Vec<(f64, f64)>| {
        let grown =
            on_each_node().into_iter().zip(earlier).map(|(is, was)| (is.0 - was.0, is.1 - was.1));
        let (lookups, writes): (Vec<f64>, Vec<f64>) = grown.unzip();
        let most = lookups.iter().copied().fold(0.0, f64::max);
        (most, lookups.iter().sum::<f64>() - most, writes.iter().sum::<f64>())
    };
    // Beyond one for each write there are only those of the shared topology, ten a second.
    let assert_is_a_storm = |started: Instant, (most, elsewhere, writes): (f64, f64, f64)| {
        let extra = 3.0 + 10.0 * started.elapsed().as_secs_f64();
        assert!(
            (writes..=writes + extra).contains(&most) && elsewhere <= 2.0,
            "{most} {elsewhere} {writes}"
        );
    };

    let (started, earlier) = (Instant::now(), on_each_node());
    let mut app = JavaApp::start(
        "spring-1.8",
        &[&format!("-Dseed={}", fleet.seed()), "-Dthreads=1", "-DpauseMs=0"],
    );
    wait_until("it has written enough", || Ok(calls(&fleet.servers)["psetex"] > 300.0)).unwrap();
    app.ask::<Value>("stop");
    assert_is_a_storm(started, since(earlier));

    let (started, earlier) = (Instant::now(), on_each_node());
    let imitation = before("topology-storm", &fleet, "");
    let (most, elsewhere, _) = since(earlier);
    assert_is_a_storm(
        started,
        (most, elsewhere, imitation["commands"]["psetex"].as_f64().unwrap()),
    );
}

#[test]
fn lettuce_and_its_imitation_send_an_mget_for_each_slot_in_the_same_manner() {
    // On one node, commands that are pipelined are sure to share some reads.
    let fleet = Fleet::cluster(1, 0, &[]).unwrap();
    let counters = || {
        let info: redis::InfoDict = fleet.servers[0].query("INFO all").unwrap();
        let mgets: String = info.get("cmdstat_mget").unwrap();
        let mgets: f64 = mgets.split([',', '=']).nth(1).unwrap().parse().unwrap();
        let number = |field| info.get::<f64>(field).unwrap();
        [
            mgets,
            number("keyspace_hits") + number("keyspace_misses"),
            number("total_reads_processed"),
        ]
    };
    for (module, api, option) in
        [("lettuce-5.3", "SYNC", ""), ("lettuce-6.2", "REACTIVE", " --sequential")]
    {
        let (port, api) = (pool_app::port_option(&fleet), format!("-Dapi={api}"));
        let app = JavaApp::start(module, &[&port, &api, "-Dkeys=200", "-Dthreads=1", "-Dthink=0"]);
        let earlier = counters();
        wait_until("it has read enough", || Ok(counters()[0] > earlier[0] + 4000.0)).unwrap();
        let later = counters();
        let [mgets, keys, reads] = [0, 1, 2].map(|counter| later[counter] - earlier[counter]);
        drop(app);

        let imitation = before("cross-slot-mget", &fleet, &format!("--batch-size 200{option}"));
        let number = |value: &Value| value.as_f64().unwrap();
        let own_mgets = number(&imitation["commands"]["mget"]);
        let own_keys = 200.0 * number(&imitation["calls"]);
        // A few keys share a slot by chance, and how many depends on their names.
        let keys_per_mget = [keys / mgets, own_keys / own_mgets];
        assert!(keys_per_mget.iter().all(|keys| (1.0..1.15).contains(keys)), "{keys_per_mget:?}");
        let are_pipelined = [mgets > reads, own_mgets > number(&imitation["socket_reads"])];
        assert_eq!(are_pipelined, [option.is_empty(); 2], "{module}");
    }
}
