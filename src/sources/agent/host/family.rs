//! The process that was named, and those of its descendants that talk to the servers.

use std::collections::HashMap;
use std::sync::Arc;

use super::members::{Members, Selection};
use super::output::Output;
use crate::evidence::process::Message;
use crate::evidence::sockets::may_be_server;
use crate::runtime::process::Process;
use crate::runtime::process::descendants::Descendants;
use crate::runtime::process::sockets::SocketWatch;
use crate::sources::agent::candidates::{is_application, likely_servers};

const MOST_CHILDREN: usize = 64;
/// A parent replaces a worker within this many rounds. After that it is worth watching itself.
const ROUNDS_TO_REPLACE_A_CHILD: u32 = 3;

pub struct Family {
    root: Arc<Process>,
    descendants: Descendants,
    /// Those that have not been seen talking to the servers, the root among them.
    bystanders: HashMap<u32, SocketWatch>,
    root_talks: bool,
    rounds_without_children: u32,
    has_ended: bool,
}

impl Selection for Family {
    fn follow(&mut self, members: &mut Members) -> u64 {
        if !self.root.is_alive() {
            self.has_ended = true;
            let reason = format!("process {} has ended", self.root.pid);
            Output::default().send(&Message::Lost { reason });
            return 0;
        }
        let unwatched = if members.knows_servers() { self.follow_children(members) } else { 0 };
        self.follow_root(members);
        unwatched
    }

    fn is_over(&self) -> bool {
        self.has_ended
    }
}

impl Family {
    pub fn new(root: Arc<Process>) -> Self {
        Self {
            descendants: Descendants::of(root.pid),
            root,
            bystanders: HashMap::new(),
            root_talks: false,
            rounds_without_children: ROUNDS_TO_REPLACE_A_CHILD,
            has_ended: false,
        }
    }

    /// Returns how many descendants are too many, or may not be read.
    fn follow_children(&mut self, members: &mut Members) -> u64 {
        members.dismiss_the_ended();
        let mut others = self.descendants.now();
        others.retain(|&pid| !members.contains(pid));
        self.bystanders.retain(|pid, _| others.contains(pid) || *pid == self.root.pid);
        let mut unwatched = 0;
        for process in others.into_iter().filter_map(|pid| Process::open(pid).ok()) {
            if process.check_access().is_err() {
                unwatched += 1;
            } else if is_application(&process) && self.talks_to_servers(&process, members) {
                match members.count() < MOST_CHILDREN {
                    true => members.admit(Arc::new(process)),
                    false => unwatched += 1,
                }
            }
        }
        unwatched
    }

    /// A parent that only starts the workers is no part of the application.
    fn follow_root(&mut self, members: &mut Members) {
        let root = Arc::clone(&self.root);
        let is_member = members.contains(root.pid);
        let has_children = members.count() > usize::from(is_member);
        self.rounds_without_children =
            if has_children { 0 } else { self.rounds_without_children.saturating_add(1) };
        let is_parent = self.rounds_without_children < ROUNDS_TO_REPLACE_A_CHILD;
        if is_parent && !self.root_talks {
            self.root_talks = self.talks_to_servers(&root, members);
        }
        match (self.root_talks || !is_parent, is_member) {
            (true, false) => members.admit(root),
            (false, true) => members.dismiss(root.pid),
            _ => {}
        }
    }

    fn talks_to_servers(&mut self, process: &Process, members: &mut Members) -> bool {
        let watch = self.bystanders.entry(process.pid).or_default();
        let peers = watch.peers(process.pid, members.table_of(process));
        let servers = members.servers();
        peers.iter().any(|it| may_be_server(&it.peer, servers))
            || (servers.is_empty() && !peers.is_empty() && !likely_servers(&peers).is_empty())
    }
}
