use super::*;
use crate::sampling::{check_allowing, for_each_number};
use crate::support::program::{alarms, report};
use crate::support::traffic::Traffic;

/// Puts maxmemory well below what it holds, and keeps writing to it.
fn overfill(server: &Server) -> Traffic {
    let writer = Traffic::start(server, &["SET visits 1"]);
    let limit = info_number(server, "used_memory") - 300_000;
    server.run(&format!("CONFIG SET maxmemory {limit}")).unwrap();
    writer
}

#[test]
fn more_memory_lets_writes_through_and_loses_no_key() {
    // Nothing has a TTL, so this policy evicts nothing.
    let server = Server::start(&["maxmemory-policy volatile-lru"]).unwrap();
    fill(&server, "cart:", 4000, None);
    let _writer = overfill(&server);
    let report = check("2s", &[server.address()]);
    assert_nothing_removes_data(&report);

    let sampled = follow(&Offered::in_report(&report, "out-of-memory/sample"));
    assert_nothing_removes_data(&sampled);
    assert!(Offered::in_report(&sampled, "out-of-memory/bound").words.contains("under cart:*"));

    let fix = Offered::in_report(&report, "out-of-memory/more-memory");
    fix.try_setting(&server, "maxmemory", |_| {
        server.run("SET cart:new x").unwrap();
        assert!(alarms(&check("2s", &[server.address()])).is_empty());
    });
}

#[test]
fn no_memory_is_offered_that_the_host_or_a_container_may_lack() {
    let server = Server::start(&[]).unwrap();
    fill(&server, "cart:", 4000, None);
    let _writer = overfill(&server);
    let info: String = server.query("INFO").unwrap();
    let three_halves = (info_number(&server, "used_memory_rss") * 3 / 2).to_string();
    for (field, value, reason) in [
        ("total_system_memory", three_halves.as_str(), "can already need"),
        ("total_system_memory", "0", "does not say"),
        ("process_id", "1", "in a container"),
    ] {
        let old_line = info.lines().find(|line| line.starts_with(&format!("{field}:"))).unwrap();
        let file = server.folder().join("info.txt");
        std::fs::write(&file, info.replace(old_line, &format!("{field}:{value}"))).unwrap();
        let report = report(&[file]);
        let fix = Offered::in_report(&report, "out-of-memory/bigger-host");
        assert!(fix.copy.is_none() && fix.words.contains(reason), "{fix:?}");
        assert!(Offered::find(&report, "out-of-memory/more-memory").is_none());
    }
}

#[test]
fn jobs_that_fill_the_node_are_left_to_their_workers() {
    let job = "x".repeat(2000);
    for write in [["LPUSH", "celery", &job].as_slice(), &["HSET", "bull:mail:#", "data", &job]] {
        let server = Server::start(&[]).unwrap();
        for_each_number(&server, 2000, write);
        fill(&server, "page:", 1000, Some(900));
        let _writer = overfill(&server);
        let report = check_allowing("scan", "2s", &server);
        assert_nothing_removes_data(&report);
        assert!(Offered::in_report(&report, "out-of-memory/workers").copy.is_none());
        let fixes = finding(&report, "out-of-memory")["fixes"].to_string();
        assert!(!fixes.contains("-lru") && !fixes.contains("trim"), "{fixes}");
    }
}

#[test]
fn eviction_is_spoken_of_only_where_no_login_was_seen_and_is_never_to_copy() {
    let server = Server::start(&[]).unwrap();
    fill(&server, "page:", 1000, Some(900));
    fill(&server, "account:", 400, None);
    let writer = overfill(&server);
    let report = check_allowing("scan", "2s", &server);
    let fix = Offered::in_report(&report, "out-of-memory/evict-expiring");
    assert!(fix.copy.is_none() && fix.words.contains("account:*"), "{fix:?}");

    drop(writer);
    server.run("CONFIG SET maxmemory 0").unwrap();
    fill(&server, "session:", 20, Some(900));
    let _writer = overfill(&server);
    let report = check_allowing("scan", "2s", &server);
    assert!(!finding(&report, "out-of-memory")["fixes"].to_string().contains("volatile-lru"));
}

#[test]
fn closing_the_client_that_holds_the_memory_lets_writes_through() {
    let server = Server::start(&["maxmemory 16mb"]).unwrap();
    server.run("SETRANGE banner 8000 x").unwrap();
    let _writer = Traffic::start(&server, &["SET visits 1"]);
    let (_glutton, id) = deaf_client(&server, &mget("banner", 3000));
    let report = check("2s", &[server.address()]);
    let list = Offered::in_report(&report, "out-of-memory/find-clients").paste();
    assert!(list.contains(&format!("id={id} ")), "{list}");
    Offered::in_report(&report, "out-of-memory/close-client").paste();
    server.run("SET cart:new x").unwrap();
}

#[test]
fn a_client_whose_unread_reply_holds_jobs_is_not_closed() {
    let server = Server::start(&[]).unwrap();
    for_each_number(&server, 3000, &["LPUSH", "mails", &"x".repeat(8000)]);
    let _writer = Traffic::start(&server, &["SET visits 1"]);
    let _worker = deaf_client(&server, redis::cmd("RPOP").arg("mails").arg(3000));
    server.run("CONFIG SET maxmemory 16mb").unwrap();
    let report = check("5s", &[server.address()]);
    assert_says(&finding(&report, "out-of-memory")["cause"], "buffers");
    assert!(!report["findings"].to_string().contains("CLIENT KILL"), "{:#}", report["findings"]);
}

#[test]
fn scripts_that_fill_the_node_are_named() {
    let server = Server::start(&[]).unwrap();
    let script = format!("return 0# --{}", "x".repeat(10_000));
    for_each_number(&server, 500, &["SCRIPT", "LOAD", &script]);
    let _writer = overfill(&server);
    let report = check("2s", &[server.address()]);
    assert_says(&finding(&report, "out-of-memory")["cause"], "Cached scripts");
    assert!(Offered::in_report(&report, "out-of-memory/fewer-scripts").copy.is_none());
}
