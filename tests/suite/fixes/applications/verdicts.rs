//! What the playbooks about applications say when they find nothing, or see little.

use std::fs;

use serde_json::{Value, json};

use crate::fixes::offered::Offered;
use crate::support::program::{entry, run};
use crate::support::servers::Server;

use super::scripted::Scripted;

fn report_on_file(text: &str) -> Value {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("input.txt");
    fs::write(&file, text).unwrap();
    run(&["report", "--format", "json", file.to_str().unwrap()]).json()
}

#[track_caller]
fn doubts(report: &Value, playbook: &str) -> String {
    assert!(entry(report, "ruled_out", playbook).is_none(), "{:#}", report["ruled_out"]);
    let verdicts = report["not_checked"].as_array().unwrap().iter();
    verdicts.filter(|it| it["playbook"] == playbook).map(|it| it["reason"].to_string()).collect()
}

#[test]
fn connections_that_fell_idle_one_by_one_are_described() {
    let mut list = String::new();
    for idle in 51..=60 {
        list += &format!(
            "id={idle} addr=10.0.0.7:500{idle} laddr=10.0.0.1:6379 fd={idle} name= age=90 \
             idle={idle} flags=N db=0 sub=0 psub=0 multi=-1 qbuf=0 omem=0 cmd=get\n"
        );
    }
    let reason = doubts(&report_on_file(&list), "pool-deadlock");
    assert!(reason.contains("10 connections from 10.0.0.7 have been idle for 51 s to"), "{reason}");
}

#[test]
fn a_process_that_is_busy_with_its_own_work_is_not_cleared() {
    let server = Server::start(&[]).unwrap();
    let agent = r#"echo '{"type":"hello","protocol":1,"name":"worker","runtime":"Ruby 3.3"}'
        for second in $(seq 30); do
            echo "{\"type\":\"usage\",\"cpu_ms\":${second}000}"
            sleep 0.5
        done"#;
    let arguments =
        ["check", &server.address(), "--format", "json", "--for", "4s", "--agent", agent];
    let report = run(&arguments).json();
    for playbook in ["client-starved", "blocked-event-loop"] {
        assert!(doubts(&report, playbook).contains("of a core"), "{:#}", report["not_checked"]);
    }
}

fn with_waiters(process: Scripted, borrower: &str) -> Scripted {
    let frames = [
        "org.apache.commons.pool2.impl.LinkedBlockingDeque.takeFirst(LinkedBlockingDeque.java:583)",
        "org.apache.commons.pool2.impl.GenericObjectPool.borrowObject(GenericObjectPool.java:442)",
        borrower,
    ];
    let group =
        json!({"threads": ["a", "b"], "state": "WAITING", "frames": frames, "waiting_on": "0x1"});
    let dump = json!({"type": "threads", "groups": [group]});
    process.saying(dump.clone()).saying(dump)
}

#[test]
fn the_waiters_frames_tell_whose_pool_it_is() {
    let server = Server::start(&[]).unwrap();
    let in_lettuce = "io.lettuce.core.support.ConnectionPoolSupport$1.borrowObject(ConnectionPoolSupport.java:122)";
    let report =
        with_waiters(Scripted::on("spring-boot-3"), in_lettuce).report(&[&server.address()]);
    let limit = Offered::in_report(&report, "pool-leak/limit-wait");
    assert_eq!(limit.copy.unwrap(), "spring.data.redis.lettuce.pool.max-wait=200ms");

    let report =
        with_waiters(Scripted::new("shop", "JVM 17"), in_lettuce).report(&[&server.address()]);
    assert!(Offered::in_report(&report, "pool-leak/give-back").copy.unwrap().contains("Stateful"));
    // That pid is of another host.
    assert!(Offered::in_report(&report, "pool-leak/find-holders").copy.is_none());
}

#[test]
fn a_thread_dump_with_no_waiter_does_not_rule_out_a_leak() {
    let server = Server::start(&[]).unwrap();
    let idle = json!({"threads": ["main"], "frames": ["com.shop.Main.main(Main.java:9)"]});
    let process =
        Scripted::on("pools-jedis-4").saying(json!({"type": "threads", "groups": [idle]}));
    assert!(
        doubts(&process.report(&[&server.address()]), "pool-leak")
            .contains("once the pool is empty")
    );
}
