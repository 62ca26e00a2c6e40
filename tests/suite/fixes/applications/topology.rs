//! The fixes of topology-storm.

use serde_json::Value;

use super::scripted::{Scripted, report_on};
use super::snippet::{Program, resolve_dependency, text_of};
use crate::fixes::offered::Offered;
use crate::support::java;
use crate::support::program::entry;
use crate::support::servers::Fleet;
use crate::support::traffic::{Traffic, calls};

const EXPIRIES: &str = include_str!("hosts/Expiries.java");
const STORM: &str = "topology-storm";

/// A report on a cluster that is sent lookups, with those commands beside them.
fn report_with(processes: &[Scripted], commands: &[&str]) -> Value {
    let cluster = Fleet::cluster(1, 0, &[]).unwrap();
    let commands = [commands, &["CLUSTER NODES"]].concat().repeat(3);
    let _traffic = Traffic::start(&cluster.servers[0], &commands);
    report_on(processes, &[&cluster.seed()])
}

/// What the program printed, and how many lookups it made on each node.
fn run_counting_lookups(program: &Program, cluster: &Fleet) -> (String, Vec<u64>) {
    cluster.servers.iter().for_each(|server| server.run("CONFIG RESETSTAT").unwrap());
    let output = program.run(&[&cluster.seed()]);
    (output, cluster.servers.iter().map(|server| calls(server, "cluster|nodes")).collect())
}

/// The hosts make 200 calls, each of which would be a lookup without the fix.
#[track_caller]
fn assert_calm(program: &Program, cluster: &Fleet, expected: &str) {
    let (output, lookups) = run_counting_lookups(program, cluster);
    assert_eq!(output, expected);
    assert!(lookups.iter().sum::<u64>() < 10, "{lookups:?}");
}

#[test]
fn expiries_in_seconds_and_the_upgrade_end_the_storm_of_the_process_that_makes_it() {
    let cluster = Fleet::cluster(3, 0, &[]).unwrap();
    let processes = [Scripted::on("spring-2.2"), Scripted::on("spring-1.8")];
    let report = report_with(&processes, &["PSETEX page 60000 html"]);
    assert_eq!(entry(&report, "findings", STORM).unwrap()["application"], "spring-1.8");

    let in_millis = "template.opsForValue().set(key, value, millis, TimeUnit.MILLISECONDS);";
    let unmended = EXPIRIES.replace("// FIX", in_millis);
    let storm = Program::compile(&java::classpath("spring-1.8"), &unmended);
    assert!(run_counting_lookups(&storm, &cluster).1.iter().sum::<u64>() >= 200);

    let fix = Offered::in_report(&report, "topology-storm/expire-in-seconds");
    assert_calm(&Program::with_fix("spring-1.8", EXPIRIES, &fix), &cluster, "html expires");

    let upgrade = resolve_dependency(&Offered::in_report(&report, "topology-storm/upgrade-spring"));
    // The module adds the Jedis that this release needs.
    let classpath = format!("{upgrade}:{}", java::classpath("spring-2.2"));
    assert_calm(&Program::compile(&classpath, &unmended), &cluster, "html expires");
}

#[test]
fn a_ttl_is_read_with_no_lookup() {
    let cluster = Fleet::cluster(3, 0, &[]).unwrap();
    let report = report_with(&[Scripted::on("spring-2.1")], &["PTTL page"]);
    let fix = Offered::in_report(&report, "topology-storm/read-ttl-in-seconds");
    let program = Program::with_fix("spring-2.1", include_str!("hosts/TimeLeft.java"), &fix);
    assert_calm(&program, &cluster, "59 -2");
}

#[test]
fn the_override_is_called_in_each_version_of_spring() {
    let cluster = Fleet::cluster(3, 0, &[]).unwrap();
    for module in ["spring-2.2", "spring-boot-3", "spring-newest"] {
        let report = report_with(&[Scripted::without(module, &["lettuce-core"])], &[]);
        let fix = Offered::in_report(&report, "topology-storm/keep-topology");
        let program = Program::with_fix(module, include_str!("hosts/KeptTopology.java"), &fix);
        assert_calm(&program, &cluster, "PONG");
    }
}

#[test]
fn lettuce_asks_only_its_seed() {
    let cluster = Fleet::cluster(3, 0, &[]).unwrap();
    for module in ["lettuce-5.3", "lettuce-newest"] {
        let report = report_with(&[Scripted::on(module)], &[]);
        let fix = Offered::in_report(&report, "topology-storm/narrow-refresh");
        let program = Program::with_fix(module, include_str!("hosts/Refresh.java"), &fix);
        let (output, lookups) = run_counting_lookups(&program, &cluster);
        assert_eq!((output.as_str(), &lookups[1..]), ("3 nodes", &[0, 0][..]));
    }
    for module in ["spring-boot-2", "spring-boot-3"] {
        let report = report_with(&[Scripted::without(module, &["jedis"])], &[]);
        let fix = Offered::in_report(&report, "topology-storm/narrow-refresh");
        let boot = Program::compile(&java::classpath(module), include_str!("hosts/Boot.java"));
        boot.add_resource("application.properties", text_of(&fix));
        assert_eq!(boot.run(&["refresh"]), "false");
    }
}

#[test]
fn the_scan_interval_of_redisson_is_raised_and_never_lowered() {
    let report = report_with(&[Scripted::on("redisson")], &[]);
    let fix = Offered::in_report(&report, "topology-storm/raise-scan-interval");
    let program = Program::with_fix("redisson", include_str!("hosts/ScanInterval.java"), &fix);
    assert_eq!([program.run(&["100"]), program.run(&["60000"])], ["10000", "60000"]);
}

#[test]
fn where_applications_differ_it_asks_and_names_no_library() {
    let report = report_with(&[Scripted::on("redisson"), Scripted::on("lettuce-6.2")], &[]);
    assert_eq!(report["questions"][0]["id"], "topology-storm.library");
    let fixes = entry(&report, "findings", STORM).unwrap()["fixes"].to_string();
    assert!(!fixes.contains("Redisson") && !fixes.contains("Lettuce"), "{fixes}");
}
