//! The console's side: runs an agent, and turns what it says into evidence.

use std::io;
use std::process::Stdio;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::sync::{mpsc, watch};
use tokio::task::JoinHandle;
use tokio::time::timeout;

use super::remote::{HostWatch, RemoteHost, Turns};
use super::roll::Roll;
use crate::base::children::{PASSWORD_VARIABLES, ask_to_end, end_with_descendants};
use crate::base::consent::{Consent, Consents};
use crate::evidence::process::{Identity, Message};
use crate::evidence::protocol::{self, Line, Request};
use crate::evidence::{Evidence, Record, Sink};

pub(super) const LONGEST_SILENCE: Duration = Duration::from_secs(15);
/// They take a minute. Much later, the process's id could be another's.
const MOST_RESTARTS: u32 = 6;
const REQUESTS_IN_FLIGHT: usize = 8;
const STEADY_AFTER: Duration = Duration::from_secs(60);

#[derive(Clone, Debug, PartialEq)]
pub enum AgentSpec {
    Pid(u32),
    /// `number` counts from 1. It names the agent, since the command may hold a password.
    Command {
        number: usize,
        command: String,
    },
    /// Every process there that is connected to the servers.
    Host(RemoteHost),
}

impl AgentSpec {
    /// The `source` of its evidence.
    pub fn source(&self) -> String {
        match self {
            Self::Pid(pid) => format!("pid {pid}"),
            Self::Command { number, .. } => format!("agent {number}"),
            Self::Host(host) => host.name.clone(),
        }
    }
}

/// What an agent is told again whenever it changes.
#[derive(Clone)]
pub struct Briefing {
    pub consents: watch::Receiver<Consents>,
    /// The addresses that are watched.
    pub servers: watch::Receiver<Vec<String>>,
    /// Shared by all hosts.
    pub turns: Turns,
}

/// Dropping it ends the agent.
pub struct AgentHandle {
    roll: Arc<Roll>,
    requests: mpsc::Sender<Request>,
    turns: Turns,
    task: JoinHandle<()>,
}

impl AgentHandle {
    /// If the process is one of this agent's, asks for its threads and, if attaching is allowed,
    /// its holders, now.
    pub fn snapshot(&self, source: &str) {
        if let Some(request) = self.roll.snapshot_request(source) {
            self.turns.prefer(source);
            // A full queue means that it has been asked already.
            let _ = self.requests.try_send(request);
        }
    }

    /// Its source, until it has said something.
    pub fn source_if_silent(&self) -> Option<String> {
        self.roll.source_if_silent()
    }
}

impl Drop for AgentHandle {
    fn drop(&mut self) {
        self.task.abort();
    }
}

/// Never fails: an agent that cannot start, or that ends, is evidence too. One that is killed, or
/// whose SSH session drops, is started again.
pub fn watch(spec: AgentSpec, briefing: Briefing, sink: Sink) -> AgentHandle {
    let (requests, asked) = mpsc::channel(REQUESTS_IN_FLIGHT);
    let (roll, turns) = (Arc::new(Roll::new(spec.clone())), briefing.turns.clone());
    let relay = Relay { roll: Arc::clone(&roll), sink, may_restart: false };
    let task = match spec {
        AgentSpec::Pid(pid) => tokio::spawn(relay.supervise(Launch::Own(pid), briefing, asked)),
        AgentSpec::Command { command, .. } => {
            tokio::spawn(relay.supervise(Launch::Shell(command), briefing, asked))
        }
        AgentSpec::Host(host) => {
            let watch = HostWatch::new(host, relay.roll, briefing, relay.sink, requests.clone());
            tokio::spawn(watch.run(asked))
        }
    };
    AgentHandle { roll, requests, turns, task }
}

enum Launch {
    /// This program, for that process.
    Own(u32),
    Shell(String),
}

impl Launch {
    fn start(&self) -> io::Result<Running> {
        let mut command = match self {
            // A process of its own can still tidy up when the console is killed.
            Self::Own(pid) => {
                let mut command = Command::new(std::env::current_exe()?);
                command.args(["agent", "--pid", &pid.to_string()]).process_group(0);
                command
            }
            Self::Shell(text) => {
                let mut command = Command::new("sh");
                command.arg("-c").arg(text);
                command
            }
        };
        for name in PASSWORD_VARIABLES {
            command.env_remove(name);
        }
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        Ok(Running { child: command.spawn()?, is_ours: matches!(self, Self::Own(_)) })
    }
}

/// Dropping it ends the agent.
struct Running {
    child: Child,
    /// It is this program, which can be trusted to end once it has removed what it has placed.
    is_ours: bool,
}

impl Drop for Running {
    fn drop(&mut self) {
        match self.child.id() {
            Some(pid) if self.is_ours => ask_to_end(pid),
            Some(pid) => end_with_descendants(pid),
            None => {}
        }
    }
}

struct Relay {
    roll: Arc<Roll>,
    sink: Sink,
    /// An agent has worked, and none has said that there is nothing left to watch.
    may_restart: bool,
}

