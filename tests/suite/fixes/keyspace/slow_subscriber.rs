use super::*;
use crate::fixes::offered::{setting, shell};
use crate::sampling::for_each_number;
use crate::support::program::{alarms, report};

const LIMITS: &str = "client-output-buffer-limit";

#[test]
fn the_limit_drops_a_stuck_client_and_leaves_other_clients_and_classes_alone() {
    let server = Server::start(&["client-output-buffer-limit replica 3gb 1gb 600"]).unwrap();
    server.run("SETRANGE banner 8000 x").unwrap();
    let (_stuck, id) = deaf_client(&server, &mget("banner", 3500));
    let report = check("5s", &[server.address()]);
    assert!(Offered::in_report(&report, "slow-subscriber/read-replies").copy.is_none());

    let before = setting(&server, LIMITS);
    let fix = Offered::in_report(&report, "slow-subscriber/limit-ordinary");
    fix.try_setting(&server, LIMITS, |after| {
        assert_eq!(after, before.replace("normal 0 0 0", "normal 0 16777216 60"));
        mget("banner", 3500).exec(&mut server.connect().unwrap()).unwrap();
        // The same limit, without its minute of grace.
        shell(&fix.copy.as_ref().unwrap().replace("16777216 60", "16777216 1"));
        wait_until("the stuck client is dropped", || Ok(!is_connected(&server, id))).unwrap();
    });
}

#[test]
fn a_limit_that_somebody_has_set_is_left_alone() {
    let server = Server::start(&["client-output-buffer-limit normal 1gb 0 0"]).unwrap();
    server.run("SETRANGE banner 8000 x").unwrap();
    let _stuck = deaf_client(&server, &mget("banner", 3500));
    let report = check("5s", &[server.address()]);
    assert_eq!(alarms(&report), ["slow-subscriber"]);
    assert!(Offered::find(&report, "slow-subscriber/limit-ordinary").is_none());
}

#[test]
fn a_subscriber_is_mended_first_and_closing_it_ends_the_finding() {
    let server = Server::start(&[]).unwrap();
    let mut subscriber = server.connect().unwrap();
    let id: u64 = redis::cmd("CLIENT").arg("ID").query(&mut subscriber).unwrap();
    redis::cmd("SUBSCRIBE").arg("news").exec(&mut subscriber).unwrap();
    crate::sampling::for_each_number(&server, 2500, &["PUBLISH", "news", &"x".repeat(8000)]);
    let report = check("2s", &[server.address()]);
    assert_eq!(finding(&report, "slow-subscriber")["fixes"][0]["id"], "read-faster");
    assert!(Offered::in_report(&report, "slow-subscriber/read-faster").copy.is_none());

    Offered::in_report(&report, "slow-subscriber/close").paste();
    assert!(!is_connected(&server, id));
    assert!(alarms(&check("2s", &[server.address()])).is_empty());
}

#[test]
fn an_id_from_a_pasted_list_is_not_offered_for_killing() {
    let server = Server::start(&[]).unwrap();
    let mut monitor = server.connect().unwrap();
    redis::cmd("MONITOR").exec(&mut monitor).unwrap();
    let file = server.folder().join("clients.txt");
    std::fs::write(&file, server.query::<String>("CLIENT LIST").unwrap()).unwrap();
    let report = report(&[file]);
    assert!(Offered::in_report(&report, "slow-subscriber/stop-monitor").copy.is_none());
    assert!(Offered::find(&report, "slow-subscriber/close").is_none());
}

#[test]
fn a_client_that_may_hold_popped_jobs_is_not_closed_whatever_it_ran_last() {
    let server = Server::start(&[]).unwrap();
    for_each_number(&server, 400, &["RPUSH", "mail", &"x".repeat(60_000)]);
    let mut take = redis::cmd("EVAL");
    take.arg("return redis.call('LPOP', KEYS[1], 400)").arg(1).arg("mail");
    let _worker = deaf_client(&server, &take);
    let report = check("7s", &[server.address()]);
    assert!(finding(&report, "slow-subscriber")["fixes"].to_string().contains("Do not close"));
    assert!(!report.to_string().contains("CLIENT KILL"), "{:#}", report["findings"]);
}
