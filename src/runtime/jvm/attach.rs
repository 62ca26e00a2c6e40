//! HotSpot's attach mechanism: a trigger file and SIGQUIT make it listen on a socket in /tmp.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use rustix::process::{Pid, Signal, kill_process};

use super::readiness::{self, WITHOUT_ATTACH};
use crate::evidence::process::ThreadDump;
use crate::runtime::jvm::thread_dump;
use crate::runtime::process::Process;

const TIME_TO_LISTEN: Duration = Duration::from_secs(10);
pub const TIME_TO_ANSWER: Duration = Duration::from_secs(30);
const LONGEST_REPLY: u64 = 256 << 20;

pub struct Attachment {
    pub process: Arc<Process>,
    /// Each unanswered signal puts a thread dump in the application's output, so one is enough.
    has_ignored_signal: bool,
}

impl Attachment {
    pub fn new(process: Arc<Process>) -> Self {
        Self { process, has_ignored_signal: false }
    }

    pub fn thread_dump(&mut self) -> Result<ThreadDump> {
        // With `-l` the pause would grow with the heap.
        let text = self.run("threaddump", &[], TIME_TO_ANSWER)?;
        thread_dump::parse(&text).pop().context("the JVM's answer was not a thread dump")
    }

    /// A command takes at most three arguments. Some JVMs report a failure only in the text.
    pub fn run(&mut self, command: &str, arguments: &[&str], patience: Duration) -> Result<String> {
        let mut socket = self.connect()?;
        let argument = |index| arguments.get(index).copied().unwrap_or_default();
        let request = ["1", command, argument(0), argument(1), argument(2), ""].join("\0");
        socket.set_read_timeout(Some(patience))?;
        let mut reply = Vec::new();
        let sent = socket.write_all(request.as_bytes());
        sent.and_then(|()| socket.take(LONGEST_REPLY).read_to_end(&mut reply))
            .context("the JVM did not answer; it may be frozen, or rediag may need to run as its user and group")?;
        match String::from_utf8_lossy(&reply).split_once('\n') {
            Some(("0", text)) => Ok(text.to_owned()),
            Some((_, text)) => bail!("the JVM said: {}", text.trim()),
            None => bail!("the JVM hung up; run rediag as the JVM's own user and group"),
        }
    }

    fn connect(&mut self) -> Result<UnixStream> {
        let process = &self.process;
        if process.status("State").is_some_and(|state| state.starts_with(['T', 't'])) {
            bail!("the JVM is stopped, by a signal or a debugger");
        }
        let socket = format!("/tmp/.java_pid{}", process.own_pid);
        if let Some(stream) = process.connect(&socket)? {
            return Ok(stream);
        }
        if !self.has_ignored_signal {
            readiness::check(process)?;
            let _trigger = Trigger::place(process)?;
            let pid = Pid::from_raw(process.pid as i32).context("0 is not a process")?;
            kill_process(pid, Signal::QUIT).context("the JVM could not be signalled")?;
            let deadline = Instant::now() + TIME_TO_LISTEN;
            while Instant::now() < deadline && process.is_alive() {
                std::thread::sleep(Duration::from_millis(5));
                if let Some(stream) = process.connect(&socket)? {
                    return Ok(stream);
                }
            }
            self.has_ignored_signal = true;
        }
        bail!("the JVM did not start listening: it is frozen, or attach is off. {WITHOUT_ATTACH}")
    }
}

/// Without this file, SIGQUIT asks for a thread dump on the application's output.
struct Trigger<'a> {
    process: &'a Process,
    path: String,
}

impl<'a> Trigger<'a> {
    fn place(process: &'a Process) -> Result<Self> {
        let path = format!("/tmp/.attach_pid{}", process.own_pid);
        let place = || {
            let _ = fs::remove_file(process.path(&path));
            let mut options = File::options();
            options.write(true).create_new(true).mode(0o600).open(process.path(&path)).with_context(|| {
                format!("{path} could not be created, and a JVM needs a writable /tmp to be attached to")
            })
        };
        process.as_owner(place)?;
        Ok(Self { process, path })
    }
}

impl Drop for Trigger<'_> {
    fn drop(&mut self) {
        let _ = self.process.as_owner(|| Ok(fs::remove_file(self.process.path(&self.path))?));
    }
}
