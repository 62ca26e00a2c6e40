use super::*;
use crate::fixes::offered::setting;
use crate::sampling::{check_allowing, for_each_number};
use crate::support::program::alarms;
use crate::support::servers::Fleet;
use crate::support::traffic::{Traffic, calls};
use crate::support::versions::is_before_7;

fn cache(policy: &str, more_settings: &[&str]) -> Server {
    let policy = format!("maxmemory-policy {policy}");
    Server::start(&[&["maxmemory 8mb", &policy], more_settings].concat()).unwrap()
}

/// Each of these writes makes a new key of 2 KB.
fn turn_over(server: &Server, prefix: &str) -> Traffic {
    let script =
        "redis.call('SETEX',ARGV[1]..redis.call('INCR','n')+9999,900,string.rep('x',2000))";
    Traffic::start(server, &[&format!("EVAL {script} 0 {prefix}")])
}

fn write_a_large_value(server: &Server) {
    server.run("SETRANGE report 2500000 x").unwrap();
}

#[test]
fn a_client_that_leaves_its_replies_unread_is_closed_or_limited_and_no_other() {
    let server = cache("volatile-ttl", &[]);
    server.run("CONFIG SET maxmemory 48mb").unwrap();
    fill(&server, "page:", 16_000, Some(900));
    server.run("SETRANGE banner 8000 x").unwrap();
    let mut healthy = server.connect().unwrap();
    let mut glutton = None;
    let report = check_while(&server, 4, &[], || {
        glutton = Some(deaf_client(&server, &mget("banner", 3000)));
    });
    let (_connection, id) = glutton.unwrap();
    assert_says(&finding(&report, "eviction")["summary"], "client buffers push the data out");
    assert_nothing_removes_data(&report);
    let list = Offered::in_report(&report, "eviction/find-clients").paste();
    assert!(list.contains(&format!("id={id} ")), "{list}");
    Offered::in_report(&report, "eviction/close-client").paste();
    assert!(!is_connected(&server, id));

    if is_before_7(&server) {
        return assert!(Offered::find(&report, "eviction/limit-clients").is_none());
    }
    let (_connection, id) = deaf_client(&server, &mget("banner", 2000));
    let limit = Offered::in_report(&report, "eviction/limit-clients");
    limit.try_setting(&server, "maxmemory-clients", |_| {
        wait_until("the glutton is dropped", || Ok(!is_connected(&server, id))).unwrap();
        mget("banner", 200).exec(&mut healthy).unwrap();
    });
}

#[test]
fn where_many_clients_share_the_memory_none_is_closed() {
    let server = cache("volatile-ttl", &[]);
    server.run("CONFIG SET maxmemory 64mb").unwrap();
    fill(&server, "page:", 24_000, Some(900));
    server.run("SETRANGE banner 8000 x").unwrap();
    let mut crowd = Vec::new();
    let report = check_while(&server, 4, &[], || {
        crowd.extend((0..8).map(|_| deaf_client(&server, &mget("banner", 1000))));
    });
    let found = finding(&report, "eviction");
    assert_eq!(found["fixes"][0]["id"], "find-clients", "{found:#}");
    assert!(Offered::find(&report, "eviction/limit-clients").is_none());
}

#[test]
fn after_a_burst_more_memory_ends_the_eviction() {
    let server = cache("volatile-random", &[]);
    fill(&server, "page:", 4500, Some(900));
    let report = check_while(&server, 3, &[], || write_a_large_value(&server));
    assert_says(&finding(&report, "eviction")["summary"], "in a burst of eviction");
    assert_nothing_removes_data(&report);
    assert!(Offered::in_report(&report, "eviction/pace-writes").copy.is_none());
    assert!(Offered::in_report(&report, "eviction/policy").words.contains("volatile-lfu"));

    // The connection that brings the command takes memory too, so the count of keys can fall by a few.
    let fix = Offered::in_report(&report, "eviction/more-memory");
    fix.paste();
    let evicted = info_number(&server, "evicted_keys");
    fill(&server, "more:", 500, None);
    assert_eq!(info_number(&server, "evicted_keys"), evicted);
    fix.paste_undo();
    assert_eq!(setting(&server, "maxmemory"), (8 << 20).to_string());
}

