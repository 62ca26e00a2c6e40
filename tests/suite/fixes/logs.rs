//! What is found in the logs of real clients, and the fixes that are offered for it.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use super::offered::{Offered, shell};
use crate::support::java::jdk_tool;
use crate::support::program::{REDIAG, alarms, entry, report, run};
use crate::support::servers::{Fleet, Server, wait_until};
use crate::support::visits::{VISITS, log_of};
use crate::support::{apps, pool_app};

fn report_on(log: &str) -> Value {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, log).unwrap();
    report(&[file.path()])
}

#[test]
fn replies_out_of_step_are_found_and_borrowing_for_each_use_cures_them() {
    let faulty = report_on(&log_of(VISITS));
    let finding = &faulty["findings"][0];
    assert_eq!(finding["playbook"], "replies-out-of-step", "{faulty:#}");
    assert_eq!([&finding["severity"], &finding["certainty"]], ["critical", "likely"]);
    let words = finding.to_string();
    assert!(words.contains("Jedis read 6 replies") && words.contains("timed out first"), "{words}");
    assert!(!words.contains("redis-py") && !faulty.to_string().contains("secret-"));

    let cure = Offered::in_report(&faulty, "replies-out-of-step/jedis").copy.unwrap();
    let log = log_of(&VISITS.replace("return kept.get(key);", &cure));
    assert_eq!(log.matches("got secret-value").count(), 4, "{log}");
    let cured = report_on(&log);
    assert!(entry(&cured, "findings", "replies-out-of-step").is_none(), "{cured:#}");
    let words = cured["findings"].to_string();
    assert!(words.contains("1 WRONGTYPE error") && words.contains("1 command timeout"), "{words}");
}

#[test]
fn a_refused_login_leads_to_the_servers_own_record_of_it() {
    let server = Server::start(&[]).unwrap();
    let refusal = server.run("AUTH shop wrong").unwrap_err();
    let log = format!("ERROR cannot connect to {} for Redis: {refusal:#}\n", server.address());
    let report = report_on(&log.replace("WRONGPASS:", "WRONGPASS"));
    assert_eq!(report["findings"][0]["leads_to"][0], "refused-commands", "{log}");
    assert!(Offered::in_report(&report, "client-errors/acl-log").paste().contains("shop"));

    let watch = Offered::in_report(&report, "client-errors/watch").copy.unwrap();
    let watch = watch.replacen("rediag", REDIAG, 1).replace("PID", &std::process::id().to_string());
    assert!(shell(&format!("{watch} --for 1s || [ $? = 1 ]")).contains("1 process"));
}

#[test]
fn a_log_full_of_errors_that_no_rule_knows_is_a_finding() {
    let failure = "2026-03-01 03:12:40 ERROR secret-order\njava.sql.SQLException: secret-row\n";
    let report = report_on(&failure.repeat(500));
    assert_eq!(alarms(&report), ["client-errors"]);
    let summary = report["findings"][0]["summary"].as_str().unwrap();
    assert!(
        summary.contains("500 errors that are not plainly about Redis (java.sql.SQLException)")
    );
    assert!(!report.to_string().contains("secret-"));
    assert!(alarms(&report_on(failure)).is_empty());
}

/// Runs an offered command in the folder, with the user's part filled in, and reports on all there.
fn with_file_from(offered: Offered, blank: &str, filling: &str, folder: &Path) -> Value {
    let command = offered.copy.unwrap().replace(blank, filling);
    shell(&format!("cd '{}' && {command}", folder.display()));
    report(&[folder])
}

fn folder_with(log: &str) -> (tempfile::TempDir, Value) {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("app.log"), log).unwrap();
    let report = report(&[folder.path()]);
    (folder, report)
}

const ANY_NODE: &str = "-h HOST -p PORT";

fn options_for(server: &Server) -> String {
    format!("-h 127.0.0.1 -p {}", server.port())
}

fn lead(report: &Value) -> [&Value; 2] {
    ["playbook", "certainty"].map(|field| &report["findings"][0][field])
}

#[test]
fn pool_errors_ask_for_the_client_list_which_shows_what_holds_the_pool() {
    let server = Server::start(&[]).unwrap();
    let (folder, alone) = folder_with("2026/03/01 03:12:40 get: redis: connection pool timeout\n");
    let add_list = || {
        let offered = Offered::in_report(&alone, "client-errors/add-clients");
        with_file_from(offered, ANY_NODE, &options_for(&server), folder.path())
    };
    let mut pool: Vec<_> = (0..10).map(|_| server.connect().unwrap()).collect();
    assert_eq!(alarms(&add_list()), ["client-errors"]);

    let wait = redis::cmd("BLPOP").arg("jobs").arg(0).get_packed_command();
    pool[1..].iter_mut().for_each(|it| it.send_packed_command(&wait).unwrap());
    server.wait_for("INFO clients", "blocked_clients:9").unwrap();
    let joined = add_list();
    assert_eq!(lead(&joined), ["blocked-connection", "likely"], "{joined:#}");
    assert_eq!(
        entry(&joined, "findings", "client-errors").unwrap()["symptom_of"],
        "blocked-connection"
    );
}

