//! The processes that one agent reports on: the one that was named, and those of its descendants
//! that talk to the servers.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use super::output::Output;
use super::scheduler::{Event, Scheduler};
use super::usage::UsageReporter;
use crate::base::connect::address;
use crate::base::consent::{Consent, Consents};
use crate::evidence::process::Message;
use crate::evidence::protocol::Request;
use crate::evidence::sockets::may_be_server;
use crate::runtime::process::Process;
use crate::runtime::process::descendants::Descendants;
use crate::runtime::process::sockets::{Networks, SocketWatch};
use crate::sources::agent::candidates::{is_application, likely_servers};

const MOST_CHILDREN: usize = 64;
/// A parent replaces a worker within this many rounds. After that it is worth watching itself.
const ROUNDS_TO_REPLACE_A_CHILD: u32 = 3;

pub struct Family {
    root: Arc<Process>,
    descendants: Descendants,
    networks: Networks,
    /// None until the console names them. One that never does cannot take children's messages.
    servers: Option<Vec<String>>,
    consents: Consents,
    members: BTreeMap<u32, Member>,
    /// Those that have not been seen talking to the servers, the root among them.
    bystanders: HashMap<u32, SocketWatch>,
    root_talks: bool,
    rounds_without_children: u32,
    /// One consent is good for one dump, so it goes to one child only.
    dumpable_child: Option<u32>,
    /// Each is held while there may be files of ours in a process's folders.
    files_placed: Vec<Arc<Mutex<()>>>,
    has_ended: bool,
}

struct Member {
    process: Arc<Process>,
    reporter: UsageReporter,
}

impl Family {
    pub fn new(root: Process, consents: Consents) -> Self {
        Self {
            descendants: Descendants::of(root.pid),
            root: Arc::new(root),
            networks: Networks::default(),
            servers: None,
            consents,
            members: BTreeMap::new(),
            bystanders: HashMap::new(),
            root_talks: false,
            rounds_without_children: ROUNDS_TO_REPLACE_A_CHILD,
            dumpable_child: None,
            files_placed: Vec::new(),
            has_ended: false,
        }
    }

    pub fn knows_servers(&self) -> bool {
        self.servers.is_some()
    }

    pub fn is_over(&self) -> bool {
        self.has_ended || self.members.values().any(|member| member.reporter.output.is_closed())
    }

    pub fn take(&mut self, request: Request, at: Instant) {
        match request {
            Request::Servers { addresses } => self.servers = Some(addresses),
            Request::Snapshot => self.pass_to(self.root.pid, Request::Snapshot, at),
            Request::SnapshotOfChild { pid } => self.pass_to(pid, Request::Snapshot, at),
            Request::Allow { consents } => {
                self.consents.extend(consents);
                for &pid in self.members.keys() {
                    self.pass_to(pid, Request::Allow { consents: self.consents_for(pid) }, at);
                }
            }
        }
    }

    pub fn report(&mut self) {
        self.networks.begin_round();
        if !self.root.is_alive() {
            self.has_ended = true;
            let reason = format!("process {} has ended", self.root.pid);
            return Output::default().send(&Message::Lost { reason });
        }
        let unwatched = if self.knows_servers() { self.follow_children() } else { 0 };
        self.follow_root();
        let servers = self.servers.as_deref().unwrap_or_default();
        for member in self.members.values_mut() {
            let network = self.networks.of(&member.process, has_unix_socket(servers));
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

    /// Returns how many descendants are too many, or may not be read.
    fn follow_children(&mut self) -> u64 {
        let ended = self.members.iter().filter(|(_, member)| !member.process.is_alive());
        for pid in ended.map(|(&pid, _)| pid).collect::<Vec<_>>() {
            self.dismiss(pid);
        }
        let mut others = self.descendants.now();
        others.retain(|pid| !self.members.contains_key(pid));
        self.bystanders.retain(|pid, _| others.contains(pid) || *pid == self.root.pid);
        let mut unwatched = 0;
        for process in others.into_iter().filter_map(|pid| Process::open(pid).ok()) {
            if process.check_access().is_err() {
                unwatched += 1;
            } else if is_application(&process) && self.talks_to_servers(&process) {
                match self.members.len() < MOST_CHILDREN {
                    true => self.admit(Arc::new(process)),
                    false => unwatched += 1,
                }
            }
        }
        unwatched
    }

    /// A parent that only starts the workers is no part of the application.
    fn follow_root(&mut self) {
        let root = Arc::clone(&self.root);
        let has_children = self.members.keys().any(|&pid| pid != root.pid);
        self.rounds_without_children =
            if has_children { 0 } else { self.rounds_without_children.saturating_add(1) };
        let is_parent = self.rounds_without_children < ROUNDS_TO_REPLACE_A_CHILD;
        if is_parent && !self.root_talks {
            self.root_talks = self.talks_to_servers(&root);
        }
        match (self.root_talks || !is_parent, self.members.contains_key(&root.pid)) {
            (true, false) => self.admit(root),
            (false, true) => self.dismiss(root.pid),
            _ => {}
        }
    }

    fn talks_to_servers(&mut self, process: &Process) -> bool {
        let servers = self.servers.as_deref().unwrap_or_default();
        let table = &self.networks.of(process, has_unix_socket(servers)).table;
        let peers = self.bystanders.entry(process.pid).or_default().peers(process.pid, table);
        peers.iter().any(|it| may_be_server(&it.peer, servers))
            || (servers.is_empty() && !peers.is_empty() && !likely_servers(&peers).is_empty())
    }

    fn admit(&mut self, process: Arc<Process>) {
        let child = Some(process.pid).filter(|&pid| pid != self.root.pid);
        self.dumpable_child = self.dumpable_child.or(child);
        let files_placed = Arc::new(Mutex::new(()));
        self.files_placed.retain(|held| Arc::strong_count(held) > 1);
        self.files_placed.push(Arc::clone(&files_placed));

        let (events, inbox) = std::sync::mpsc::channel();
        let parent = child.map(|_| Arc::clone(&self.root));
        let reporter =
            UsageReporter::new(Arc::clone(&process), parent, Output::about(child), events);
        let inspected = Arc::clone(&process);
        let consents = self.consents_for(process.pid);
        std::thread::spawn(move || {
            Scheduler::new(inspected, consents, files_placed, Output::about(child)).run(&inbox);
        });
        self.members.insert(process.pid, Member { process, reporter });
    }

    /// Its scheduler ends when the channel to it closes.
    fn dismiss(&mut self, pid: u32) {
        if let Some(mut member) = self.members.remove(&pid) {
            member.reporter.output.send(&Message::Left);
        }
    }

    fn consents_for(&self, pid: u32) -> Consents {
        let mut consents = self.consents.clone();
        if pid != self.root.pid && Some(pid) != self.dumpable_child {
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

fn has_unix_socket(servers: &[String]) -> bool {
    servers.iter().any(|server| address::split(server).is_none())
}