#[test]
fn no_memory_is_offered_that_a_neighbour_on_the_host_may_need() {
    let server = cache("volatile-lru", &["repl-backlog-size 100kb"]);
    let host_bytes = info_number(&server, "total_system_memory");
    let follow = format!("replicaof 127.0.0.1 {}", server.port());
    let _replica = Server::start(&[&follow, &format!("maxmemory {host_bytes}")]).unwrap();
    wait_until("the replica is there", || Ok(info_number(&server, "connected_slaves") == 1))
        .unwrap();
    fill(&server, "page:", 4500, Some(900));
    let report = check_while(&server, 3, &[], || write_a_large_value(&server));
    assert!(Offered::in_report(&report, "eviction/bigger-host").copy.is_none());
    assert!(Offered::find(&report, "eviction/more-memory").is_none());
}

/// An interrupted check does not wait for its scan, which tells what it found only at its end.
fn wait_for_the_scan(server: &Server) {
    let is_over = || {
        let batches = calls(server, "scan");
        wait_for_samples(server, 2);
        Ok(batches > 0 && calls(server, "scan") == batches)
    };
    wait_until("the scan is over", is_over).unwrap();
}

#[test]
fn lazy_freeing_is_offered_only_where_it_is_off() {
    for lazy in ["no", "yes"] {
        let server = cache("volatile-ttl", &[&format!("lazyfree-lazy-eviction {lazy}")]);
        for_each_number(&server, 12_000, &["SADD", "visitors", "visitor #"]);
        server.run("EXPIRE visitors 9000").unwrap();
        // In a database of its own, even a sample that is cut short comes across it.
        server.run("MOVE visitors 1").unwrap();
        fill(&server, "page:", 4500, Some(900));
        let _writer = turn_over(&server, "page:");
        let report = check_while(&server, 3, &["--allow", "scan"], || {
            wait_for_the_scan(&server);
            write_a_large_value(&server);
        });
        assert_eq!(finding(&report, "eviction")["severity"], "warning");
        if lazy == "yes" {
            assert!(Offered::find(&report, "eviction/free-lazily").is_none());
            continue;
        }
        let fix = Offered::in_report(&report, "eviction/free-lazily");
        fix.paste();
        assert_eq!(setting(&server, "lazyfree-lazy-eviction"), "yes");
        fix.paste_undo();
        assert_eq!(setting(&server, "lazyfree-lazy-eviction"), "no");
    }
}

#[test]
fn a_queue_on_an_evicting_node_is_an_alarm_only_if_the_policy_can_evict_it() {
    let server = cache("volatile-lru", &["maxmemory 3mb"]);
    // In a database of its own, even a sample that is cut short comes across it.
    let _producer = Traffic::start(&server, &["SELECT 1", "LPUSH queue:default {}"]);
    fill(&server, "page:", 4500, Some(900));
    let _writer = turn_over(&server, "page:");
    assert!(alarms_beside_the_backlog(&check_allowing("scan", "2s", &server)).is_empty());

    server.run("CONFIG SET maxmemory-policy allkeys-lru").unwrap();
    let report = check_allowing("scan", "2s", &server);
    assert_eq!(alarms_beside_the_backlog(&report), ["eviction"]);
    assert!(Offered::in_report(&report, "eviction/separate").words.contains("Move the jobs"));
    assert_nothing_removes_data(&report);
}

/// Nobody takes from the queue, which is a finding of its own.
fn alarms_beside_the_backlog(report: &serde_json::Value) -> Vec<&str> {
    alarms(report).into_iter().filter(|playbook| *playbook != "queue-backlog").collect()
}

