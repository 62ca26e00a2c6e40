//! The connections of a whole network namespace, before it is known whose they are.

use std::fs;

use itertools::Itertools;

use super::Table;
use super::descriptors::socket_inode;
use crate::evidence::sockets::PeerSockets;

const MOST_PORTS: usize = 16;

impl Table {
    /// For each peer, some of the connections' own ends, and the inodes of all of them.
    pub fn all_outgoing(&self) -> Vec<(PeerSockets, Vec<u64>)> {
        // A socket that its process has closed has no inode.
        let inodes = self.sockets.keys().copied().filter(|&inode| inode != 0).collect();
        let mut all = Vec::new();
        for (peer, sockets) in self.by_peer(&inodes) {
            // The oldest are the likeliest to be in a server's list, and change least.
            let oldest = sockets.iter().k_smallest_by_key(MOST_PORTS, |(inode, _)| *inode);
            let ends = oldest.filter_map(|(_, socket)| socket.local).collect_vec();
            let host = ends.first().map(|end| end.ip());
            let ports = ends.iter().filter(|end| Some(end.ip()) == host).map(|end| end.port());
            let described = PeerSockets {
                peer,
                host: host.map(|host| host.to_string()).unwrap_or_default(),
                ports: ports.collect(),
                ..PeerSockets::default()
            };
            all.push((described, sockets.iter().map(|(inode, _)| *inode).collect()));
        }
        all
    }
}

/// The inodes of a process's sockets; none if this user may not list them.
pub fn sockets_of(pid: u32) -> impl Iterator<Item = u64> {
    let entries = fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten().flatten();
    entries.filter_map(|entry| socket_inode(&fs::read_link(entry.path()).ok()?))
}
