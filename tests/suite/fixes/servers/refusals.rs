//! Floods of errors, and writes that are refused for want of replicas.

use super::*;

#[test]
fn fewer_replicas_are_asked_for_but_never_none() {
    let mut fleet = Fleet::standalone(1, &["min-replicas-to-write 2"]).unwrap();
    let primary = &fleet.servers[0];
    wait_for(primary, "INFO replication", "min_slaves_good_slaves:1");
    let _shop = repeating(primary, "0.05", &["INCR", "orders"]);
    let report = look_at(primary);
    let list = Offered::in_report(&report, "refused-commands/list-replicas");
    assert!(list.paste().contains("state=online"));
    let fewer = Offered::in_report(&report, "refused-commands/ask-fewer-replicas");
    fewer.try_setting(primary, "min-replicas-to-write", |_| {
        assert_over(primary, "refused-commands");
    });

    fleet.servers[1].kill().unwrap();
    wait_for(&fleet.servers[0], "INFO replication", "min_slaves_good_slaves:0");
    let report = look_at(&fleet.servers[0]);
    let fewer = Offered::in_report(&report, "refused-commands/ask-fewer-replicas");
    assert_only_says(&fewer, "cut off");
}

#[test]
fn a_refused_user_and_its_command_are_shown() {
    let server = Server::start(&["user shop on nopass ~* +@read"]).unwrap();
    let _shop = repeating(&server, "0.02", &["--user", "shop", "--pass", "any", "INCR", "orders"]);
    wait_for(&server, "INFO errorstats", "NOPERM");
    let report = look_at(&server);
    assert!(Offered::in_report(&report, "refused-commands/acl-log").paste().contains("shop"));
    let counts = Offered::in_report(&report, "refused-commands/read-error").paste();
    assert!(counts.contains("cmdstat_incr:calls=0"), "{counts}");
}

#[test]
fn a_flood_is_found_on_a_node_that_has_stopped_counting_errors_by_code() {
    let server = Server::start(&[]).unwrap();
    for number in 0..140 {
        let script = format!("return redis.error_reply('E{number} x')");
        redis::cmd("EVAL").arg(script).arg(0).exec(&mut server.connect().unwrap()).unwrap_err();
    }
    server.run("SET text 1").unwrap();
    let _shop = repeating(&server, "0.02", &["LPUSH", "text", "1"]);
    let mut report = look_at(&server);
    assert!(finding(&report, "refused-commands").to_string().contains("LPUSH"));
    // Only Redis 7.4 and later stop.
    if server.info::<String>("errorstat_ERRORSTATS_DISABLED").is_ok() {
        Offered::in_report(&report, "refused-commands/count-again").paste();
        assert_eq!(key_count(&server), 1);
        report = look_at(&server);
    }
    assert_not_offered(&report, "refused-commands/count-again");
    let summary = &finding(&report, "refused-commands")["summary"];
    assert!(summary.to_string().contains("WRONGTYPE"), "{summary}");
}
