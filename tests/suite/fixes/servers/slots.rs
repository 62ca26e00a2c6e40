//! Moving slots, which on Valkey 9 have keys in several databases.

use super::*;

/// The slot of the tag `{b}`.
const SLOT: u16 = 3300;

#[test]
fn an_abandoned_move_is_finished_with_the_keys_of_every_database() {
    let databases = if_known("cluster-databases 4");
    let cluster = Fleet::cluster(3, 0, &[databases]).unwrap();
    let [source, target, _] = &cluster.servers[..] else { unreachable!() };
    fill(source, "{b}", 18, 1);
    let in_database_1 = |server: &Server, command: &str| {
        shell(&format!("redis-cli -p {} -n 1 {command}", server.port()))
    };
    if !databases.is_empty() {
        in_database_1(source, "SET {b}other 1");
    }
    let [source_id, target_id] =
        [source, target].map(|server| server.query::<String>("CLUSTER MYID").unwrap());
    target.run(&format!("CLUSTER SETSLOT {SLOT} IMPORTING {source_id}")).unwrap();
    source.run(&format!("CLUSTER SETSLOT {SLOT} MIGRATING {target_id}")).unwrap();

    let report = look_at(source);
    let check = Offered::in_report(&report, "node-down/check-cluster");
    // The tool fails when it finds a fault.
    assert!(shell(&format!("! {}", check.copy.unwrap())).contains("slots are open"));
    let finish = Offered::in_report(&report, "node-down/finish-move");
    finish.paste();
    assert_eq!(key_count(target), 18);
    if !databases.is_empty() {
        assert!(check.words.contains("outside database 0"));
        assert!(finish.copy.unwrap().starts_with("valkey-cli "));
        assert_eq!(in_database_1(target, "DBSIZE"), "1\n");
    }
    assert_over(source, "node-down");

    source.run(&format!("CLUSTER SETSLOT 7 MIGRATING {target_id}")).unwrap();
    source.run("CLUSTER DELSLOTS 20 21").unwrap();
    assert_not_offered(&look_at(source), "node-down/finish-move");
}

#[test]
fn a_rebalance_is_only_planned() {
    let servers = [(); 2].map(|()| Server::start(&["cluster-enabled yes"]).unwrap());
    for (server, slots) in servers.iter().zip([0..16_000, 16_000..16_384]) {
        let mut add = redis::cmd("CLUSTER");
        add.arg("ADDSLOTS").arg(slots.collect::<Vec<u16>>());
        add.exec(&mut server.connect().unwrap()).unwrap();
    }
    servers[0].run(&format!("CLUSTER MEET 127.0.0.1 {}", servers[1].port())).unwrap();
    servers.iter().for_each(|server| wait_for(server, "CLUSTER INFO", "cluster_state:ok"));
    let plan = Offered::in_report(&look_at(&servers[0]), "hygiene/plan-rebalance");
    assert!(plan.paste().contains("Moving 7808 slots"));
    assert!(servers[0].query::<String>("CLUSTER NODES").unwrap().contains(" 0-15999"));
}
