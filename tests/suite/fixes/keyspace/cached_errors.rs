use super::*;
use crate::sampling::{check_allowing, for_each_number};
use crate::support::program::alarms;
use crate::support::traffic::Traffic;

const ERROR: &str = r#"{"id":#,"error":"the backend is down"}"#;

#[test]
fn the_purge_ends_the_finding_and_spares_a_key_with_no_ttl() {
    let server = Server::start(&[]).unwrap();
    for_each_number(&server, 100, &["SETEX", "price:#", "900", r#"{"id":#,"cents":1250}"#]);
    for_each_number(&server, 60, &["SETEX", "price:#", "900", ERROR]);
    let report = check_allowing("values", "1s", &server);
    assert!(Offered::in_report(&report, "cached-errors/look").paste().contains("backend is down"));

    for_each_number(&server, 1, &["SET", "price:audit", ERROR]);
    assert_eq!(Offered::in_report(&report, "cached-errors/purge").paste(), "60\n");
    assert_eq!(server.query::<u64>("DEL price:audit").unwrap(), 1);
    assert_eq!(key_count(&server), 40);
    assert!(alarms(&check_allowing("values", "1s", &server)).is_empty());
}

#[test]
fn what_may_be_logins_jobs_or_records_is_not_purged() {
    for (write, reason) in [
        (["SETEX", "session:#", "900", ERROR].as_slice(), "suggest logins"),
        (&["SETEX", "job:#", "900", ERROR], "suggest jobs"),
        (&["SET", "payment:#", ERROR], "may be records"),
    ] {
        let server = Server::start(&[]).unwrap();
        for_each_number(&server, 60, write);
        let report = check_allowing("values", "1s", &server);
        assert_nothing_removes_data(&report);
        let fix = Offered::in_report(&report, "cached-errors/pass-by");
        assert!(fix.words.contains(reason), "{fix:?}");
        assert!(!report["findings"].to_string().contains("origin.fetch"), "no library was found");
    }
}

#[test]
fn the_sample_that_is_offered_finds_the_errors() {
    let server = Server::start(&[]).unwrap();
    for_each_number(&server, 20, &["SET", "page:#", &"content ".repeat(500)]);
    for_each_number(&server, 20_000, &["GET", "page:1"]);
    for_each_number(&server, 20, &["SET", "page:#", "500 Internal Server Error"]);
    let _readers = Traffic::start(&server, &["GET page:1", "GET page:2", "GET page:3"]);
    let report = check("3s", &[server.address()]);
    let sampled = follow(&Offered::in_report(&report, "cached-errors/sample"));
    assert_says(&finding(&sampled, "cached-errors")["summary"], "keys under page:* hold cached");
}
