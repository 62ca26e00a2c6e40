//! Signals: what the evidence amounts to, as numbers. They do no I/O and make no judgement.
//!
//! Playbooks see [`Signals`] by its field names, and `rediag playbooks signals` prints its doc
//! comments, so both are part of the playbook format. To add a signal, add a file and a field.

pub mod batches;
pub mod clients;
pub mod cluster;
pub mod command_line;
pub mod connections;
pub mod errors;
pub mod event_loops;
pub mod held_writes;
pub mod holdups;
pub mod keyspace;
pub mod libraries;
pub mod lifetime;
pub mod logs;
pub mod lookup;
pub mod mget;
pub mod node;
pub mod outliers;
pub mod past;
pub mod pools;
pub mod processes;
pub mod replication;
pub mod series;
pub mod server_log;
pub mod slow;
pub mod sockets;
pub mod stalls;
pub mod starvation;
pub mod topology;
pub mod totals;
pub mod traffic;
pub mod usage;

use schemars::JsonSchema;
use serde::Serialize;

use crate::analysis::history::History;

#[derive(Serialize, JsonSchema)]
pub struct Signals {
    /// The nodes that answered their last sample.
    pub nodes: Vec<node::Node>,
    /// The nodes that did not.
    pub silent_nodes: Vec<node::SilentNode>,
    /// The deployment as a whole.
    pub total: totals::Totals,
    /// Clients' questions about the cluster's layout.
    pub topology: topology::Topology,
    /// How many keys each MGET carries, and whether batches are refused.
    pub mget: mget::Mget,
    /// The commands that take the nodes' time, and the slow log.
    pub slow: slow::Slow,
    /// The nodes that kept rediag waiting for no reason that their commands explain, worst first.
    pub stalls: Vec<stalls::Stalled>,
    /// The nodes that answer reads, apply no writes, and keep their writers waiting.
    pub held_writes: Vec<held_writes::HeldWrites>,
    /// How commands and connections arrive.
    pub traffic: traffic::Traffic,
    /// The error replies of each node, by code, the commonest first.
    pub errors: Vec<errors::ErrorReplies>,
    /// Who is connected, from CLIENT LIST.
    pub clients: clients::Clients,
    /// How each caller uses its connections, from CLIENT LIST.
    pub connections: connections::Connections,
    /// What the kernel shows of each watched process's talk with the servers.
    pub sockets: Vec<sockets::Sockets>,
    /// What the nodes of a cluster say of each other and of the slots.
    pub cluster: cluster::Cluster,
    /// The links between primaries and their replicas.
    pub replication: replication::Replication,
    /// The applications that were seen to read many keys at a time, the clearest case first.
    pub batches: Vec<batches::Batches>,
    /// Each application's event loops, and the replies that it leaves unread.
    pub event_loops: Vec<event_loops::EventLoops>,
    /// How much applications are throttled, stopped or paused for garbage collection.
    pub starvation: starvation::Starvation,
    /// What is stored, how it is used, and what samples of it show.
    pub keyspace: keyspace::Keyspace,
    /// The watched processes.
    pub processes: Vec<processes::Process>,
    /// With `scope = "process"`, the one that is being judged; otherwise none.
    pub process: Option<processes::Process>,
    /// The client libraries that agents found.
    pub libraries: libraries::Libraries,
    /// Applications' connection pools, their waiters and their holders.
    pub pools: pools::Pools,
    /// The errors in applications' logs, by kind.
    pub log_errors: Vec<logs::LoggedErrors>,
    /// The events in servers' and Sentinels' own logs, the latest first.
    pub server_log: Vec<server_log::LoggedEvents>,
    /// Totals since their start, for nodes of which files give only one INFO.
    pub lifetime: lifetime::Lifetime,
    /// What the nodes remember of the day before the watch.
    pub past: past::Past,
    /// By node address, how redis-cli reaches it. The `cli` filter reads this.
    pub command_line: lookup::Lookup<command_line::CommandLine>,
}

impl Signals {
    pub fn of(history: &History) -> Self {
        let nodes = node::answering(history);
        let total = totals::of(history, &nodes);
        let cluster = cluster::of(history, &total.on_all_nodes);
        let log_errors = logs::of(history);
        Self {
            silent_nodes: node::silent(history),
            topology: topology::of(history, &nodes, &total.on_all_nodes, &total.on_primaries),
            mget: mget::of(history, &nodes, &total.on_all_nodes),
            slow: slow::of(history, &nodes),
            stalls: stalls::of(history),
            held_writes: held_writes::of(history),
            traffic: traffic::of(history, &nodes, &total.on_primaries),
            errors: errors::of(history, &nodes),
            clients: clients::of(history),
            connections: connections::of(history),
            sockets: sockets::of(history),
            replication: replication::of(history, &cluster.trusted),
            cluster,
            batches: batches::of(history),
            event_loops: event_loops::of(history),
            starvation: starvation::of(history),
            keyspace: keyspace::of(history, &nodes),
            processes: processes::of(history),
            process: None,
            libraries: libraries::of(history.processes.values().filter(|it| it.lost.is_none())),
            pools: pools::of(history),
            server_log: server_log::of(history, &log_errors),
            log_errors,
            lifetime: lifetime::of(history),
            past: past::of(history),
            command_line: command_line::of(history),
            total,
            nodes,
        }
    }
}

/// Zero where there is nothing to divide by.
pub fn ratio(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { part / whole } else { 0.0 }
}
