//! Commands that hold up a node. Their thresholds are lowered, to keep the data small.

use super::*;

fn look_closely_at(server: &Server) -> Value {
    let limits = [("long_ms", 1.0), ("long_share", 0.0), ("running", 0.0)];
    look_with_limits(server, "slow-commands", &limits)
}

fn make_large_set(server: &Server, key: &str) {
    let members: Vec<String> = (0..100_000).map(|number| format!("member{number}")).collect();
    redis::Cmd::sadd(key, members).exec(&mut server.connect().unwrap()).unwrap();
}

#[test]
fn keys_is_replaced_by_a_scan_or_denied_to_its_own_user() {
    let user = "user admin;page on nopass ~* +@all";
    let server = Server::start(&["slowlog-log-slower-than 1000", user]).unwrap();
    fill(&server, "session:", 100_000, 1);
    let login = ["--user", "admin;page", "--pass", "any"];
    let _page = repeating(&server, "0.1", &[&login[..], &["KEYS", "*:4242"]].concat());
    wait_for(&server, "INFO commandstats", "cmdstat_keys");
    let report = look_closely_at(&server);

    let deny = Offered::in_report(&report, "slow-commands/deny");
    let rules = || server.query::<Vec<String>>("ACL LIST").unwrap();
    let before = rules();
    deny.paste();
    wait_for(&server, "INFO errorstats", "NOPERM");
    assert_over(&server, "slow-commands");
    assert_eq!(rules()[1], before[1], "the default user must be left alone");
    deny.paste_undo();
    let keys = format!("redis-cli -p {} --user 'admin;page' --pass any KEYS *:7", server.port());
    assert_eq!(shell(&keys), "session:7\n");

    // A paced scan of many keys takes minutes.
    server.run("FLUSHALL").unwrap();
    fill(&server, "session:424", 30, 1);
    assert_eq!(Offered::in_report(&report, "slow-commands/use-scan").paste(), "session:4242\n");
}

#[test]
fn the_size_of_a_value_that_is_read_whole_is_shown() {
    let server = Server::start(&["slowlog-log-slower-than 1000"]).unwrap();
    make_large_set(&server, "all visitors");
    let _page = repeating(&server, "0.3", &["SMEMBERS", "all visitors"]);
    wait_for(&server, "INFO commandstats", "cmdstat_smembers");
    let size = Offered::in_report(&look_closely_at(&server), "slow-commands/read-in-pieces");
    assert!(size.paste().trim().parse::<u64>().unwrap() > 1_000_000);
}

#[test]
fn del_is_made_lazy_only_where_it_is_not() {
    let server = Server::start(&["lazyfree-lazy-user-del no"]).unwrap();
    make_large_set(&server, "visitors");
    let mut job = server.connect().unwrap();
    let mut round = redis::pipe();
    round.cmd("COPY").arg("visitors").arg("copy").del("copy");
    let _job = looping(200, move || _ = round.exec(&mut job));
    wait_for(&server, "INFO commandstats", "cmdstat_del");
    let report = look_closely_at(&server);
    let lazy = Offered::in_report(&report, "slow-commands/lazy-del");
    // The job's own key comes and goes, so the keys cannot be counted.
    lazy.paste();
    assert_eq!(setting(&server, "lazyfree-lazy-user-del"), "yes");
    assert_not_offered(&look_closely_at(&server), "slow-commands/lazy-del");
    assert_eq!(server.query::<u64>("SCARD visitors").unwrap(), 100_000);
    lazy.paste_undo();
    assert_eq!(setting(&server, "lazyfree-lazy-user-del"), "no");
}

#[test]
fn the_slow_log_has_the_arguments_of_any_other_command() {
    let server = Server::start(&[if_known("enable-debug-command yes")]).unwrap();
    let _job = repeating(&server, "0.1", &["DEBUG", "SLEEP", "0.05"]);
    wait_for(&server, "INFO commandstats", "cmdstat_debug");
    let read = Offered::in_report(&look_at(&server), "slow-commands/read-slow-log");
    assert!(read.paste().contains("DEBUG\nSLEEP\n0.05"));
}