impl Relay {
    async fn supervise(
        mut self,
        launch: Launch,
        briefing: Briefing,
        mut asked: mpsc::Receiver<Request>,
    ) {
        let (mut restarts, mut spent) = (0, None);
        loop {
            let started = Instant::now();
            let reason = match launch.start() {
                Ok(agent) => self.run(agent, (briefing.clone(), spent), &mut asked).await,
                Err(error) => format!("the agent could not be started: {error}"),
            };
            self.emit(None, Message::Lost { reason }).await;
            // A new agent finds the children anew.
            for child in self.roll.children() {
                self.emit(Some(child), Message::Left).await;
            }
            restarts = if started.elapsed() > STEADY_AFTER { 0 } else { restarts };
            if !self.may_restart || restarts == MOST_RESTARTS {
                return;
            }
            // A new agent would not know that the JVM has already been paused for a dump.
            spent = briefing.consents.borrow().get(&Consent::HeapDump).copied();
            tokio::time::sleep(Duration::from_secs(1 << restarts)).await;
            restarts += 1;
        }
    }

    /// Gives the reason why the agent ended.
    async fn run(
        &mut self,
        mut agent: Running,
        briefing: (Briefing, Option<Consent>),
        asked: &mut mpsc::Receiver<Request>,
    ) -> String {
        let pipes =
            (agent.child.stdin.take(), agent.child.stdout.take(), agent.child.stderr.take());
        let (Some(mut input), Some(output), Some(errors)) = pipes else {
            unreachable!("all are piped")
        };
        let complaint = tokio::spawn(last_line(errors));
        let reason = tokio::select! {
            reason = self.listen(output) => reason,
            never = speak(&mut input, None, briefing, asked) => never,
        };
        if let Some(reason) = reason {
            self.may_restart = false;
            return reason;
        }
        let ending = async { (agent.child.wait().await, complaint.await) };
        match timeout(Duration::from_secs(2), ending).await {
            Ok((_, Ok(Some(complaint)))) => complaint,
            Ok((Ok(status), _)) => format!("the agent ended ({status})"),
            _ => "the agent closed its output".to_owned(),
        }
    }

    /// Reads to the end. Other lines, such as a login banner or a newer message, are passed over.
    async fn listen(&mut self, output: ChildStdout) -> Option<String> {
        let mut output = BufReader::new(output);
        loop {
            let mut line = Vec::new();
            let mut limited = (&mut output).take(protocol::LONGEST_LINE);
            let length = self.noting_silence(limited.read_until(b'\n', &mut line)).await.ok()?;
            match serde_json::from_slice(&line) {
                _ if length == 0 => return None,
                _ if length as u64 == protocol::LONGEST_LINE => {
                    return Some("the agent sent a line longer than 32 MB".to_owned());
                }
                Ok(Line { message: Message::Hello(identity), .. })
                    if let Some(reason) = version_mismatch(&identity) =>
                {
                    return Some(reason);
                }
                Ok(Line { message: Message::Lost { reason }, child: None }) => return Some(reason),
                Ok(Line { message, child }) => {
                    self.may_restart = true;
                    self.emit(child, message).await;
                }
                Err(_) => {}
            }
        }
    }

    /// A silent agent is lost until it speaks again.
    async fn noting_silence<T>(&self, read: impl Future<Output = T>) -> T {
        let mut read = std::pin::pin!(read);
        if let Ok(result) = timeout(LONGEST_SILENCE, &mut read).await {
            return result;
        }
        let reason = format!("the agent has said nothing for {} s", LONGEST_SILENCE.as_secs());
        for process in self.roll.present() {
            self.emit(process, Message::Lost { reason: reason.clone() }).await;
        }
        read.await
    }

    async fn emit(&self, child: Option<u32>, message: Message) {
        if let Some(source) = self.roll.note(child, &message) {
            let _ = self.sink.send(Record::now(Evidence::Process { source, message })).await;
        }
    }
}

pub(super) fn version_mismatch(identity: &Identity) -> Option<String> {
    let (theirs, ours) = (identity.protocol, protocol::VERSION);
    (theirs > ours).then(|| {
        format!(
            "the agent speaks protocol {theirs} and this console {ours}; \
             use the same rediag on both hosts"
        )
    })
}

/// Never returns: an agent that does not read may still have things to say.
pub(super) async fn speak<T>(
    input: &mut ChildStdin,
    opening: Option<Request>,
    (Briefing { mut consents, mut servers, .. }, spent): (Briefing, Option<Consent>),
    asked: &mut mpsc::Receiver<Request>,
) -> T {
    let allow = |given: &Consents| Request::Allow {
        consents: given.iter().copied().filter(|&consent| Some(consent) != spent).collect(),
    };
    if let Some(opening) = opening {
        let _ = input.write_all(&protocol::line(&opening)).await;
    }
    let mut request = allow(&consents.borrow_and_update());
    servers.mark_changed();
    while input.write_all(&protocol::line(&request)).await.is_ok() {
        request = tokio::select! {
            Ok(()) = consents.changed() => allow(&consents.borrow()),
            Ok(()) = servers.changed() => Request::Servers { addresses: servers.borrow().clone() },
            Some(request) = asked.recv() => request,
            else => break,
        };
    }
    std::future::pending().await
}

pub(super) async fn last_line(errors: ChildStderr) -> Option<String> {
    let (mut errors, mut last, mut line) = (BufReader::new(errors), None, Vec::new());
    while (&mut errors).take(1000).read_until(b'\n', &mut line).await.is_ok_and(|read| read > 0) {
        let text = String::from_utf8_lossy(&line).trim().trim_start_matches("rediag: ").to_owned();
        // kubectl adds this after the reason.
        let says_nothing = text.is_empty() || text.starts_with("command terminated with exit code");
        last = if says_nothing { last } else { Some(text) };
        line.clear();
    }
    last
}