#[test]
fn failed_connections_ask_for_cluster_nodes_which_shows_a_replaced_primary() {
    let mut fleet = Fleet::cluster(3, 1, &["cluster-node-timeout 500"]).unwrap();
    let refused = |second: u32| {
        let address = fleet.primaries()[0].address();
        format!("2026-03-01T03:12:{second}Z dial tcp {address}: connect: connection refused\n")
    };
    // Nothing in these lines names Redis.
    let (folder, _) = folder_with(&[refused(10), refused(50)].concat());
    let alone = report_on(&refused(10).replace("dial", "redis: dial"));
    let witness = options_for(&fleet.primaries()[1]);
    let add_nodes = || {
        let offered = Offered::in_report(&alone, "client-errors/add-cluster-nodes");
        with_file_from(offered, ANY_NODE, &witness, folder.path())
    };
    assert_eq!(alarms(&add_nodes()), ["client-errors"]);

    fleet.servers[0].kill().unwrap();
    let heir = &fleet.replicas()[0];
    heir.wait_for("INFO replication", "role:master").unwrap();
    wait_until("the witness knows of the failover", || {
        let view: String = fleet.primaries()[1].query("CLUSTER NODES")?;
        Ok(view.lines().any(|line| line.contains("master,fail ") && line.ends_with("connected")))
    })
    .unwrap();
    let joined = add_nodes();
    assert_eq!(lead(&joined), ["stale-topology", "likely"], "{joined:#}");
}

#[test]
fn each_file_that_is_asked_for_can_be_made_and_is_then_not_asked_for_again() {
    let server = Server::start(&["slowlog-log-slower-than 0", "logfile server.log"]).unwrap();
    server.run("SET cart 1").unwrap();
    let (node, log) = (
        options_for(&server),
        "JedisException: Read timed out\nLOADING Redis is loading the dataset in memory\n",
    );
    let (folder, first) =
        folder_with(&format!("{log}READONLY You can't write against a read only replica\n"));
    let offers = [
        Offered::in_report(&first, "client-errors/add-slow-log"),
        Offered::in_report(&first, "client-errors/add-info"),
        Offered::in_report(&first, "client-errors/add-server-log"),
    ];
    let reports = offers.map(|offered| with_file_from(offered, ANY_NODE, &node, folder.path()));
    let last = &reports[2];
    assert_eq!(
        (&last["unread"], last["files"].as_array().unwrap().len()),
        (&json!([]), 4),
        "{last:#}"
    );
    assert!(Offered::find(last, "client-errors/add-slow-log").is_none());
    assert!(Offered::find(last, "client-errors/add-server-log").is_none());
}

#[test]
fn a_jvms_pool_errors_ask_for_a_thread_dump() {
    let fleet = Fleet::cluster(3, 0, &[]).unwrap();
    let app = pool_app::start(pool_app::OLDEST_JEDIS, &fleet, &["-Dthreads=1"]);
    let (folder, alone) = folder_with("JedisException: Could not get a resource from the pool\n");
    let offered = Offered::in_report(&alone, "client-errors/add-threads");
    let jcmd = format!("{} {}", jdk_tool("jcmd").display(), app.pid());
    let joined = with_file_from(offered, "jcmd PID", &jcmd, folder.path());
    assert_eq!(joined["files"][1]["kind"], "thread dump", "{joined:#}");
    assert_eq!(joined["files"][1]["skipped"], Value::Null);
}

#[test]
fn the_errors_of_real_node_clients_are_told_apart_behind_any_collector() {
    let server = Server::start(&[]).unwrap();
    let log = apps::node("logs-errors", &server.address()).output().unwrap().stderr;
    let log = String::from_utf8(log).unwrap();
    let prefixed = |line: &str| format!("2026-03-01T03:12:40+01 app[web.1]: {line}\n");
    let in_journal = |line: &str| format!("{}\n", json!({"MESSAGE": line, "PRIORITY": "6"}));
    for log in [log.lines().map(prefixed).collect(), log.lines().map(in_journal).collect(), log] {
        let words = report_on(&log)["findings"].to_string();
        for expected in [
            "1 command timeout from ioredis",
            "1 unknown-command error",
            "1 lost connection from ioredis",
            "1 closed-client error from node-redis",
            "1 unrecognised Redis error from node-redis",
        ] {
            assert!(words.contains(expected), "{expected}: {words}\n{log}");
        }
    }
}

#[test]
fn a_user_can_add_phrases_and_is_told_of_a_mistake_in_them() {
    let (folder, unknown) = folder_with("ERROR ShopCacheBusy: none free\n");
    assert_eq!(unknown["findings"][0]["leads_to"], json!([]));
    let [log, phrases] =
        ["app.log", "mine.toml"].map(|name| folder.path().join(name).display().to_string());
    let report_with = |text: &str| {
        fs::write(&phrases, text).unwrap();
        run(&["report", &log, "--log-phrases", &phrases])
    };
    let known = report_with("[errors.pool_wait]\nanywhere = ['ShopCacheBusy']\n");
    assert!(known.output.contains("1 exhausted-pool error"), "{}", known.output);
    report_with("[errors.pool]\nanywhere = ['ShopCacheBusy']\n").assert_refused(2, "pool_wait");
    report_with("\n[errors.timeout]\nanywhere = ['to']\n").assert_refused(2, "line 3");
}

#[test]
fn a_guessed_time_is_marked_in_the_headline() {
    let headline = |time: &str| {
        let (folder, _) = folder_with(&format!("{time} NOSCRIPT No matching script\n"));
        let text = run(&["report", folder.path().to_str().unwrap()]).output;
        text.split("How sure").next().unwrap().split_whitespace().collect::<Vec<_>>().join(" ")
    };
    assert!(headline("03/04/2025 09:00:00").contains("app.log has an ambiguous day and month"));
    assert!(headline("09:00:00").contains("app.log has no date"));
    assert!(headline("").contains("app.log has no time, so that of its last change is used"));
    assert!(!headline("2025-03-04T09:00:00+01").to_lowercase().contains("guess"));
}
