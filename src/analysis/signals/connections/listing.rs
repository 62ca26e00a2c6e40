//! Finding a process's sockets in a node's CLIENT LIST.

use crate::analysis::history::node::NodeHistory;
use crate::evidence::server::{ClientGroup, ListedConnection};
use crate::evidence::server_output::client_list::VARIOUS;
use crate::evidence::sockets::PeerSockets;

#[derive(Clone, Copy)]
pub struct Listed<'a> {
    pub group: &'a ClientGroup,
    pub connection: &'a ListedConnection,
}

/// Those that the latest list shows. Behind a proxy or address translation there are none.
pub fn find<'a>(node: &'a NodeHistory, sockets: &PeerSockets) -> Vec<Listed<'a>> {
    let mut found = Vec::new();
    for group in latest(node).iter().filter(|group| group.host == sockets.host) {
        let own = group.sample.iter().filter(|it| sockets.ports.contains(&it.port));
        found.extend(own.map(|connection| Listed { group, connection }));
    }
    found
}

pub fn has_port(list: &[ClientGroup], host: &str, port: u16) -> bool {
    let of_host = list.iter().filter(|group| group.host == host);
    of_host.flat_map(|group| &group.sample).any(|connection| connection.port == port)
}

/// Whether the list has the port of every connection that may come from this host.
pub fn has_every_port(list: &[ClientGroup], host: &str) -> bool {
    list.iter().all(|group| {
        group.host != VARIOUS && (group.host != host || group.sample.len() as u64 == group.count)
    })
}

pub fn latest(node: &NodeHistory) -> &[ClientGroup] {
    node.client_lists.back().map_or(&[], |list| &list.value)
}
