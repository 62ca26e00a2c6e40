//! What the servers answered.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use super::clients::{ClientGroup, ListedConnection};
use super::is_default;
use crate::base::clock::Timestamp;

/// Calls by command, named as in `INFO commandstats`: `get`, `cluster|nodes`.
pub type CallCounts = BTreeMap<String, u64>;

/// The only settings that are asked for. Others, or a pattern, could return a password.
pub const SETTINGS: &[&str] = &[
    "maxclients",
    "timeout",
    "slowlog-log-slower-than",
    "latency-monitor-threshold",
    "client-output-buffer-limit",
    "save",
    "appendfsync",
    "no-appendfsync-on-rewrite",
    "stop-writes-on-bgsave-error",
    "min-replicas-to-write",
    "activedefrag",
    "cluster-require-full-coverage",
    "maxmemory-clients",
    "lazyfree-lazy-eviction",
    "lazyfree-lazy-expire",
    "lazyfree-lazy-user-del",
    "repl-timeout",
];

/// Settings that INFO reports too, with underscores for hyphens, so that they need no CONFIG GET.
pub const SETTINGS_IN_INFO: &[&str] =
    &["maxmemory", "maxmemory-policy", "maxclients", "repl-backlog-size"];

/// Part of the reason why a crowded node has not yet been asked for its clients.
pub const LIST_PUT_OFF: &str = "so it is first asked for after";

/// The nodes being watched. A node that is no longer listed has left the deployment.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Deployment {
    pub kind: DeploymentKind,
    pub nodes: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum DeploymentKind {
    #[default]
    Unknown,
    Standalone,
    Cluster,
    Sentinel,
}

/// One round of questions to one node. Most rounds ask only for INFO.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct NodeSample {
    pub address: String,
    #[serde(skip_serializing_if = "is_default")]
    pub failure: Option<Failure>,
    #[serde(skip_serializing_if = "is_default")]
    pub round_trip_us: Option<u64>,
    /// How long rediag itself was held up during the round trip, which is not the node's fault.
    #[serde(skip_serializing_if = "is_default")]
    pub own_delay_us: u64,
    /// The slowest of the PINGs since the last sample, if any were sent and one was late.
    #[serde(skip_serializing_if = "is_default")]
    pub late_ping: Option<LatePing>,
    /// The text of INFO.
    #[serde(skip_serializing_if = "is_default")]
    pub info: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub cluster: Option<Vec<ClusterNode>>,
    #[serde(skip_serializing_if = "is_default")]
    pub clients: Option<Vec<ClientGroup>>,
    /// Entries that no earlier sample had.
    #[serde(skip_serializing_if = "is_default")]
    pub slow_log: Option<Vec<SlowEntry>>,
    #[serde(skip_serializing_if = "is_default")]
    pub latency_events: Option<Vec<LatencyEvent>>,
    #[serde(skip_serializing_if = "is_default")]
    pub settings: Option<BTreeMap<String, String>>,
    /// Questions that go unanswered on this node, with the reason.
    #[serde(skip_serializing_if = "is_default")]
    pub unanswered: BTreeMap<Question, String>,
    /// rediag's own share of the counters in `info`.
    #[serde(skip_serializing_if = "is_default")]
    pub own: OwnTraffic,
    /// It comes from a paste that lacks a part, so what is absent from it proves nothing.
    #[serde(skip_serializing_if = "is_default")]
    pub is_cut: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub route: Option<Route>,
    /// Why the node is being asked less than usual.
    #[serde(skip_serializing_if = "is_default")]
    pub short_of: Option<Shortage>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
pub enum Shortage {
    #[strum(to_string = "memory")]
    Memory,
    #[strum(to_string = "CPU")]
    Cpu,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct LatePing {
    pub answered_at: Timestamp,
    /// Without any time in which rediag itself was held up.
    pub waited_us: u64,
}

/// What it takes to reach a node from where rediag ran, beyond the node's own address.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Route {
    /// The near end of a tunnel, or what `--map` gave.
    pub address: Option<String>,
    pub user: Option<String>,
    /// A password is needed, and redis-cli will not find it in the environment.
    pub asks_for_password: bool,
    /// None without TLS.
    pub tls: Option<Vec<TlsOption>>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TlsOption {
    /// As redis-cli calls it: `cacert`, `sni`.
    pub kind: String,
    /// Of the file or the server.
    pub name: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Question {
    Info,
    Cluster,
    Clients,
    SlowLog,
    Latency,
    Settings,
}

impl Question {
    /// The command as a user would type it, and as an ACL rule names it.
    pub fn command_and_permission(self) -> (&'static str, &'static str) {
        match self {
            Self::Info => ("INFO", "info"),
            Self::Cluster => ("CLUSTER NODES", "cluster|nodes"),
            Self::Clients => ("CLIENT LIST", "client|list"),
            Self::SlowLog => ("SLOWLOG GET", "slowlog|get"),
            Self::Latency => ("LATENCY LATEST", "latency|latest"),
            Self::Settings => ("CONFIG GET", "config|get"),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    pub state: NodeState,
    /// The cause and what to do about it, in a sentence.
    pub detail: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum NodeState {
    /// Known to exist, and not yet heard from.
    #[default]
    Connecting,
    Ok,
    Loading,
    /// A script has passed the busy threshold.
    Busy,
    /// Connected, and not answering.
    Hanging,
    /// At maxclients.
    Full,
    Unreachable,
    /// The password or the user's permissions were refused.
    Denied,
    NotRedis,
}

/// Totals since rediag started.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct OwnTraffic {
    pub calls: CallCounts,
    /// Commands that the node answered with an error.
    #[serde(skip_serializing_if = "is_default")]
    pub refused: CallCounts,
    /// rediag's share of other INFO counters, by field: `keyspace_hits`, `errorstat_NOPERM`.
    pub counters: BTreeMap<String, u64>,
}

/// A line of CLUSTER NODES.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ClusterNode {
    /// The first characters of the node's id.
    pub id: String,
    /// Empty for a node whose address is not known.
    pub address: String,
    pub flags: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub primary_id: Option<String>,
    pub connected: bool,
    /// Of a node that is doubted: when the ping that it has not answered was sent, by the clock of
    /// the node whose view this is.
    #[serde(skip_serializing_if = "is_default")]
    pub unanswered_since_ms: Option<i64>,
    #[serde(skip_serializing_if = "is_default")]
    pub slots: Vec<(u16, u16)>,
    /// Slots that are migrating or importing.
    #[serde(skip_serializing_if = "is_default")]
    pub open_slots: Vec<u16>,
}

impl ClusterNode {
    pub fn has_flag(&self, flag: &str) -> bool {
        self.flags.iter().any(|own| own == flag)
    }

    pub fn slot_count(&self) -> usize {
        let lengths = self.slots.iter().map(|&(first, last)| (first..=last).len());
        lengths.sum()
    }
}

/// A slow-log entry without its values.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SlowEntry {
    pub id: u64,
    /// By the server's clock.
    pub epoch_s: i64,
    pub duration_us: u64,
    pub command: String,
    pub key: Option<String>,
    pub arguments: u64,
    pub client_host: String,
    pub client_name: String,
}

/// A line of LATENCY LATEST.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct LatencyEvent {
    pub event: String,
    pub epoch_s: i64,
    pub latest_ms: u64,
    pub worst_ms: u64,
}