/// A shop's cache tags have no TTL, so its sessions bear all of the eviction.
#[test]
fn logins_that_bear_the_eviction_are_named_and_no_policy_is_offered() {
    let server = cache("volatile-lru", &[]);
    fill(&server, "cache:tags:", 2700, None);
    fill(&server, "sess_", 1000, Some(3600));
    let _writer = turn_over(&server, "sess_");
    let report = check_allowing("scan", "2s", &server);
    assert_says(&finding(&report, "eviction")["summary"], "sess_*, which seems to hold logins");
    assert_eq!(alarms(&report), ["eviction"]);
    assert!(Offered::in_report(&report, "eviction/bound-lasting").words.contains("cache:tags:*"));
    assert!(!report["findings"].to_string().contains("allkeys-l"));
}

#[test]
fn scripts_that_push_out_the_keys_are_named() {
    // Newer servers keep only the latest scripts of EVAL, but all that were loaded.
    let server = cache("allkeys-lru", &[]);
    for_each_number(
        &server,
        300,
        &["SCRIPT", "LOAD", &format!("return 0# --{}", "x".repeat(10_000))],
    );
    fill(&server, "page:", 4500, None);
    let _writer = turn_over(&server, "page:");
    let report = check("2s", &[server.address()]);
    assert!(Offered::in_report(&report, "eviction/fewer-scripts").copy.is_none());
}

#[test]
fn large_values_that_steadily_replace_small_ones_are_no_burst() {
    let server = cache("allkeys-lru", &[]);
    server.run("CONFIG SET maxmemory 16mb").unwrap();
    for_each_number(&server, 20_000, &["SET", "page:#", &"x".repeat(600)]);
    fill(&server, "more:", 2000, None);
    let mut connection = server.connect().unwrap();
    let report = check_while(&server, 2, &[], || {
        for number in 0..60 {
            redis::Cmd::set(format!("video:{number}"), vec![0; 50_000])
                .exec(&mut connection)
                .unwrap();
            std::thread::sleep(std::time::Duration::from_millis(125));
        }
    });
    assert_eq!(finding(&report, "eviction")["severity"], "note", "{:#}", report["findings"]);
}

#[test]
fn while_slots_move_eviction_is_called_neither_calm_nor_harmful() {
    let cluster = Fleet::cluster(1, 0, &["maxmemory 4mb", "maxmemory-policy allkeys-lru"]).unwrap();
    let server = &cluster.servers[0];
    fill(server, "{n}", 2500, None);
    let _writer = turn_over(server, "{n}");
    let eviction = || finding(&check("3s", &[server.address()]), "eviction").clone();
    assert_says(&eviction()["summary"], "calmly evicting");

    let _mover = Traffic::start(server, &["MIGRATE 127.0.0.1 1 {n}absent 0 100"]);
    let found = eviction();
    assert!(found["severity"] == "note" && !found.to_string().contains("calmly"), "{found:#}");
}

#[test]
fn a_burst_that_leaves_no_key_at_all_is_critical() {
    let server = cache("allkeys-lru", &[]);
    fill(&server, "page:", 3000, None);
    let report = check_while(&server, 3, &[], || server.run("CONFIG SET maxmemory 1").unwrap());
    let found = finding(&report, "eviction");
    assert_eq!(found["severity"], "critical", "{found:#}");
    assert_says(&found["cause"], "maxmemory was lowered");
}

#[test]
fn a_queue_that_is_evicted_from_a_database_of_its_own_is_no_calm_eviction() {
    let server = cache("allkeys-lru", &[]);
    let mut queue = server.connect().unwrap();
    redis::pipe()
        .cmd("SELECT")
        .arg(1)
        .cmd("RPUSH")
        .arg("mail")
        .arg("job")
        .exec(&mut queue)
        .unwrap();
    let report = check_while(&server, 6, &[], || fill(&server, "page:", 9000, Some(900)));
    assert_eq!(finding(&report, "eviction")["conclusion"], "wiped");
}

#[test]
fn a_span_that_ends_before_its_recording_gives_no_command() {
    let recording = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cases/eviction/incident.rediag");
    let raise = |span: &[&str]| {
        let report = run(&[&["report", "--format", "json", recording], span].concat()).json();
        Offered::in_report(&report, "eviction/more-memory")
    };
    let whole = raise(&[]);
    assert!(whole.copy.is_some() && whole.words.contains("as they were at"), "{whole:?}");
    assert!(raise(&["--to", "-1s"]).copy.is_none());
}
