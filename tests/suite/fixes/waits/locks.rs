//! `stuck-lock`.

use serde_json::json;

use super::{REDISSON, SPRING, Service, THREADS, assert_leads, assert_quiet};
use crate::fixes::offered::Offered;
use crate::support::program::{self, check, entry, run};
use crate::support::pty::{Console, ENTER};
use crate::support::servers::Server;

const AT_A_LOCK: &str = "Semaphore.tryAcquire";
const GUARD: &str = "package com.example.shop;
    final class Guard {
        static void run(org.redisson.api.RLock lock, Runnable work) throws InterruptedException {
            // FIX
        }
    }";
const TUNING: &str = "package com.example.shop;
    final class Tuning {
        static void apply(org.redisson.config.SingleServerConfig serverConfig) {
            // FIX
        }
    }";

#[test]
fn a_lock_whose_owner_threw_is_named_and_unlocking_in_finally_cures_it() {
    let server = Server::start(&[]).unwrap();
    let mut service = Service::start(REDISSON, server.port(), "ABANDONED", &[]);
    service.wait_for(THREADS, AT_A_LOCK);
    assert_leads(&service.check(&server), "stuck-lock/held", &["12 threads", "Guard.run:10"]);
    let dumps = [service.thread_dump("1"), service.thread_dump("2")];
    assert_leads(&program::report(&dumps), "stuck-lock/held", &["a Redisson lock"]);

    let report = service.check_inside(&server);
    let words = ["lock:stock", "importer, is idle", "keeps renewing"];
    let finding = assert_leads(&report, "stuck-lock/abandoned", &words);
    assert!(!finding["fixes"].to_string().to_lowercase().contains("delet"));
    let lock = &report["waits"]["resources"][0];
    assert_eq!((&lock["name"], &lock["waiters"]), (&json!("lock:stock"), &json!(THREADS)));
    assert_eq!(lock["waiting"].as_array().unwrap().len(), THREADS);
    let arguments = [&server.address(), "--pid", &service.pid(), "--allow", "attach"];
    let redacted = check("3s", &[&arguments[..], &["--redact"]].concat()).to_string();
    assert!(
        redacted.contains("is idle")
            && !redacted.contains("stock")
            && !redacted.contains("importer")
    );
    let mut console = Console::open(&arguments);
    console.show("Waits").wait_for("importer is idle; renewed").press(ENTER);
    console.wait_for("importer (the holder)");

    let fix = Offered::in_report(&report, "stuck-lock/unlock-in-finally");
    let fresh = Server::start(&[]).unwrap();
    Service::with_fix(REDISSON, fresh.port(), "ABANDONED", &[], GUARD, &fix)
        .wait_until("", |tally| tally.done > 30 && tally.failed == 0);

    // The first service still keeps the lock, so these callers must give up.
    let fix = Offered::in_report(&report, "stuck-lock/limit-the-wait");
    let host = GUARD.replace("final class", "import java.util.concurrent.TimeUnit; final class");
    Service::with_fix(REDISSON, server.port(), "WAITING", &[], &host, &fix)
        .wait_until("", |tally| tally.failed >= THREADS as u64 && tally.done == 0);
}

#[test]
fn a_holder_that_has_ended_is_found_in_another_process_on_an_older_redisson() {
    let server = Server::start(&[]).unwrap();
    let options = ["-Dends=true", "-Dthreads=0"];
    let holding = Service::start("waits-redisson-3.20", server.port(), "ABANDONED", &options);
    let mut waiting = Service::start("waits-redisson-3.20", server.port(), "WAITING", &[]);
    waiting.wait_for(THREADS, AT_A_LOCK);

    let alone = waiting.check_inside(&server);
    assert_leads(&alone, "stuck-lock/held", &["lock:stock", "No watched process renews it"]);
    let lease: u64 =
        Offered::in_report(&alone, "stuck-lock/read-lease").paste().trim().parse().unwrap();
    assert!((1..=30_000).contains(&lease));
    let with_keys =
        check("5s", &[&server.address(), "--pid", &waiting.pid(), "--allow", "attach,scan"]);
    assert_leads(&with_keys, "stuck-lock/held", &["On the server its key expires in"]);

    let pids = ["--pid", &waiting.pid(), "--pid", &holding.pid(), "--allow", "attach"];
    let both = check("5s", &[&[server.address().as_str()], &pids[..]].concat());
    assert_leads(
        &both,
        "stuck-lock/abandoned",
        &["has ended", &format!("(pid {})", holding.pid())],
    );
}

#[test]
fn a_cycle_across_processes_is_proved_unless_a_lease_will_end_it() {
    for (lease, is_deadlock) in [("-Dlease=-1", true), ("-Dlease=600", false)] {
        let server = Server::start(&[]).unwrap();
        let mut one =
            Service::start(REDISSON, server.port(), "TRANSFER", &["-Dkeys=ann,bob", lease]);
        let mut other = Service::start(REDISSON, server.port(), "TRANSFER", &["-Dkeys=bob,ann"]);
        let pids = [one.wait_for(1, AT_A_LOCK).pid(), other.wait_for(1, AT_A_LOCK).pid()];
        let address = server.address();
        let report =
            check("5s", &[&address, "--pid", &pids[0], "--pid", &pids[1], "--allow", "attach"]);
        if is_deadlock {
            let words = ["across 2 processes", "ann", "bob", "Orders.transfer"];
            let finding = assert_leads(&report, "stuck-lock/deadlock", &words);
            assert_eq!(finding["certainty"], "proved");
            assert_eq!(finding["pids"].as_array().unwrap().len(), 2);
        } else {
            assert!(!report["findings"].to_string().contains("Deadlock"), "{report:#}");
        }
    }
}

