//! The playbooks about keys and memory, on incidents staged otherwise than in the lab, and on
//! their look-alikes.

use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use redis::Commands;
use serde_json::Value;

use crate::sampling::{check_allowing, for_each_number};
use crate::support::program::{alarms, check, entry};
use crate::support::servers::{Fleet, Server, wait_until};

/// Sends what `commands` adds to a pipeline, again and again for as long as `watch` runs.
fn under_load<T>(
    server: &Server,
    commands: impl Fn(&mut redis::Pipeline) + Sync,
    watch: impl FnOnce() -> T,
) -> T {
    struct Ending<'a>(&'a AtomicBool);
    impl Drop for Ending<'_> {
        fn drop(&mut self) {
            self.0.store(true, Ordering::Relaxed);
        }
    }
    let (is_over, mut connection) = (AtomicBool::new(false), server.connect().unwrap());
    std::thread::scope(|scope| {
        let _ending = Ending(&is_over);
        scope.spawn(|| {
            while !is_over.load(Ordering::Relaxed) {
                let mut pipeline = redis::pipe();
                commands(&mut pipeline);
                let _ = pipeline.exec(&mut connection);
                std::thread::sleep(Duration::from_millis(10));
            }
        });
        watch()
    })
}

fn read_any(prefix: &str, count: usize) -> impl Fn(&mut redis::Pipeline) + Sync {
    move |reads| {
        (0..20).for_each(|_| _ = reads.get(format!("{prefix}{}", fastrand::usize(..count))))
    }
}

#[track_caller]
fn finding<'a>(report: &'a Value, playbook: &str, words: &str) -> &'a Value {
    let found = entry(report, "findings", playbook).unwrap_or_else(|| panic!("{report:#}"));
    assert!(found["summary"].as_str().unwrap().contains(words), "{found:#}");
    found
}

fn fix<'a>(finding: &'a Value, words: &str) -> &'a str {
    let mut copies =
        finding["fixes"].as_array().unwrap().iter().filter_map(|fix| fix["copy"].as_str());
    copies.find(|copy| copy.contains(words)).unwrap_or_else(|| panic!("{finding:#}"))
}

fn run_in_a_shell(script: &str) -> String {
    let finished = Command::new("sh").args(["-c", script]).output().unwrap();
    assert!(finished.stderr.is_empty(), "{finished:?}");
    String::from_utf8(finished.stdout).unwrap()
}

#[test]
fn the_purge_removes_the_errors_and_nothing_else_whatever_the_names() {
    let server = Server::start(&[]).unwrap();
    let mut connection = server.connect().unwrap();
    redis::cmd("SELECT").arg(3).exec(&mut connection).unwrap();
    let hostile = b"a*[b]'\"$(exit 1)\\\n\x1b\xff&:".as_slice();
    let mut writes = redis::pipe();
    for number in 0..200 {
        let key = |prefix: &[u8]| [prefix, format!("{number} ' &").as_bytes()].concat();
        let error = format!("<html><title>502 Bad Gateway</title>request {number}</html>");
        let page = format!("<html><title>A fine product</title>number {number}</html>");
        writes.set_ex(key(hostile), if number % 4 == 0 { &page } else { &error }, 900);
        // It would match the prefix if that were taken for a pattern.
        writes.set(key(b"a-log-b'\"$(exit 1)\n\x1b\xff&:"), error);
    }
    writes.exec(&mut connection).unwrap();

    let report = check_allowing("values", "1s", &server);
    let found = finding(&report, "cached-errors", "75% of the keys under a*[b]");
    assert!(found["summary"].as_str().unwrap().contains("error pages, for up to 15 min"));
    assert!(run_in_a_shell(fix(found, "GETRANGE")).contains("Bad Gateway"));
    assert_eq!(run_in_a_shell(fix(found, "UNLINK")), "150\n");
    assert_eq!(redis::cmd("DBSIZE").query(&mut connection), Ok(250));
}

#[test]
fn the_purge_spares_good_values_that_have_the_word_error_in_them() {
    let server = Server::start(&[]).unwrap();
    let good = r#"{"id":#,"name":"Ann Lee","error":null}"#;
    let error = r#"{"id":#,"error":"the backend is down"}"#;
    for_each_number(&server, 200, &["SETEX", "user:#", "900", good]);
    for_each_number(&server, 120, &["SETEX", "user:#", "900", error]);
    let report = check_allowing("values", "1s", &server);
    let found = finding(&report, "cached-errors", "under user:*");
    assert_eq!(run_in_a_shell(fix(found, "UNLINK")), "120\n");
}

