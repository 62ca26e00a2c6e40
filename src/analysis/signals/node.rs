//! One node's present: its counters, their rates and its commands.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Serialize;

use super::lookup::Lookup;
use super::series;
use super::usage::{CommandRate, Usage};
use crate::analysis::history::node::{NodeHistory, Role};
use crate::analysis::history::{History, RECENT, WINDOW};
use crate::base::connect::address;
use crate::evidence::server_output::info::{self, Info};

/// With these a client takes data out, alone or after a read, so its reply is the only copy.
#[rustfmt::skip]
const TAKING: [&str; 17] = [
    "lpop", "rpop", "blpop", "brpop", "lmpop", "blmpop", "ltrim", "spop", "zpopmin", "zpopmax",
    "bzpopmin", "bzpopmax", "zmpop", "bzmpop", "zremrangebyscore", "zremrangebyrank", "getdel",
];

#[derive(Clone, Serialize, JsonSchema)]
pub struct Node {
    pub address: String,
    pub host: String,
    /// `primary` or `replica`.
    pub role: Option<Role>,
    /// `Redis`, `Valkey`, `KeyDB`, `Dragonfly`, `Garnet` or `Kvrocks`.
    pub product: Option<&'static str>,
    /// For the last three, the version of Redis that they say that they behave as.
    pub version: Option<String>,
    /// How many seconds the rates cover: about 5, and 0 before the second sample.
    pub seconds: f64,
    /// All of its commands together.
    pub all_commands: CommandRate,
    /// By command: `it.commands['cluster|nodes'].per_second`.
    pub commands: Lookup<CommandRate>,
    /// Any INFO field as last read, as a number if it is one; none if the node lacks it.
    pub info: Lookup<Option<Field>>,
    /// Any INFO number's change per second, without rediag's share. `errorstat_OOM` is its count.
    pub rate: Lookup<f64>,
    /// Any INFO number's whole change over the last minute, or over as much of it as was watched.
    pub change: Lookup<f64>,
    /// Any INFO counter's largest rise per second between two samples, in the last 5 seconds.
    pub peak: Lookup<f64>,
    /// For how many seconds any INFO counter has kept rising; 0 if it has stopped.
    pub lasted: Lookup<f64>,
    /// The few settings that rediag reads; none if CONFIG GET is denied.
    pub settings: Lookup<Option<Field>>,
    /// In all databases.
    pub keys: f64,
    pub keys_with_ttl: f64,
    /// It has run commands that remove what they return, in scripts too, or does not say.
    pub may_have_served_pops: bool,
    /// rediag's quickest round trip to it; none for evidence from files.
    pub fastest_round_trip_ms: Option<f64>,
    /// How much more memory it could take.
    pub room_bytes: Room,
    #[serde(skip)]
    pub usage: Arc<Usage>,
    /// The same without replication.
    #[serde(skip)]
    pub callers_usage: Arc<Usage>,
}

#[derive(Clone, Serialize, JsonSchema)]
pub struct Room {
    /// Before it evicts keys or refuses writes; none without maxmemory.
    pub below_maxmemory: Option<f64>,
    /// The host's RAM less this node's. Other processes and a container's limit may leave less.
    pub on_host: Option<f64>,
}

#[derive(Clone, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum Field {
    Whole(i64),
    Number(f64),
    Text(String),
}

#[derive(Serialize, JsonSchema)]
pub struct SilentNode {
    pub address: String,
    pub host: String,
    /// As last seen.
    pub role: Option<Role>,
    /// `busy`, `hanging`, `full`, `loading`, `unreachable`, `denied` or `not-redis`.
    pub state: String,
    pub detail: String,
    /// For how long it has been in that state.
    pub seconds: f64,
    /// Whether it answered earlier.
    pub has_answered: bool,
}

pub fn answering(history: &History) -> Vec<Node> {
    let signals = |(address, node): (&String, &NodeHistory)| {
        Some(Node::of(address, node, node.info.as_ref()?.value.clone(), history))
    };
    history.answering().filter_map(signals).collect()
}

/// A client's last command says nothing of the replies before it, so the whole node is judged.
pub fn may_have_served_pops(info: &Info) -> bool {
    let mut commands = info.fields_starting("cmdstat_").peekable();
    commands.peek().is_none()
        || commands.any(|(name, _)| TAKING.contains(&&name["cmdstat_".len()..]))
}

pub fn silent(history: &History) -> Vec<SilentNode> {
    let signals = |(address, node): (&String, &NodeHistory)| {
        Some(SilentNode {
            detail: node.failure.clone()?,
            address: address.clone(),
            host: address::host(address).to_owned(),
            role: node.role(),
            state: node.state.to_string(),
            seconds: history.now.seconds_since(node.state_since),
            has_answered: node.info.is_some(),
        })
    };
    history.nodes.iter().filter_map(signals).collect()
}

impl Node {
    fn of(address: &str, node: &NodeHistory, info: Arc<Info>, history: &History) -> Self {
        let usage = Arc::new(Usage::over(node.within(WINDOW, history.now)));
        let recent_count = node.within(RECENT, history.now).count();
        let recent: Arc<[_]> = node.intervals.iter().rev().take(recent_count).cloned().collect();
        let (for_peaks, for_runs) = (recent.clone(), recent.clone());
        let window_count = node.within(WINDOW, history.now).count();
        let (for_commands, for_rates, settings) =
            (usage.clone(), usage.clone(), node.settings.clone());
        Self {
            address: address.to_owned(),
            host: address::host(address).to_owned(),
            role: node.role(),
            product: info.make().map(|(product, _)| product),
            version: info.product().map(|(_, version)| version.to_owned()),
            seconds: usage.seconds,
            all_commands: usage.overall(),
            may_have_served_pops: may_have_served_pops(&info),
            keys: info.keyspace_total("keys"),
            keys_with_ttl: info.keyspace_total("expires"),
            fastest_round_trip_ms: node.fastest_round_trip_ms,
            room_bytes: Room::of(&info),
            commands: Lookup::new(move |name| for_commands.command(name)),
            info: Lookup::new(move |field| info.get(field).map(Field::of)),
            rate: Lookup::new(move |field| for_rates.rate(field)),
            change: Lookup::new(move |field| {
                recent.iter().fold(0.0, |sum, interval| sum + interval.change(field))
            }),
            peak: Lookup::new(move |field| {
                series::peak(for_peaks[..window_count].iter().map(Arc::as_ref), field)
            }),
            lasted: Lookup::new(move |field| {
                series::seconds_rising(for_runs.iter().map(Arc::as_ref), field)
            }),
            settings: Lookup::new(move |name| Some(Field::of(settings.as_ref()?.get(name)?))),
            callers_usage: Arc::new(usage.callers_part(node.role() == Some(Role::Replica))),
            usage,
        }
    }
}

impl Room {
    fn of(info: &Info) -> Self {
        let host = info.number("total_system_memory").filter(|&bytes| bytes > 0.0);
        let own = info.number("used_memory_rss");
        Self {
            below_maxmemory: info.headroom(),
            on_host: host.zip(own).map(|(host, own)| (host - own).max(0.0)),
        }
    }
}

impl Field {
    fn of(value: &str) -> Self {
        let number =
            value.parse().map(Self::Whole).ok().or_else(|| info::number(value).map(Self::Number));
        number.unwrap_or_else(|| Self::Text(value.to_owned()))
    }
}
