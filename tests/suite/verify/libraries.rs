//! Each faulty pattern beside the real library that it imitates, by the servers' counters.

use super::*;
use crate::support::pool_app::{self, NEWEST_JEDIS, OLDEST_JEDIS};
use crate::support::servers::Fleet;

fn before(playbook: &str, fleet: &Fleet, options: &str) -> Value {
    let arguments =
        format!("{playbook} {} --allow write --format json --for 2s {options}", fleet.seed());
    verify(&arguments).json()["before"].take()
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
