//! What is known of a host that was named with `--on`, apart from its processes.

use serde::{Deserialize, Serialize};

use super::is_default;
use super::sockets::PeerSockets;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct HostStatus {
    /// As the user named it.
    pub host: String,
    pub state: HostState,
    /// Why it has failed, and what to do.
    #[serde(skip_serializing_if = "is_default")]
    pub complaint: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub survey: Survey,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HostState {
    /// It has answered, and rediag is on its way there.
    Copying,
    Watched,
    Failed,
    #[default]
    #[serde(other)]
    Connecting,
}

/// What an agent for a whole host has found there.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Survey {
    pub watched_processes: u64,
    /// They are connected to the servers, and are too many to watch.
    pub surplus_processes: u64,
    /// Connections to the servers whose processes the agent cannot see.
    pub hidden_connections: u64,
    /// Peers on a server's port that go by none of the servers' addresses. The processes behind
    /// them are not read until a server's list of clients has these connections.
    pub other_peers: Vec<PeerSockets>,
}

/// The source of a process on such a host: `app1 pid 4242`.
pub fn source_on(host: &str, pid: u32) -> String {
    format!("{host} pid {pid}")
}

/// The reverse of [`source_on`].
pub fn host_and_pid(source: &str) -> Option<(&str, u32)> {
    let (host, pid) = source.rsplit_once(" pid ")?;
    Some((host, pid.parse().ok()?))
}
