//! A node's connections, as CLIENT LIST shows them.

use serde::{Deserialize, Serialize};

use super::is_default;
use super::server::CallCounts;

/// By how their names begin.
const BLOCKING_COMMANDS: [&str; 8] =
    ["blpop", "brpop", "blmove", "blmpop", "bzpop", "bzmpop", "xread", "wait"];
/// What libraries send on connecting, or to test a connection. `NULL` stands for no command yet.
const GREETINGS: [&str; 9] =
    ["NULL", "auth", "client", "command", "hello", "info", "ping", "readonly", "select"];

/// Lines of CLIENT LIST that agree in host, name, library, user, flags and last command.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ClientGroup {
    pub host: String,
    pub name: String,
    pub library: String,
    pub user: String,
    pub flags: String,
    pub last_command: String,
    pub count: u64,
    /// How many of them sent a command in the last second or so.
    pub active: u64,
    pub least_age_s: u64,
    pub least_idle_s: u64,
    pub most_idle_s: u64,
    pub output_bytes: u64,
    pub query_bytes: u64,
    /// The client with the largest output buffer.
    pub largest_id: u64,
    pub largest_output_bytes: u64,
    /// Whether the server was waiting for room in that client's socket.
    #[serde(skip_serializing_if = "is_default")]
    pub largest_is_backed_up: bool,
    /// Lifetime totals, on servers that have them.
    #[serde(skip_serializing_if = "is_default")]
    pub commands: Option<u64>,
    #[serde(skip_serializing_if = "is_default")]
    pub bytes_received: Option<u64>,
    /// How hard they work, on servers that count it.
    #[serde(skip_serializing_if = "is_default")]
    pub pace: Option<Pace>,
    /// The one that sends most commands, where `sample` leaves it out.
    #[serde(skip_serializing_if = "is_default")]
    pub busiest: Option<ListedConnection>,
    /// Those that are blocked, and have sent more that the server has yet to run.
    #[serde(skip_serializing_if = "is_default")]
    pub queued: Option<Queued>,
    /// How many of them were used only when new, and have been idle since.
    #[serde(skip_serializing_if = "is_default")]
    pub used_once: u64,
    /// Whether they watch keys. Only newer servers say.
    #[serde(skip_serializing_if = "is_default")]
    pub is_watching: bool,
    /// All of them or, of a large group, some that are evenly spread from the oldest to the newest.
    #[serde(skip_serializing_if = "is_default")]
    pub sample: Vec<ListedConnection>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Queued {
    pub connections: u64,
    pub most_idle_s: u64,
    /// The client with most behind its blocking command.
    pub largest_id: u64,
    pub largest_bytes: u64,
}

/// What MONITOR showed of the connections that agree in host, name and library.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct HeardClient {
    pub host: String,
    /// Both are empty for connections that could not be found in CLIENT LIST.
    pub name: String,
    pub library: String,
    pub calls: CallCounts,
    /// The length of its commands as MONITOR quotes them.
    pub bytes: u64,
    /// The ports of its busiest connections, each with its calls.
    pub ports: Vec<(u16, u64)>,
    /// The connection's own address, until it has been given its name.
    #[serde(skip)]
    pub address: String,
}

/// Each figure is per second.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Pace {
    pub commands: f64,
    /// As the server sees them: requests come in, and replies go out.
    pub bytes_in: f64,
    pub bytes_out: f64,
    /// There was no list before this one, so it is the mean since each connection was opened.
    #[serde(skip_serializing_if = "is_default")]
    pub is_lifetime: bool,
}

/// It is written as a row of numbers, since a list has many.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "Vec<u64>", into = "Vec<u64>")]
pub struct ListedConnection {
    /// The client's own; 0 on a Unix socket.
    pub port: u16,
    pub age_s: u64,
    pub idle_s: u64,
    /// As CLIENT KILL ID takes it; 0 in older recordings.
    pub id: u64,
    /// Its commands, on servers that count them.
    pub per_second: Option<u64>,
}

impl std::ops::Add for Pace {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            commands: self.commands + other.commands,
            bytes_in: self.bytes_in + other.bytes_in,
            bytes_out: self.bytes_out + other.bytes_out,
            is_lifetime: self.is_lifetime || other.is_lifetime,
        }
    }
}

impl ListedConnection {
    /// Both times are whole seconds.
    pub fn was_used_once(&self) -> bool {
        self.idle_s >= 2 && self.age_s.saturating_sub(self.idle_s) <= 1
    }
}

impl From<Vec<u64>> for ListedConnection {
    fn from(row: Vec<u64>) -> Self {
        let [port, age_s, idle_s, id] = [0, 1, 2, 3].map(|at| row.get(at).copied().unwrap_or(0));
        let port = port.try_into().unwrap_or(0);
        Self { port, age_s, idle_s, id, per_second: row.get(4).copied() }
    }
}

impl From<ListedConnection> for Vec<u64> {
    fn from(ListedConnection { port, age_s, idle_s, id, per_second }: ListedConnection) -> Self {
        [port.into(), age_s, idle_s, id].into_iter().chain(per_second).collect()
    }
}

impl ClientGroup {
    /// What tells one caller from another, as far as the server can.
    pub fn caller(&self) -> (&str, &str, &str) {
        (&self.host, &self.name, &self.library)
    }

    /// The host, with the client name and library if it gave any.
    pub fn label(&self) -> String {
        match format!("{} {}", self.name, self.library).trim() {
            "" => self.host.clone(),
            name => format!("{} ({name})", self.host),
        }
    }

    /// A paused server blocks other commands too, which is not the caller's doing.
    pub fn is_in_blocking_command(&self) -> bool {
        self.flags.contains('b')
            && BLOCKING_COMMANDS.iter().any(|name| self.last_command.starts_with(name))
    }

    /// It subscribes, or runs MONITOR.
    pub fn only_listens(&self) -> bool {
        self.flags.contains(['P', 'O'])
    }

    pub fn is_in_transaction(&self) -> bool {
        self.flags.contains(['x', 'd']) || self.is_watching || self.last_command == "watch"
    }

    pub fn has_only_greeted(&self) -> bool {
        self.last_command.split('|').next().is_some_and(|name| GREETINGS.contains(&name))
    }

    /// Whether it is a link between servers, for replication or for moving slots. Such a link
    /// buffers and waits by design, and must never be blamed or killed as a client.
    pub fn is_servers_own_link(&self) -> bool {
        // S and M are replication. Valkey moves slots over E and i, and Redis over g and o.
        let has_link_flag = self.flags.contains(['S', 'M', 'E', 'i', 'g', 'o']);
        // Older servers also give MONITOR the flag of a replica.
        (has_link_flag && !self.flags.contains('O')) || self.is_moving_slots()
    }

    pub fn is_moving_slots(&self) -> bool {
        self.flags.contains(['E', 'i', 'g', 'o']) || self.last_command == "cluster|syncslots"
    }
}
