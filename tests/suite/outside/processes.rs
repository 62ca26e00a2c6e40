//! What the kernel shows of a process that is held up, and of a parent's children.

use std::io::{Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::process::{Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use super::{Scene, assert_leads, assert_quiet};
use crate::support::apps::{self, App};
use crate::support::inside::Overheard;
use crate::support::program::{check, check_during, entry, wait_for_samples};
use crate::support::servers::{Fleet, OwnedChild, Server, wait_until};

fn pids(report: &Value) -> Vec<u64> {
    report["processes"].as_array().unwrap().iter().map(|it| it["pid"].as_u64().unwrap()).collect()
}

#[test]
fn a_node_loop_that_spins_or_sleeps() {
    for (name, conclusion) in [
        ("spinning", "blocked-event-loop.spinning"),
        ("spinning-half", "blocked-event-loop.spinning"),
        ("sleeping-loop", "blocked-event-loop.late"),
    ] {
        assert_leads(&Scene::start(apps::node, name).check_both(), conclusion, "shop.js");
    }
}

#[test]
fn node_that_is_idle_or_busy_or_computes_in_a_worker_is_quiet() {
    for name in ["idle", "busy", "spinning-in-a-worker"] {
        assert_quiet(&Scene::start(apps::node, name).check_both());
    }
}

#[test]
fn a_blocked_loop_is_seen_on_a_unix_socket() {
    let server = Server::start(&["unixsocket redis.sock"]).unwrap();
    let path = server.folder().join("redis.sock").display().to_string();
    let app = App::start(apps::node("sleeping-loop", &path));
    assert_leads(&check("5s", &[&path, "--pid", &app.pid()]), "blocked-event-loop.late", "shop.js");
}

#[test]
fn python_threads_that_compute_hold_up_the_one_that_calls_redis() {
    let report = Scene::start(apps::python, "cpu-bound").check_both();
    assert_leads(&report, "client-starved.computing", "shop.py");
}

#[test]
fn a_reply_that_is_always_left_unread() {
    let report = Scene::start(apps::python, "out-of-step").check_both();
    assert_leads(&report, "replies-out-of-step.unread", "shop.py");
    assert_quiet(&Scene::start(apps::python, "steady").check_both());
}

#[test]
fn callers_that_wait_inside_the_process_behind_its_blocking_command() {
    let report = Scene::start(apps::python, "one-client-for-everything").check_both();
    assert_leads(&report, "stopped-traffic.behind", "its only command to Redis is a blocking one");
}

#[test]
fn the_child_of_a_shell_is_watched_in_its_place() {
    let server = Server::start(&[]).unwrap();
    let node = apps::node("steady", &server.address());
    let mut shell = Command::new("sh");
    shell.args(["-c", "\"$@\"; exit", "sh"]).arg(node.get_program()).args(node.get_args());
    let app = App::start(shell);
    let report = check("4s", &["--pid", &app.pid()]);
    assert_eq!((pids(&report).len(), &report["processes"][0]["name"]), (1, &"shop.js".into()));
    assert!(entry(&report, "ruled_out", "network-path").is_some(), "{:#}", report["not_checked"]);
}

#[test]
fn traffic_stops_while_the_process_lives() {
    let scene = Scene::start(apps::node, "hangs-at-a-signal");
    let arguments = [scene.server.address(), "--pid".to_owned(), scene.app.pid()];
    let report = check_during(&arguments, || {
        wait_for_samples(&scene.server, 5);
        scene.app.child.signal(Signal::USR2).unwrap();
        wait_for_samples(&scene.server, 7);
    });
    assert_leads(&report, "stopped-traffic.silent", "a second to none");
}

#[test]
fn a_client_still_calls_a_primary_that_has_lost_its_slots() {
    let fleet = Fleet::cluster(3, 1, &["cluster-node-timeout 2000"]).unwrap();
    let [former, other, ..] = fleet.primaries() else { unreachable!() };
    let app = App::start(apps::node("steady", &former.address()));
    former.signal(Signal::STOP).unwrap();
    fleet.replicas()[0].run("CLUSTER FAILOVER TAKEOVER").unwrap();
    for server in &fleet.servers[1..] {
        server.wait_for("CLUSTER NODES", "master,fail ").unwrap();
        server.wait_for("CLUSTER INFO", "cluster_state:ok").unwrap();
    }
    let report = check("5s", &[other.address(), "--pid".to_owned(), app.pid()]);
    assert_leads(&report, "stale-topology.dials", "has no slots any more");
    assert!(
        entry(&report, "findings", "network-path").is_none(),
        "a frozen server loses no packets"
    );
}

struct Gunicorn {
    master: OwnedChild,
    socket: std::path::PathBuf,
}

impl Gunicorn {
    fn start(server: &Server) -> Self {
        let socket = server.folder().join("web.sock");
        let listener = OwnedFd::from(UnixListener::bind(&socket).unwrap());
        let mut command = apps::python_tool("gunicorn");
        command.args([
            "--workers",
            "3",
            "--bind",
            "fd://0",
            "--no-control-socket",
            "web:application",
        ]);
        command.env("REDIS", server.address()).stdin(listener).stderr(Stdio::null());
        Self { master: OwnedChild::spawn(command).unwrap(), socket }
    }

    /// The answer is not waited for.
    fn request(&self, path: &str) -> UnixStream {
        let mut stream = UnixStream::connect(&self.socket).unwrap();
        write!(stream, "GET {path} HTTP/1.0\r\n\r\n").unwrap();
        stream
    }

    fn check(&self, server: &Server, span: &str) -> Value {
        check(span, &[server.address(), "--pid".to_owned(), self.master.id().to_string()])
    }
}

impl Drop for Gunicorn {
    /// It would not pass on a kill to its workers.
    fn drop(&mut self) {
        let _ = self.master.signal(Signal::QUIT);
        let _ = self.master.wait();
    }
}

#[test]
fn the_workers_of_gunicorn_leak_their_pools() {
    let server = Server::start(&[]).unwrap();
    let gunicorn = Gunicorn::start(&server);
    let _requests: Vec<_> = (0..15).map(|_| gunicorn.request("/leak")).collect();
    let have_leaked =
        || Ok(server.query::<String>("CLIENT LIST")?.matches("cmd=watch").count() == 12);
    wait_until("every pool is empty", have_leaked).unwrap();
    let report = gunicorn.check(&server, "5s");
    let finding = assert_leads(&report, "connection-leak.abandoned", "gunicorn has left 12");
    assert_eq!(finding["pids"].as_array().unwrap().len(), 3);
    assert!(!pids(&report).contains(&gunicorn.master.id().into()));
}

#[test]
fn a_worker_that_is_replaced_is_followed_and_leaves_no_doubt() {
    let server = Server::start(&[]).unwrap();
    let gunicorn = Gunicorn::start(&server);
    let serve_on_all_three = || {
        wait_until("three workers have connected", || {
            for mut stream in [(); 3].map(|()| gunicorn.request("/")) {
                stream.read_to_end(&mut Vec::new())?;
            }
            Ok(server.query::<String>("CLIENT LIST")?.matches("cmd=get").count() == 3)
        })
    };
    serve_on_all_three().unwrap();
    let first = pids(&gunicorn.check(&server, "2s"));
    let agent = Overheard::agent_for(gunicorn.master.id());
    let report = check_during(&[&server.address(), "--agent", &agent.command], || {
        wait_for_samples(&server, 2);
        kill_process(Pid::from_raw(first[0] as i32).unwrap(), Signal::TERM).unwrap();
        let path = format!("/proc/{}", first[0]);
        wait_until("the worker has ended", || Ok(!std::fs::exists(&path)?)).unwrap();
        serve_on_all_three().unwrap();
        agent.wait_for("usage", |sampled| sampled.iter().flatten().any(|pid| !first.contains(pid)));
    });
    let last = pids(&report);
    assert!(last.len() == 3 && !last.contains(&first[0]), "{first:?} {last:?}");
    assert_eq!(report["unread"], serde_json::json!([]));
    assert!(entry(&report, "ruled_out", "network-path").is_some(), "{:#}", report["not_checked"]);
}
