//! The pool incidents on real applications, whose own ledgers say what the answer must be.

use std::collections::BTreeSet;
use std::fs;

use serde_json::{Value, json};

use crate::support::agent::Agent;
use crate::support::java::{JavaApp, jdk_version};
use crate::support::pool_answers::{assert_matches, proof_of};
use crate::support::pool_app::{self, NEWEST_JEDIS, OLDEST_JEDIS, settled_ledger};
use crate::support::program::{REDIAG, alarms, check_that, entry};
use crate::support::servers::{Fleet, wait_until};

const SMALL: [&str; 2] = ["-Dthreads=40", "-Dpool=4"];

fn small_app(module: &str, cluster: &Fleet, options: &[&str]) -> JavaApp {
    pool_app::start(module, cluster, &[&SMALL, options].concat())
}

fn attached_finding(cluster: &Fleet, app: &JavaApp, playbook: &str) -> Value {
    let arguments = [&cluster.seed(), "--pid", &app.pid().to_string(), "--allow", "attach"];
    check_that("3s", &arguments, |report| {
        entry(report, "findings", playbook).is_some_and(|it| it["certainty"] != "suspected")
    })
}

#[test]
fn the_incident_is_suspected_before_consent_and_proved_after() {
    let cluster = Fleet::cluster(12, 0, &[]).unwrap();
    let mut app = pool_app::start(OLDEST_JEDIS, &cluster, &["-Djmx=false"]);
    let (ledger, pid) = (settled_ledger(&mut app), app.pid().to_string());

    // With no target, the cluster is found from the process.
    let report = check_that("2s", &["--pid", &pid], |report| !alarms(report).is_empty());
    let suspicion = &report["findings"][0];
    assert_eq!(
        (&suspicion["playbook"], &suspicion["certainty"]),
        (&json!("pool-deadlock"), &json!("suspected"))
    );
    assert_eq!(report["processes"][0]["waiting"], 400);
    assert_eq!(report["nodes"].as_array().unwrap().len(), 12);
    assert!(!fs::read_to_string(format!("/proc/{pid}/maps")).unwrap().contains("rediag"));

    let report = proof_of(&["--agent", &format!("{REDIAG} agent --pid {pid}")]);
    assert_matches(&report, &ledger);
    let proof = &report["findings"][0];
    assert!(proof["summary"].as_str().unwrap().starts_with("400 threads are deadlocked"));
    assert!(proof["cause"].as_str().unwrap().contains("from GameCache.batchGet:"));
    assert!(proof["fixes"].to_string().contains("setMaxWaitMillis"));
    let awaited = ledger.pools.iter().filter(|(_, pool)| !pool.waiting.is_empty());
    let nodes: BTreeSet<String> = serde_json::from_value(proof["nodes"].clone()).unwrap();
    assert_eq!(nodes, awaited.map(|(node, _)| node.clone()).collect());
    assert!(!report.to_string().contains("game:"), "a key left the process");
}

#[test]
fn the_stock_pipeline_of_the_newest_jedis_deadlocks_too() {
    let cluster = Fleet::cluster(3, 0, &[]).unwrap();
    let mut app = small_app(NEWEST_JEDIS, &cluster, &[]);
    let ledger = settled_ledger(&mut app);
    let report = proof_of(&["--pid", &app.pid().to_string()]);
    assert_matches(&report, &ledger);
    let fixes = report["findings"][0]["fixes"].to_string();
    assert!(
        fixes.contains("ClusterPipeline in Jedis 8.0.2") && fixes.contains("setMaxWait(Duration")
    );
}

#[test]
fn holders_are_found_wherever_and_by_whatever_they_are_kept() {
    let cluster = Fleet::cluster(3, 0, &[]).unwrap();
    let thread_kind = format!("-Dvirtual={}", jdk_version() >= 21);
    let mut apps = [
        small_app("pools-jedis-3", &cluster, &["-Dmode=THREAD_LOCAL", "-Djmx=false"]),
        small_app("pools-jedis-4", &cluster, &["-Dmode=REGISTRY", "-Xcheck:jni"]),
        small_app(OLDEST_JEDIS, &cluster, &[&thread_kind, "-Djmx=false", "-XX:+UseSerialGC"]),
    ];
    for app in &mut apps {
        let ledger = settled_ledger(app);
        assert_matches(&proof_of(&["--pid", &app.pid().to_string()]), &ledger);
    }
}