#[test]
fn a_cycle_of_a_lock_and_a_pool_is_proved_and_drawn() {
    let server = Server::start(&[]).unwrap();
    let mut service = Service::start(REDISSON, server.port(), "LOCK_AND_POOL", &[]);
    service.wait_for(1, AT_A_LOCK).wait_for(1, "takeFirst");
    let report = service.check_inside(&server);
    let finding = assert_leads(&report, "stuck-lock/deadlock", &["lock:stock", "the pool of"]);
    assert_eq!(finding["certainty"], "proved");

    let (address, pid) = (server.address(), service.pid());
    let arguments = ["check", &address, "--pid", &pid, "--allow", "attach", "--format", "markdown"];
    let page = run(&arguments).output;
    assert!(
        page.contains("lock:stock<br>lock, 1 waiting") && page.matches("==>").count() == 2,
        "{page}"
    );
}

#[test]
fn a_deadlock_of_javas_own_locks_is_proved_from_one_dump_and_from_inside() {
    let server = Server::start(&[]).unwrap();
    let mut service = Service::start(REDISSON, server.port(), "JAVA_LOCKS", &[]);
    service.wait_for(1, "ReentrantLock.lock").wait_for(0, "CyclicBarrier");
    let (whole, pasted) = (service.thread_dump("whole"), service.folder.path().join("pasted"));
    let text = std::fs::read_to_string(&whole).unwrap();
    std::fs::write(&pasted, &text[text.find("Found one Java-level deadlock").unwrap()..]).unwrap();
    let from_files = [whole, pasted].map(|file| program::report(&[file]));
    for report in from_files.into_iter().chain([service.check_inside(&server)]) {
        let finding = assert_leads(&report, "stuck-lock/deadlock", &["billing-0", "shipping-0"]);
        // Nothing is proved from a part of a dump.
        let is_part = report["processes"][0]["source"].as_str().unwrap().ends_with("pasted");
        assert_eq!(finding["certainty"], if is_part { "likely" } else { "proved" });
    }
}

#[test]
fn too_few_subscriptions_are_named_and_more_of_them_let_every_caller_wait() {
    let server = Server::start(&[]).unwrap();
    let mut service = Service::start(REDISSON, server.port(), "SUBSCRIPTIONS", &[]);
    service.wait_for(2, AT_A_LOCK);
    assert_leads(&service.check(&server), "stuck-lock/subscriptions", &["seems to have"]);
    let report = service.check_inside(&server);
    assert_leads(&report, "stuck-lock/subscriptions", &["All 2 of Redisson's subscription"]);
    assert!(entry(&report, "ruled_out", "pool-exhausted").is_none());
    drop(service);

    let fix = Offered::in_report(&report, "stuck-lock/more-subscriptions");
    let fresh = Server::start(&[]).unwrap();
    Service::with_fix(REDISSON, fresh.port(), "SUBSCRIPTIONS", &[], TUNING, &fix)
        .wait_for(THREADS, AT_A_LOCK);
}

#[test]
fn redissons_own_pool_is_read_and_a_larger_one_serves_again() {
    let server = Server::start(&[]).unwrap();
    let mut service = Service::start(REDISSON, server.port(), "SMALL_POOL", &[]);
    service.wait_for(4, "BlockingQueue.take").wait_for(THREADS, "RedissonBucket.get");
    let report = service.check_inside(&server);
    assert_leads(&report, "pool-exhausted/small", &["4 of 4 in use"]);
    // Each caller has tried several times by now, and is counted once.
    assert!(report["processes"][0]["waiting"].as_u64().unwrap() <= THREADS as u64 + 2);
    assert!(!report["findings"].to_string().contains("poolConfig"));
    drop(service);

    let fix = Offered::in_report(&report, "pool-exhausted/enlarge-redisson");
    Service::with_fix(REDISSON, server.port(), "SMALL_POOL", &[], TUNING, &fix)
        .wait_for(4, "BlockingQueue.take")
        .wait_until("", |tally| tally.done > 200 && tally.failed == 0);
}

#[test]
fn springs_lock_registry_is_known_by_its_stacks() {
    let server = Server::start(&[]).unwrap();
    server.run("SET locks:stock another-registry").unwrap();
    let mut service = Service::start(SPRING, server.port(), "LOCKS", &[]);
    service.wait_for(THREADS - 1, "ReentrantLock.lock");
    for report in [service.check(&server), service.check_inside(&server)] {
        assert_leads(&report, "stuck-lock/held", &["a RedisLockRegistry lock", "Catalog.restock"]);
    }
}

#[test]
fn a_lock_that_changes_hands_a_standby_consumers_and_subscribers_raise_nothing() {
    let server = Server::start(&[]).unwrap();
    let mut service = Service::start(REDISSON, server.port(), "HEALTHY", &[]);
    service.wait_for(THREADS, "BlockingQueue.take").wait_for(THREADS, "PubSub");
    service.wait_until("", |tally| tally.done > 30);
    assert_quiet(&service.check(&server));
    let report = service.check_inside(&server);
    assert_quiet(&report);
    for playbook in ["stuck-lock", "stuck-calls"] {
        assert!(entry(&report, "ruled_out", playbook).is_some(), "{:#}", report["not_checked"]);
    }
}
