//! Says who the process is and what it uses of its host. None of it needs the process's help.

use std::sync::{Arc, mpsc};

use super::output::Output;
use super::scheduler::Event;
use crate::evidence::process::{Identity, Message, PeerConnections};
use crate::evidence::protocol;
use crate::runtime::process::sockets::Network;
use crate::runtime::process::usage::UsageWatch;
use crate::runtime::process::{Process, script};
use crate::runtime::{self, Counters, RuntimeInfo};

pub struct UsageReporter {
    process: Arc<Process>,
    /// The process that was named, if this is one of its descendants.
    parent: Option<Arc<Process>>,
    pub watch: UsageWatch,
    pub output: Output,
    pub events: mpsc::Sender<Event>,
    identity: Identity,
    counters: Option<Box<dyn Counters>>,
    peers: Vec<PeerConnections>,
    has_unread: bool,
    readings: u32,
}

impl UsageReporter {
    /// It says `hello` at once, since a console forgets whatever comes before that.
    pub fn new(
        process: Arc<Process>,
        parent: Option<Arc<Process>>,
        output: Output,
        events: mpsc::Sender<Event>,
    ) -> Self {
        let mut reporter = Self {
            process,
            parent,
            watch: UsageWatch::default(),
            output,
            events,
            identity: Identity::default(),
            counters: None,
            peers: Vec::new(),
            has_unread: false,
            readings: 0,
        };
        reporter.identify();
        reporter.say_hello();
        reporter
    }

    pub fn report(&mut self, network: &Network, servers: &[String], unwatched_children: u64) {
        // A process that has only just started may not have loaded its runtime yet.
        if (1..10).contains(&self.readings) && self.counters.is_none() {
            self.identify();
        }
        self.readings += 1;
        self.say_hello();

        let mut usage = self.watch.read(&self.process, network, servers);
        usage.unwatched_children = unwatched_children;
        if let Some(counters) = &self.counters {
            counters.add_to(&mut usage, &self.process);
        }
        self.notice_changes(usage.connections.clone());
        self.output.send(&Message::Usage(usage));
    }

    fn say_hello(&mut self) {
        self.output.keep_fresh("hello", Message::Hello(self.identity.clone()));
    }

    fn notice_changes(&mut self, peers: Vec<PeerConnections>) {
        let is_new = |now: &PeerConnections| self.peers.iter().all(|it| it.peer != now.peer);
        if self.readings > 1 && peers.iter().any(is_new) {
            let _ = self.events.send(Event::NewPeer);
        }
        let has_unread =
            peers.iter().any(|it| it.unread_bytes > it.count && self.peers.contains(it));
        if std::mem::replace(&mut self.has_unread, has_unread) != has_unread {
            let _ = self.events.send(Event::Unread);
        }
        self.peers = peers;
    }

    /// A worker that an interpreter starts with code, and no script, is named after its parent.
    fn name(&self) -> String {
        let interpreter = script::interpreter(&self.process);
        let alike = self
            .parent
            .as_deref()
            .filter(|it| interpreter.is_some() && script::interpreter(it) == interpreter);
        let launched = runtime::launched_program(&self.process);
        let launched = launched.or_else(|| runtime::launched_program(alike?));
        launched.unwrap_or_else(|| runtime::program_name(&self.process))
    }

    fn identify(&mut self) {
        let process = &self.process;
        let detected = runtime::detect(process);
        self.identity = Identity {
            protocol: protocol::VERSION,
            pid: Some(process.pid),
            host: sysinfo::System::host_name().ok(),
            name: self.name(),
            interpreter: script::interpreter(process).map(str::to_owned),
            packages: script::packages(process),
            runtime: detected.as_ref().map(RuntimeInfo::label),
        };
        self.counters = detected.and_then(|runtime| runtime.counters);
    }
}
