//! The agent: reaching a process, and doing it no harm.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use rustix::process::{Signal, geteuid};
use serde_json::{Value, json};

use crate::support::agent::Agent;
use crate::support::java::{self, JavaApp};
use crate::support::pool_answers::{assert_matches, proof_of};
use crate::support::pool_app::{self, OLDEST_JEDIS, settled_ledger};
use crate::support::program::{self, check, check_that, entry, run};
use crate::support::servers::{Fleet, OwnedChild, wait_until};

fn small_app(cluster: &Fleet, options: &[&str]) -> JavaApp {
    let mut app =
        pool_app::start(OLDEST_JEDIS, cluster, &[&["-Dthreads=40", "-Dpool=4"], options].concat());
    settled_ledger(&mut app);
    app
}

fn proc_file(pid: u32, name: &str) -> String {
    fs::read_to_string(format!("/proc/{pid}/{name}")).unwrap()
}

fn links(folder: String) -> Vec<PathBuf> {
    fs::read_dir(folder).unwrap().flatten().flat_map(|it| fs::read_link(it.path())).collect()
}

/// The agent's thread closes its pipes as it ends.
fn has_agent_pipes(pid: u32) -> bool {
    links(format!("/proc/{pid}/fd")).iter().any(|link| link.to_string_lossy().contains(".rediag-"))
}

fn agent_mappings(pid: u32) -> Vec<String> {
    proc_file(pid, "maps")
        .lines()
        .filter(|line| line.contains("librediag"))
        .map(String::from)
        .collect()
}

#[track_caller]
fn assert_says(message: &Value, words: &str) {
    assert!(message["reason"].as_str().unwrap().contains(words), "{message}");
}

#[test]
fn any_process_is_measured_and_none_but_a_jvm_is_signalled() {
    let cluster = Fleet::standalone(0, &[]).unwrap();
    let mut command = Command::new("bash");
    let port = cluster.servers[0].port();
    let script =
        format!("trap 'exit 9' QUIT; exec 3<>/dev/tcp/127.0.0.1/{port}; echo PING >&3; read -r");
    command.args(["-c", &script, "hunter2"]).stdin(Stdio::piped());
    let mut shell = OwnedChild::spawn(command).unwrap();

    cluster.servers[0].wait_for("CLIENT LIST", "cmd=ping").unwrap();

    let arguments = ["--pid", &shell.id().to_string(), "--allow", "attach"];
    let report = check_that("1s", &arguments, |report| {
        let connection = &report["processes"][0]["usage"]["connections"][0];
        *connection == json!({"peer": cluster.seed(), "count": 1, "unread_bytes": 7})
            && report["processes"][0]["unavailable"]["pools"].is_string()
    });
    let process = &report["processes"][0];
    assert_eq!((&process["name"], &process["usage"]["threads"]), (&json!("bash"), &json!(1)));
    assert!(process["usage"]["resident_bytes"].as_u64().unwrap() > 100_000);
    assert_says(entry(&report, "not_checked", "pool-leak").unwrap(), "cannot look inside");
    assert!(!report.to_string().contains("hunter2") && shell.try_wait().unwrap().is_none());
}

#[test]
fn a_lost_agent_is_shown_as_lost_and_the_rest_carries_on() {
    let cluster = Fleet::standalone(0, &[]).unwrap();
    let refused = "echo Welcome; echo 'Permission denied' >&2; exit 255";
    let newer = r#"echo '{"type":"hello","protocol":99}'; cat"#;
    let arguments = [&cluster.seed(), "--agent", refused, "--agent", newer];
    let report = check_that("1s", &arguments, |report| report["processes"][1]["lost"].is_string());
    assert_eq!(report["processes"][0]["lost"], "Permission denied");
    assert!(report["processes"][1]["lost"].as_str().unwrap().contains("protocol 99"));
    assert_eq!(report["nodes"][0]["state"], "ok");
    run(&["check", "--pid", "4194399"]).assert_refused(3, "there is no process 4194399");
}

