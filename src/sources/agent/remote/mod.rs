//! The console's side of `--via`: keeps one agent running on each host, for as long as it watches.

mod pipe;
mod start;
mod turns;
mod via;

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::mpsc;
use tokio::time::{sleep, timeout};

use super::roll::Roll;
use super::supervisor::{Briefing, LONGEST_SILENCE, speak, version_mismatch};
use crate::evidence::hosts::{HostState, HostStatus, Survey, source_on};
use crate::evidence::process::Message;
use crate::evidence::protocol::{HostLine, Line, Request};
use crate::evidence::{Evidence, Record, Sink};
use pipe::{Failure, Lines, Pipe};
use start::Progress;

pub use turns::{Concern, Rank, Turns};
pub use via::RemoteHost;

const SHORTEST_WAIT: Duration = Duration::from_secs(1);
const LONGEST_WAIT: Duration = Duration::from_secs(30);
/// Each try may send the whole binary again, or count as a wrong login.
const WAIT_AFTER_LASTING_FAILURE: Duration = Duration::from_secs(300);
const STEADY_AFTER: Duration = Duration::from_secs(60);
/// A replay that seeks reads only the minute before.
const REPEAT_AFTER: Duration = Duration::from_secs(30);

pub struct HostWatch {
    host: RemoteHost,
    roll: Arc<Roll>,
    briefing: Briefing,
    sink: Sink,
    /// Through which the agent is given its turns.
    requests: mpsc::Sender<Request>,
    status: HostStatus,
    told_at: Option<Instant>,
}

impl HostWatch {
    pub fn new(
        host: RemoteHost,
        roll: Arc<Roll>,
        briefing: Briefing,
        sink: Sink,
        requests: mpsc::Sender<Request>,
    ) -> Self {
        let status = HostStatus { host: host.name.clone(), ..HostStatus::default() };
        Self { host, roll, briefing, sink, requests, status, told_at: None }
    }

    /// Never returns.
    pub async fn run(mut self, mut asked: mpsc::Receiver<Request>) {
        self.tell(HostState::Connecting, None, Survey::default()).await;
        let mut wait = SHORTEST_WAIT;
        loop {
            let began = Instant::now();
            let failure = self.try_once(&mut asked).await;
            if began.elapsed() > STEADY_AFTER {
                wait = SHORTEST_WAIT;
            }
            match failure {
                Failure::Passing(reason) => self.rest(reason, wait).await,
                Failure::Lasting(reason) | Failure::NoShell(reason) => {
                    self.rest(reason, WAIT_AFTER_LASTING_FAILURE).await;
                }
            }
            wait = (wait * 2).min(LONGEST_WAIT);
        }
    }

    async fn try_once(&mut self, asked: &mut mpsc::Receiver<Request>) -> Failure {
        if let Some(objection) = self.host.objection() {
            return Failure::Lasting(objection.to_owned());
        }
        let failure = self.visit(Entrance::Shell, asked).await;
        let Failure::NoShell(complaint) = failure else { return failure };
        let failure = self.visit(Entrance::Direct, asked).await;
        if self.status.state == HostState::Watched {
            return failure;
        }
        Failure::Lasting(format!(
            "it has no shell, so rediag cannot be sent there; put rediag on its PATH, or reach it \
             through a container that shares its processes ({complaint})"
        ))
    }

    async fn visit(&mut self, entrance: Entrance, asked: &mut mpsc::Receiver<Request>) -> Failure {
        let mut pipe = match Pipe::open(self.host.command(entrance.words())) {
            Ok(pipe) => pipe,
            Err(failure) => return failure,
        };
        let started = match entrance {
            Entrance::Shell => self.start_agent(&mut pipe).await,
            Entrance::Direct => Ok(()),
        };
        let failure = match started {
            Ok(()) => self.converse(&mut pipe, asked).await,
            Err(failure) => failure,
        };
        tokio::spawn(pipe.close());
        failure
    }

