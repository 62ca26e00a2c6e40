//! Promoting a replica, and clients that have not followed a promotion.

use super::*;
use crate::support::traffic::Traffic;

/// Its primary turns it away from now on.
fn cut_off(replica: &Server) {
    replica.run("CONFIG SET masteruser nobody").unwrap();
    replica.run("CONFIG SET masterauth wrong").unwrap();
    replica.run("CLIENT KILL TYPE master").unwrap();
    wait_for(replica, "INFO replication", "master_link_status:down");
}

fn wait_for_keys(replica: &Server, count: u64) {
    wait_until("the replica has the keys", || Ok(key_count(replica) == count)).unwrap();
}

fn id(server: &Server) -> String {
    server.query("CLUSTER MYID").unwrap()
}

fn kill_in_cluster(cluster: &mut Fleet, victim: usize, witness: usize) {
    // `nofailover` is a flag too.
    let line = Regex::new(&format!(r"(?m)^{} .*\bfail\b", id(&cluster.servers[victim]))).unwrap();
    cluster.servers[victim].kill().unwrap();
    let view = || cluster.servers[witness].query::<String>("CLUSTER NODES");
    wait_until("it is flagged", || Ok(line.is_match(&view()?))).unwrap();
}

#[test]
fn a_replica_that_never_synced_is_not_promoted() {
    let settings = [
        "cluster-enabled yes",
        "cluster-node-timeout 3000",
        "repl-diskless-sync yes",
        "repl-diskless-sync-delay 600",
    ];
    let mut cluster = Fleet::cluster(3, 0, &settings).unwrap();
    // The tag's slot is the first node's.
    fill(&cluster.servers[0], "{b}", 51, 1);
    let replica = Server::start(&settings).unwrap();
    for server in &cluster.servers {
        server.run(&format!("CLUSTER MEET 127.0.0.1 {}", replica.port())).unwrap();
    }
    let follow = format!("CLUSTER REPLICATE {}", id(&cluster.servers[0]));
    wait_until("it follows", || Ok(replica.run(&follow).is_ok())).unwrap();
    cluster.servers.iter().for_each(|server| wait_for(server, "CLUSTER NODES", "slave"));
    wait_for(&cluster.servers[0], "INFO replication", "wait_bgsave");
    wait_for(&replica, "CLUSTER INFO", "cluster_state:ok");
    let wait = Offered::in_report(&look_at(&replica), "node-down/wait");
    assert!(wait.paste().contains("master_link_status:down"));

    kill_in_cluster(&mut cluster, 0, 1);
    let report = look_at(&cluster.servers[1]);
    assert_not_offered(&report, "node-down/force-failover");
    let recover = Offered::in_report(&report, "node-down/recover-primary");
    assert_only_says(&recover, "has not completed a sync");
}

#[test]
fn in_a_cluster_only_a_current_replica_is_promoted() {
    let settings = ["cluster-node-timeout 3000", "cluster-replica-no-failover yes"];
    let mut cluster = Fleet::cluster(3, 4, &settings).unwrap();
    // The first primary has two replicas, and the one that its peers list first falls behind.
    let is_first = id(&cluster.servers[3]) < id(&cluster.servers[6]);
    let (stale, current) = if is_first { (3, 6) } else { (6, 3) };
    cut_off(&cluster.servers[stale]);
    cut_off(&cluster.servers[4]);
    fill(&cluster.servers[0], "{b}", 51, 1);
    wait_for_keys(&cluster.servers[current], 51);
    kill_in_cluster(&mut cluster, 0, 2);

    let report = look_at(&cluster.servers[2]);
    Offered::in_report(&report, "node-down/force-failover").paste();
    wait_for(&cluster.servers[current], "INFO replication", "role:master");
    assert_eq!(key_count(&cluster.servers[current]), 51);
    for server in &cluster.servers[1..] {
        wait_for(server, "CLUSTER INFO", "cluster_state:ok");
    }
    clients_that_call_the_dead_node_are_suspected(&cluster);

    kill_in_cluster(&mut cluster, 1, 2);
    let report = look_at(&cluster.servers[2]);
    assert_not_offered(&report, "node-down/force-failover");
    let recover = Offered::in_report(&report, "node-down/recover-primary");
    assert_only_says(&recover, "before the primary went");
}

/// The first primary has died and been replaced.
fn clients_that_call_the_dead_node_are_suspected(cluster: &Fleet) {
    let report = look_at(&cluster.servers[2]);
    assert!(entry(&report, "not_checked", "stale-topology").is_some(), "{report:#}");
    assert!(!finding(&report, "node-down").to_string().contains("bring it back"));
    assert_only_says(&Offered::in_report(&report, "node-down/replace-retired"), "has no slots");

    let _second = Traffic::start(&cluster.servers[1], &["GET c"]);
    let _third = Traffic::start(&cluster.servers[2], &["GET a"]);
    let report = look_at(&cluster.servers[2]);
    assert_eq!(finding(&report, "stale-topology")["conclusion"], "dead");
    let refresh = Offered::in_report(&report, "stale-topology/refresh-map");
    assert!(refresh.copy.is_none() && !refresh.words.contains("Lettuce"), "{refresh:?}");
}

#[test]
fn without_a_majority_no_failover_is_forced() {
    let mut cluster = Fleet::cluster(3, 2, &["cluster-node-timeout 3000"]).unwrap();
    cluster.servers[0].kill().unwrap();
    kill_in_cluster(&mut cluster, 1, 2);
    let report = look_at(&cluster.servers[2]);
    assert_not_offered(&report, "node-down/force-failover");
    assert_only_says(&Offered::in_report(&report, "node-down/restore-majority"), "TAKEOVER");
}

