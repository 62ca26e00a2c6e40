//! One server process.

use std::fs::File;
use std::net::{TcpListener, UdpSocket};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::str::FromStr;

use anyhow::{Context, Result, bail};
use redis::{Connection, FromRedisValue};
use rustix::process::Signal;
use tempfile::TempDir;

use super::{OwnedChild, PATIENCE, wait_until};

/// Before 7.0 the cluster bus is always this far above the port.
const BUS_OFFSET: u16 = 10_000;

/// The first `redis-server` or `valkey-server` on PATH.
pub fn server_program() -> Option<PathBuf> {
    let path = std::env::var_os("PATH")?;
    std::env::split_paths(&path)
        .flat_map(|folder| ["redis-server", "valkey-server"].map(|name| folder.join(name)))
        .find(|program| program.is_file())
}

pub struct Server {
    child: OwnedChild,
    port: u16,
    settings: Vec<String>,
    folder: TempDir,
    /// Keeps other labs off the port, also while this server is down.
    _claim: UdpSocket,
}

impl Server {
    /// Each setting is a line of the configuration file, in which `{port}` stands for the port.
    pub fn start(settings: &[&str]) -> Result<Self> {
        let settings: Vec<String> = settings.iter().map(ToString::to_string).collect();
        let folder = tempfile::Builder::new().prefix("rediag-lab-").tempdir()?;
        // Another process can take the port between our look and the server's bind.
        let mut attempts_left = 5;
        loop {
            let (port, _claim) = claim_port()?;
            match launch(folder.path(), port, &settings) {
                Ok(child) => return Ok(Self { child, port, settings, folder, _claim }),
                Err(error) if attempts_left == 0 => return Err(error),
                Err(_) => attempts_left -= 1,
            }
        }
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub fn password(&self) -> Option<&str> {
        self.settings.iter().find_map(|line| line.strip_prefix("requirepass "))
    }

    /// Authenticated, if the settings have `requirepass`.
    pub fn connect(&self) -> Result<Connection> {
        let mut connection = redis::Client::open(("127.0.0.1", self.port))?.get_connection()?;
        connection.set_read_timeout(Some(PATIENCE))?;
        if let Some(password) = self.password() {
            redis::cmd("AUTH").arg(password).exec(&mut connection)?;
        }
        Ok(connection)
    }

    /// Runs a command, given as words with spaces between, on a connection of its own.
    pub fn query<T: FromRedisValue>(&self, command: &str) -> Result<T> {
        let words: Vec<&str> = command.split(' ').collect();
        let reply = redis::Cmd::new().arg(words).query(&mut self.connect()?);
        reply.with_context(|| format!("{command} on {}", self.address()))
    }

    pub fn run(&self, command: &str) -> Result<()> {
        self.query(command)
    }

    /// The value of one of INFO's fields.
    pub fn info<T: FromStr>(&self, field: &str) -> Result<T> {
        let text: String = self.query("INFO all")?;
        let value = text.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':'));
        value.and_then(|it| it.parse().ok()).with_context(|| format!("INFO gave no {field}"))
    }

    /// Waits until the reply to a command has `text` in it.
    pub fn wait_for(&self, command: &str, text: &str) -> Result<()> {
        let what = format!("{command} on {} has {text}", self.address());
        wait_until(&what, || Ok(self.query::<String>(command)?.contains(text)))
    }

    #[allow(dead_code, reason = "only the tests stage this")]
    pub fn signal(&self, signal: Signal) -> Result<()> {
        Ok(self.child.signal(signal)?)
    }

    pub fn kill(&mut self) -> Result<()> {
        self.child.kill()?;
        self.child.wait()?;
        Ok(())
    }

    /// Kills it and starts it again, with the same port and files.
    #[allow(dead_code, reason = "only the tests stage this")]
    pub fn restart(&mut self) -> Result<()> {
        self.kill()?;
        self.child = launch(self.folder.path(), self.port, &self.settings)?;
        Ok(())
    }
}

/// Both ports stay below the range from which Linux picks the ports of outgoing connections.
fn claim_port() -> Result<(u16, UdpSocket)> {
    let is_free = |port| TcpListener::bind(("127.0.0.1", port)).is_ok();
    std::iter::repeat_with(|| fastrand::u16(12_000..22_000))
        .take(1000)
        .filter_map(|port| Some((port, UdpSocket::bind(("127.0.0.1", port)).ok()?)))
        .find(|&(port, _)| is_free(port) && is_free(port + BUS_OFFSET))
        .context("found no free port on loopback")
}

fn launch(folder: &Path, port: u16, settings: &[String]) -> Result<OwnedChild> {
    let program = server_program()
        .context("neither redis-server nor valkey-server is on PATH; install one of them")?;
    let defaults = "port {port}\nbind 127.0.0.1\nsave \"\"\nrepl-diskless-sync-delay 0";
    let configuration = format!("{defaults}\n{}\n", settings.join("\n"));
    std::fs::write(folder.join("lab.conf"), configuration.replace("{port}", &port.to_string()))?;

    let log_path = folder.join("server.log");
    let log = File::create(&log_path)?;
    let mut command = Command::new(&program);
    command.arg("lab.conf").current_dir(folder).stdin(Stdio::null());
    if settings.iter().any(|line| line.starts_with("sentinel ")) {
        command.arg("--sentinel");
    }
    // A group of its own keeps Ctrl-C from reaching the server before its owner.
    command.stderr(log.try_clone()?).stdout(log).process_group(0);
    let mut child = OwnedChild::spawn(command)?;

    // The log, unlike a PING, cannot come from some other process on that port.
    wait_until("the server has started", || {
        let log = String::from_utf8_lossy(&std::fs::read(&log_path)?).into_owned();
        if child.try_wait()?.is_some() {
            let last_line = log.lines().last().unwrap_or_default();
            bail!("{} did not start: {last_line}", program.display());
        }
        Ok(log.contains("Server initialized") || log.contains("Sentinel ID"))
    })?;
    Ok(child)
}
