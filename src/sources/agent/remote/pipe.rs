//! One run of the command that reaches a host.

use std::process::Stdio;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group, setsid};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};
use tokio::task::JoinHandle;
use tokio::time::timeout;

use crate::evidence::protocol::LONGEST_LINE;
use crate::sources::agent::supervisor::last_line;

const TIME_TO_END: Duration = Duration::from_secs(2);
const TOOK_NO_INPUT: &str = "the command ended and said nothing; it must pass on its input, as \
    ssh and `kubectl exec -i` do, and run the words that are added to it";
const CANNOT_ASK: &str = "; the command cannot ask questions here, so make it work without them";

/// Each with what the user is told.
#[derive(Debug)]
pub enum Failure {
    Passing(String),
    /// Somebody must change something first.
    Lasting(String),
    NoShell(String),
}

/// Dropping it asks the command to end.
pub struct Pipe {
    pub input: ChildStdin,
    pub output: Lines,
    child: Child,
    complaint: JoinHandle<Option<String>>,
}

pub struct Lines {
    reader: BufReader<ChildStdout>,
    partial: Vec<u8>,
}

impl Pipe {
    pub fn open(mut command: Command) -> Result<Self, Failure> {
        // With no terminal, twenty commands cannot ask for twenty passwords over the console.
        // SAFETY: it is one system call, which may be made between fork and exec.
        unsafe { command.pre_exec(|| Ok(setsid().map(drop)?)) };
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command
            .spawn()
            .map_err(|error| Failure::Passing(format!("the command did not start: {error}")))?;
        let pipes = (child.stdin.take(), child.stdout.take(), child.stderr.take());
        let (Some(input), Some(output), Some(errors)) = pipes else {
            unreachable!("all are piped")
        };
        let output = Lines { reader: BufReader::new(output), partial: Vec::new() };
        Ok(Self { input, output, child, complaint: tokio::spawn(last_line(errors)) })
    }

    /// For when its output has ended.
    pub async fn why_it_ended(&mut self) -> Failure {
        let ending = async { ((&mut self.complaint).await, self.child.wait().await) };
        match timeout(TIME_TO_END, ending).await {
            Ok((Ok(Some(complaint)), _)) => explain(complaint),
            Ok((_, Ok(status))) if status.success() => Failure::Passing(TOOK_NO_INPUT.to_owned()),
            Ok((_, Ok(status))) => Failure::Passing(format!("the command ended ({status})")),
            _ => Failure::Passing("the command closed its output".to_owned()),
        }
    }

    /// Kills what does not end when it is asked to.
    pub async fn close(mut self) {
        self.ask_to_end();
        // Until the command has been waited for, its group's number cannot become another's.
        tokio::time::sleep(TIME_TO_END).await;
        self.signal(Signal::KILL);
        let _ = self.child.wait().await;
    }

    fn ask_to_end(&self) {
        self.signal(Signal::TERM);
        self.signal(Signal::CONT);
    }

    fn signal(&self, signal: Signal) {
        if let Some(group) = self.child.id().and_then(|id| Pid::from_raw(id as i32)) {
            let _ = kill_process_group(group, signal);
        }
    }
}

impl Drop for Pipe {
    fn drop(&mut self) {
        self.ask_to_end();
    }
}

impl Lines {
    /// None at the end. A line that is too long comes in pieces. It can be cancelled without loss.
    pub async fn line(&mut self) -> Option<Vec<u8>> {
        let room = LONGEST_LINE.saturating_sub(self.partial.len() as u64);
        (&mut self.reader).take(room).read_until(b'\n', &mut self.partial).await.ok()?;
        Some(std::mem::take(&mut self.partial)).filter(|line| !line.is_empty())
    }
}

fn explain(complaint: String) -> Failure {
    let has = |words: &str| complaint.to_lowercase().contains(words);
    let names_the_shell = ["\"sh\"", "'sh'", "`sh`", "execute sh:", " sh: not", " sh: command not"];
    if names_the_shell.into_iter().any(has) && (has("not found") || has("no such file")) {
        Failure::NoShell(complaint)
    } else if has("permission denied (") || has("host key verification") || has("a password") {
        // Wrong logins in a quick row can get the user locked out.
        Failure::Lasting(format!("{}{CANNOT_ASK}", complaint.trim_end_matches('.')))
    } else {
        Failure::Passing(complaint)
    }
}
