//! Real Netty clients: batches split by slot, blocked event loops and collection pauses.
//!
//! `Main.java` and `Prices.java` in `tests/apps/lettuce-newest` list the properties.

use std::process::Command;

use serde_json::Value;

use crate::support::agent::Agent;
use crate::support::java::{JavaApp, jdk_tool};
use crate::support::pool_app;
use crate::support::program::{alarms, check_that, entry, run};
use crate::support::servers::{Fleet, wait_until};

const MGET: &str = "cross-slot-mget";
const BLOCKED: &str = "blocked-event-loop";

struct Service {
    app: JavaApp,
    cluster: Fleet,
}

impl Service {
    fn start(module: &str, options: &[&str]) -> Self {
        Self::on(Fleet::cluster(3, 0, &[]).unwrap(), module, options)
    }

    fn on(cluster: Fleet, module: &str, options: &[&str]) -> Self {
        // The optimising compiler would take the cores from the tests that run beside this one.
        let options = [options, &["-XX:TieredStopAtLevel=1"]].concat();
        Self { app: pool_app::start(module, &cluster, &options), cluster }
    }

    fn with_agent(&self) -> [String; 5] {
        let (seed, pid) = (self.cluster.seed(), self.app.pid().to_string());
        [&seed, "--pid", &pid, "--allow", "attach"].map(String::from)
    }

    /// The leading finding, which must be of that playbook and have all those words.
    #[track_caller]
    fn finding(&self, playbook: &str, words: &[&str]) -> Value {
        let report = check_that("5s", &self.with_agent(), |report| {
            let finding = &report["findings"][0];
            finding["playbook"] == playbook && words.iter().all(|word| says(finding, word))
        });
        report["findings"][0].clone()
    }

    #[track_caller]
    fn assert_quiet(&self) {
        let report = check_that("4s", &self.with_agent(), |report| {
            [MGET, BLOCKED].iter().all(|playbook| entry(report, "ruled_out", playbook).is_some())
        });
        assert!(alarms(&report).is_empty(), "{:#}", report["findings"]);
    }
}

fn says(finding: &Value, words: &str) -> bool {
    finding.to_string().contains(words)
}

#[test]
fn the_servers_alone_suggest_the_split_and_the_agent_proves_it() {
    let service = Service::start("lettuce-5.3", &[]);
    let report = check_that("3s", &[service.cluster.seed()], |report| alarms(report) == [MGET]);
    let finding = &report["findings"][0];
    assert_ne!(finding["certainty"], "proved");
    assert!(says(finding, "one key at a time looks the same"), "{finding:#}");

    let seen = ["batches of 50 keys", "Lettuce 5.3.7", "sync API", "Prices.quote:", "in flight"];
    let finding = service.finding(MGET, &seen);
    assert_eq!(finding["certainty"], "proved");
    assert!(says(&finding, "Nor will a thread pool") && !says(&finding, "6.2.5"), "{finding:#}");
    assert!(says(&finding, "--batch-size 50`"), "{finding:#}");
}

#[test]
fn old_reactive_lettuce_is_seen_to_go_slot_by_slot() {
    let service = Service::start("lettuce-6.2", &["-Dapi=REACTIVE", "-Dkeys=80"]);
    let finding = service.finding(MGET, &["batches of 80 keys", "one after another"]);
    assert!(says(&finding["fixes"][0], "Upgrade Lettuce from 6.2.4"), "{finding:#}");
    assert!(says(&finding, "--batch-size 80 --sequential") && !says(&finding, "thread pool"));
}

#[test]
fn the_newest_reactive_lettuce_pipelines_and_reads_from_replicas_count() {
    let cluster = Fleet::cluster(2, 2, &[]).unwrap();
    // Lettuce does not read from a replica until it has replicated something.
    cluster.primaries().iter().for_each(|primary| primary.run("FLUSHALL").unwrap());
    for replica in cluster.replicas() {
        let offset = || replica.query::<String>("INFO replication");
        wait_until("it has replicated", || Ok(!offset()?.contains("master_repl_offset:0")))
            .unwrap();
    }
    let service = Service::on(cluster, "lettuce-newest", &["-Dapi=REACTIVE", "-Dreplicas=true"]);
    let finding = service.finding(MGET, &["batches of 50 keys", "reactive API", "Replicas serve"]);
    assert!(says(&finding, "Nor will a thread pool") && !says(&finding, "Upgrade"), "{finding:#}");
}