#[test]
fn a_connection_that_two_threads_reach_is_ambiguous_and_proves_nothing() {
    let cluster = Fleet::cluster(3, 0, &[]).unwrap();
    let mut app = small_app(OLDEST_JEDIS, &cluster, &["-Dmode=REGISTRY", "-Daudit=true"]);
    settled_ledger(&mut app);
    let ledger = pool_app::ledger(&mut app);
    let report = attached_finding(&cluster, &app, "pool-deadlock");
    assert_eq!(report["findings"][0]["certainty"], "likely");
    for pool in report["processes"][0]["pools"].as_array().unwrap() {
        let holders = &ledger.pools[pool["node"].as_str().unwrap()].holding;
        let pairs = holders.iter().map(|holder| vec!["main".to_owned(), holder.clone()]);
        let ambiguous: BTreeSet<Vec<String>> =
            serde_json::from_value(pool["ambiguous"].clone()).unwrap();
        assert_eq!((ambiguous, &pool["holding"]), (pairs.collect(), &json!([])));
    }
}

#[test]
fn a_thread_that_borrows_twice_is_told_to_pass_its_connection_down() {
    let cluster = Fleet::cluster(3, 0, &[]).unwrap();
    let app = small_app(OLDEST_JEDIS, &cluster, &["-Dmode=NESTED"]);
    wait_for_idle_connections(&cluster, 2);
    let report = proof_of(&["--pid", &app.pid().to_string()]);
    let fixes = report["findings"][0]["fixes"].to_string();
    assert!(
        fixes.contains("Pass the connection down") && !fixes.contains("setMaxTotal"),
        "{fixes}"
    );
}

#[test]
fn a_deadlock_through_a_lock_is_proved_and_not_called_a_small_pool() {
    let cluster = Fleet::cluster(3, 0, &[]).unwrap();
    let app = small_app(OLDEST_JEDIS, &cluster, &["-Dmode=LOCKED"]);
    app.wait_for_frames(&["GameCache.getUnderLock", "borrowObject"]);
    let arguments = [&cluster.seed(), "--pid", &app.pid().to_string(), "--allow", "attach"];
    let report = check_that("5s", &arguments, |it| it["findings"][0]["playbook"] == "stuck-lock");
    let finding = &report["findings"][0];
    assert_eq!([&finding["conclusion"], &finding["certainty"]], ["deadlock", "proved"]);
    assert!(finding.to_string().contains("GameCache.getUnderLock:"), "{finding}");
}

#[test]
fn a_leak_is_called_a_leak() {
    let cluster = Fleet::cluster(3, 0, &[]).unwrap();
    let mut app = small_app(NEWEST_JEDIS, &cluster, &["-Dmode=LEAK"]);
    let ledger = settled_ledger(&mut app);
    let report = attached_finding(&cluster, &app, "pool-leak");
    assert_matches(&report, &ledger);
    assert_eq!(pool_findings(&report), ["pool-leak"]);
    assert_eq!(report["findings"][0]["nodes"], json!([cluster.seed()]));
}

#[test]
fn pools_exhausted_by_a_slow_node_name_that_node() {
    let cluster = Fleet::cluster(3, 0, &[]).unwrap();
    let mut app = small_app(OLDEST_JEDIS, &cluster, &["-Dmode=SINGLE", "-Dthink=20"]);
    let slow = &cluster.servers[2];
    slow.run("CLIENT PAUSE 300000").unwrap();
    let ledger = pool_app::ledger_when(&mut app, |ledger| {
        ledger.parked == 36 && ledger.pools[&slow.address()].waiting.len() == 36
    });
    let report = attached_finding(&cluster, &app, "pool-exhausted");
    assert_matches(&report, &ledger);
    assert_eq!(pool_findings(&report), ["pool-exhausted"]);
    assert_eq!(
        entry(&report, "findings", "pool-exhausted").unwrap()["nodes"],
        json!([slow.address()])
    );
}

