//! Heap dumps and thread dumps of real applications, taken by the JDK's own tools.

mod python;

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use crate::support::java::{JavaApp, jdk_tool, jdk_version};
use crate::support::pool_answers::{assert_matches, proof_of};
use crate::support::pool_app::{self, NEWEST_JEDIS, OLDEST_JEDIS, settled_ledger};
use crate::support::program::{alarms, check, check_that, entry, report};
use crate::support::servers::Fleet;

fn small_app(module: &str, cluster: &Fleet, options: &[&str]) -> JavaApp {
    pool_app::start(module, cluster, &[&["-Dthreads=40", "-Dpool=4"], options].concat())
}

fn jcmd(app: &JavaApp, command: &[&str]) -> Vec<u8> {
    let done = Command::new(jdk_tool("jcmd")).arg(app.pid().to_string()).args(command).output();
    done.unwrap().stdout
}

fn heap_dump(app: &JavaApp, folder: &Path) -> PathBuf {
    let path = folder.join(format!("{}.hprof", app.pid()));
    jcmd(app, &["GC.heap_dump", path.to_str().unwrap()]);
    path
}

fn verdict(report: &Value) -> Value {
    json!([alarms(report), report["findings"][0]["certainty"]])
}

#[test]
fn a_heap_dump_gives_the_ledgers_answer_and_the_live_agents() {
    let (cluster, folder) = (Fleet::cluster(3, 0, &[]).unwrap(), tempfile::tempdir().unwrap());
    let thread_kind = format!("-Dvirtual={}", jdk_version() >= 22);
    // It dumps objects in the order in which it meets them.
    let collector = if jdk_version() >= 17 { "-XX:+UseZGC" } else { "-XX:+UseG1GC" };
    for mut app in [
        small_app(OLDEST_JEDIS, &cluster, &[&thread_kind]),
        small_app("pools-jedis-3", &cluster, &["-Dmode=THREAD_LOCAL"]),
        small_app(NEWEST_JEDIS, &cluster, &["-Dmode=REGISTRY", collector]),
    ] {
        let ledger = settled_ledger(&mut app);
        let dumped = report(&[heap_dump(&app, folder.path())]);
        assert_matches(&dumped, &ledger);
        assert_eq!(verdict(&dumped), json!([["pool-deadlock"], "proved"]));
        assert!(!dumped.to_string().contains("game:"), "a key left the heap");

        let live = proof_of(&["--pid", &app.pid().to_string()]);
        assert_matches(&live, &ledger);
        for part in ["cause", "fixes"] {
            let told = |report: &Value| report["findings"][0][part].to_string();
            let without_name = |report| told(report).split(" to serve").last().unwrap().to_owned();
            assert_eq!(without_name(&dumped), without_name(&live));
        }
    }
}

#[test]
fn a_heap_dump_tells_a_leak_from_health() {
    let (cluster, folder) = (Fleet::cluster(3, 0, &[]).unwrap(), tempfile::tempdir().unwrap());
    let mut leaking = small_app("pools-jedis-4", &cluster, &["-Dmode=LEAK"]);
    let ledger = settled_ledger(&mut leaking);
    let dumped = report(&[heap_dump(&leaking, folder.path())]);
    assert_matches(&dumped, &ledger);
    assert_eq!(verdict(&dumped), json!([["pool-leak"], "likely"]));

    let mut healthy = pool_app::start(OLDEST_JEDIS, &cluster, &["-Dthreads=10", "-Dthink=20"]);
    pool_app::ledger_when(&mut healthy, |ledger| ledger.requests > 10);
    let dumped = report(&[heap_dump(&healthy, folder.path())]);
    assert!(alarms(&dumped).is_empty() && entry(&dumped, "ruled_out", "pool-leak").is_some());

    // Consent alone is no reason to pause an application in which nobody waits.
    let watched = check("2s", &["--pid", &healthy.pid().to_string(), "--allow", "heap-dump"]);
    assert_eq!(watched["processes"][0]["pools"], json!([]));
}

#[test]
fn only_a_whole_heap_dump_proves_a_deadlock() {
    let (cluster, folder) = (Fleet::cluster(3, 0, &[]).unwrap(), tempfile::tempdir().unwrap());
    let mut app = small_app(OLDEST_JEDIS, &cluster, &[]);
    let ledger = settled_ledger(&mut app);
    let saved = |name: &str, content: &[u8]| {
        fs::write(folder.path().join(name), content).unwrap();
        folder.path().join(name)
    };
    let first = saved("first", &jcmd(&app, &["Thread.print"]));
    let heap = fs::read(heap_dump(&app, folder.path())).unwrap();
    let second = saved("second", &jcmd(&app, &["Thread.print", "-l"]));

    let stacks = report(&[&first, &second]);
    assert_eq!(verdict(&stacks), json!([["pool-deadlock"], "suspected"]));
    assert_eq!(stacks["processes"].as_array().unwrap().len(), 1);
    let told = stacks["findings"][0].to_string();
    for words in ["40 threads", "GameCache.batchGet:", "not who holds"] {
        assert!(told.contains(words), "{told}");
    }

    for length in [heap.len() / 2, heap.len() - 9] {
        let cut = report(&[saved("cut", &heap[..length])]);
        assert!(cut["files"][0]["problem"].as_str().unwrap().contains("cut short"));
        assert_ne!(cut["findings"][0]["certainty"], "proved");
        assert!(entry(&cut, "ruled_out", "pool-deadlock").is_none());
    }

    let mut packed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::none());
    packed.write_all(&heap).unwrap();
    let all = report(&[first, saved("packed", &packed.finish().unwrap()), second]);
    assert_eq!(verdict(&all), json!([["pool-deadlock"], "proved"]));
    assert_matches(&all, &ledger);
}

#[test]
fn a_jvm_that_refuses_the_agent_is_dumped_only_with_consent() {
    let cluster = Fleet::cluster(3, 0, &[]).unwrap();
    // JDK 8 cannot be told to refuse, so there the agent is simply not allowed.
    let (options, attach): (&[&str], _) = match jdk_version() {
        8 => (&[], "scan"),
        _ => (&["-XX:-EnableDynamicAgentLoading"], "attach"),
    };
    let mut app = small_app(NEWEST_JEDIS, &cluster, options);
    let (ledger, pid) = (settled_ledger(&mut app), app.pid().to_string());
    let refused =
        check_that("2s", &["--pid", &pid, "--allow", attach], |it| !alarms(it).is_empty());
    assert_eq!(refused["findings"][0]["certainty"], "suspected");

    let allowed = ["--pid", &pid, "--allow", attach, "--allow", "heap-dump"];
    let dumped = check_that("2s", &allowed, |it| it["findings"][0]["certainty"] == "proved");
    assert_matches(&dumped, &ledger);
}
