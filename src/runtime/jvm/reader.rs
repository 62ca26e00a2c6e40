//! A live JVM: thread dumps through its attach socket, and the rest from the agent loaded into it.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use serde_json::json;

use super::attach::Attachment;
use super::{clients, jars, live_heap_dump, load};
use crate::base::consent::Consent;
use crate::evidence::process::Message;
use crate::evidence::waits::Resource;
use crate::runtime::connection::ApplicationConnection;
use crate::runtime::process::Process;
use crate::runtime::reader::{Offer, Pause, Reader, Topic};

pub struct JvmReader {
    attachment: Attachment,
    /// Whether it answered the last request for a thread dump; none before the first.
    answers: Option<bool>,
    agent: Option<ApplicationConnection>,
    /// What a heap dump would cost, if the last thread dump shows that one could be of use.
    heap_dump_cost: Option<String>,
    /// It has loaded a library with locks or shared connections.
    has_resources: bool,
}

impl JvmReader {
    pub fn new(process: &Arc<Process>) -> Self {
        Self {
            attachment: Attachment::new(Arc::clone(process)),
            answers: None,
            agent: None,
            heap_dump_cost: None,
            has_resources: false,
        }
    }

    fn dump_threads(&mut self) -> Result<Message> {
        let dump = self.attachment.thread_dump();
        self.answers = Some(dump.is_ok());
        self.heap_dump_cost = None;
        let dump = dump?;
        if self.agent.is_none() && live_heap_dump::is_called_for(&dump) {
            self.heap_dump_cost = Some(live_heap_dump::cost(&self.attachment.process));
        }
        Ok(Message::Threads(dump))
    }

    fn load_agent(&mut self) -> Result<()> {
        let pipes = load::load_agent(&mut self.attachment).map_err(|error| {
            anyhow!(
                "the agent could not be loaded ({error:#}). Thread dumps still show who waits; \
                 to learn who holds the connections, allow a heap dump (--allow heap-dump)"
            )
        })?;
        self.agent = Some(ApplicationConnection::over_pipes(pipes.requests, pipes.replies));
        Ok(())
    }

    fn libraries(&mut self) -> Result<Message> {
        if self.agent.is_none() {
            return Ok(Message::Libraries { libraries: jars::libraries(&self.attachment.process) });
        }
        let answer = self.ask("libraries")?;
        if let Message::Libraries { libraries } = &answer {
            self.has_resources = clients::have_resources(libraries);
        }
        Ok(answer)
    }

    /// The agent gives only the reading of each pool, from which the rest of its resource follows.
    fn holders(&mut self) -> Result<Message> {
        let mut answer = self.ask("holders")?;
        if let Message::Waits(graph) = &mut answer {
            for resource in &mut graph.resources {
                if let Some(pool) = resource.pool.take() {
                    let hides_holders = resource.hides_holders;
                    *resource =
                        Resource { hides_holders, ..Resource::of_pool(pool, resource.moved) };
                }
            }
        }
        Ok(answer)
    }

    /// An agent that fails is let go, which ends its thread in the JVM.
    fn ask(&mut self, topic: &str) -> Result<Message> {
        let mut agent = self.agent.take().context("the agent is not loaded")?;
        let answer = agent.ask(&json!({"type": topic}))?;
        self.agent = Some(agent);
        Ok(answer)
    }
}

impl Reader for JvmReader {
    fn offers(&self) -> Vec<Offer> {
        let attach = Some(Consent::Attach);
        let mut offers = vec![
            Offer::new(Topic::Threads, None, Pause::Brief),
            Offer::new(Topic::Libraries, None, Pause::None),
        ];
        if self.agent.is_some() {
            offers.push(Offer::new(Topic::Pools, attach, Pause::None));
            offers.push(Offer::new(Topic::Holders, attach, Pause::Brief));
            if self.has_resources {
                offers.push(Offer::new(Topic::Resources, attach, Pause::None));
            }
            return offers;
        }
        if self.answers != Some(false) {
            offers.push(Offer::new(Topic::Entry, attach, Pause::Brief));
        }
        if let Some(cost) = self.heap_dump_cost.clone() {
            offers.push(Offer::new(Topic::MemoryDump, Some(Consent::HeapDump), Pause::Long(cost)));
        }
        offers
    }

    fn read(&mut self, topic: Topic) -> Result<Vec<Message>> {
        let message = match topic {
            Topic::Entry => return self.load_agent().map(|()| Vec::new()),
            Topic::MemoryDump => {
                let messages = live_heap_dump::read(&mut self.attachment);
                return messages.context("no heap dump could be taken");
            }
            Topic::Threads => self.dump_threads()?,
            Topic::Libraries => self.libraries()?,
            Topic::Resources => self.ask("resources")?,
            Topic::Pools => self.ask("pools")?,
            Topic::Holders => self.holders()?,
        };
        Ok(vec![message])
    }
}
