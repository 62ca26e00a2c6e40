//! Says who the process is and what it uses of its host. None of it needs the process's help.

use std::sync::{Arc, mpsc};
use std::time::Duration;

use super::output::Output;
use super::scheduler::Event;
use crate::evidence::process::{Identity, Message, PeerConnections};
use crate::evidence::protocol;
use crate::runtime::process::{Process, usage};
use crate::runtime::{self, Counters, RuntimeInfo};

/// The wait between two readings is this many times their CPU time, so they cost 0.5% of a core.
const IDLE_TO_WORK_RATIO: u32 = 200;

pub struct UsageReporter {
    process: Arc<Process>,
    pub output: Output,
    events: mpsc::Sender<Event>,
    identity: Identity,
    counters: Option<Box<dyn Counters>>,
    peers: Vec<PeerConnections>,
    has_unread: bool,
    readings: u32,
}

impl UsageReporter {
    pub fn new(process: Arc<Process>, events: mpsc::Sender<Event>) -> Self {
        Self {
            process,
            output: Output::default(),
            events,
            identity: Identity::default(),
            counters: None,
            peers: Vec::new(),
            has_unread: false,
            readings: 0,
        }
    }

    /// Gives the time to wait before the next report.
    pub fn report(&mut self) -> Duration {
        let started = cpu_time();
        // A process that has only just started may not have loaded its runtime yet.
        if self.readings < 10 && self.counters.is_none() {
            self.identify();
        }
        self.readings += 1;
        self.output.keep_fresh("hello", Message::Hello(self.identity.clone()));

        let mut usage = usage::read(&self.process);
        if let Some(counters) = &self.counters {
            counters.add_to(&mut usage, &self.process);
        }
        self.notice_changes(usage.connections.clone());
        self.output.send(&Message::Usage(usage));
        // Rates need a second reading soon, whatever it costs.
        let thrifty =
            (cpu_time() - started) * if self.readings < 5 { 0 } else { IDLE_TO_WORK_RATIO };
        thrifty.clamp(Duration::from_secs(1), Duration::from_secs(10))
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

    fn identify(&mut self) {
        let process = &self.process;
        let detected = runtime::detect(process);
        self.identity = Identity {
            protocol: protocol::VERSION,
            pid: Some(process.pid),
            host: sysinfo::System::host_name().ok(),
            name: runtime::program_name(process),
            runtime: detected.as_ref().map(RuntimeInfo::label),
        };
        self.counters = detected.and_then(|runtime| runtime.counters);
    }
}

fn cpu_time() -> Duration {
    let time = rustix::time::clock_gettime(rustix::time::ClockId::ThreadCPUTime);
    time.try_into().unwrap_or_default()
}
