//! The line to something inside the process that knows its pools.

use std::fs::File;
use std::io::{BufRead, BufReader, ErrorKind, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde::Serialize;

use crate::evidence::process::Message;
use crate::evidence::protocol;

/// Longer than a bad garbage collection.
const PATIENCE: Duration = Duration::from_secs(60);

pub struct ApplicationConnection {
    questions: File,
    /// It does not block.
    answers: BufReader<File>,
}

impl ApplicationConnection {
    /// `answers` must not block.
    pub fn over_pipes(questions: File, answers: File) -> Self {
        Self { questions, answers: BufReader::new(answers) }
    }

    pub fn over_socket(socket: UnixStream) -> Result<Self> {
        socket.set_nonblocking(true)?;
        let socket = File::from(OwnedFd::from(socket));
        Ok(Self::over_pipes(socket.try_clone()?, socket))
    }

    pub fn ask(&mut self, question: &impl Serialize) -> Result<Message> {
        self.questions.write_all(&protocol::line(question))?;
        let asked = Instant::now();
        let mut line = Vec::new();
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