#[test]
fn a_small_poisoned_prefix_is_found_among_many_keys() {
    let server = Server::start(&[]).unwrap();
    for_each_number(&server, 5000, &["SET", "user:#", r#"{"id":#,"error":null}"#]);
    let trace = "java.net.ConnectException: at #\n\tat com.shop.Prices.load(Prices.java:12)";
    for_each_number(&server, 40, &["HSET", "api:price:#", "etag", "#", "body", trace]);
    let report = check_allowing("values", "1s", &server);
    finding(&report, "cached-errors", "under api:price:* hold cached stack traces, which never");
}

#[test]
fn flags_misses_and_logs_are_no_outage() {
    let server = Server::start(&[]).unwrap();
    for_each_number(&server, 300, &["SET", "flag:#", "enabled"]);
    for_each_number(&server, 300, &["SET", "config:#", r#"{"theme":"dark","beta":false}"#]);
    for_each_number(
        &server,
        300,
        &["SETEX", "user:#", "60", r#"{"status":404,"error":"Not Found"}"#],
    );
    for_each_number(&server, 300, &["SET", "log:#", "ERROR: job # failed"]);
    let report =
        under_load(&server, read_any("user:", 300), || check_allowing("values", "2s", &server));
    assert!(alarms(&report).is_empty(), "{:#}", report["findings"]);
}

#[test]
fn counters_alone_notice_that_replies_have_shrunk() {
    let server = Server::start(&[]).unwrap();
    for_each_number(&server, 100, &["SET", "page:#", &"content ".repeat(200)]);
    let report = under_load(&server, read_any("page:", 100), || {
        std::thread::scope(|scope| {
            let watching = scope.spawn(|| check("4s", &[&server.address(), "-i", "0.4"]));
            wait_until("rediag has seen the healthy cache", || {
                let stats: String = server.query("INFO commandstats")?;
                Ok(stats.lines().any(|it| it.contains("slowlog") && !it.contains(":calls=1,")))
            })
            .unwrap();
            for_each_number(&server, 100, &["SET", "page:#", "500 Internal Server Error"]);
            watching.join().unwrap()
        })
    });
    let found = finding(&report, "cached-errors", "errors may be cached");
    assert_eq!([&found["severity"], &found["certainty"]], ["warning", "suspected"]);
}

#[test]
fn a_full_cache_that_turns_over_calmly_is_only_a_note() {
    let server = Server::start(&["maxmemory 8mb", "maxmemory-policy allkeys-lru"]).unwrap();
    for_each_number(&server, 5000, &["SET", "page:#", &"x".repeat(2000)]);
    let write = |writes: &mut redis::Pipeline| {
        for _ in 0..10 {
            writes.set(format!("page:{}", fastrand::u32(..)), "x".repeat(2000));
        }
    };
    let report = under_load(&server, write, || check("2s", &[server.address()]));
    assert_eq!(finding(&report, "eviction", "calmly")["severity"], "note");
}

#[test]
fn unread_replies_that_evict_the_data_are_blamed() {
    let server = Server::start(&["maxmemory 32mb", "maxmemory-policy allkeys-lru"]).unwrap();
    for_each_number(&server, 3000, &["SET", "page:#", &"x".repeat(8000)]);
    let mut glutton = server.connect().unwrap();
    // One command, since between two of them the key itself could be evicted.
    let read = redis::cmd("MGET").arg(vec!["page:2999"; 2500]).get_packed_command();
    glutton.send_packed_command(&read).unwrap();
    let write = |writes: &mut redis::Pipeline| {
        for _ in 0..20 {
            writes.set(format!("page:{}", fastrand::u32(..)), "x".repeat(8000));
        }
    };
    let report = under_load(&server, write, || check("2s", &[server.address()]));
    finding(&report, "eviction", "of client buffers push the data out");
}

#[test]
fn a_big_collection_is_an_alarm_only_while_it_is_read_whole() {
    let server = Server::start(&[]).unwrap();
    for_each_number(&server, 30_000, &["HSET", "carts of 'all'", "user #", "cart #"]);
    let dormant = check_allowing("scan", "1s", &server);
    let found = finding(&dormant, "big-key", "30,000 elements");
    assert_eq!(found["severity"], "note");

    let read = |reads: &mut redis::Pipeline| _ = reads.hgetall("carts of 'all'");
    let report = under_load(&server, read, || check_allowing("scan", "2s", &server));
    let found = finding(&report, "big-key", "is moved whole");
    assert!(run_in_a_shell(fix(found, "HSCAN")).contains("cart "));
}

#[test]
fn a_hash_tag_that_overloads_a_shard_is_named() {
    let fleet = Fleet::cluster(3, 0, &[]).unwrap();
    let is_owner =
        |server: &&Server| server.connect().unwrap().set::<_, _, ()>("{shop}", 1).is_ok();
    let owner = fleet.servers.iter().find(is_owner).unwrap();
    let report =
        under_load(owner, read_any("{shop}:item:", 500), || check_allowing("monitor", "3s", owner));
    let found = finding(&report, "hot-key", "with keys such as {shop}:item:");
    assert_eq!(found["nodes"], serde_json::json!([owner.address()]));
    assert_eq!(report["commands_sent"]["monitor"], 1);
}

#[test]
fn a_consumer_that_reads_and_never_acknowledges_is_found() {
    let server = Server::start(&[]).unwrap();
    server.run("XGROUP CREATE events mail 0 MKSTREAM").unwrap();
    let work = |commands: &mut redis::Pipeline| {
        (0..5).for_each(|_| _ = commands.cmd("XADD").arg(&["events", "*", "to", "ann"]));
        commands.cmd("XREADGROUP").arg(&["GROUP", "mail", "one", "STREAMS", "events", ">"]);
    };
    let report = under_load(&server, work, || check_allowing("scan", "2s", &server));
    finding(&report, "stream-backlog", "that nobody acknowledges");
}
