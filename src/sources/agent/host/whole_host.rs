//! Every process on this host that is connected to the servers.
//!
//! The search starts from the kernel's tables of sockets. Processes' descriptors are listed only
//! when a connection to a server has no known owner, and nothing more is read of any other process.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::members::{Members, Selection};
use super::output::write_line;
use super::server_addresses::ServerAddresses;
use super::{LONGEST_READING_GAP, PROMPT_READINGS, affordable_gap};
use crate::evidence::hosts::Survey;
use crate::evidence::protocol::HostLine;
use crate::evidence::sockets::{PeerSockets, may_be_server};
use crate::runtime::process::sockets::{Networks, sockets_of};
use crate::runtime::process::{Process, all_pids, namespace_of};
use crate::sources::agent::candidates::is_application;

const MOST_PROCESSES: usize = 128;
const MOST_OTHER_PEERS: usize = 16;

#[derive(Default)]
pub struct WholeHost {
    servers: ServerAddresses,
    networks: Networks,
    /// The inodes of connections to the servers, by what is known of their owners.
    sockets: Owners,
    /// Processes for which there is no room.
    surplus: BTreeMap<u32, Process>,
    survey: Survey,
    searches: u32,
    next_search: Option<Instant>,
    is_closed: bool,
}

#[derive(Default)]
struct Owners {
    found: HashSet<u64>,
    /// These may have closed during the search, or belong to a process that began during it.
    missed_once: HashSet<u64>,
    hidden: HashSet<u64>,
}

impl Selection for WholeHost {
    fn search(&mut self, members: &mut Members) {
        // Until the console has named its servers, there is nothing to say of this host.
        if !members.knows_servers() {
            return;
        }
        members.dismiss_the_ended();
        if self.next_search.is_none_or(|next| Instant::now() >= next) {
            let gap = affordable_gap(|| self.search_now(members));
            self.searches = self.searches.saturating_add(1);
            let gap = if self.searches < PROMPT_READINGS { Duration::ZERO } else { gap };
            self.next_search = Some(Instant::now() + gap.min(LONGEST_READING_GAP));
        }
        self.survey.watched_processes = members.count() as u64;
        self.is_closed |= !write_line(&HostLine::Survey(self.survey.clone()));
    }

    fn is_over(&self) -> bool {
        self.is_closed
    }
}

impl WholeHost {
    fn search_now(&mut self, members: &mut Members) {
        self.servers.follow(members.servers());
        self.networks.begin_round();
        self.survey = Survey::default();
        let before = std::mem::take(&mut self.sockets);
        let mut namespaces = BTreeMap::<_, Vec<u32>>::new();
        for pid in all_pids() {
            namespaces.entry(namespace_of(pid, "net")).or_default().push(pid);
        }
        let has_strangers = namespaces.remove(&None).is_some();
        for pids in namespaces.values() {
            let connections = self.connections_to_servers(pids, members);
            self.find_owners(connections, pids, &before, members);
        }
        self.admit_newcomers(members);
        self.survey.surplus_processes = self.surplus.len() as u64;
        // Otherwise they are another container's, and this one has what was looked for.
        if has_strangers || members.count() == 0 {
            self.survey.hidden_connections = self.sockets.hidden.len() as u64;
        }
    }

    /// In the network namespace of `pids`.
    fn connections_to_servers(&mut self, pids: &[u32], members: &Members) -> HashSet<u64> {
        let mut inodes = HashSet::new();
        let Some(process) = pids.iter().find_map(|&pid| Process::open(pid).ok()) else {
            return inodes;
        };
        let network = self.networks.of(&process, members.has_unix_server());
        for (sockets, own) in network.table.all_outgoing() {
            if self.servers.contains(&sockets.peer) {
                inodes.extend(own);
            } else if may_be_server(&sockets.peer, members.servers()) {
                self.note_other_peer(sockets);
            }
        }
        inodes
    }

    fn note_other_peer(&mut self, sockets: PeerSockets) {
        if self.survey.other_peers.len() < MOST_OTHER_PEERS {
            self.survey.other_peers.push(sockets);
        }
    }

    fn find_owners(
        &mut self,
        mut new: HashSet<u64>,
        pids: &[u32],
        before: &Owners,
        members: &Members,
    ) {
        self.sockets.found.extend(new.extract_if(|inode| before.found.contains(inode)));
        self.sockets.hidden.extend(new.extract_if(|inode| before.hidden.contains(inode)));
        // Most new connections are those of processes that are watched already.
        let (watched, others): (Vec<u32>, _) = pids.iter().partition(|&&pid| members.contains(pid));
        for group in [watched, others] {
            if new.is_empty() {
                return;
            }
            let mut found = BTreeSet::<u64>::new();
            for pid in group {
                let own: Vec<u64> = sockets_of(pid).filter(|inode| new.contains(inode)).collect();
                if !own.is_empty() && !members.contains(pid) {
                    let process = Process::open(pid).ok().filter(is_application);
                    self.surplus.extend(process.map(|process| (pid, process)));
                }
                found.extend(own);
            }
            self.sockets.found.extend(new.extract_if(|inode| found.contains(inode)));
        }
        self.sockets.hidden.extend(new.extract_if(|inode| before.missed_once.contains(inode)));
        self.sockets.missed_once.extend(new);
    }

    fn admit_newcomers(&mut self, members: &mut Members) {
        self.surplus.retain(|_, process| process.is_alive());
        while members.count() < MOST_PROCESSES
            && let Some((_, process)) = self.surplus.pop_first()
        {
            members.admit(Arc::new(process));
        }
    }
}
