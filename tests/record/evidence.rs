//! Making a case's evidence: a recording or, for a playbook that reads files, a file.

use std::fs;
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Result, ensure};

use crate::applications;
use crate::support::java::JavaApp;
use crate::support::pool_app;
use crate::support::program::{Lab, run};
use crate::support::relay::Relay;
use crate::support::servers::{Fleet, Server, wait_until};
use crate::support::visits::{VISITS, log_of};

pub const SPAN: &str = "5s";
const HEALTHY_LOG_LINES: usize = 60;

/// Gives the file that it made in `folder`.
pub fn make(playbook: &str, is_healthy: bool, folder: &Path) -> Result<PathBuf> {
    let (name, content) = match (playbook, is_healthy) {
        ("client-errors", false) => ("app.log", log_of_failing_clients()?),
        ("client-errors", true) => ("app.log", log_of_a_working_client(folder)?),
        ("past-trouble", _) => ("info.txt", info(is_healthy)?),
        ("stuck-lock", _) => return record_lock(is_healthy, folder),
        ("stuck-calls", _) => return record_calls(is_healthy, folder),
        ("replies-out-of-step", false) => ("app.log", log_of(VISITS)),
        ("replies-out-of-step", true) => ("app.log", log_of_a_working_client(folder)?),
        ("network-path", _) => return applications::network_path(is_healthy, folder),
        _ => return record_lab(playbook, is_healthy, SPAN, folder),
    };
    fs::write(folder.join(name), content)?;
    Ok(folder.join(name))
}

pub fn record_lab(playbook: &str, is_healthy: bool, span: &str, folder: &Path) -> Result<PathBuf> {
    let lab = if is_healthy { Lab::fixed(playbook) } else { Lab::faulty(playbook) };
    record(&lab.arguments.iter().map(String::as_str).collect::<Vec<_>>(), span, folder)
}

fn record(sources: &[&str], span: &str, folder: &Path) -> Result<PathBuf> {
    let file = folder.join("lab.rediag");
    let recorded =
        run(&[&["record", "--for", span, "-o", file.to_str().unwrap()], sources].concat());
    ensure!(recorded.status == 0, "{}", recorded.errors);
    Ok(file)
}

/// A Redisson lock whose owner threw, or one that changes hands.
fn record_lock(is_healthy: bool, folder: &Path) -> Result<PathBuf> {
    let server = Server::start(&[])?;
    let mode = if is_healthy { "-Dmode=HEALTHY" } else { "-Dmode=ABANDONED" };
    let mut app = JavaApp::start("waits-redisson", &[mode, &format!("-Dport={}", server.port())]);
    wait_for_tally(&mut app, "Semaphore.tryAcquire", "there", 10)?;
    record(&[&server.address(), "--pid", &app.pid().to_string(), "--allow", "attach"], SPAN, folder)
}

/// Spring Boot's calls over a connection that has died, or over one that is only slow.
fn record_calls(is_healthy: bool, folder: &Path) -> Result<PathBuf> {
    let server = Server::start(&[])?;
    let relay = Relay::to(&server);
    relay.state().delay = Duration::from_millis(2);
    let port = format!("-Dport={}", relay.address().rsplit(':').next().unwrap());
    let mut app = JavaApp::start("waits-spring", &["-Dmode=CALLS", "-Drest=0", &port]);
    wait_for_tally(&mut app, "", "done", 2000)?;
    if !is_healthy {
        relay.lose_connections();
        wait_for_tally(&mut app, "awaitOrCancel", "there", 12)?;
    }
    record(&[&server.address(), "--pid", &app.pid().to_string()], SPAN, folder)
}

fn wait_for_tally(app: &mut JavaApp, frame: &str, count: &str, least: u64) -> Result<()> {
    wait_until("the application is staged", || {
        Ok(app.ask::<serde_json::Value>(frame)[count].as_u64() >= Some(least))
    })
}

fn log_of_failing_clients() -> Result<String> {
    let server = Server::start(&["maxmemory 1"])?;
    let closed = TcpListener::bind("127.0.0.1:0")?.local_addr()?.port();
    let options = [&*format!("-Dport={}", server.port()), &format!("-Dclosed={closed}")];
    Ok(String::from_utf8(JavaApp::command("client-errors", &options).output()?.stdout)?)
}

/// What Lettuce itself logs, at its debugging level, while all goes well.
fn log_of_a_working_client(folder: &Path) -> Result<String> {
    let (settings, log) = (folder.join("logging.properties"), folder.join("lettuce.log"));
    let lines = [
        "handlers = java.util.logging.FileHandler",
        &format!("java.util.logging.FileHandler.pattern = {}", log.display()),
        "java.util.logging.FileHandler.formatter = java.util.logging.SimpleFormatter",
        "java.util.logging.SimpleFormatter.format = %1$tF %1$tT %4$s %3$s - %5$s%6$s%n",
        "io.lettuce.core.cluster.level = FINE",
    ];
    fs::write(&settings, lines.join("\n"))?;
    let cluster = Fleet::cluster(3, 0, &[])?;
    let logging = format!("-Djava.util.logging.config.file={}", settings.display());
    let _app = pool_app::start("lettuce-6.2", &cluster, &[&logging, "-Dthreads=1"]);
    wait_until("Lettuce has logged enough", || {
        Ok(fs::read_to_string(&log)?.lines().count() > HEALTHY_LOG_LINES)
    })?;
    Ok(fs::read_to_string(&log)?.split_inclusive('\n').take(HEALTHY_LOG_LINES).collect())
}

/// The unhealthy server was once full, and refused writes.
fn info(is_healthy: bool) -> Result<String> {
    let server = Server::start(&[if is_healthy { "maxmemory 64mb" } else { "maxmemory 1" }])?;
    redis_cli(&server, "-r 50 SET cart full")?;
    server.run("CONFIG SET maxmemory 64mb")?;
    redis_cli(&server, "-r 50 SET cart full")?;
    redis_cli(&server, "INFO ALL")
}

fn redis_cli(server: &Server, words: &str) -> Result<String> {
    let mut command = Command::new("redis-cli");
    command.args(["-p", &server.port().to_string()]).args(words.split(' '));
    Ok(String::from_utf8(command.output()?.stdout)?)
}
