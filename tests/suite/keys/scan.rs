//! The scan finds what redis-cli's own searches find, and more.

use std::process::Command;
use std::time::Duration;

use regex::Regex;
use rustix::process::Signal;
use serde_json::Value;

use super::{finding, listed};
use crate::sampling::{check_allowing, for_each_number};
use crate::support::program::{check, command, entry, report, run};
use crate::support::pty::{Console, DOWN, ENTER};
use crate::support::servers::{Fleet, OwnedChild, Server, wait_until};
use crate::support::traffic::{Traffic, calls};

/// The keys in the summary of one of redis-cli's searches.
fn found_by_redis_cli(server: &Server, search: &str) -> Vec<String> {
    let port = server.port().to_string();
    let output = Command::new("redis-cli").args(["-p", &port, search]).output().unwrap();
    let output = String::from_utf8(output.stdout).unwrap();
    let summary = Regex::new("-- [Ss]ummary --").unwrap().split(&output).nth(1).unwrap().to_owned();
    let key = Regex::new(r#"(?:Biggest +\w+ found|keyname:) '?"?([^"'\s]+)"#).unwrap();
    key.captures_iter(&summary).map(|found| found[1].to_owned()).collect()
}

/// Records for as long as the scan takes on this machine.
fn recorded_to_the_end(server: &Server, key_count: u64) -> Value {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("scan.rediag");
    let mut record = command(&["record", &server.address(), "--allow", "scan", "-o"]);
    record.arg(&path);
    let mut recording = OwnedChild::spawn(record).unwrap();
    for measured in (0..key_count).step_by(2000).chain([key_count]) {
        wait_until("the scan goes on", || Ok(calls(server, "memory|usage") >= measured)).unwrap();
    }
    let samples = calls(server, "slowlog|get");
    wait_until("it has reported", || Ok(calls(server, "slowlog|get") >= samples + 3)).unwrap();
    recording.signal(Signal::INT).unwrap();
    recording.wait().unwrap();
    report(&[path])
}

#[test]
fn each_key_that_bigkeys_or_memkeys_names_is_listed() {
    let server = Server::start(&[]).unwrap();
    for_each_number(&server, 3000, &["SET", "page:#", "<p>#</p>"]);
    for_each_number(&server, 20, &["SETRANGE", "image:#", "1#00", "x"]);
    server.run("SETRANGE catalogue 300000 x").unwrap();
    // In each type, the key with the most elements is smaller than many others.
    let wide = "x".repeat(3000);
    for (add, few, many) in [
        ("HSET", &["field", &wide][..], &["#", "1"][..]),
        ("SADD", &[&wide], &["#"]),
        ("ZADD", &["1", &wide], &["1", "#"]),
        ("RPUSH", &[&wide], &["#"]),
        ("XADD", &["*", "field", &wide], &["*", "f", "#"]),
    ] {
        for_each_number(&server, 30, &[&[add, &format!("wide:{add}:#")], few].concat());
        for_each_number(&server, 40, &[&[add, &format!("long:{add}")], many].concat());
        let widest =
            few.iter().map(|word| if word.len() > 9 { word.repeat(4) } else { word.to_string() });
        server
            .run(&format!("{add} widest:{add} {}", widest.collect::<Vec<_>>().join(" ")))
            .unwrap();
    }
    let report = check_allowing("scan", "1s", &server);
    for search in ["--bigkeys", "--memkeys"] {
        let keys = found_by_redis_cli(&server, search);
        assert_eq!(keys.len(), 6, "{keys:?}");
        keys.iter().for_each(|key| _ = listed(&report, "big", "key", key));
    }
    assert_eq!(report["keys"]["big"][0]["key"], "catalogue");
    assert_eq!(listed(&report, "big", "key", "long:SADD")["elements"], 40);
}

#[test]
fn one_big_hash_is_found_among_a_hundred_thousand_keys_and_the_prefixes_add_up() {
    let server = Server::start(&[]).unwrap();
    for_each_number(&server, 90_000, &["SET", "user:#", "v"]);
    for_each_number(&server, 10_000, &["SETEX", "session:#", "900", "v"]);
    for_each_number(&server, 2000, &["HSET", "carts", "#", &"x".repeat(1000)]);
    let report = recorded_to_the_end(&server, 100_001);
    finding(&report, "big-key", "The hash carts takes 2");
    assert_eq!(report["keys"]["seen"]["text"], "all 100,001 keys");
    let counts = |prefix| {
        let listed = listed(&report, "prefixes", "prefix", prefix);
        ["count", "with_ttl"].map(|field| listed[field].as_u64().unwrap())
    };
    assert_eq!([counts("user:"), counts("session:")], [[90_000, 0], [10_000, 10_000]]);
}

#[test]
fn a_stream_that_the_server_underrates_is_admitted_to() {
    let server = Server::start(&[]).unwrap();
    let report_says = |words: &str| {
        let text = run(&["check", &server.address(), "--allow", "scan", "--for", "2s"]).output;
        text.split_whitespace().collect::<Vec<_>>().join(" ").contains(words)
    };
    for_each_number(&server, 2000, &["XADD", "events", "*", "added", "#"]);
    assert!(!report_says("explain only"));
    for_each_number(&server, 1000, &["XADD", "events", "*", "returned", &"x".repeat(40_000)]);
    // The newest servers count a stream's memory exactly.
    let estimate: u64 = server.query("MEMORY USAGE events").unwrap();
    assert_eq!(report_says("explain only"), estimate < 20_000_000, "{estimate}");
}

#[test]
fn a_node_that_cannot_evict_is_warned_of_while_it_fills() {
    let server = Server::start(&["maxmemory 100mb"]).unwrap();
    server.run("SETRANGE ballast 55000000 x").unwrap();
    let check = || check("6s", &[server.address()]);
    assert!(entry(&check(), "ruled_out", "out-of-memory").is_some());

    let mut connection = server.connect().unwrap();
    let (stop, stopped) = std::sync::mpsc::channel::<()>();
    let writer = std::thread::spawn(move || {
        while stopped.recv_timeout(Duration::from_millis(50)).is_err() {
            redis::cmd("RPUSH").arg("results").arg(&[0; 60_000]).exec(&mut connection).unwrap();
        }
    });
    let report = check();
    stop.send(()).unwrap();
    writer.join().unwrap();
    finding(&report, "out-of-memory", "at this rate it is full in");
}

#[test]
fn a_full_lfu_cache_gives_the_hot_keys_that_redis_cli_gives() {
    let server = Server::start(&["maxmemory 6mb", "maxmemory-policy allkeys-lfu"]).unwrap();
    let value = "x".repeat(2000);
    for batch in 0..40 {
        for_each_number(&server, 100, &["SET", &format!("page:{batch}:#"), &value]);
    }
    for (key, reads) in [("home", 40_000), ("offers", 5000), ("about", 800)] {
        server.run(&format!("SET {key} page")).unwrap();
        (0..reads / 200).for_each(|_| for_each_number(&server, 200, &["GET", key]));
    }
    // Following this queue must not make it hot.
    for_each_number(&server, 10, &["LPUSH", "celery", "#"]);
    let _readers = Traffic::start(&server, &["GET home"; 10]);
    let report = check_allowing("scan,monitor", "2s", &server);
    server.run("DEL celery").unwrap();
    let theirs = found_by_redis_cli(&server, "--hotkeys");
    assert_eq!(theirs[..3], ["home", "offers", "about"]);
    let ours = [0, 1, 2].map(|place| report["keys"]["hot"][place]["key"].as_str().unwrap());
    assert_eq!(ours, theirs[..3]);
    let hot = report["keys"]["hot"].as_array().unwrap();
    assert!(!hot.iter().any(|it| it["key"] == "celery" && it["counter"].as_u64() > Some(9)));
    finding(&report, "hot-key", "The key home takes");
    assert!(report["commands_sent"]["monitor"].is_null());
    assert_eq!(report["keys"]["spared"][0]["short_of"], "memory");
}

#[test]
fn a_full_lru_cache_that_is_turning_over_can_be_listened_to() {
    let server = Server::start(&["maxmemory 8mb", "maxmemory-policy allkeys-lru"]).unwrap();
    let value = "x".repeat(1000);
    for batch in 0..90 {
        for_each_number(&server, 100, &["SET", &format!("page:{batch}:#"), &value]);
    }
    let miss = "EVAL redis.call('SET','page:'..redis.call('INCR','pages'),string.rep('x',1000)) 0";
    let _users = Traffic::start(&server, &[["GET home"; 10].as_slice(), &[miss]].concat());
    let report = check_allowing("monitor", "3s", &server);
    assert_eq!(report["keys"]["hot"][0]["key"], "home", "{:#}", report["not_checked"]);
}

#[test]
fn a_recording_of_a_cluster_has_the_keys_and_queues_and_can_hide_their_names() {
    let fleet = Fleet::cluster(3, 0, &[]).unwrap();
    let is_owner = |server: &&Server| server.run("SET secret:{mail}:id 300").is_ok();
    let owner = fleet.servers.iter().find(is_owner).unwrap();
    for_each_number(owner, 300, &["LPUSH", "secret:{mail}:wait", "#"]);
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("keys.rediag");
    let path = path.to_str().unwrap();
    run(&["record", &fleet.seed(), "--allow", "scan", "--for", "1s", "-o", path]);

    let report = run(&["report", path, "--format", "json"]).json();
    finding(&report, "queue-backlog", "the BullMQ queue {mail} have stopped");
    assert_eq!(listed(&report, "big", "key", "secret:{mail}:wait")["address"], owner.address());
    assert!(entry(&report, "findings", "stale-topology").is_none());
    for format in ["text", "markdown", "html", "json"] {
        let redacted = run(&["report", path, "--format", format, "--redact"]).output;
        assert!(redacted.contains("BullMQ queue name-1") && redacted.contains("key-1:{key-2}:"));
        assert!(!redacted.contains("secret:") && !redacted.contains("{mail}"), "{redacted}");
    }
}

#[test]
fn the_console_asks_before_it_scans_and_then_lists_keys_and_queues() {
    let server = Server::start(&[]).unwrap();
    server.run("SETRANGE catalogue 300000 x").unwrap();
    for_each_number(&server, 30, &["LPUSH", "celery", "#"]);
    let mut console = Console::open(&[server.address()]);
    console.show("Keys");
    console.wait_for("The keys have not been looked at");
    console.press("r");
    console.wait_for("values are not read");
    console.press(DOWN);
    console.press(ENTER);
    console.wait_for("catalogue");
    console.press("h");
    console.wait_for("Celery");
}
