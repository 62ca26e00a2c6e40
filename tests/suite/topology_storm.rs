//! The topology storm, as the real Spring Data Redis makes it, and its look-alikes.

use std::fs;

use serde_json::{Value, json};

use crate::support::java::JavaApp;
use crate::support::program::{Lab, alarms, check, check_that, entry, run};
use crate::support::pty::{Console, DOWN, ENTER};
use crate::support::servers::{Fleet, Server};
use crate::support::traffic::{Traffic, calls};

const PLAYBOOK: &str = "topology-storm";

fn shop(module: &str, expiry: &str) -> (Fleet, JavaApp) {
    let fleet = Fleet::cluster(3, 3, &[]).unwrap();
    // Forming the cluster took lookups too, which `victim` must not count.
    fleet.servers.iter().for_each(|server| server.run("CONFIG RESETSTAT").unwrap());
    let options = [format!("-Dseed={}", fleet.seed()), format!("-Dexpiry={expiry}")];
    let app = JavaApp::start(module, &[&options[0], &options[1], "-XX:TieredStopAtLevel=1"]);
    (fleet, app)
}

fn storm(arguments: &[&str], is_expected: impl Fn(&Value) -> bool) -> Value {
    let report = check_that("3s", arguments, |report| {
        report["findings"][0]["playbook"] == PLAYBOOK && is_expected(&report["findings"][0])
    });
    report["findings"][0].clone()
}

fn is_triggered_by(command: &str) -> impl Fn(&Value) -> bool {
    move |finding| finding["trigger"].as_str().is_some_and(|trigger| trigger.starts_with(command))
}

fn assert_quiet(fleet: &Fleet) {
    let report = check("3s", &[fleet.seed()]);
    assert!(alarms(&report).is_empty(), "{:#}", report["findings"]);
    assert!(entry(&report, "ruled_out", PLAYBOOK).is_some(), "{report:#}");
}

/// By the servers' own counters.
fn victim(fleet: &Fleet) -> &Server {
    fleet.servers.iter().max_by_key(|server| calls(server, "cluster|nodes")).unwrap()
}

#[test]
fn check_names_the_node_the_trigger_and_with_the_agent_the_version() {
    let (fleet, mut app) = shop("spring-1.8", "millis");
    let finding = storm(&[&fleet.seed()], is_triggered_by("PSETEX"));
    assert_eq!(finding["nodes"], json!([victim(&fleet).address()]));
    assert_eq!((&finding["side"], &finding["certainty"]), (&json!("client"), &json!("likely")));

    let pid = app.pid().to_string();
    let proved = storm(&[&fleet.seed(), "--pid", &pid, "--allow", "attach"], |finding| {
        finding["certainty"] == "proved"
    });
    assert!(proved["fixes"].to_string().contains("from 1.8.4.RELEASE to 2.2.0"), "{proved:#}");

    // A storm that ended before rediag started is in the lifetime counters, and is no incident.
    app.ask::<Value>("stop");
    assert_quiet(&fleet);
}

#[test]
fn the_console_its_export_and_its_recording_all_say_the_same() {
    let (fleet, _app) = shop("spring-1.8", "millis");
    let mut console = Console::open(&[fleet.seed()]);
    console.wait_for("one for each PSETEX");
    let victim = victim(&fleet).address();
    console.wait_for(&format!("Clients flood {victim}"));
    console
        .press(ENTER)
        .wait_for("step 1 of 5")
        .press("G")
        .wait_for("Spring Data Redis before 2.2.0");
    console.press("l").wait_for("TimeUnit.SECONDS").press("e").wait_for("Export the report");
    console
        .press(&[DOWN, DOWN, DOWN, ENTER].concat())
        .wait_for("The report is in")
        .press(ENTER)
        .press("q");
    assert_eq!(console.exit_status(), 0);

    let only_file = |folder| {
        fs::read_dir(folder)
            .unwrap()
            .map(|file| file.unwrap().path())
            .find(|path| path.is_file())
            .unwrap()
    };
    let exported: Value =
        serde_json::from_slice(&fs::read(only_file(console.folder.path().to_owned())).unwrap())
            .unwrap();
    let recording = only_file(console.folder.path().join("rediag/recordings"));
    for report in
        [exported, run(&["report", "--format", "json", recording.to_str().unwrap()]).json()]
    {
        let finding = entry(&report, "findings", PLAYBOOK).unwrap();
        assert!(
            finding["nodes"] == json!([victim]) && is_triggered_by("PSETEX")(finding),
            "{finding:#}"
        );
    }
}

#[test]
fn the_release_that_spreads_the_storm_is_caught_whatever_its_trigger() {
    let (fleet, _app) = shop("spring-2.1", "read");
    let is_spread =
        |finding: &Value| finding["nodes"].as_array().unwrap().len() >= fleet.primaries().len();
    let finding =
        storm(&[&fleet.seed()], |finding| is_spread(finding) && is_triggered_by("PTTL")(finding));
    assert_eq!(finding["fixes"][0]["id"], "read-ttl-in-seconds");
}

#[test]
fn both_cures_are_quiet() {
    for (module, expiry) in [("spring-1.8", "seconds"), ("spring-2.2", "millis")] {
        let (fleet, _app) = shop(module, expiry);
        assert_quiet(&fleet);
    }
}

#[test]
fn plain_psetex_traffic_is_quiet_and_a_flood_beside_it_is_not_blamed_on_it() {
    let fleet = Fleet::cluster(1, 1, &[]).unwrap();
    let _writes = Traffic::start(&fleet.servers[0], &["PSETEX page 60000 html"; 20]);
    assert_quiet(&fleet);

    let _timer = Traffic::start(&fleet.servers[1], &["CLUSTER NODES"; 2]);
    let finding = storm(&[&fleet.seed()], |finding| finding["trigger"].is_null());
    assert!(!finding["cause"].as_str().unwrap().contains("Spring"), "{finding:#}");
}

#[test]
fn a_replica_that_serves_none_of_the_writes_is_named_and_the_question_is_listed() {
    let lab = Lab::faulty(PLAYBOOK);
    let report = check_that("3s", &lab.arguments, |report| {
        is_triggered_by("PSETEX")(&report["findings"][0])
    });
    let nodes = report["nodes"].as_array().unwrap();
    let named =
        nodes.iter().find(|node| node["address"] == report["findings"][0]["nodes"][0]).unwrap();
    assert!(named["role"] == "replica" && named["commands"]["psetex"].is_null(), "{named:#}");
    assert_eq!(report["questions"][0]["id"], "topology-storm.library");

    let answered =
        storm(&[&lab.arguments[0], "--answer", "topology-storm.library=lettuce"], |_| true);
    assert!(answered["fixes"].to_string().contains("ClusterTopologyRefreshOptions"));
}
