//! Logs of real clients, and what the real redis-cli prints.

use std::fs::{self, File};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use crate::fixes::offered::shell;
use crate::support::java::JavaApp;
use crate::support::program::{Run, alarms, command, entry, report, run};
use crate::support::servers::{Fleet, Server};

fn saved(folder: &Path, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
    fs::write(folder.join(name), content).unwrap();
    folder.join(name)
}

fn cli(server: &Server, words: &str) -> String {
    let mut cli = Command::new("redis-cli");
    cli.args(["-p", &server.port().to_string()]).args(words.split(' '));
    String::from_utf8(cli.output().expect("redis-cli should be installed").stdout).unwrap()
}

fn column(list: &Value, field: &str) -> Vec<Value> {
    list.as_array().unwrap().iter().map(|item| item[field].clone()).collect()
}

#[test]
fn the_errors_of_real_clients_are_counted_and_lead_to_playbooks() {
    let (server, folder) = (Server::start(&["maxmemory 1"]).unwrap(), tempfile::tempdir().unwrap());
    let closed = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let options = [&*format!("-Dport={}", server.port()), &format!("-Dclosed={}", closed.port())];
    let log = JavaApp::command("client-errors", &options).output().unwrap();
    let report = report(&[saved(folder.path(), "app.log", log.stdout)]);

    let told = |finding: &Value| {
        let count = finding["evidence"][0]["text"].as_str().unwrap().split([',', '.']).next();
        json!([count, finding["nodes"], finding["leads_to"][0]])
    };
    assert_eq!(
        report["findings"].as_array().unwrap().iter().map(told).collect::<Value>(),
        json!([
            ["2 out-of-memory errors from Jedis and Lettuce", [], "out-of-memory"],
            ["1 exhausted-pool error from Jedis", [], "pool-exhausted"],
            ["2 failed connections from Jedis and Lettuce", [closed], "node-down"],
            ["2 command timeouts from Lettuce and Redisson", [server.address()], "slow-commands"],
        ]),
        "{}",
        String::from_utf8_lossy(&log.stderr)
    );
    assert!(!report.to_string().contains("secret-"));
}

#[test]
fn one_info_is_history_and_two_give_rates() {
    let (server, folder) = (Server::start(&["maxmemory 1"]).unwrap(), tempfile::tempdir().unwrap());
    cli(&server, "-r 5 SET key value");
    server.run("CONFIG SET maxmemory 0").unwrap();
    let first = saved(folder.path(), "first", cli(&server, "INFO ALL"));
    cli(&server, "-r 300 GET key");
    let second = saved(folder.path(), "second", cli(&server, "INFO ALL"));

    let one = report(&[&first]);
    assert!(alarms(&one).is_empty() && one["nodes"][0]["commands"].is_null(), "{one:#}");
    let history =
        entry(&one, "findings", "past-trouble").unwrap()["evidence"][0]["text"].to_string();
    assert!(history.contains("lack of memory since") && history.contains(": 5."), "{history}");

    let two = report(&[&second, &first]);
    let clock = |file| {
        let text = fs::read_to_string(file).unwrap();
        let usec = text.lines().find_map(|line| line.strip_prefix("server_time_usec:")).unwrap();
        usec.parse::<f64>().unwrap() / 1e6
    };
    let rate = two["nodes"][0]["commands"]["get"]["per_second"].as_f64().unwrap();
    assert!((rate * (clock(&second) - clock(&first)) - 300.0).abs() < 1.0, "{rate}");
    assert!(entry(&two, "findings", "past-trouble").is_none());
}

#[test]
fn a_folder_of_pastes_is_one_node_and_a_stranger_is_named() {
    let cluster = Fleet::cluster(3, 0, &["slowlog-log-slower-than 0"]).unwrap();
    let (server, folder) = (&cluster.servers[0], tempfile::tempdir().unwrap());
    cli(server, "SET b secret-value");
    let commands =
        ["INFO", "CLIENT LIST", "CLUSTER NODES", "SLOWLOG GET", "--no-raw SLOWLOG GET 20"];
    for (number, words) in commands.into_iter().enumerate() {
        saved(folder.path(), &number.to_string(), cli(server, words));
    }
    saved(folder.path(), "notes", "Restarted it twice.\n");

    let report = report(&[folder.path()]);
    let kinds = json!(["INFO", "CLIENT LIST", "CLUSTER NODES", "SLOWLOG GET", "SLOWLOG GET", null]);
    assert_eq!(json!(column(&report["files"], "kind")), kinds);
    let problems = column(&report["files"], "problem");
    assert!(problems[..5].iter().all(Value::is_null) && problems[5].is_string(), "{problems:?}");
    assert_eq!(column(&report["nodes"], "address"), [server.address()]);
    assert!(alarms(&report).is_empty() && !report.to_string().contains("secret-"), "{report:#}");
}

#[test]
fn an_archive_of_slow_logs_in_json_and_csv_is_read_as_its_files_are() {
    let server = Server::start(&["slowlog-log-slower-than 0"]).unwrap();
    let folder = tempfile::tempdir().unwrap();
    cli(&server, "-r 2 SET \"a,] secret-value");
    server.run("CONFIG SET slowlog-log-slower-than -1").unwrap();
    let count: usize = server.query("SLOWLOG LEN").unwrap();
    saved(folder.path(), "1", cli(&server, "--csv SLOWLOG GET"));
    saved(folder.path(), "2", cli(&server, "--json SLOWLOG GET"));
    // Before Redis 7, redis-cli has no --json.
    let names = if folder.path().join("2").metadata().unwrap().len() > 0 { "1 2" } else { "1" };
    for pack in ["tar -czf packed", "python3 -m zipfile -c packed"] {
        shell(&format!("cd {}; {pack} {names}", folder.path().display()));
        let report = report(&[folder.path().join("packed")]);
        let expected = vec![json!(format!("{count} slow commands")); names.split(' ').count()];
        assert_eq!(column(&report["files"], "contents"), expected);
        assert!(!report.to_string().contains("secret-"));
    }
}

#[test]
fn a_peak_of_memory_that_has_passed_is_a_note() {
    let (server, folder) = (Server::start(&[]).unwrap(), tempfile::tempdir().unwrap());
    let before = saved(folder.path(), "before", cli(&server, "INFO"));
    server.run("SETRANGE export 110000000 x").unwrap();
    let during = saved(folder.path(), "during", cli(&server, "INFO"));
    server.run("CONFIG SET lazyfree-lazy-user-del no").unwrap();
    server.run("DEL export").unwrap();
    let after = report(&[saved(folder.path(), "after", cli(&server, "INFO"))]);
    assert_eq!(entry(&after, "findings", "past-trouble").unwrap()["conclusion"], "peak");
    for file in [before, during] {
        assert!(entry(&report(&[file]), "ruled_out", "past-trouble").is_some());
    }
}

#[test]
fn the_exit_status_says_what_was_read() {
    let folder = tempfile::tempdir().unwrap();
    let piped = |log: &str| {
        let mut command = command(&["report", "-"]);
        command.stdin(File::open(saved(folder.path(), "input", log)).unwrap());
        Run::of(command)
    };
    assert_eq!(piped("2026-03-01 03:12:40 INFO started\n").status, 0);
    assert_eq!(piped("2026/03/01 03:12:40 get: redis: connection pool timeout\n").status, 1);
    piped("Restarted it twice.\n").assert_refused(3, "standard input: it is not a heap dump");
    piped("").assert_refused(3, "it is empty");
    run(&["report", folder.path().join("absent").to_str().unwrap()])
        .assert_refused(3, "No such file");
}
