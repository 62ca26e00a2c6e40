use std::process::Command;

use super::*;
use crate::fixes::offered::shell;
use crate::sampling::{check_allowing, for_each_number};
use crate::support::traffic::Traffic;

#[test]
fn the_entries_of_a_dead_consumer_go_only_to_one_that_was_named() {
    let server = Server::start(&[]).unwrap();
    server.run("XGROUP CREATE events mail 0 MKSTREAM").unwrap();
    for_each_number(&server, 400, &["XADD", "events", "1-1#", "to", "ann"]);
    server.run("XREADGROUP GROUP mail dead COUNT 20 STREAMS events >").unwrap();
    // Half of them have been pending for two minutes.
    for_each_number(
        &server,
        10,
        &["XCLAIM", "events", "mail", "dead", "0", "1-1#", "IDLE", "120000"],
    );
    let _producer = Traffic::start(&server, &["XADD events * to bob"]);
    let report = check("2s", &[server.address()]);
    let report = follow(&Offered::in_report(&report, "stream-backlog/sample"));
    assert!(!report["findings"].to_string().contains("MAXLEN"));
    assert!(Offered::in_report(&report, "stream-backlog/consumers").paste().contains("dead"));

    let claim = Offered::in_report(&report, "stream-backlog/claim").copy.unwrap();
    let unedited = Command::new("bash").args(["-c", &claim]).output().unwrap();
    assert!(!unedited.status.success() && unedited.stdout.is_empty(), "{unedited:?}");
    shell(&format!("LIVE_CONSUMER=alive\n{claim}"));
    let claimed: Vec<redis::Value> = server.query("XPENDING events mail - + 99 alive").unwrap();
    assert_eq!(claimed.len(), 10);
}

#[test]
fn a_long_stream_is_not_capped() {
    let server = Server::start(&[]).unwrap();
    let script = "for n = 1, 100000 do redis.call('XADD', 'events', '*', 'n', n) end";
    redis::cmd("EVAL").arg(script).arg(0).exec(&mut server.connect().unwrap()).unwrap();
    server.run("XGROUP CREATE events mail $").unwrap();
    let work = ["XADD events * n 0", "XREADGROUP GROUP mail one NOACK STREAMS events >"];
    let _workers = Traffic::start(&server, &work);
    let report = check_allowing("scan", "2s", &server);
    assert_nothing_removes_data(&report);
    assert!(!finding(&report, "stream-backlog")["fixes"].to_string().contains("MAXLEN"));
    assert!(Offered::in_report(&report, "stream-backlog/retention").paste().contains("mail"));
}

#[test]
fn streams_that_were_too_many_to_read_are_not_cleared() {
    let server = Server::start(&[]).unwrap();
    for_each_number(&server, 20, &["XADD", "events:#", "*", "to", "ann"]);
    let report = check_allowing("scan", "2s", &server);
    let unchecked = entry(&report, "not_checked", "stream-backlog");
    assert_says(unchecked.unwrap_or_else(|| panic!("{report:#}")), "left out 4");
}
