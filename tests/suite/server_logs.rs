//! The logs that real servers write, in the lab's scenarios and in other incidents.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::fixes::offered::{Offered, shell};
use crate::support::built::APPS;
use crate::support::program::{Lab, REDIAG, alarms, entry, report};
use crate::support::servers::{Fleet, OwnedChild, Server, server_program, wait_until};

/// The logs of those of the lab's servers that still run.
fn logs_of(lab: &Lab) -> Vec<PathBuf> {
    let mut logs = Vec::new();
    for thread in fs::read_dir(format!("/proc/{}/task", lab.child.id())).unwrap() {
        let children = fs::read_to_string(thread.unwrap().path().join("children"));
        for pid in children.unwrap_or_default().split_whitespace() {
            logs.extend(fs::read_link(format!("/proc/{pid}/cwd")).map(|it| it.join("server.log")));
        }
    }
    logs
}

fn log_of(server: &Server) -> PathBuf {
    server.folder().join("server.log")
}

/// The first of the logs to have the text so many times.
fn wait_for_lines(logs: &[PathBuf], text: &str, times: usize) -> PathBuf {
    let has_them = |log: &&PathBuf| {
        String::from_utf8_lossy(&fs::read(log).unwrap()).matches(text).count() >= times
    };
    let what = format!("a log has {text}");
    wait_until(&what, || Ok(logs.iter().any(|log| has_them(&log)))).unwrap();
    logs.iter().find(has_them).unwrap().clone()
}

#[track_caller]
fn assert_leads(report: &Value, playbook: &str, words: &str) {
    let lead = &report["findings"][0];
    assert!(
        alarms(report).first() == Some(&playbook) && lead.to_string().contains(words),
        "{:#}",
        report["findings"]
    );
    assert!(!report.to_string().contains("is faulty"), "{:#}", report["findings"]);
}

/// Runs a fix's command, which leaves the server's address to the user, and gives its output.
fn paste(offered: Offered, address: &str) -> String {
    let (host, port) = address.split_once(':').unwrap();
    let text = offered.copy.unwrap().replace("rediag check", &format!("{REDIAG} check --for 3s"));
    let folder = tempfile::tempdir().unwrap();
    let start = format!("cd {}; REDIS_HOST={host} REDIS_PORT={port}", folder.path().display());
    shell(&format!("{start}\n{text} || [ $? = 1 ]\ncat ./* || true"))
}

#[test]
fn either_nodes_log_alone_names_a_resync_loop() {
    let lab = Lab::faulty("resync-loop");
    let primary = wait_for_lines(&logs_of(&lab), "overcoming of output buffer", 3);
    let replica = wait_for_lines(&logs_of(&lab), "Full resync from ", 4);
    let of_primary = report(&[&primary]);
    assert_leads(&of_primary, "resync-loop", "its output buffer passed the limit");
    assert_eq!(of_primary["findings"][0]["certainty"], "proved");
    assert_leads(&report(&[&replica]), "resync-loop", "A replica of 127.0.0.1");
    let fix = Offered::in_report(&of_primary, "resync-loop/size-the-limit");
    assert!(paste(fix, &lab.arguments[0]).contains("full sync"));
}

#[test]
fn the_logs_of_healthy_scenarios_are_quiet() {
    for scenario in ["resync-loop", "failed-save", "persistence-stall", "node-down"] {
        let lab = Lab::fixed(scenario);
        let report = report(&logs_of(&lab));
        assert_eq!(report["findings"], json!([]), "{scenario}");
        assert_eq!(report["ruled_out"], json!([]), "{scenario}");
        assert!(report["timeline"].to_string().contains("the server started"));
    }
}

#[test]
fn a_failed_save_is_named_with_its_error() {
    let lab = Lab::faulty("failed-save");
    let report = report(&logs_of(&lab));
    assert_leads(&report, "failed-save", "the path is missing or cannot be replaced");
    let fix = Offered::in_report(&report, "failed-save/mend-host");
    assert!(paste(fix, &lab.arguments[0]).contains("rdb_last_bgsave_status:err"));
}

#[test]
fn what_holds_the_main_thread_is_named() {
    let lab = Lab::faulty("busy-script");
    assert_leads(&report(&logs_of(&lab)), "busy-script", "A script ran for over");
    drop(lab);

    let lab = Lab::faulty("persistence-stall");
    let report = report(&[wait_for_lines(&logs_of(&lab), "DB saved on disk", 3)]);
    assert_leads(&report, "persistence-stall", "as SAVE makes it do");
    let fix = Offered::in_report(&report, "persistence-stall/time-the-stalls");
    assert!(paste(fix, &lab.arguments[0]).contains("cmdstat_save:calls="));
}

#[test]
fn a_subscriber_that_was_dropped_is_named() {
    let lab = Lab::faulty("slow-subscriber");
    let port = lab.arguments[0].rsplit(':').next().unwrap();
    shell(&format!("redis-cli -p {port} CONFIG SET client-output-buffer-limit 'pubsub 1mb 0 0'"));
    // Valkey 9.1 does not count the lab's large messages against that limit.
    shell(&format!("redis-cli -p {port} -r 2000 PUBLISH prices {}", "7".repeat(1000)));
    let log = wait_for_lines(&logs_of(&lab), "overcoming of output buffer", 1);
    assert_leads(
        &report(&[log]),
        "slow-subscriber",
        "A client on 127.0.0.1 was dropped (a subscriber",
    );
}