#[test]
fn the_example_in_the_protocol_page_is_a_proved_deadlock() {
    let page = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/protocol.md");
    let cluster = Fleet::standalone(0, &[]).unwrap();
    // The rest of the page is passed over, as a login banner would be.
    proof_of(&[&cluster.seed(), "--agent", &format!("cat '{page}' -")]);
}

#[test]
fn visits_pile_nothing_up_and_end_even_when_the_console_is_killed() {
    let cluster = Fleet::cluster(3, 0, &[]).unwrap();
    let mut app = small_app(&cluster, &[]);
    let pid = app.pid();
    let mut arguments =
        program::command(&["check", "--for", "1h", "--allow", "attach", "--pid", &pid.to_string()]);
    arguments.stdout(Stdio::null());
    let console = OwnedChild::spawn(arguments).unwrap();
    wait_until("the agent is in", || Ok(has_agent_pipes(pid))).unwrap();
    console.signal(Signal::KILL).unwrap();
    wait_until("the agent has gone", || Ok(!has_agent_pipes(pid))).unwrap();

    let mappings = agent_mappings(pid);
    let folder = Path::new(mappings[0].split(' ').find(|word| word.starts_with('/')).unwrap())
        .parent()
        .unwrap();
    wait_until("its files have gone", || Ok(!folder.exists())).unwrap();
    for _ in 0..5 {
        let mut agent = Agent::attached_to(pid);
        assert_eq!(agent.next("holders")["pools"].as_array().unwrap().len(), 3);
        assert!(!folder.exists());
        agent.child.kill().unwrap();
        wait_until("the agent has gone", || Ok(!has_agent_pipes(pid))).unwrap();
    }
    assert_eq!(agent_mappings(pid).len(), mappings.len());
    assert!(!Path::new(&format!("/tmp/.attach_pid{pid}")).exists());
    assert!(!Agent::on(pid).next("threads").to_string().contains("rediag-agent"));
    assert!(pool_app::ledger(&mut app).settled);
}

#[test]
fn a_jvm_that_is_still_starting_survives() {
    let cluster = Fleet::standalone(0, &[]).unwrap();
    let options = [&pool_app::port_option(&cluster), "-Dthreads=1", "-Dthink=1000"];
    let mut command = JavaApp::command("pools-jedis-newest", &options);
    // It stops early in its start, before it is ready for the signal.
    command.env("JAVA_TOOL_OPTIONS", "-XX:+UnlockDiagnosticVMOptions -XX:+PauseAtStartup");
    let folder = tempfile::tempdir().unwrap();
    command.current_dir(&folder).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
    let mut jvm = OwnedChild::spawn(command).unwrap();
    let pause = folder.path().join(format!("vm.paused.{}", jvm.id()));
    wait_until("the JVM has paused", || Ok(pause.exists())).unwrap();

    let mut agent = Agent::attached_to(jvm.id());
    assert_says(&agent.next("unavailable"), "still starting");
    assert!(jvm.try_wait().unwrap().is_none());
}

#[test]
fn a_jvm_that_refuses_is_left_alone_and_the_way_round_is_named() {
    let cluster = Fleet::cluster(3, 0, &[]).unwrap();
    let refusal = |app: &mut JavaApp| {
        let mut agent = Agent::attached_to(app.pid());
        let message = agent.next("unavailable");
        agent.leave();
        assert!(pool_app::ledger(app).settled && agent_mappings(app.pid()).is_empty());
        message
    };
    let mut closed =
        small_app(&cluster, &["-XX:+DisableAttachMechanism", "-XX:+PerfDisableSharedMem"]);
    assert_says(&refusal(&mut closed), "kill -3");

    // SIGQUIT would kill this one.
    let mut without_signals = small_app(&cluster, &["-Xrs"]);
    Agent::on(without_signals.pid()).next("threads");
    fs::remove_file(format!("/tmp/.java_pid{}", without_signals.pid())).unwrap();
    assert_says(&refusal(&mut without_signals), "-Xrs");

    // JDK 8 has no way to refuse only agents.
    if java::jdk_version() > 8 {
        let mut without_agents = small_app(&cluster, &["-XX:-EnableDynamicAgentLoading"]);
        assert_says(&refusal(&mut without_agents), "--allow heap-dump");
        let report =
            check("3s", &["--pid", &without_agents.pid().to_string(), "--allow", "attach"]);
        assert_eq!(report["findings"][0]["certainty"], "suspected");
    }
}

