//! A process's connections, and the kernel's counters for each.

mod census;
mod descriptors;
mod diag;
mod inbound;
mod proc_text;
mod progress;
mod unix;
mod watch;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::net::SocketAddr;
use std::path::PathBuf;

use super::Process;
use crate::evidence::process::PeerConnections;
pub use census::sockets_of;
pub use descriptors::socket_inode;
use diag::{Diag, SocketId};
pub use watch::SocketWatch;

const MOST_PEERS: usize = 1000;

/// The sockets of a network namespace, by inode.
#[derive(Default)]
pub struct Table {
    sockets: HashMap<u64, Socket>,
    served_ports: HashSet<u16>,
    /// Why there are no counters, if there are none.
    pub limited_by: Option<String>,
}

#[derive(Clone, Debug)]
struct Socket {
    /// None for a Unix socket.
    local: Option<SocketAddr>,
    peer: Peer,
    state: State,
    /// For a listener, the connections that wait to be accepted.
    unread_bytes: u64,
    unacknowledged_bytes: u64,
    /// Retransmissions in a row, of the oldest data or of the handshake.
    retries: u64,
    unanswered_probes: u64,
    counters: Option<Counters>,
    id: Option<SocketId>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Peer {
    Tcp(SocketAddr),
    Unix(String),
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum State {
    Open,
    Connecting,
    ClosedByPeer,
    Listening,
    Closing,
}

/// Totals since the connection began, and the time since each kind of event.
#[derive(Clone, Copy, Debug, Default)]
struct Counters {
    since_sent_ms: u64,
    since_received_ms: u64,
    since_acknowledged_ms: u64,
    bytes_acknowledged: u64,
    bytes_received: u64,
    packets_sent: u64,
    packets_received: u64,
    retransmitted: u64,
    duplicates: u64,
    round_trip_us: u64,
    /// The whole time for which it has had data that was not acknowledged; 0 before Linux 4.10.
    unacknowledged_us: u64,
    least_round_trip_us: Option<u64>,
    /// The peer has no room for more, which is not the network's doing.
    is_window_shut: bool,
}

/// The namespaces of the processes that are watched. Each is read once a round, for all of them.
#[derive(Default)]
pub struct Networks(HashMap<Option<PathBuf>, Network>);

pub struct Network {
    diag: Result<Diag, String>,
    pub table: Table,
    is_fresh: bool,
}

impl Networks {
    /// Lets go of the namespaces that the last round did not use.
    pub fn begin_round(&mut self) {
        self.0.retain(|_, network| std::mem::take(&mut network.is_fresh));
    }

    pub fn of(&mut self, process: &Process, with_unix: bool) -> &Network {
        let network = self.0.entry(process.namespace("net")).or_insert_with(|| Network {
            diag: Diag::beside(process),
            table: Table::default(),
            is_fresh: false,
        });
        if !network.is_fresh {
            network.table = Table::read_with(&network.diag, process.pid, with_unix);
            network.is_fresh = true;
        }
        network
    }
}

impl Table {
    /// Without counters.
    pub fn read(pid: u32) -> Self {
        Self::of(proc_text::read(pid))
    }

    fn read_with(diag: &Result<Diag, String>, pid: u32, with_unix: bool) -> Self {
        let dump = diag.as_ref().map_err(String::clone).and_then(|diag| {
            let mut sockets = diag.tcp_sockets().map_err(diag::explain)?;
            // A kernel may have been built without the part that lists these.
            sockets
                .extend(with_unix.then(|| unix::clients(diag).ok()).flatten().unwrap_or_default());
            Ok(sockets)
        });
        match dump {
            Ok(sockets) => Self::of(sockets),
            Err(reason) => Self { limited_by: Some(reason), ..Self::read(pid) },
        }
    }

    fn of(sockets: HashMap<u64, Socket>) -> Self {
        let listeners = sockets.values().filter(|socket| socket.state == State::Listening);
        Self { served_ports: listeners.map(Socket::port).collect(), sockets, limited_by: None }
    }

    /// The connections that the process made, not those that it accepted; the busiest peer first.
    pub fn outgoing(&self, descriptors: &[PathBuf]) -> Vec<PeerConnections> {
        let inodes = descriptors.iter().filter_map(|link| socket_inode(link)).collect();
        self.by_peer(&inodes).into_iter().map(|(peer, sockets)| totals(peer, &sockets)).collect()
    }

    /// The process's own ends of its connections, by which a server lists them.
    pub fn own_addresses(&self, descriptors: &[PathBuf]) -> Vec<SocketAddr> {
        let own = descriptors.iter().filter_map(|link| self.sockets.get(&socket_inode(link)?));
        own.filter(|socket| !self.is_served(socket)).filter_map(|socket| socket.local).collect()
    }

    pub fn listening_ports(&self, descriptors: &[PathBuf]) -> Vec<u16> {
        let own = descriptors.iter().filter_map(|link| self.sockets.get(&socket_inode(link)?));
        own.filter(|socket| socket.state == State::Listening).map(Socket::port).collect()
    }

    fn by_peer(&self, inodes: &HashSet<u64>) -> Vec<(String, Vec<(u64, &Socket)>)> {
        let mut peers = BTreeMap::<&Peer, Vec<_>>::new();
        for (&inode, socket) in inodes.iter().filter_map(|it| self.sockets.get_key_value(it)) {
            if !self.is_served(socket) {
                peers.entry(&socket.peer).or_default().push((inode, socket));
            }
        }
        let mut peers: Vec<_> =
            peers.into_iter().map(|(peer, all)| (peer.to_string(), all)).collect();
        peers.sort_by_key(|(_, sockets)| std::cmp::Reverse(sockets.len()));
        peers.truncate(MOST_PEERS);
        peers
    }

    /// Whether it listens, or was accepted by one that does.
    fn is_served(&self, socket: &Socket) -> bool {
        socket.local.is_some_and(|local| self.served_ports.contains(&local.port()))
    }
}

fn totals(peer: String, sockets: &[(u64, &Socket)]) -> PeerConnections {
    PeerConnections {
        peer,
        count: sockets.len() as u64,
        unread_bytes: sockets.iter().map(|(_, socket)| socket.unread_bytes).sum(),
    }
}

impl Socket {
    fn port(&self) -> u16 {
        self.local.map_or(0, |local| local.port())
    }
}

impl State {
    /// As the kernel numbers TCP's states.
    fn numbered(number: u8) -> Self {
        match number {
            1 => Self::Open,
            2 => Self::Connecting,
            8 => Self::ClosedByPeer,
            10 => Self::Listening,
            _ => Self::Closing,
        }
    }
}

impl std::fmt::Display for Peer {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Tcp(address) => address.fmt(formatter),
            Self::Unix(path) => formatter.write_str(path),
        }
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests;