#[test]
fn the_survivors_logs_say_that_the_cluster_is_down() {
    let lab = Lab::faulty("node-down");
    let report = report(&logs_of(&lab));
    assert_leads(&report, "node-down", "The cluster went down, and stayed so");
    assert_eq!(report["findings"][0]["severity"], "critical");
    let fix = Offered::in_report(&report, "node-down/add-its-log");
    assert!(paste(fix, &lab.arguments[0]).contains("node-down"));
}

#[test]
fn a_crash_is_the_cause_of_the_failover_that_sentinel_logged() {
    let fleet = Fleet::standalone(1, &[]).unwrap();
    let (primary, replica) = (&fleet.servers[0], &fleet.servers[1]);
    let monitor = format!("sentinel monitor shop 127.0.0.1 {} 1", primary.port());
    let sentinel =
        Server::start(&[&monitor, "sentinel down-after-milliseconds shop 3000"]).unwrap();
    replica.wait_for("CLIENT LIST", "name=sentinel-").unwrap();
    primary.signal(Signal::SEGV).unwrap();
    let of_sentinel = wait_for_lines(&[log_of(&sentinel)], "+switch-master", 1);

    let alone = report(&[&of_sentinel]);
    assert_leads(&alone, "node-down", &format!("failed over from primary {}", primary.address()));
    assert_eq!(alone["files"][0]["kind"], "Sentinel log");
    let together = report(&[of_sentinel, log_of(primary), log_of(replica)]);
    assert_leads(&together, "node-down", "The server crashed (an invalid memory access)");
    assert_eq!(together["findings"][1]["symptom_of"], "node-down");
}

#[test]
fn a_server_out_of_files_is_named() {
    let server = Server::start(&[]).unwrap();
    let info: String = server.query("INFO server").unwrap();
    let pid = info.lines().find_map(|line| line.strip_prefix("process_id:")).unwrap();
    shell(&format!("prlimit --pid {pid} --nofile=4:"));
    let _waiting = std::net::TcpStream::connect(server.address()).unwrap();
    let log = wait_for_lines(&[log_of(&server)], "Too many open files", 1);
    shell(&format!("prlimit --pid {pid} --nofile=256:"));
    let report = report(&[log]);
    assert_leads(&report, "connection-limit", "too many open files");
    let fix = Offered::in_report(&report, "connection-limit/list-clients");
    assert!(paste(fix, &server.address()).contains("addr=127.0.0.1"));
}

fn server_on_a_slow_disk(folder: &Path) -> OwnedChild {
    let source = format!("{APPS}/slow-disk/slow_disk.c");
    shell(&format!("cc -shared -fPIC -o {}/slow.so {source}", folder.display()));
    let mut command = Command::new(server_program().unwrap());
    command.args(["--port", "0", "--unixsocket", "socket", "--appendonly", "yes", "--save", ""]);
    command.current_dir(folder).env("LD_PRELOAD", folder.join("slow.so")).env("TZ", "UTC");
    command.stdout(File::create(folder.join("server.log")).unwrap());
    let child = OwnedChild::spawn(command).unwrap();
    wait_for_lines(&[folder.join("server.log")], " to accept connections", 1);
    fs::write(folder.join("slow"), "").unwrap();
    child
}

/// When writes took longer than a client with a short timeout would have waited.
fn times_of_timeouts(socket: &Path, count: usize) -> Vec<Duration> {
    let client = redis::Client::open(format!("unix://{}", socket.display())).unwrap();
    let (mut connection, mut times) = (client.get_connection().unwrap(), Vec::new());
    let is_done = || {
        let deadline = SystemTime::now() + Duration::from_millis(400);
        redis::Cmd::incr("orders", 1).exec(&mut connection)?;
        if SystemTime::now() > deadline {
            times.push(deadline.duration_since(UNIX_EPOCH)?);
        }
        Ok(times.len() == count)
    };
    wait_until("writes have timed out", is_done).unwrap();
    times
}

#[test]
fn a_slow_disk_explains_the_timeouts_of_its_own_time_and_no_others() {
    let folder = tempfile::tempdir().unwrap();
    let _server = server_on_a_slow_disk(folder.path());
    let times = times_of_timeouts(&folder.path().join("socket"), 3);
    let log = wait_for_lines(&[folder.path().join("server.log")], "fsync is taking too long", 3);
    assert_leads(&report(&[&log]), "persistence-stall", "A slow disk held up writes");

    let with_timeouts = |earlier: Duration| {
        let error = "redis.exceptions.TimeoutError: Timeout reading from socket";
        let line = |at: &Duration| {
            let seconds = (*at - earlier).as_secs_f64();
            format!("{}\n", json!({"level": "error", "ts": seconds, "msg": error}))
        };
        fs::write(folder.path().join("app.log"), times.iter().map(line).collect::<String>())
            .unwrap();
        report(&[&log, &folder.path().join("app.log")])
    };
    let cause =
        |report: &Value| entry(report, "findings", "client-errors").unwrap()["symptom_of"].clone();
    let at_once = with_timeouts(Duration::ZERO);
    assert_leads(&at_once, "persistence-stall", "3 came at the same time");
    assert_eq!(cause(&at_once), "persistence-stall");
    assert_eq!(cause(&with_timeouts(Duration::from_secs(600))), Value::Null);
}