#[test]
fn the_agent_sends_sizes_and_never_a_key_or_a_value() {
    let service = Service::start("lettuce-newest", &["-Dapi=ASYNC", "-Dkeys=30"]);
    let mut agent = Agent::attached_to(service.app.pid());
    let mut looks = std::iter::repeat_with(|| agent.next("lettuce")).take(30);
    // A batch that has only just been sent has no callback yet.
    let look = looks.find(|look| look["batches"][0]["callback"].is_string()).unwrap();
    assert_eq!(look["batches"][0]["keys"], 30);
    assert_eq!(look["batches"][0]["callback"], "com.example.shop.Prices");
    let nodes = look["nodes"].as_array().unwrap();
    assert!(nodes.iter().any(|node| node["node"] == service.cluster.seed()), "{look}");
    assert!(!says(&look, "price:") && !says(&look, "EUR"), "{look}");
}

#[test]
fn an_application_that_really_asks_for_one_key_is_only_a_note() {
    let service = Service::start("lettuce-6.2", &["-Dkeys=1", "-Dthink=2"]);
    assert_eq!(service.finding(MGET, &["not being split"])["severity"], "note");
}

#[test]
fn hash_tags_and_a_callback_on_its_own_executor_raise_nothing() {
    let options = ["-Dtagged=true", "-Dcallback=SLEEP", "-Doffloaded=true"];
    Service::start("lettuce-newest", &options).assert_quiet();
}

#[test]
fn the_cure_that_the_playbook_gives_raises_nothing() {
    Service::start("lettuce-5.3", &["-Dapi=FLUSHED", "-Dthreads=1"]).assert_quiet();
}

#[test]
fn a_synchronous_call_in_a_callback_is_found_live_and_in_a_dump_file() {
    let service = Service::start("lettuce-newest", &["-Dtagged=true", "-Dcallback=REDIS"]);
    service.app.wait_for_frames(&["Audit.record", "AsyncCommand.await"]);
    let finding = service.finding(BLOCKED, &["waits for a Redis reply at Audit.record:"]);
    assert!(says(&finding["fixes"][0], "thenCompose"), "{finding:#}");

    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("threads.txt");
    let dump = Command::new(jdk_tool("jstack")).arg(service.app.pid().to_string()).output();
    std::fs::write(&file, dump.unwrap().stdout).unwrap();
    let report = run(&["report", "--format", "json", file.to_str().unwrap()]).json();
    assert_eq!(alarms(&report), [BLOCKED]);
    assert_eq!(report["findings"][0]["certainty"], "likely");
}

#[test]
fn a_loop_that_reads_a_socket_is_blocked_although_it_is_runnable() {
    let service = Service::start("lettuce-5.3", &["-Dtagged=true", "-Dcallback=SOCKET"]);
    service.app.wait_for_frames(&["Audit.askSilentService", ".read"]);
    service.finding(BLOCKED, &["blocks on I/O at Audit.askSilentService:"]);
}

#[test]
fn redisson_is_quiet_until_a_callback_sleeps() {
    let mut service = Service::start("redisson", &[]);
    service.assert_quiet();
    service.app.ask::<Value>("work");
    service.app.wait_for_frames(&["Main.work", "sleep"]);
    service.finding(BLOCKED, &["A Redisson event loop sleeps at Main.work:"]);
}

#[test]
fn collection_pauses_starve_the_client() {
    let options = ["-Dtagged=true", "-Dcollecting=true", "-XX:+UseSerialGC"];
    let service = Service::start("lettuce-6.2", &options);
    service.app.wait_for_frames(&["Main.collect", "System.gc"]);
    let finding = service.finding("client-starved", &["paused by garbage collection"]);
    assert!(says(&finding["fixes"], "jstat"), "{finding:#}");
}
