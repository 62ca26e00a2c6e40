//! The line to something inside the process that knows its pools.

use std::fs::File;
use std::io::{BufRead, BufReader, ErrorKind, Read, Write};
use std::os::fd::OwnedFd;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use crate::evidence::process::Message;
use crate::evidence::protocol::{self, Question};
use crate::runtime::jvm::attach::Jvm;
use crate::runtime::jvm::load::load_agent;
use crate::runtime::process::Process;

/// Longer than a bad garbage collection.
const PATIENCE: Duration = Duration::from_secs(60);

pub struct ApplicationConnection {
    questions: File,
    /// It does not block.
    answers: BufReader<File>,
}

impl ApplicationConnection {
    pub fn load_into(jvm: &mut Jvm) -> Result<Self> {
        let pipes = load_agent(jvm)?;
        Ok(Self { questions: pipes.requests, answers: BufReader::new(pipes.replies) })
    }

    /// None unless the application reports on itself.
    pub fn of_reporter(process: &Process) -> Option<Self> {
        let socket = process.connect(&process.reporter_socket()).ok()??;
        socket.set_nonblocking(true).ok()?;
        let socket = File::from(OwnedFd::from(socket));
        Some(Self { questions: socket.try_clone().ok()?, answers: BufReader::new(socket) })
    }

    pub fn ask(&mut self, question: Question) -> Result<Message> {
        self.questions.write_all(&protocol::line(&question))?;
        let (mut line, asked) = (Vec::new(), Instant::now());
        let mut answers = (&mut self.answers).take(protocol::LONGEST_LINE);
        while answers
            .read_until(b'\n', &mut line)
            .is_err_and(|it| it.kind() == ErrorKind::WouldBlock)
        {
            ensure!(asked.elapsed() < PATIENCE, "the application did not answer for a minute");
            std::thread::sleep((asked.elapsed() / 20).max(Duration::from_millis(1)));
        }
        serde_json::from_slice(&line).context("the application stopped answering in the protocol")
    }
}
