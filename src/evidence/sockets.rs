//! What the kernel shows of any process: its sockets to a server, and the time of its threads.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::is_default;
use crate::base::connect::address;

/// A process's connections to one peer that may be a server.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct PeerSockets {
    pub peer: String,
    pub count: u64,
    /// The process's own address, by which the server lists it unless that is translated.
    pub host: String,
    /// Its own ports, or some of them if there are many.
    pub ports: Vec<u16>,
    /// None for a Unix socket, and where only /proc could be read.
    #[serde(skip_serializing_if = "is_default")]
    pub traffic: Option<Traffic>,
    /// The longest of each kind.
    #[serde(skip_serializing_if = "is_default")]
    pub waits: Vec<SocketWait>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Traffic {
    /// Packets with data, since the reading before.
    pub sent: u64,
    pub received: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub retransmitted: u64,
    /// Of those, the ones that the peer said it already had.
    #[serde(skip_serializing_if = "is_default")]
    pub duplicates: u64,
    /// Since any of the connections sent or received data.
    pub silent_ms: u64,
    /// During a silence, the packets a second that were seen to be sent steadily just before it.
    #[serde(skip_serializing_if = "is_default")]
    pub former_per_second: u64,
    /// The longest silence that was seen to end.
    #[serde(skip_serializing_if = "is_default")]
    pub longest_rest_ms: u64,
    /// The lowest mean time to an acknowledgement, among the connections that have just sent.
    /// It includes the server's time, since the acknowledgement travels with the reply.
    #[serde(skip_serializing_if = "is_default")]
    pub round_trip_us: Option<u64>,
    /// The quickest that any of them has had in the last minutes, which is the network's alone.
    #[serde(skip_serializing_if = "is_default")]
    pub least_round_trip_us: Option<u64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SocketWait {
    pub kind: WaitKind,
    pub port: u16,
    /// For at least this long.
    pub ms: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub bytes: u64,
    /// The process has written to it since the reading before.
    #[serde(skip_serializing_if = "is_default")]
    pub is_in_use: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WaitKind {
    /// The peer has not answered the handshake.
    Connecting,
    /// The peer's kernel does not acknowledge what was sent.
    Unacknowledged,
    /// The peer's kernel has the request, and no reply has come.
    Unanswered,
    /// A reply has come, and the process has not read it.
    Unread,
    /// The peer has closed the connection, and the process has not.
    Closed,
    /// A kind that this version does not know.
    #[default]
    #[serde(other)]
    Other,
}

/// What one thread did since the reading before.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ThreadTime {
    pub running_ms: u64,
    /// Ready to run, while no CPU was free for it.
    pub queued_ms: u64,
}

/// Quick looks between two readings, which catch holdups that last less than a second.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Glances {
    pub count: u64,
    /// For each that found a server's reply unread, for how long it had been.
    #[serde(skip_serializing_if = "is_default")]
    pub unread_ms: Vec<u64>,
    /// For each that found the main thread computing, for how long it had neither read nor written.
    #[serde(skip_serializing_if = "is_default")]
    pub computing_ms: Vec<u64>,
}

/// Whether a socket's peer could be one of the servers. Hosts are not compared, since a server may
/// go by a name or have several addresses.
pub fn may_be_server(peer: &str, servers: &[String]) -> bool {
    let has_usual_port = matches!(address::split(peer), Some((_, 6379..=6389)));
    has_usual_port || servers.iter().any(|server| has_same_port(peer, server))
}

/// For Unix sockets, whose folder differs inside a container, the same file name.
pub fn has_same_port(peer: &str, server: &str) -> bool {
    match (address::split(peer), address::split(server)) {
        (Some((_, one)), Some((_, other))) => one == other,
        (None, None) => Path::new(peer).file_name() == Path::new(server).file_name(),
        _ => false,
    }
}
