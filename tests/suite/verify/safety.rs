//! A run must never make an incident worse.

use rustix::process::Signal;

use super::*;
use crate::support::servers::Fleet;

#[test]
fn nothing_is_sent_without_consent_or_on_wrong_usage() {
    let fleet = Fleet::standalone(0, &[]).unwrap();
    let seed = fleet.seed();
    verify(&format!("round-trips {seed}")).assert_ended(2, "--allow write");
    verify(&format!("big-key {seed} --allow write")).assert_ended(2, "pool-deadlock");
    verify(&format!("round-trips {seed} --allow write --for 2h")).assert_ended(2, "--for");
    assert!(!calls(&fleet.servers).contains_key("hello"));
    verify(&format!("pool-deadlock {seed} --allow write")).assert_ended(2, "a cluster");
    verify("round-trips 127.0.0.1:1 --allow write").assert_ended(3, "could not connect");
}

#[test]
fn a_node_near_its_limits_is_refused_before_any_write() {
    let fleet = Fleet::standalone(0, &["maxmemory-policy allkeys-lru"]).unwrap();
    let (server, run) = (&fleet.servers[0], format!("round-trips {} --allow write", fleet.seed()));
    server.run("SETRANGE mine 4000000 x").unwrap();
    let info: redis::InfoDict = server.query("INFO memory").unwrap();
    let limit = info.get::<u64>("used_memory").unwrap() + 800_000;
    server.run(&format!("CONFIG SET maxmemory {limit}")).unwrap();
    verify(&run).assert_ended(3, "below maxmemory");

    server.run("CONFIG SET maxmemory 0").unwrap();
    server.run("CONFIG SET maxclients 8").unwrap();
    verify(&format!("{run} --threads 8 --batch-size 5")).assert_ended(3, "below maxclients");
    assert!(!calls(&fleet.servers).contains_key("psetex"));
    assert_eq!(key_count(&fleet.servers), 1);
}

#[test]
fn a_restricted_user_is_told_what_is_missing_and_gets_no_false_verdict() {
    let rule = "user oncall on >hunter2 ~app:* +info +cluster|slots +get +mget +psetex +unlink";
    let fleet = Fleet::cluster(1, 0, &["requirepass other", rule]).unwrap();
    let target = format!("redis://oncall:hunter2@{} --allow write --for 2s", fleet.seed());
    verify(&format!("round-trips {target}")).assert_ended(3, "--key-prefix");
    verify(&format!("topology-storm {target} --key-prefix app:")).assert_ended(3, "was denied");
    let allowed = verify(&format!("round-trips {target} --key-prefix app:"));
    assert!(allowed.output.contains("50 GETs in one pipeline"), "{}", allowed.errors);
    assert!(!(allowed.output + &allowed.errors).contains("hunter2"));
    assert_eq!(key_count(&fleet.servers), 0);
}

#[test]
fn keys_expire_and_are_removed_after_a_signal() {
    let fleet = Fleet::standalone(0, &[]).unwrap();
    for signal in [Signal::INT, Signal::TERM, Signal::HUP] {
        let run = start_long_run(&fleet.servers[0]);
        let keys: Vec<String> = fleet.servers[0].query("KEYS *").unwrap();
        assert!(keys.iter().all(|key| key.starts_with("rediag:verify:")));
        let keyspace: String = fleet.servers[0].query("INFO keyspace").unwrap();
        assert!(keyspace.contains("keys=200,expires=200"), "{keyspace}");
        run.signal(signal).unwrap();
        finish(run).assert_ended(130, "its keys were removed");
        assert_eq!(key_count(&fleet.servers), 0);
    }
}

/// Repeats the harm until the run gives up.
fn assert_stops(harm: impl Fn(&Server), reason: &str) {
    let server = Server::start(&[]).unwrap();
    let mut run = start_long_run(&server);
    let has_stopped = || {
        harm(&server);
        Ok(run.try_wait()?.is_some())
    };
    wait_until("the run stops itself", has_stopped).unwrap();
    finish(run).assert_ended(3, reason);
    assert!(server.query::<Vec<String>>("KEYS rediag:*").unwrap().is_empty());
}

#[test]
fn it_stops_when_errors_rise() {
    assert_stops(
        |server| (0..5).for_each(|_| assert!(server.run("NONSENSE").is_err())),
        "errors a second",
    );
}

#[test]
fn it_stops_when_memory_grows() {
    assert_stops(|server| server.run("SETRANGE big 50000000 x").unwrap(), "of memory");
}

#[test]
fn it_stops_when_a_node_slows_down() {
    // Whether its own calls or its readings meet the pauses first is a matter of chance.
    assert_stops(|server| server.run("CLIENT PAUSE 150").unwrap(), "stopped, because");
}
