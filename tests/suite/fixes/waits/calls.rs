//! `stuck-calls`, and Lettuce's shared connection and pool under Spring Boot.

use serde_json::json;

use super::{REDISSON, SPRING, Service, THREADS, assert_leads, assert_quiet};
use crate::fixes::offered::Offered;
use crate::support::program::{self, check, entry};
use crate::support::relay::Relay;
use crate::support::servers::Server;

fn port_of(relay: &Relay) -> u16 {
    relay.address().rsplit(':').next().unwrap().parse().unwrap()
}

#[test]
fn threads_behind_a_dead_connection_are_counted_live_and_from_dumps_and_a_timeout_frees_them() {
    let server = Server::start(&[]).unwrap();
    let relay = Relay::to(&server);
    let mut service = Service::start(SPRING, port_of(&relay), "CALLS", &[]);
    service.wait_until("", |tally| tally.done > 50);
    relay.lose_connections();
    service.wait_for(THREADS, "awaitOrCancel");

    let words = ["12 threads", "Lettuce's DefaultValueOperations.get", "Catalog.price:18"];
    let first = service.thread_dump("1");
    let live = service.check(&server);
    let finding = entry(&live, "findings", "stuck-calls").unwrap();
    assert!(words.iter().all(|word| finding.to_string().contains(word)), "{finding:#}");
    let one = program::report(&[&first]);
    assert_eq!(assert_leads(&one, "stuck-calls/stuck", &words)["certainty"], "suspected");
    let two = program::report(&[first, service.thread_dump("2")]);
    assert_eq!(assert_leads(&two, "stuck-calls/stuck", &words)["certainty"], "likely");
    drop(service);

    let property =
        format!("-D{}", Offered::in_report(&live, "stuck-calls/spring-timeout").copy.unwrap());
    let mut service = Service::start(SPRING, port_of(&relay), "CALLS", &[&property]);
    service.wait_until("", |tally| tally.done > 50);
    relay.lose_connections();
    // With the default of a minute, this many could not fail before the test gives up.
    service.wait_until("", |tally| tally.failed >= 3 * THREADS as u64);
}

#[test]
fn calls_to_jedis_and_redisson_are_counted_too() {
    let server = Server::start(&[]).unwrap();
    let relay = Relay::to(&server);
    let mut service = Service::start(REDISSON, port_of(&relay), "CALLS", &[]);
    service.wait_until("", |tally| tally.done > 100);
    relay.state().lost_up_to = usize::MAX;
    service.wait_for(THREADS, "ensureFill").wait_for(THREADS, "RedissonBucket.get");
    let report = check("5s", &["--pid", &service.pid()]);
    let finding = entry(&report, "findings", "stuck-calls").unwrap().to_string();
    for words in ["in Jedis's ", "Main.readPrice", "12 threads in Redisson's RedissonBucket.get"] {
        assert!(finding.contains(words), "{finding}");
    }
}

#[test]
fn a_busy_service_is_not_stuck() {
    let server = Server::start(&[]).unwrap();
    let relay = Relay::to(&server);
    // Every thread is nearly always in a call, and yet the load is light.
    relay.state().delay = std::time::Duration::from_millis(5);
    let mut service = Service::start(SPRING, port_of(&relay), "CALLS", &["-Drest=0"]);
    service.wait_until("", |tally| tally.done > 2000);
    let report = service.check(&server);
    assert!(entry(&report, "findings", "stuck-calls").is_none(), "{:#}", report["findings"]);
}

#[test]
fn springs_own_blocking_reads_and_a_lock_that_changes_hands_raise_nothing() {
    let server = Server::start(&[]).unwrap();
    let mut service = Service::start(SPRING, server.port(), "HEALTHY", &[]);
    service.wait_for(THREADS, "bLPop").wait_until("", |tally| tally.done > 200);
    let report = service.check_inside(&server);
    assert_quiet(&report);
    assert!(entry(&report, "ruled_out", "stuck-calls").is_some());
}

#[test]
fn a_blpop_on_the_shared_connection_is_traced_to_its_caller_and_the_templates_own_cures_it() {
    let server = Server::start(&[]).unwrap();
    let mut service = Service::start(SPRING, server.port(), "BLOCKED", &[]);
    service.wait_for(1, "CompletableFuture.join").wait_for(THREADS, "awaitOrCancel");
    assert_leads(&service.check(&server), "blocked-connection/shared", &["BLPOP"]);
    let report = service.check_inside(&server);
    assert_leads(
        &report,
        "blocked-connection/shared",
        &["Jobs.lambda$take$0:16", "Catalog.price:18"],
    );
    let connection = &report["waits"]["resources"][0];
    assert_eq!(
        (&connection["name"], &connection["waiters"]),
        (&json!(server.address()), &json!(THREADS))
    );
    assert_eq!(connection["waiting"].as_array().unwrap().len(), THREADS);
    drop(service);

    let host = "package com.example.shop;
        import java.time.Duration;
        final class Jobs {
            static Object take(org.springframework.data.redis.core.StringRedisTemplate redisTemplate) {
                // FIX
                return job;
            }
        }";
    let fix = Offered::in_report(&report, "blocked-connection/spring");
    let mut service = Service::with_fix(SPRING, server.port(), "BLOCKED", &[], host, &fix);
    service.wait_for(1, "bLPop").wait_until("", |tally| tally.done > 300 && tally.failed == 0);
}

#[test]
fn lettuces_leaking_pool_has_its_node_and_no_advice_for_jedis() {
    let server = Server::start(&[]).unwrap();
    let mut service = Service::start(SPRING, server.port(), "LEAK", &[]);
    service.wait_for(THREADS, "takeFirst");
    let report = service.check_inside(&server);
    let finding =
        assert_leads(&report, "pool-leak/leak", &[&server.address(), "spring.data.redis.lettuce"]);
    assert!(!finding["fixes"].to_string().contains("Jedis"), "{finding:#}");
}
