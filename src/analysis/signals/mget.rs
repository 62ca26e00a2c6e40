//! How many keys an MGET carries, worked out from the servers' counters, and how the nodes that
//! serve the MGETs are faring.

use itertools::Itertools;
use schemars::JsonSchema;
use serde::Serialize;

use super::node::Node;
use super::ratio;
use super::usage::{CommandRate, Usage};
use crate::analysis::history::History;
use crate::analysis::history::node::Role;
use crate::base::text::command_name;
use crate::evidence::server::DeploymentKind;

/// Each call counts as one keyspace hit or miss. Plain writes count as neither.
const ONE_KEY_READS: &str = "get getex getdel getset getrange substr strlen getbit bitcount bitpos \
    bitfield_ro ttl pttl expiretime pexpiretime type dump hget hmget hgetall hkeys hvals hlen \
    hexists hstrlen hrandfield hscan lrange lindex llen lpos smembers sismember smismember scard \
    srandmember sscan zscore zmscore zcard zcount zlexcount zrank zrevrank zrange zrevrange \
    zrangebyscore zrevrangebyscore zrangebylex zrevrangebylex zrandmember zscan xrange xrevrange \
    xlen geopos geodist geohash geosearch georadius_ro georadiusbymember_ro";
/// Each call counts at least once, and the counters do not say how often.
const MANY_KEY_READS: &str =
    "exists touch pfcount sinter sunion sdiff sintercard zinter zunion zdiff xread sort_ro";
/// A cluster refuses these when their keys are in different slots.
const MANY_KEY_WRITES: &str = "mset msetnx del unlink rename renamenx copy smove lmove rpoplpush \
    blpop brpop sinterstore sunionstore zinterstore zunionstore eval evalsha fcall exec";

#[derive(Serialize, JsonSchema)]
pub struct Mget {
    /// Whether keys live in slots here; none if no server says.
    pub is_cluster: Option<bool>,
    /// On all nodes, replicas included.
    pub per_second: f64,
    /// The nodes that serve any, busiest first.
    pub nodes: Vec<MgetOnNode>,
    /// CROSSSLOT errors, for any command.
    pub refused_per_second: f64,
    /// The many-key commands that are being refused, as typed, commonest first.
    pub refused_commands: Vec<String>,
    /// The nodes that answer CROSSSLOT.
    pub refusing_nodes: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct MgetOnNode {
    pub address: String,
    pub role: Option<Role>,
    pub per_second: f64,
    /// Key lookups that no other command accounts for. The true number is this or less.
    pub keys_per_second: f64,
    /// At most this many on average.
    pub keys_per_call: f64,
    /// Calls of other commands that can read many keys, and so may have raised `keys_per_call`.
    pub other_batches_per_second: f64,
    /// Commands for each read from a socket: 1 if callers wait for each reply, more if they
    /// pipeline. None before Redis 6.
    pub commands_per_read: Option<f64>,
    /// The share of one core that the server uses; none if it does not say.
    pub cpu_share: Option<f64>,
    /// The median of rediag's own round trips; none for evidence from files.
    pub round_trip_ms: Option<f64>,
    /// The command with the longest mean time.
    pub slowest_command: CommandRate,
    /// All that the node sends, for each key that it looks up.
    pub bytes_per_key: f64,
    /// Its key lookups as a multiple of the mean of the other nodes in its role; 1 if it is alone.
    pub load_against_peers: f64,
}

pub fn of(history: &History, nodes: &[Node], on_all_nodes: &Usage) -> Mget {
    let serving = nodes.iter().filter(|node| node.usage.calls(&["mget"]) > 0.0);
    let serving = serving.map(|node| on_node(history, node, nodes));
    let refusing = nodes.iter().filter(|node| node.usage.rate("errorstat_CROSSSLOT") > 0.0);
    let many_key = ["mget", MANY_KEY_READS, MANY_KEY_WRITES].into_iter().flat_map(names);
    let refused = many_key.map(|name| on_all_nodes.command(name));
    Mget {
        is_cluster: is_cluster(history),
        per_second: on_all_nodes.calls(&["mget"]),
        nodes: serving
            .sorted_by(|one, other| other.per_second.total_cmp(&one.per_second))
            .collect(),
        refused_per_second: on_all_nodes.rate("errorstat_CROSSSLOT"),
        refused_commands: refused
            .filter(|rate| rate.rejected_per_second > 0.0)
            .sorted_by(|one, other| other.rejected_per_second.total_cmp(&one.rejected_per_second))
            .map(|rate| command_name(&rate.name))
            .collect(),
        refusing_nodes: refusing.map(|node| node.address.clone()).collect(),
    }
}

fn is_cluster(history: &History) -> Option<bool> {
    if history.kind != DeploymentKind::Unknown {
        return Some(history.kind == DeploymentKind::Cluster);
    }
    let infos = history.nodes.values().filter_map(|node| Some(&node.info.as_ref()?.value));
    let modes = infos.filter_map(|info| info.get("server_mode").or(info.get("redis_mode")));
    modes.map(|mode| mode == "cluster").max()
}

fn on_node(history: &History, node: &Node, all: &[Node]) -> MgetOnNode {
    let usage = &node.usage;
    let calls = |list| usage.calls(&names(list).collect_vec());
    let per_second = calls("mget");
    let keys_per_second =
        (lookups(usage) - calls(ONE_KEY_READS) - calls(MANY_KEY_READS)).max(per_second);
    let positive = |rate: f64| Some(rate).filter(|rate| *rate > 0.0);
    let peers = all.iter().filter(|peer| peer.role == node.role && peer.address != node.address);
    let peers = peers.map(|peer| lookups(&peer.usage)).collect_vec();
    let peers_mean = ratio(peers.iter().sum(), peers.len() as f64);
    MgetOnNode {
        address: node.address.clone(),
        role: node.role,
        per_second,
        keys_per_second,
        keys_per_call: ratio(keys_per_second, per_second),
        other_batches_per_second: calls(MANY_KEY_READS),
        commands_per_read: positive(usage.rate("total_reads_processed"))
            .map(|reads| node.all_commands.per_second / reads),
        cpu_share: positive(usage.rate("used_cpu_sys") + usage.rate("used_cpu_user")),
        round_trip_ms: history.nodes[&node.address].usual_round_trip_ms(history.now),
        slowest_command: usage
            .commands()
            .max_by(|one, other| one.mean_ms.total_cmp(&other.mean_ms))
            .unwrap_or_default(),
        bytes_per_key: ratio(usage.rate("total_net_output_bytes"), lookups(usage)),
        load_against_peers: positive(peers_mean).map_or(1.0, |mean| lookups(usage) / mean),
    }
}

fn lookups(usage: &Usage) -> f64 {
    usage.rate("keyspace_hits") + usage.rate("keyspace_misses")
}

fn names(list: &str) -> impl Iterator<Item = &str> {
    list.split_whitespace()
}