#[test]
fn the_furthest_replica_of_a_dead_primary_is_promoted() {
    let mut fleet = Fleet::standalone(2, &[]).unwrap();
    cut_off(&fleet.servers[1]);
    fill(&fleet.servers[0], "order:", 51, 1);
    wait_for_keys(&fleet.servers[2], 51);
    let all = fleet.servers.iter().map(Server::address).collect::<Vec<_>>().join(",");
    let report = std::thread::scope(|scope| {
        let checking = scope.spawn(|| check("9s", &[all]));
        wait_until("rediag has read the slow log twice", || {
            let stats: String = fleet.servers[0].query("INFO commandstats")?;
            Ok(Regex::new(r"cmdstat_slowlog\S*:calls=[2-9]")?.is_match(&stats))
        })
        .unwrap();
        fleet.servers[0].kill().unwrap();
        checking.join().unwrap()
    });

    // Given only the stale one, rediag cannot know of the other.
    let of_stale = look_at(&fleet.servers[1]);
    assert_not_offered(&of_stale, "node-down/promote");
    let offsets = Offered::in_report(&of_stale, "node-down/compare-replicas").paste();
    assert!(offsets.contains("slave_repl_offset"), "{offsets}");

    Offered::in_report(&report, "node-down/promote").paste();
    fleet.servers[2].run("SET new 1").unwrap();
    assert_eq!(key_count(&fleet.servers[2]), 52);
    assert_over(&fleet.servers[2], "node-down");
}

#[test]
fn a_replica_that_applies_nothing_is_found_until_it_has_caught_up() {
    let fleet = Fleet::standalone(1, &[]).unwrap();
    let [primary, replica] = &fleet.servers[..] else { unreachable!() };
    replica.run("CLIENT PAUSE 90000 WRITE").unwrap();
    redis::Cmd::set("large", "x".repeat(3_000_000)).exec(&mut primary.connect().unwrap()).unwrap();
    let _writes = Traffic::start(primary, &["INCR visits"]);
    let report = look_at(primary);
    assert_eq!(finding(&report, "node-down")["conclusion"], "lag");
    let look = Offered::in_report(&report, "node-down/see-what-holds-the-replica");
    assert!(look.copy.as_ref().unwrap().contains(&replica.port().to_string()), "{look:?}");
    look.paste();

    replica.run("CLIENT UNPAUSE").unwrap();
    wait_for_keys(replica, 2);
    assert_over(primary, "node-down");
}

#[test]
fn a_primary_that_may_be_alive_is_not_replaced() {
    let fleet = Fleet::standalone(1, &[]).unwrap();
    let [primary, replica] = &fleet.servers[..] else { unreachable!() };
    cut_off(replica);
    let mend = Offered::in_report(&look_at(replica), "node-down/mend-link");
    assert_only_says(&mend, "Check masteruser and masterauth");

    let no_way = format!("--map={}={}/none.sock", primary.address(), primary.folder().display());
    let report = check(SPAN, &[replica.address(), no_way]);
    assert_not_offered(&report, "node-down/promote");
    assert_only_says(&Offered::in_report(&report, "node-down/confirm-death"), "broken path");
}

#[test]
fn under_sentinel_nothing_is_promoted_by_hand() {
    let mut fleet = Fleet::standalone(1, &[]).unwrap();
    // One Sentinel never reaches a quorum of two.
    let monitor = format!("sentinel monitor shop 127.0.0.1 {} 2", fleet.servers[0].port());
    let _sentinel = Server::start(&[&monitor]).unwrap();
    wait_for(&fleet.servers[1], "CLIENT LIST", "name=sentinel-");
    let users = Offered::in_report(&look_at(&fleet.servers[1]), "hygiene/add-users");
    assert_only_says(&users, "the Sentinels auth-user and auth-pass");

    fleet.servers[0].kill().unwrap();
    let report = look_at(&fleet.servers[1]);
    assert_not_offered(&report, "node-down/promote");
    assert_only_says(&Offered::in_report(&report, "node-down/ask-sentinel"), "CKQUORUM");
}

#[test]
fn clients_of_a_demoted_primary_connect_again() {
    let fleet = Fleet::standalone(1, &[]).unwrap();
    let [primary, demoted] = &fleet.servers[..] else { unreachable!() };
    // The shop's name for the primary leads to the new one, and its connection to the old.
    let named = redis::Client::open(("127.0.0.1", primary.port())).unwrap();
    let mut connection = demoted.connect().unwrap();
    let _shop = looping(20, move || {
        let result = redis::Cmd::incr("orders", 1).exec(&mut connection);
        if result.is_err_and(|error| error.is_io_error())
            && let Ok(new) = named.get_connection()
        {
            connection = new;
        }
    });
    wait_for(demoted, "INFO errorstats", "READONLY");
    Offered::in_report(&look_at(demoted), "stale-topology/reconnect").paste();
    wait_for_keys(primary, 1);
    assert_over(demoted, "stale-topology");
}

#[test]
fn a_replaced_primary_that_still_takes_writes_is_found() {
    let fleet = Fleet::standalone(1, &[]).unwrap();
    let both = [format!("{},{}", fleet.seed(), fleet.servers[1].address())];
    fleet.servers[1].run("REPLICAOF NO ONE").unwrap();
    let _followers = Traffic::start(&fleet.servers[1], &["INCR orders"]);
    assert!(!alarms(&check(SPAN, &both)).contains(&"node-down"));

    let _stragglers = Traffic::start(&fleet.servers[0], &["INCR orders"]);
    let choose = Offered::in_report(&check(SPAN, &both), "node-down/choose-primary");
    assert_only_says(&choose, "snapshot");
}
