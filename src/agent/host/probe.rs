//! The line to something inside the process that knows its pools.

use std::io::{BufRead, BufReader, Read, Write};

use anyhow::{Context, Result};

use crate::agent::jvm::attach::Jvm;
use crate::agent::jvm::load::load_agent;
use crate::agent::process::Process;
use crate::agent::protocol::{self, Question};
use crate::evidence::process::Message;

pub struct Probe {
    questions: Box<dyn Write + Send>,
    answers: BufReader<Box<dyn Read + Send>>,
}

impl Probe {
    pub fn load_into(jvm: &mut Jvm) -> Result<Self> {
        let pipes = load_agent(jvm)?;
        Ok(Self::new(pipes.requests, pipes.replies))
    }

    /// None unless the application reports on itself.
    pub fn of_reporter(process: &Process) -> Option<Self> {
        let socket = process.connect(&process.reporter_socket()).ok()??;
        Some(Self::new(socket.try_clone().ok()?, socket))
    }

    pub fn ask(&mut self, question: Question) -> Result<Message> {
        self.questions.write_all(&protocol::line(&question))?;
        let mut line = Vec::new();
        (&mut self.answers).take(protocol::LONGEST_LINE).read_until(b'\n', &mut line)?;
        serde_json::from_slice(&line).context("the application stopped answering in the protocol")
    }

    fn new(questions: impl Write + Send + 'static, answers: impl Read + Send + 'static) -> Self {
        Self { questions: Box::new(questions), answers: BufReader::new(Box::new(answers)) }
    }
}