#[test]
fn a_long_wait_limit_makes_a_deadlock_that_forms_again() {
    let cluster = Fleet::cluster(3, 0, &[]).unwrap();
    let mut app = small_app("pools-jedis-3", &cluster, &["-Dwait=600000"]);
    let ledger = settled_ledger(&mut app);
    let report = attached_finding(&cluster, &app, "pool-deadlock");
    assert_matches(&report, &ledger);
    assert_eq!(report["findings"][0]["conclusion"], "again");
    assert_eq!(report["processes"][0]["pools"][0]["wait_limit_ms"], 600_000);
}

#[test]
fn a_saturated_application_that_moves_is_called_deadlocked_in_none_of_30_tries() {
    let cluster = Fleet::cluster(3, 0, &[]).unwrap();
    let mut app = small_app(OLDEST_JEDIS, &cluster, &["-Dmode=ORDERED"]);
    let before = pool_app::ledger_when(&mut app, |ledger| ledger.requests > 100).requests;
    let (mut agent, folder) = (Agent::attached_to(app.pid()), tempfile::tempdir().unwrap());
    agent.next("holders");

    // Each snapshot is judged alone, with no later sample to show that the pools have moved.
    let mut arguments = Vec::new();
    for attempt in 0..30 {
        agent.ask_for_snapshot();
        let holders = agent.next("holders");
        let pools: Vec<&Value> =
            holders["pools"].as_array().unwrap().iter().map(|it| &it["pool"]).collect();
        let file = folder.path().join(attempt.to_string());
        fs::write(&file, format!("{}\n{holders}\n", json!({"type": "pools", "pools": pools})))
            .unwrap();
        arguments.extend(["--agent".to_owned(), format!("cat {} -", file.display())]);
    }
    assert!(pool_app::ledger(&mut app).requests > before);
    drop(app);
    let report = check_that("3s", &arguments, |report| {
        let processes = report["processes"].as_array().unwrap().iter();
        processes.filter(|process| process["pause_ms"].is_number()).count() == 30
    });
    assert_eq!(BTreeSet::from_iter(pool_findings(&report)), ["pool-exhausted"].into());
}

#[test]
fn a_healthy_application_raises_nothing() {
    let cluster = Fleet::cluster(3, 0, &[]).unwrap();
    let mut app = pool_app::start(OLDEST_JEDIS, &cluster, &["-Dthreads=10", "-Dthink=20"]);
    pool_app::ledger_when(&mut app, |ledger| ledger.requests > 10);
    let arguments = [&cluster.seed(), "--pid", &app.pid().to_string(), "--allow", "attach"];
    let report =
        check_that("2s", &arguments, |report| report["processes"][0]["pause_ms"].is_number());
    assert_eq!(report["processes"][0]["pools"].as_array().unwrap().len(), 3);
    for playbook in ["pool-deadlock", "pool-leak", "pool-exhausted"] {
        assert!(entry(&report, "ruled_out", playbook).is_some(), "{report:#}");
    }
}

#[test]
fn without_an_agent_idle_connections_are_only_a_reason_to_look() {
    let cluster = Fleet::cluster(3, 0, &[]).unwrap();
    let mut app = pool_app::start(OLDEST_JEDIS, &cluster, &["-Dthreads=100", "-Dpool=8"]);
    settled_ledger(&mut app);
    wait_for_idle_connections(&cluster, 10);
    let report = check_that("3s", &[cluster.seed()], |report| {
        entry(report, "findings", "pool-deadlock").is_some()
    });
    let finding = entry(&report, "findings", "pool-deadlock").unwrap();
    assert_eq!(
        (&finding["severity"], &finding["certainty"]),
        (&json!("note"), &json!("suspected"))
    );
}

/// Waits until the application has connections, and has used none of them for that long.
fn wait_for_idle_connections(cluster: &Fleet, seconds: u64) {
    let all_are_idle = || {
        let mut idle_times = Vec::new();
        for server in &cluster.servers {
            let list: String = server.query("CLIENT LIST")?;
            for client in list.lines().filter(|client| !client.contains("cmd=client")) {
                let idle = client.split(' ').find_map(|field| field.strip_prefix("idle="));
                idle_times.push(idle.unwrap().parse::<u64>()?);
            }
        }
        Ok(idle_times.len() > 1 && idle_times.iter().all(|&idle| idle >= seconds))
    };
    wait_until("the connections are idle", all_are_idle).unwrap();
}

fn pool_findings(report: &Value) -> Vec<&str> {
    alarms(report).into_iter().filter(|playbook| playbook.starts_with("pool-")).collect()
}
