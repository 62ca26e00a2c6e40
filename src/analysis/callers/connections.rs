//! A caller's single connections, as far as they were kept, and the watched processes that own them.

use std::collections::HashMap;

use itertools::Itertools;
use serde::Serialize;

use super::{Basis, Caller};
use crate::analysis::history::History;
use crate::analysis::signals::processes::application_name;
use crate::evidence::clients::{ClientGroup, ListedConnection};

pub struct Connection<'a> {
    pub node: &'a str,
    pub group: &'a ClientGroup,
    pub listed: ListedConnection,
    pub per_second: Option<f64>,
    /// The name and the pid.
    pub process: Option<(&'a str, Option<u32>)>,
}

/// A watched process, and what its connections among those that were kept send.
#[derive(Serialize)]
pub struct Sender {
    pub name: String,
    pub pid: Option<u32>,
    pub connections: usize,
    pub per_second: Option<f64>,
}

impl<'a> Caller<'a> {
    /// The busiest first.
    pub fn kept_connections(&self, history: &'a History) -> Vec<Connection<'a>> {
        let owners = owners(history);
        let mut connections = Vec::new();
        for &(node, group) in &self.groups {
            let heard = history.nodes.get(node).and_then(|it| it.heard.as_ref());
            let heard = heard.filter(|_| self.basis == Basis::Monitor);
            let node_port = node.rsplit(':').next().unwrap_or_default();
            for &listed in group.sample.iter().chain(&group.busiest) {
                let counted = listed.per_second.map(|calls| calls as f64);
                let per_second = counted.or_else(|| heard?.per_second_of(&group.host, listed.port));
                let process = owners.get(&(group.host.as_str(), listed.port, node_port)).copied();
                connections.push(Connection { node, group, listed, per_second, process });
            }
        }
        connections.sort_by_key(|it| (it.node, it.listed.id));
        // Whole powers of two keep connections of like pace from trading places.
        connections.sort_by_key(|it| {
            std::cmp::Reverse((it.per_second.unwrap_or(0.0) as u64).checked_ilog2())
        });
        connections
    }

    /// The busiest first.
    pub fn processes(&self, history: &'a History) -> Vec<Sender> {
        if history.processes.is_empty() {
            return Vec::new();
        }
        let connections = self.kept_connections(history);
        let owned = connections.iter().filter_map(|it| Some((it.process?, it.per_second)));
        let senders = owned.into_group_map().into_iter().map(|((name, pid), rates)| Sender {
            name: name.to_owned(),
            pid,
            connections: rates.len(),
            per_second: rates.into_iter().flatten().reduce(|sum, more| sum + more),
        });
        let calls = |sender: &Sender| sender.per_second.unwrap_or(0.0);
        senders
            .sorted_by(|left, right| {
                calls(right).total_cmp(&calls(left)).then(left.pid.cmp(&right.pid))
            })
            .collect()
    }
}

type Owners<'a> = HashMap<(&'a str, u16, &'a str), (&'a str, Option<u32>)>;

/// By a socket's own host and port, and the port of its peer, whose name may differ from ours.
fn owners(history: &History) -> Owners<'_> {
    let mut owners = HashMap::new();
    for (source, process) in history.processes.iter().filter(|(_, it)| it.lost.is_none()) {
        let owner = (application_name(source, process), process.identity.pid);
        for sockets in process.usage.back().iter().flat_map(|usage| &usage.value.sockets) {
            let peer_port = sockets.peer.rsplit(':').next().unwrap_or_default();
            owners.extend(
                sockets.ports.iter().map(|&port| ((&*sockets.host, port, peer_port), owner)),
            );
        }
    }
    owners
}
