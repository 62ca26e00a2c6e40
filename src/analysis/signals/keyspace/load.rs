//! The calls, bytes and memory that keys cost each node, beside those of the other shards.

use schemars::JsonSchema;
use serde::Serialize;

use super::median;
use crate::analysis::history::History;
use crate::analysis::history::node::Role;
use crate::analysis::signals::node::Node;
use crate::analysis::signals::ratio;
use crate::evidence::server::DeploymentKind;
use crate::evidence::server_output::info::Info;

/// The first [`VALUE_READS`] of them are how a cache is read.
#[rustfmt::skip]
pub const READS: [&str; 26] = [
    "get", "mget", "getex", "hget", "hmget", "hgetall",
    "exists", "ttl", "hexists", "hvals", "hkeys", "lrange", "lindex", "smembers", "sismember",
    "zrange", "zrevrange", "zrangebyscore", "zrevrangebyscore", "zscore", "xrange", "xread",
    "xreadgroup", "dump", "json.get", "getrange",
];
pub const VALUE_READS: usize = 6;
/// Their replies, or the messages that they cause, can be large without any key being so.
#[rustfmt::skip]
pub const BULKY: [&str; 13] = [
    "keys", "scan", "publish", "spublish", "command", "command|docs", "cluster", "cluster|nodes",
    "cluster|slots", "cluster|shards", "client|list", "eval", "script|load",
];
#[rustfmt::skip]
const KEYLESS: [&str; 16] = [
    "ping", "info", "auth", "hello", "select", "client", "cluster", "command", "config", "keys",
    "scan", "publish", "spublish", "multi", "exec", "replconf",
];

#[derive(Clone, Serialize, JsonSchema)]
pub struct Load {
    pub address: String,
    /// Commands on keys. On a replica only reads, since its writes are its primary's.
    pub calls_per_second: f64,
    /// Its commonest command on keys.
    pub command: Option<String>,
    /// To and from clients, whichever is more.
    pub bytes_per_second: f64,
    pub bytes_per_call: f64,
    /// KEYS, Pub/Sub, MONITOR or the like may be what the bytes are for.
    pub has_other_bulk: bool,
    /// Of one core.
    pub cpu_share: f64,
    pub dataset_bytes: f64,
    pub keys: f64,
    /// The medians of the cluster's other nodes of its role; none if there are no others.
    pub peers: Option<Peers>,
    #[serde(skip)]
    role: Option<Role>,
}

#[derive(Clone, Serialize, JsonSchema)]
pub struct Peers {
    pub calls_per_second: f64,
    pub bytes_per_second: f64,
    pub bytes_per_call: f64,
    pub dataset_bytes: f64,
    pub keys: f64,
}

pub fn of(history: &History, nodes: &[Node]) -> Vec<Load> {
    let mut loads: Vec<Load> = nodes.iter().filter_map(|node| of_node(node, history)).collect();
    if history.kind != DeploymentKind::Cluster {
        return loads;
    }
    // In a large cluster a few dozen peers give the median as well as all of them do.
    let peers_of = |load: &Load| {
        let others = loads.iter().filter(|it| it.role == load.role && it.address != load.address);
        let usual = |figure: fn(&Load) -> f64| {
            median(others.clone().take(32).map(|it| -figure(it))).map(f64::abs)
        };
        Some(Peers {
            calls_per_second: usual(|it| it.calls_per_second)?,
            bytes_per_second: usual(|it| it.bytes_per_second)?,
            bytes_per_call: usual(|it| it.bytes_per_call)?,
            dataset_bytes: usual(|it| it.dataset_bytes)?,
            keys: usual(|it| it.keys)?,
        })
    };
    let peers: Vec<_> = loads.iter().map(peers_of).collect();
    loads.iter_mut().zip(peers).for_each(|(load, peers)| load.peers = peers);
    loads
}

/// The server's count of its output includes what it sends to its replicas.
pub fn bytes_to_clients(counter: impl Fn(&str) -> f64, info: &Info) -> f64 {
    let replicated = match info.get("total_net_repl_output_bytes") {
        Some(_) => counter("total_net_repl_output_bytes"),
        None => counter("master_repl_offset") * info.number("connected_slaves").unwrap_or(0.0),
    };
    (counter("total_net_output_bytes") - replicated).max(0.0)
}

fn of_node(node: &Node, history: &History) -> Option<Load> {
    let past = history.nodes.get(&node.address)?;
    let (info, usage) = (&past.info.as_ref()?.value, &node.usage);
    let is_replica = node.role == Some(Role::Replica);
    let is_on_keys = |name: &str| match is_replica {
        true => READS.contains(&name),
        false => !name.contains('|') && !KEYLESS.contains(&name),
    };
    let on_keys: Vec<_> = usage.commands().filter(|rate| is_on_keys(&rate.name)).collect();
    let calls_per_second = on_keys.iter().fold(0.0, |sum, rate| sum + rate.per_second);
    let commonest = on_keys.into_iter().max_by(|a, b| a.per_second.total_cmp(&b.per_second));
    let input = if is_replica { 0.0 } else { usage.rate("total_net_input_bytes") };
    let bytes_per_second = bytes_to_clients(|field| usage.rate(field), info).max(input);
    let mut clients = past.client_lists.back().into_iter().flat_map(|list| list.value.iter());
    Some(Load {
        address: node.address.clone(),
        calls_per_second,
        command: commonest.map(|rate| rate.name),
        bytes_per_second,
        bytes_per_call: ratio(bytes_per_second, calls_per_second),
        has_other_bulk: usage.calls(&["keys"]) > 0.0
            || usage.calls(&BULKY) > calls_per_second / 10.0
            || clients.any(|group| group.flags.contains('O')),
        cpu_share: usage.rate("used_cpu_user") + usage.rate("used_cpu_sys"),
        dataset_bytes: info.number("used_memory_dataset").unwrap_or(0.0),
        keys: node.keys,
        peers: None,
        role: node.role,
    })
}
