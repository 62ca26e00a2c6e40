use super::*;
use crate::fixes::offered::setting;
use crate::sampling::{check_allowing, for_each_number};
use crate::support::traffic::Traffic;

#[test]
fn a_queue_whose_workers_have_stopped_is_never_deleted_or_trimmed() {
    let server = Server::start(&[]).unwrap();
    for_each_number(&server, 12_000, &["LPUSH", "celery", r#"{"task":"send_mail","id":#}"#]);
    let report = {
        let _producer = Traffic::start(&server, &["LPUSH celery {}"]);
        check_allowing("scan", "2s", &server)
    };
    let found = finding(&report, "big-key");
    assert_says(&found["summary"], "may be a queue whose consumers have stopped");
    assert_eq!([&found["severity"], &found["fixes"][0]["id"]], ["warning", "consumers"]);
    assert_says(&found["avoid"], "Do not delete, trim or expire it");
    assert!(!found["fixes"].to_string().to_lowercase().contains("trim"), "{found:#}");
    assert_nothing_removes_data(&report);

    let length: u64 = server.query("LLEN celery").unwrap();
    let printed = Offered::in_report(&report, "big-key/consumers").paste();
    assert_eq!(printed, format!("{length}\n").repeat(3));

    let _worked_on = Traffic::start(&server, &["LPUSH celery {}", "RPOP celery"]);
    assert_eq!(finding(&check_allowing("scan", "2s", &server), "big-key")["severity"], "note");
}

#[test]
fn any_large_sorted_set_may_be_a_queue_whatever_its_name() {
    let server = Server::start(&[]).unwrap();
    for_each_number(&server, 12_000, &["ZADD", "x7", "#", "item #"]);
    let report = check_allowing("scan", "1s", &server);
    assert_nothing_removes_data(&report);
    assert!(Offered::in_report(&report, "big-key/consumers").copy.unwrap().ends_with("ZCARD x7"));
}

#[test]
fn a_big_hash_is_read_in_parts_and_freed_lazily_only_where_it_is_not_yet() {
    let server = Server::start(&[]).unwrap();
    for_each_number(&server, 12_000, &["HSET", "carts", "user #", "cart #"]);
    server.run("EXPIRE carts 900").unwrap();
    let report = check_allowing("scan", "1s", &server);
    assert_nothing_removes_data(&report);
    let lines = Offered::in_report(&report, "big-key/read-in-parts").paste().lines().count();
    assert!((100..1000).contains(&lines), "{lines}");
    assert!(Offered::in_report(&report, "big-key/split").copy.is_none());

    // Valkey frees lazily by default.
    let is_lazy = setting(&server, "lazyfree-lazy-user-del") == "yes";
    let avoid = finding(&report, "big-key")["avoid"].to_string();
    assert_eq!(avoid.contains("DEL of a big collection blocks"), !is_lazy, "{avoid}");
    assert_eq!(Offered::find(&report, "big-key/expire-lazily").is_some(), !is_lazy);

    let other_way = if is_lazy { "no" } else { "yes" };
    server.run(&format!("CONFIG SET lazyfree-lazy-user-del {other_way}")).unwrap();
    server.run("CONFIG SET lazyfree-lazy-expire no").unwrap();
    let report = check_allowing("scan", "1s", &server);
    assert_eq!(finding(&report, "big-key")["avoid"].to_string().contains("DEL of"), is_lazy);
    let fix = Offered::in_report(&report, "big-key/expire-lazily");
    fix.try_setting(&server, "lazyfree-lazy-expire", |value| assert_eq!(value, "yes"));
}

#[test]
fn the_search_names_the_key_that_the_counters_point_to() {
    let server = Server::start(&[]).unwrap();
    server.run("SETRANGE catalogue 300000 x").unwrap();
    let report = {
        let _reader = Traffic::start(&server, &["GET catalogue"]);
        check("2s", &[server.address()])
    };
    assert!(Offered::in_report(&report, "big-key/find").paste().contains("catalogue"));
    assert_eq!(key_count(&server), 1);
}
