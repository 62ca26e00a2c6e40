//! What the diagnosis tells the hosts' agents: who is paused first, and what else the servers are
//! called there.

use std::collections::HashSet;

use super::Session;
use crate::analysis::history::History;
use crate::analysis::instances::{self, Instance};
use crate::analysis::signals::connections::listing;
use crate::evidence::hosts::HostState;
use crate::evidence::sockets::PeerSockets;
use crate::sources::agent::{Concern, Rank};

/// By then its processes have been read often enough to be judged.
const SECONDS_TO_SETTLE: f64 = 4.5;
/// So many waiting threads in one dump are reason enough, before a second has made a finding.
const CROWD: u64 = 3;

impl Session {
    /// After each assessment.
    pub(super) fn brief_hosts(&mut self) {
        let history = &self.diagnosis.history;
        if history.hosts.is_empty() {
            return;
        }
        let instances = instances::of(&self.diagnosis);
        // Any instance may hold the lock that another waits for.
        let applications = self.diagnosis.signals.pools.applications.iter();
        let at_locks = applications.filter(|it| it.locks.iter().any(|lock| lock.waiting > 0));
        let at_locks: HashSet<&str> = at_locks.map(|it| it.source.as_str()).collect();
        let is_stuck = |it: &Instance| at_locks.contains(it.source) && has_fault(it);
        let wants_all = instances.iter().any(is_stuck);
        self.turns.rank(instances.iter().map(|instance| rank(instance, wants_all)).collect());

        let peers = history.hosts.iter().flat_map(|(_, host)| &host.status.survey.other_peers);
        for sockets in peers.filter(|sockets| leads_to_a_node(sockets, history)) {
            self.servers.send_if_modified(|servers| {
                let is_new = !servers.contains(&sockets.peer);
                servers.extend(is_new.then(|| sockets.peer.clone()));
                is_new
            });
        }
    }

    /// A short check would otherwise spend its time in getting there. A host that does not
    /// answer, or has failed, is not waited for.
    pub fn has_arriving_hosts(&self) -> bool {
        let history = &self.diagnosis.history;
        let mut hosts = history.hosts.iter().map(|(_, host)| host).filter(|it| !it.has_failed);
        hosts.any(|host| match host.status.state {
            HostState::Copying => true,
            HostState::Watched => history.now.seconds_since(host.since) < SECONDS_TO_SETTLE,
            HostState::Connecting | HostState::Failed => false,
        })
    }
}

fn has_fault(instance: &Instance) -> bool {
    instance.present_faults().next().is_some()
}

fn rank(instance: &Instance, wants_all: bool) -> Rank {
    let concern = if has_fault(instance) || instance.waiting() >= CROWD {
        Concern::Sick
    } else if wants_all || instance.is_odd() || instance.waiting() > 0 {
        Concern::Involved
    } else {
        Concern::None
    };
    Rank {
        source: instance.source.to_owned(),
        application: instance.application.to_owned(),
        concern,
    }
}

/// As it does through a Kubernetes service, or a second address of the server's host.
fn leads_to_a_node(sockets: &PeerSockets, history: &History) -> bool {
    history.nodes.values().any(|node| !listing::find(node, sockets).is_empty())
}
