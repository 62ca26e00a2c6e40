//! The processes that one agent reports on, however they were chosen.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use super::output::Output;
use super::scheduler::{Event, Scheduler};
use super::turn::Turn;
use super::usage::UsageReporter;
use crate::base::connect::address;
use crate::base::consent::{Consent, Consents};
use crate::evidence::process::Message;
use crate::evidence::protocol::Request;
use crate::runtime::process::Process;
use crate::runtime::process::sockets::{Networks, Table};

/// Chooses the members.
pub trait Selection {
    /// Before each reading, for work that keeps a pace of its own and must not slow the readings.
    fn search(&mut self, _members: &mut Members) {}

    /// As part of each reading. Returns how many of the named process's descendants are left out.
    fn follow(&mut self, _members: &mut Members) -> u64 {
        0
    }

    fn is_over(&self) -> bool;
}

pub struct Members {
    /// The process that was named, if one was.
    root: Option<Arc<Process>>,
    members: BTreeMap<u32, Member>,
    networks: Networks,
    /// None until the console names them. One that never does cannot take children's messages.
    servers: Option<Vec<String>>,
    consents: Consents,
    /// The console says when each process may be paused.
    takes_turns: bool,
    /// One consent is good for one dump, so without turns it goes to one child only.
    dumpable_child: Option<u32>,
    /// Each is held while there may be files of ours in a process's folders.
    files_placed: Vec<Arc<Mutex<()>>>,
}

struct Member {
    process: Arc<Process>,
    reporter: UsageReporter,
}

impl Members {
    pub fn new(root: Option<Arc<Process>>, consents: Consents) -> Self {
        Self {
            root,
            members: BTreeMap::new(),
            networks: Networks::default(),
            servers: None,
            consents,
            takes_turns: false,
            dumpable_child: None,
            files_placed: Vec::new(),
        }
    }

    pub fn knows_servers(&self) -> bool {
        self.servers.is_some()
    }

    pub fn servers(&self) -> &[String] {
        self.servers.as_deref().unwrap_or_default()
    }

    pub fn has_unix_server(&self) -> bool {
        self.servers().iter().any(|server| address::split(server).is_none())
    }

    pub fn count(&self) -> usize {
        self.members.len()
    }

    pub fn contains(&self, pid: u32) -> bool {
        self.members.contains_key(&pid)
    }

    pub fn is_unheard(&self) -> bool {
        self.members.values().any(|member| member.reporter.output.is_closed())
    }

    /// The sockets of its network namespace, as of this reading.
    pub fn table_of(&mut self, process: &Process) -> &Table {
        let with_unix = self.has_unix_server();
        &self.networks.of(process, with_unix).table
    }

    pub fn take(&mut self, request: Request, at: Instant) {
        match request {
            Request::Servers { addresses } => self.servers = Some(addresses),
            Request::TakeTurns => self.takes_turns = true,
            Request::Turn { pid, .. } => self.pass_to(pid, request, at),
            Request::SnapshotOfChild { pid } => self.pass_to(pid, Request::Snapshot, at),
            Request::Snapshot => {
                if let Some(root) = &self.root {
                    self.pass_to(root.pid, Request::Snapshot, at);
                }
            }
            Request::Allow { consents } => {
                self.consents.extend(consents);
                for &pid in self.members.keys() {
                    self.pass_to(pid, Request::Allow { consents: self.consents_for(pid) }, at);
                }
            }
        }
    }

    pub fn report(&mut self, selection: &mut impl Selection) {
        self.networks.begin_round();
        let unwatched = selection.follow(self);
        if selection.is_over() {
            return;
        }
        let with_unix = self.has_unix_server();
        let servers = self.servers.as_deref().unwrap_or_default();
        for member in self.members.values_mut() {
            let network = self.networks.of(&member.process, with_unix);
            member.reporter.report(network, servers, unwatched);
        }
    }

    pub fn wants_glances(&self) -> bool {
        self.members.values().any(|member| member.reporter.watch.wants_glances())
    }

    pub fn glance(&mut self) {
        for Member { process, reporter } in self.members.values_mut() {
            if reporter.watch.wants_glances() {
                reporter.watch.glance(process, self.networks.of(process, false));
            }
        }
    }

    /// Waits until our files are gone, and lets no more be placed.
    pub fn leave(self) {
        for files_placed in &self.files_placed {
            std::mem::forget(files_placed.lock());
        }
    }

    pub fn admit(&mut self, process: Arc<Process>) {
        let child = Some(process.pid).filter(|&pid| !self.is_root(pid));
        self.dumpable_child = self.dumpable_child.or(child);
        let files_placed = Arc::new(Mutex::new(()));
        self.files_placed.retain(|held| Arc::strong_count(held) > 1);
        self.files_placed.push(Arc::clone(&files_placed));

        let (events, inbox) = std::sync::mpsc::channel();
        let parent =
            child.and_then(|_| self.root.clone().or_else(|| process.parent().map(Arc::new)));
        let reporter =
            UsageReporter::new(Arc::clone(&process), parent, Output::about(child), events);
        let inspected = Arc::clone(&process);
        let consents = self.consents_for(process.pid);
        let turn = Turn::new(process.pid, self.takes_turns);
        std::thread::spawn(move || {
            let output = Output::about(child);
            Scheduler::new(inspected, consents, turn, files_placed, output).run(&inbox);
        });
        self.members.insert(process.pid, Member { process, reporter });
    }

    /// Its scheduler ends when the channel to it closes.
    pub fn dismiss(&mut self, pid: u32) {
        if let Some(mut member) = self.members.remove(&pid) {
            member.reporter.output.send(&Message::Left);
        }
    }

    pub fn dismiss_the_ended(&mut self) {
        let ended = self.members.iter().filter(|(_, member)| !member.process.is_alive());
        for pid in ended.map(|(&pid, _)| pid).collect::<Vec<_>>() {
            self.dismiss(pid);
        }
    }

    fn is_root(&self, pid: u32) -> bool {
        self.root.as_ref().is_some_and(|root| root.pid == pid)
    }

    fn consents_for(&self, pid: u32) -> Consents {
        let mut consents = self.consents.clone();
        if !self.takes_turns && !self.is_root(pid) && Some(pid) != self.dumpable_child {
            consents.remove(&Consent::HeapDump);
        }
        consents
    }

    fn pass_to(&self, pid: u32, request: Request, at: Instant) {
        if let Some(member) = self.members.get(&pid) {
            let _ = member.reporter.events.send(Event::Asked(request, at));
        }
    }
}
