//! A process's TCP connections.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;

use crate::evidence::process::PeerConnections;

const LISTENING: &str = "0A";
const TIME_WAIT: &str = "06";
const MOST_PEERS: usize = 1000;

/// The sockets of a network namespace, by inode.
pub struct Table(HashMap<u64, Socket>);

#[derive(Debug, PartialEq)]
struct Socket {
    local_port: u16,
    /// None if it listens.
    peer: Option<SocketAddr>,
    unread_bytes: u64,
}

impl Table {
    pub fn read(pid: u32) -> Self {
        let text =
            ["tcp", "tcp6"].map(|name| std::fs::read_to_string(format!("/proc/{pid}/net/{name}")));
        Self(text.iter().flatten().flat_map(|text| text.lines().filter_map(parse)).collect())
    }

    /// The connections that the process made, not those that it accepted; the busiest peer first.
    pub fn outgoing(&self, descriptors: &[PathBuf]) -> Vec<PeerConnections> {
        let listeners = self.0.values().filter(|socket| socket.peer.is_none());
        let served: HashSet<u16> = listeners.map(|socket| socket.local_port).collect();
        let mut peers = BTreeMap::<SocketAddr, (u64, u64)>::new();
        for socket in self.among(descriptors).filter(|it| !served.contains(&it.local_port)) {
            let Some(peer) = socket.peer else { continue };
            let (count, unread_bytes) = peers.entry(peer).or_default();
            (*count, *unread_bytes) = (*count + 1, *unread_bytes + socket.unread_bytes);
        }
        let describe = |(peer, (count, unread_bytes)): (SocketAddr, _)| PeerConnections {
            peer: peer.to_string(),
            count,
            unread_bytes,
        };
        let mut peers: Vec<_> = peers.into_iter().map(describe).collect();
        peers.sort_by_key(|peer| std::cmp::Reverse(peer.count));
        peers.truncate(MOST_PEERS);
        peers
    }

    pub fn listening_ports(&self, descriptors: &[PathBuf]) -> Vec<u16> {
        let listeners = self.among(descriptors).filter(|socket| socket.peer.is_none());
        listeners.map(|socket| socket.local_port).collect()
    }

    fn among(&self, descriptors: &[PathBuf]) -> impl Iterator<Item = &Socket> {
        let inode = |link: &PathBuf| -> Option<u64> {
            link.to_str()?.strip_prefix("socket:[")?.strip_suffix(']')?.parse().ok()
        };
        let inodes: HashSet<u64> = descriptors.iter().filter_map(inode).collect();
        inodes.into_iter().filter_map(|inode| self.0.get(&inode))
    }
}

fn parse(line: &str) -> Option<(u64, Socket)> {
    // These belong to no process, and connection churn leaves tens of thousands of them.
    if line.split_ascii_whitespace().nth(3)? == TIME_WAIT {
        return None;
    }
    let fields: Vec<&str> = line.split_ascii_whitespace().collect();
    let [_, local, remote, state, queues, _, _, _, _, inode, ..] = fields[..] else { return None };
    let socket = Socket {
        local_port: address(local)?.port(),
        peer: address(remote).filter(|_| state != LISTENING),
        unread_bytes: u64::from_str_radix(queues.split_once(':')?.1, 16).ok()?,
    };
    Some((inode.parse().ok()?, socket))
}

/// The kernel prints each 32-bit word of the address in the machine's own byte order.
fn address(text: &str) -> Option<SocketAddr> {
    let (host, port) = text.split_once(':')?;
    let word = |at| u32::from_str_radix(host.get(at..at + 8)?, 16).ok().map(u32::to_ne_bytes);
    let bytes = (0..host.len()).step_by(8).map(word).collect::<Option<Vec<_>>>()?.concat();
    let ip = match <[u8; 4]>::try_from(&bytes[..]) {
        Ok(short) => IpAddr::from(short),
        Err(_) => IpAddr::from(<[u8; 16]>::try_from(bytes).ok()?).to_canonical(),
    };
    Some(SocketAddr::new(ip, u16::from_str_radix(port, 16).ok()?))
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::io::Write;
    use std::net::{TcpListener, TcpStream};

    use super::*;
    use crate::runtime::process::Process;

    #[test]
    fn unread_bytes_are_counted_and_accepted_connections_are_not() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let client = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        let (mut accepted, from) = listener.accept().unwrap();
        accepted.write_all(b"+PONG\r\n").unwrap();
        client.peek(&mut [0]).unwrap();

        let process = Process::open(std::process::id()).unwrap();
        let peers = Table::read(process.pid).outgoing(&process.descriptors().unwrap());
        let peer = listener.local_addr().unwrap().to_string();
        assert!(peers.contains(&PeerConnections { peer, count: 1, unread_bytes: 7 }), "{peers:?}");
        assert!(peers.iter().all(|peer| peer.peer != from.to_string()));
    }
}
