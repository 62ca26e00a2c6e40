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

use super::roll::Roll;
use crate::base::children::{PASSWORD_VARIABLES, ask_to_end, end_with_descendants};
use crate::base::consent::{Consent, Consents};
use crate::evidence::process::Message;
use crate::evidence::protocol::{self, Line, Request};
use crate::evidence::{Evidence, Record, Sink};

const LONGEST_SILENCE: Duration = Duration::from_secs(15);
/// They take a minute. Much later, the process's id could be another's.
const MOST_RESTARTS: u32 = 6;
const STEADY_AFTER: Duration = Duration::from_secs(60);

#[derive(Clone, Debug, PartialEq)]
pub enum AgentSpec {
    Pid(u32),
    /// `number` counts from 1. It names the agent, since the command may hold a password.
    Command {
        number: usize,
        command: String,
    },
}

impl AgentSpec {
    /// The `source` of its evidence.
    pub fn source(&self) -> String {
        match self {
            Self::Pid(pid) => format!("pid {pid}"),
            Self::Command { number, .. } => format!("agent {number}"),
        }
    }

    fn spawn(&self) -> io::Result<Child> {
        let mut command = match self {
            // A process of its own can still tidy up when the console is killed.
            Self::Pid(pid) => {
                let mut command = Command::new(std::env::current_exe()?);
                command.args(["agent", "--pid", &pid.to_string()]).process_group(0);
                command
            }
            Self::Command { command: text, .. } => {
                let mut command = Command::new("sh");
                command.arg("-c").arg(text);
                command
            }
        };
        for name in PASSWORD_VARIABLES {
            command.env_remove(name);
        }
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()
    }
}

/// What an agent is told again whenever it changes.
#[derive(Clone)]
pub struct Briefing {
    pub consents: watch::Receiver<Consents>,
    /// The addresses that are watched.
    pub servers: watch::Receiver<Vec<String>>,
}

/// Dropping it ends the agent.
pub struct AgentHandle {
    roll: Arc<Roll>,
    requests: mpsc::Sender<Request>,
    task: JoinHandle<()>,
}

impl AgentHandle {
    /// If the process is one of this agent's, asks for its threads and, if attaching is allowed,
    /// its holders, now.
    pub fn snapshot(&self, source: &str) {
        if let Some(request) = self.roll.snapshot_request(source) {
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
    let (requests, asked) = mpsc::channel(1);
    let roll = Arc::new(Roll::new(spec.clone()));
    let mut relay = Relay { roll: Arc::clone(&roll), sink, may_restart: false };
    let task = tokio::spawn(async move {
        let (mut asked, mut restarts, mut spent) = (asked, 0, None);
        loop {
            let started = Instant::now();
            let reason = match spec.spawn() {
                Ok(child) => {
                    let agent = Running { child, is_ours: matches!(spec, AgentSpec::Pid(_)) };
                    relay.run(agent, (briefing.clone(), spent), &mut asked).await
                }
                Err(error) => format!("the agent could not be started: {error}"),
            };
            relay.emit(None, Message::Lost { reason }).await;
            // A new agent finds the children anew.
            for child in relay.roll.children() {
                relay.emit(Some(child), Message::Left).await;
            }
            restarts = if started.elapsed() > STEADY_AFTER { 0 } else { restarts };
            if !relay.may_restart || restarts == MOST_RESTARTS {
                return;
            }
            // A new agent would not know that the JVM has already been paused for a dump.
            spent = briefing.consents.borrow().get(&Consent::HeapDump).copied();
            tokio::time::sleep(Duration::from_secs(1 << restarts)).await;
            restarts += 1;
        }
    });
    AgentHandle { roll, requests, task }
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
    /// Gives the reason why the agent ended.
    async fn run(
        &mut self,
        mut agent: Running,
        briefing: (Briefing, Option<Consent>),
        asked: &mut mpsc::Receiver<Request>,
    ) -> String {
        let pipes =
            (agent.child.stdin.take(), agent.child.stdout.take(), agent.child.stderr.take());
        let (Some(input), Some(output), Some(errors)) = pipes else {
            unreachable!("all are piped")
        };
        let complaint = tokio::spawn(last_line(errors));
        let reason = tokio::select! {
            reason = self.listen(output) => reason,
            never = speak(input, briefing, asked) => never,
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
                    if identity.protocol > protocol::VERSION =>
                {
                    let (theirs, ours) = (identity.protocol, protocol::VERSION);
                    return Some(format!(
                        "the agent speaks protocol {theirs} and this console {ours}; \
                         use the same rediag on both hosts"
                    ));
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

/// Never returns: an agent that does not read may still have things to say.
async fn speak<T>(
    mut input: ChildStdin,
    (Briefing { mut consents, mut servers }, spent): (Briefing, Option<Consent>),
    asked: &mut mpsc::Receiver<Request>,
) -> T {
    let allow = |given: &Consents| Request::Allow {
        consents: given.iter().copied().filter(|&consent| Some(consent) != spent).collect(),
    };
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

async fn last_line(errors: ChildStderr) -> Option<String> {
    let (mut errors, mut last, mut line) = (BufReader::new(errors), None, Vec::new());
    while (&mut errors).take(1000).read_until(b'\n', &mut line).await.is_ok_and(|read| read > 0) {
        let text = String::from_utf8_lossy(&line).trim().trim_start_matches("rediag: ").to_owned();
        last = Some(text).filter(|text| !text.is_empty()).or(last);
        line.clear();
    }
    last
}
