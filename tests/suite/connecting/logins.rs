//! Passwords, tokens, restricted users and renamed commands.

use std::collections::HashMap;

use super::*;
use crate::support::program::alarms;
use crate::support::pty::Console;
use crate::support::servers::Fleet;

/// How often each command has been denied.
fn denials(server: &Server) -> Vec<(String, u64)> {
    let log: Vec<HashMap<String, redis::Value>> = server.query("ACL LOG 100").unwrap();
    let entry = |entry: &HashMap<String, redis::Value>| {
        let object = redis::from_redis_value_ref(&entry["object"]).unwrap();
        (object, redis::from_redis_value_ref(&entry["count"]).unwrap())
    };
    log.iter().map(entry).collect()
}

fn add_user(fleet: &Fleet, rule: &str) {
    let command = format!("ACL SETUSER ops reset on >hunter2 {}", rule.trim());
    fleet.servers.iter().for_each(|server| server.run(&command).unwrap());
}

#[test]
fn a_password_can_be_given_in_every_way() {
    let server =
        Server::start(&["requirepass hunter/1#", "user ops on >hunter@2 ~* +@all"]).unwrap();
    let address = server.address();
    for line in [
        format!("{address} -a hunter/1#"),
        format!("REDISCLI_AUTH=hunter/1# {address}"),
        format!("REDISCLI_AUTH=wrong {address} --user ops --pass hunter@2"),
        format!("VALKEYCLI_AUTH=hunter@2 {address} --user ops"),
        format!("-u redis://hunter/1#@{address}"),
    ] {
        assert_watches(&line, 1);
    }
    assert_reaches(&format!("redis://ops:hunter%402@{address}/0"), 1);
    let mut console = Console::open(&[&address, "--askpass"]);
    console.wait_for("Password:").press("hunter/1#\r").wait_for("1/1 answer");
}

#[test]
fn the_password_command_runs_again_when_its_token_has_expired() {
    let fleet = Fleet::cluster(3, 0, &["user ops on >hunter2 ~* +@all"]).unwrap();
    let (token, runs) = ["token", "runs"].map(|name| fleet.servers[0].folder().join(name)).into();
    std::fs::write(&token, "hunter2\r\na note\n").unwrap();
    let command = format!("echo >>{}; cat {}", runs.display(), token.display());
    let line = format!("{} --user ops --password-command", fleet.seed());
    assert_refused(&format!("{line} false"), "the password command failed");
    assert_verifies(&format!("{line} '{command}'"));

    let mut console = Console::open(&[line.split(' ').collect(), vec![&*command]].concat());
    console.wait_for("3/3 answer").wait_for("No incident found").press("t");
    std::fs::write(&runs, "").unwrap();
    std::fs::write(&token, "hunter3").unwrap();
    for server in &fleet.servers {
        server.run("ACL SETUSER ops resetpass >hunter3").unwrap();
        server.run("CLIENT KILL USER ops").unwrap();
    }
    fleet.servers.iter().for_each(|server| wait_for_reply(server, "CLIENT LIST", "name=rediag"));
    console.wait_for("has been reopened").wait_for("3/3 answer");
    assert_eq!(std::fs::read_to_string(&runs).unwrap(), "\n", "one token serves every node");
}

#[test]
fn the_printed_rule_is_enough_and_allows_no_more() {
    let fleet = Fleet::cluster(2, 0, &[]).unwrap();
    let (line, first) = (format!("{} --user ops -a hunter2", fleet.seed()), &fleet.servers[0]);
    add_user(&fleet, &run("acl --config --allow write", "").output);
    assert_reaches(&line, 2);
    assert_eq!(denials(first), []);
    add_user(&fleet, &run("acl --allow scan,values,monitor", "").output);

    add_user(&fleet, &run("acl", "").output);
    let report = assert_watches(&line, 2);
    let reasons = of_each(&report, "not_checked", "reason");
    assert!(
        reasons.iter().all(|it| !it.contains("denied") || it.contains("CONFIG")),
        "{reasons:?}"
    );
    let mut connection = first.connect().unwrap();
    redis::cmd("AUTH").arg(&["ops", "hunter2"]).exec(&mut connection).unwrap();
    for command in [&["GET", "b"][..], &["CONFIG", "GET", "requirepass"], &["CLUSTER", "RESET"]] {
        let refusal = redis::Cmd::new().arg(command).exec(&mut connection).unwrap_err();
        assert_eq!(refusal.code(), Some("NOPERM"));
    }
}

#[test]
fn each_denial_is_asked_once_even_across_reconnections() {
    let fleet = Fleet::standalone(0, &[]).unwrap();
    let server = &fleet.servers[0];
    add_user(&fleet, "-@all +info");
    let line = format!("{} --user ops -a hunter2 -i 0.1", fleet.seed());
    let mut console = Console::open(&line.split(' ').collect::<Vec<_>>());
    console.wait_for("Cannot ask for CLIENT LIST, SLOWLOG GET, LATENCY LATEST and CONFIG GET");
    server.run("CLIENT KILL USER ops").unwrap();
    console.wait_for("No incident found").press("t").wait_for("has been reopened");
    assert_eq!(denials(server).iter().map(|(_, count)| count).sum::<u64>(), 5);
    drop(console);

    let report = check_that(&line, |report| report["nodes"][0]["commands"].is_object());
    assert_some(&report, "not_checked", "reason", "the ACL rule +slowlog|get would allow it");
    let commands = report["nodes"][0]["commands"].as_object().unwrap();
    assert!(commands.values().all(|rate| rate["rejected_per_second"] == 0.0), "{commands:?}");

    add_user(&fleet, "+@all -@dangerous");
    let report = assert_watches(&line, 1);
    assert_some(&report, "not_checked", "reason", "the ACL rule +info would allow it");
    add_user(&fleet, "-@all");
    assert_refused(&line, "`rediag acl` prints the rule");
}

#[test]
fn renamed_commands_are_listed_as_not_checked() {
    let settings =
        ["CONFIG", "CLIENT", "SLOWLOG"].map(|name| format!("rename-command {name} \"\""));
    let server = Server::start(&settings.each_ref().map(String::as_str)).unwrap();
    let report = assert_watches(&server.address(), 1);
    assert_some(&report, "not_checked", "reason", "SLOWLOG GET is not available: it is renamed");
    assert!(alarms(&report).is_empty(), "{:#}", report["findings"]);
    assert_verifies(&server.address());
}
