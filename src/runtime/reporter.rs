//! Applications in any language that answer questions on a socket of their own.

use std::sync::Arc;

use anyhow::{Context, Result};

use super::connection::ApplicationConnection;
use super::process::Process;
use super::reader::{Offer, Pause, Reader, Topic};
use super::{Runtime, RuntimeInfo};
use crate::evidence::process::Message;
use crate::evidence::protocol::Question;

/// Released reporters close the socket on any other question, so none may be added here.
const QUESTIONS: [(Topic, Question); 3] = [
    (Topic::Libraries, Question::Libraries),
    (Topic::Pools, Question::Pools),
    (Topic::Holders, Question::Holders),
];

pub struct Reporter;

impl Runtime for Reporter {
    /// A socket says nothing of the language behind it.
    fn detect(&self, _: &Process) -> Option<RuntimeInfo> {
        None
    }

    fn open(&self, process: &Arc<Process>) -> Option<Box<dyn Reader>> {
        let connection = Some(connect(process)?);
        Some(Box::new(ReporterReader { process: Arc::clone(process), connection }))
    }

    fn is_free_to_look_for(&self) -> bool {
        true
    }
}

struct ReporterReader {
    process: Arc<Process>,
    /// None after a failure, until the next read connects again.
    connection: Option<ApplicationConnection>,
}

impl Reader for ReporterReader {
    fn offers(&self) -> Vec<Offer> {
        QUESTIONS.map(|(topic, _)| Offer::new(topic, None, Pause::None)).into()
    }

    fn read(&mut self, topic: Topic) -> Result<Vec<Message>> {
        let Some(&(_, question)) = QUESTIONS.iter().find(|(known, _)| *known == topic) else {
            return Ok(Vec::new());
        };
        let connection = self.connection.take().or_else(|| connect(&self.process));
        let mut connection = connection.context("the application has stopped reporting")?;
        let answer = connection.ask(&question)?;
        self.connection = Some(connection);
        Ok(vec![answer])
    }
}

fn connect(process: &Process) -> Option<ApplicationConnection> {
    let socket = process.connect(&process.reporter_socket()).ok()??;
    ApplicationConnection::over_socket(socket).ok()
}