    async fn start_agent(&mut self, pipe: &mut Pipe) -> Result<(), Failure> {
        if start::greet(pipe).await? == Progress::WantsCopy {
            // One that has failed counts as failed until it works.
            if self.status.state == HostState::Connecting {
                self.tell(HostState::Copying, None, Survey::default()).await;
            }
            start::send_copy(pipe).await?;
        }
        Ok(())
    }

    async fn converse(&mut self, pipe: &mut Pipe, asked: &mut mpsc::Receiver<Request>) -> Failure {
        // These were meant for an earlier agent, and a turn among them is long over.
        while asked.try_recv().is_ok() {}
        let briefing = (self.briefing.clone(), None);
        let failure = tokio::select! {
            failure = self.listen(&mut pipe.output) => failure,
            never = speak(&mut pipe.input, Some(Request::TakeTurns), briefing, asked) => never,
        };
        match failure {
            Some(failure) => failure,
            None => pipe.why_it_ended().await,
        }
    }

    /// None if the agent's output has ended.
    async fn listen(&mut self, output: &mut Lines) -> Option<Failure> {
        // After a restart the same pid may be another process, so all are found anew.
        let mut former = self.roll.children();
        loop {
            let Ok(line) = timeout(LONGEST_SILENCE, output.line()).await else {
                let seconds = LONGEST_SILENCE.as_secs();
                return Some(Failure::Passing(format!("it has said nothing for {seconds} s")));
            };
            let line = line?;
            for pid in former.drain(..) {
                self.emit(pid, Message::Left).await;
            }
            if let Ok(Line { mut message, child: Some(pid) }) = serde_json::from_slice(&line) {
                if let Message::Hello(identity) = &mut message {
                    if let Some(reason) = version_mismatch(identity) {
                        return Some(Failure::Lasting(reason));
                    }
                    // The user's name for it tells more than a container's name for itself.
                    identity.host = Some(self.host.name.clone());
                }
                self.emit(pid, message).await;
            } else if let Ok(line) = serde_json::from_slice(&line) {
                self.take(line).await;
            }
        }
    }

    async fn take(&mut self, line: HostLine) {
        let (turns, host) = (&self.briefing.turns, &self.host.name);
        match line {
            HostLine::Survey(survey) => self.tell(HostState::Watched, None, survey).await,
            HostLine::WantsTurn { pid, purpose } => {
                turns.wish(source_on(host, pid), pid, purpose, self.requests.clone());
            }
            HostLine::TurnOver { pid } => turns.end(&source_on(host, pid)),
        }
    }

    async fn rest(&mut self, reason: String, wait: Duration) {
        for pid in self.roll.children() {
            self.emit(pid, Message::Lost { reason: reason.clone() }).await;
        }
        let until = Instant::now() + wait;
        while let Some(left) = until.checked_duration_since(Instant::now()) {
            self.tell(HostState::Failed, Some(reason.clone()), Survey::default()).await;
            sleep(left.min(REPEAT_AFTER)).await;
        }
    }

    async fn tell(&mut self, state: HostState, complaint: Option<String>, survey: Survey) {
        let status = HostStatus { host: self.host.name.clone(), state, complaint, survey };
        if status != self.status || self.told_at.is_none_or(|at| at.elapsed() >= REPEAT_AFTER) {
            self.status = status.clone();
            self.told_at = Some(Instant::now());
            let _ = self.sink.send(Record::now(Evidence::Host(status))).await;
        }
    }

    async fn emit(&self, pid: u32, message: Message) {
        if let Some(source) = self.roll.note(Some(pid), &message) {
            let _ = self.sink.send(Record::now(Evidence::Process { source, message })).await;
        }
    }
}

#[derive(Clone, Copy)]
enum Entrance {
    Shell,
    /// For an image that has rediag and no shell.
    Direct,
}

impl Entrance {
    fn words(self) -> &'static str {
        match self {
            Self::Shell => "sh",
            Self::Direct => "rediag agent --all",
        }
    }
}