/// Run as root, the application is another user's too.
#[test]
fn a_fat_jar_in_a_container_with_a_noexec_tmp_is_reached() {
    const CONTAINER: &str = r#"set -e
        exec 3<"$1"; mount --bind "$2" /mnt; shift 2
        mount -t tmpfs -o noexec tmpfs /tmp; mount -t tmpfs tmpfs /var/tmp
        cat <&3 >/tmp/shop.jar; chmod 644 /tmp/shop.jar; cd /tmp; exec "$@" -jar shop.jar hunter2 3<&-"#;
    let cluster = Fleet::cluster(3, 0, &[]).unwrap();
    let (as_root, as_nobody): (&[&str], &[&str]) = match geteuid().is_root() {
        true => (&[], &["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]),
        false => (&["--map-root-user"], &[]),
    };
    let mut command = Command::new("unshare");
    command.args(as_root).args([
        "--pid",
        "--mount-proc",
        "--kill-child",
        "sh",
        "-c",
        CONTAINER,
        "sh",
    ]);
    command.arg(java::built("pools-fat-jar").join("shop.jar")).arg(java::home()).args(as_nobody);
    // With more threads this Jedis would lose connections of its own, which the ledger cannot know.
    command.args([
        "/mnt/bin/java",
        "-Dthreads=1",
        "-Dpool=4",
        "-Dmode=LEAK",
        &pool_app::port_option(&cluster),
    ]);
    let mut app = JavaApp::spawn(command);
    let ledger = settled_ledger(&mut app);
    let pid = proc_file(app.pid(), &format!("task/{}/children", app.pid())).trim().parse().unwrap();

    let libraries = Agent::on(pid).next("libraries");
    assert_eq!(libraries["libraries"][1], json!({"name": "jedis", "version": "2.10.0"}));
    let arguments = [&cluster.seed(), "--pid", &pid.to_string(), "--allow", "attach"];
    let report =
        check_that("2s", &arguments, |report| report["findings"][0]["certainty"] == "likely");
    assert_matches(&report, &ledger);
    assert_eq!(report["processes"][0]["name"], "shop.jar");
    assert!(report["findings"][0]["fixes"].to_string().contains("from 2.10.0 to 2.10.2"));
    assert_eq!(fs::read_dir(format!("/proc/{pid}/root/var/tmp")).unwrap().count(), 0);
    assert!(!report.to_string().contains("hunter2"));
}

#[test]
fn the_checked_in_classes_are_their_sources_compiled() {
    let part = Path::new(env!("CARGO_MANIFEST_DIR")).join("src/runtime/jvm");
    let fresh = tempfile::tempdir().unwrap();
    let mut compiler = Command::new("java");
    compiler.args([
        "-cp",
        &java::classpath("agent-classes"),
        "org.eclipse.jdt.internal.compiler.batch.Main",
    ]);
    compiler.args(["--release", "8", "-proc:none", "-nowarn", "-g:none", "-d"]);
    assert!(compiler.arg(fresh.path()).arg(part.join("java")).status().unwrap().success());

    let checked_in = part.join("classes/rediag");
    let compiled = files_in(&fresh.path().join("rediag"));
    if std::env::var_os("UPDATE_AGENT_CLASSES").is_some() {
        fs::remove_dir_all(&checked_in).and_then(|()| fs::create_dir(&checked_in)).unwrap();
        compiled.iter().for_each(|(name, bytes)| fs::write(checked_in.join(name), bytes).unwrap());
    }
    assert!(files_in(&checked_in) == compiled, "run this test with UPDATE_AGENT_CLASSES=1");
}

fn files_in(folder: &Path) -> BTreeMap<OsString, Vec<u8>> {
    let entries = fs::read_dir(folder).unwrap().map(Result::unwrap);
    entries.map(|entry| (entry.file_name(), fs::read(entry.path()).unwrap())).collect()
}
