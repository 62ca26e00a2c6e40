//! Recording the incidents that the lab cannot stage, since they need a real client library or a router.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use serde_json::Value;

use crate::evidence::SPAN;
use crate::support::apps::{self, App};
use crate::support::java::JavaApp;
use crate::support::network::{Network, SERVER};
use crate::support::program::{Run, command};
use crate::support::relay::Relay;
use crate::support::servers::{Server, wait_until};

/// How many threads each of the Java applications has.
const THREADS: u64 = 12;

pub fn network_path(is_healthy: bool, folder: &Path) -> Result<PathBuf> {
    let network = Network::start();
    let app = App::start(network.application.inside(&apps::node("steady", SERVER)));
    if !is_healthy {
        let socket = network.application.run("ss -Htn");
        let port = socket.split_whitespace().nth(3).unwrap().rsplit(':').next().unwrap();
        network.filter(&format!("tcp sport {port} drop"));
        network.application.wait_for("ss -tni", "backoff:");
    }
    let (recorder, file) = recorder(&[SERVER, "--pid", &app.pid()], folder);
    finish(network.server.inside(&recorder), file)
}

pub fn stuck_calls(is_healthy: bool, folder: &Path) -> Result<PathBuf> {
    let server = Server::start(&[])?;
    let relay = Relay::to(&server);
    let mut app = start("waits-spring", &relay.address(), "CALLS");
    wait_until("it is serving", || Ok(app.ask::<Value>("")["done"].as_u64() > Some(50)))?;
    if !is_healthy {
        relay.lose_connections();
        wait_for_threads(&mut app, "awaitOrCancel")?;
    }
    let (recorder, file) = recorder(&[&server.address(), "--pid", &app.pid().to_string()], folder);
    finish(recorder, file)
}

pub fn stuck_lock(is_healthy: bool, folder: &Path) -> Result<PathBuf> {
    let server = Server::start(&[])?;
    let (mode, frame) = if is_healthy {
        ("HEALTHY", "BlockingQueue.take")
    } else {
        ("ABANDONED", "Semaphore.tryAcquire")
    };
    let mut app = start("waits-redisson", &server.address(), mode);
    wait_for_threads(&mut app, frame)?;
    let arguments = [&server.address(), "--pid", &app.pid().to_string(), "--allow", "attach"];
    let (recorder, file) = recorder(&arguments, folder);
    finish(recorder, file)
}

fn start(module: &str, address: &str, mode: &str) -> JavaApp {
    let port = address.rsplit(':').next().unwrap();
    JavaApp::start(module, &[&format!("-Dport={port}"), &format!("-Dmode={mode}")])
}

fn wait_for_threads(app: &mut JavaApp, frame: &str) -> Result<()> {
    wait_until("its threads are there", || Ok(app.ask::<Value>(frame)["there"] == THREADS))
}

fn recorder(arguments: &[&str], folder: &Path) -> (Command, PathBuf) {
    let file = folder.join("application.rediag");
    let mut recorder = command(&["record", "--for", SPAN, "-o", file.to_str().unwrap()]);
    recorder.args(arguments);
    (recorder, file)
}

fn finish(recorder: Command, file: PathBuf) -> Result<PathBuf> {
    let recorded = Run::of(recorder);
    ensure!(recorded.status == 0, "{}", recorded.errors);
    Ok(file)
}
