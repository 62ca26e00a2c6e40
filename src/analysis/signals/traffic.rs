//! How the applications' commands arrive: over how many connections, and how many at a time.

use schemars::JsonSchema;
use serde::Serialize;

use super::node::Node;
use super::usage::Usage;
use super::{ratio, series};
use crate::analysis::history::{History, WINDOW};
use crate::base::text::command_name;

/// What a client sends on connecting or leaving, and what replicas send. None of it is work.
const GREETINGS: [&str; 10] =
    ["auth", "client", "hello", "info", "ping", "quit", "readonly", "replconf", "reset", "select"];

#[derive(Serialize, JsonSchema)]
pub struct Traffic {
    /// Commands on the primaries, without greetings such as AUTH, SELECT and PING.
    pub per_second: f64,
    /// The commonest of them, as typed.
    pub command: String,
    /// Near 1 when nothing is pipelined.
    pub commands_per_read: f64,
    /// The nodes that serve any, or that accept connections.
    pub nodes: Vec<TrafficOnNode>,
}

#[derive(Serialize, JsonSchema)]
pub struct TrafficOnNode {
    pub address: String,
    /// The callers' commands, without greetings.
    pub work_per_second: f64,
    /// Commands of every kind.
    pub commands_per_second: f64,
    /// New connections that did not add to the number that are open.
    pub closed_per_second: f64,
    /// For how long new connections have kept coming.
    pub connecting_seconds: f64,
    /// The share of a core that the node uses, for everything.
    pub cpu_share: f64,
    /// rediag's own; none for evidence from files.
    pub fastest_round_trip_ms: Option<f64>,
}

pub fn of(history: &History, nodes: &[Node], on_primaries: &Usage) -> Traffic {
    let commonest = work(on_primaries).max_by(|left, right| left.1.total_cmp(&right.1));
    let on_nodes = nodes.iter().map(|node| on_node(history, node));
    Traffic {
        per_second: work(on_primaries).map(|(_, calls)| calls).sum(),
        command: commonest.map(|(name, _)| command_name(name)).unwrap_or_default(),
        commands_per_read: ratio(
            on_primaries.rate("total_commands_processed"),
            on_primaries.rate("total_reads_processed"),
        ),
        nodes: on_nodes.filter(|it| it.work_per_second + it.closed_per_second > 0.0).collect(),
    }
}

fn work(usage: &Usage) -> impl Iterator<Item = (&str, f64)> {
    let is_greeting = |name: &str| GREETINGS.contains(&name.split('|').next().unwrap_or(name));
    usage.calls_by_name().filter(move |(name, _)| !is_greeting(name))
}

fn on_node(history: &History, node: &Node) -> TrafficOnNode {
    const RECEIVED: &str = "total_connections_received";
    let past = &history.nodes[&node.address];
    let kept = node.usage.rate("connected_clients").max(0.0);
    TrafficOnNode {
        address: node.address.clone(),
        work_per_second: work(&node.callers_usage).map(|(_, calls)| calls).sum(),
        commands_per_second: node.callers_usage.calls_by_name().map(|(_, calls)| calls).sum(),
        closed_per_second: (node.usage.rate(RECEIVED) - kept).max(0.0),
        connecting_seconds: series::seconds_rising(past.within(WINDOW, history.now), RECEIVED),
        cpu_share: node.usage.rate("used_cpu_user") + node.usage.rate("used_cpu_sys"),
        fastest_round_trip_ms: past.fastest_round_trip_ms,
    }
}
