//! How often clients ask for the cluster's layout, what that follows, and who asks.

use std::collections::BTreeMap;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::Serialize;

use super::node::Node;
use super::usage::Usage;
use super::{ratio, series};
use crate::analysis::history::History;
use crate::analysis::history::interval::Interval;
use crate::analysis::history::node::Role;
use crate::base::text::command_name;

/// Before 7.0 all CLUSTER subcommands are counted as `cluster`.
pub const LOOKUPS: [&str; 7] = [
    "cluster|nodes",
    "cluster|slots",
    "cluster|shards",
    "cluster",
    "command",
    "command|info",
    "command|docs",
];
/// Spring Data Redis on Jedis has looked up the topology before each of these.
const KNOWN_TRIGGERS: [&str; 4] = ["psetex", "pttl", "dump", "restore"];
/// These come with a lookup, on a new connection, and do not cause it.
const COMPANIONS: [&str; 7] = ["info", "ping", "auth", "hello", "client", "replconf", "readonly"];
const ROUNDS_COMPARED: usize = 30;
const MOST_SUSPECTS: usize = 12;

#[derive(Serialize, JsonSchema)]
pub struct Topology {
    /// The commonest lookup, as typed: `CLUSTER NODES`, `CLUSTER SLOTS`, `COMMAND`.
    pub command: String,
    /// Lookups of every kind, on all nodes.
    pub per_second: f64,
    /// Lookups as a share of all commands.
    pub share_of_calls: f64,
    /// The nodes that serve any, busiest first.
    pub nodes: Vec<LookupsOnNode>,
    /// The commands that the lookups might follow, known triggers first and then by `mismatch`.
    pub suspects: Vec<Suspect>,
    /// Near 1 when each lookup comes on a connection of its own.
    pub connections_per_lookup: f64,
    /// The clients of the nodes that serve most lookups, those caught in the act first.
    pub senders: Vec<Sender>,
}

#[derive(Serialize, JsonSchema)]
pub struct LookupsOnNode {
    pub address: String,
    pub role: Option<Role>,
    pub per_second: f64,
    /// Its share of all lookups.
    pub share: f64,
    /// The share of its wall time that they take.
    pub time_share: f64,
    pub mean_ms: f64,
    pub bytes_out_per_second: f64,
    /// The calls of the known triggers that it serves itself.
    pub triggers_per_second: f64,
}

#[derive(Serialize, JsonSchema)]
pub struct Suspect {
    /// As typed: `PSETEX`, or `PSETEX and PTTL` for the known triggers together.
    pub command: String,
    /// Whether a client library is known to look up the topology for it.
    pub is_known_trigger: bool,
    /// On all primaries.
    pub per_second: f64,
    pub lookups_per_call: f64,
    /// How far it is from one lookup per call, as a factor from 1 up.
    pub mismatch: f64,
    /// Of the two rates, second by second, from -1 to 1; 0 if it cannot be worked out.
    pub correlation: f64,
    /// How many seconds were compared.
    pub points: usize,
    /// How much the less steady of the two rates varied, from 0 to 1.
    pub swing: f64,
}

#[derive(Default, Serialize, JsonSchema)]
pub struct Sender {
    pub host: String,
    /// The client name and library that it gave, if any.
    pub label: String,
    pub connections: u64,
    /// Whether CLIENT LIST showed a lookup as one of its connections' last command.
    pub is_caught: bool,
}

pub fn of(
    history: &History,
    nodes: &[Node],
    on_all_nodes: &Usage,
    on_primaries: &Usage,
) -> Topology {
    let per_second = on_all_nodes.calls(&LOOKUPS);
    let by_rate = |left: &&str, right: &&str| {
        on_all_nodes.calls(&[left]).total_cmp(&on_all_nodes.calls(&[right]))
    };
    let commonest = LOOKUPS.into_iter().rev().max_by(by_rate).unwrap_or_default();
    let serving =
        nodes.iter().map(|node| on_node(node, per_second)).filter(|node| node.per_second > 0.0);
    let serving =
        serving.sorted_by(|left, right| right.per_second.total_cmp(&left.per_second)).collect_vec();
    Topology {
        command: command_name(commonest),
        per_second,
        share_of_calls: ratio(per_second, on_all_nodes.overall().per_second),
        suspects: if per_second >= 1.0 {
            suspects(history, on_primaries, per_second)
        } else {
            Vec::new()
        },
        connections_per_lookup: ratio(on_all_nodes.rate("total_connections_received"), per_second),
        senders: senders(history, &serving),
        nodes: serving,
    }
}

fn on_node(node: &Node, everywhere: f64) -> LookupsOnNode {
    let per_second = node.usage.calls(&LOOKUPS);
    let time_share: f64 = LOOKUPS.iter().map(|name| node.usage.command(name).time_share).sum();
    LookupsOnNode {
        address: node.address.clone(),
        role: node.role,
        per_second,
        share: ratio(per_second, everywhere),
        time_share,
        mean_ms: ratio(time_share * 1000.0, per_second),
        bytes_out_per_second: node.usage.rate("total_net_output_bytes"),
        triggers_per_second: node.usage.calls(&KNOWN_TRIGGERS),
    }
}

fn suspects(history: &History, on_primaries: &Usage, lookups_per_second: f64) -> Vec<Suspect> {
    let all_nodes = || history.answering().map(|(_, node)| node);
    let primaries = all_nodes().filter(|node| node.role() != Some(Role::Replica));
    let lookups = series::of(history, all_nodes(), ROUNDS_COMPARED, calls_of(&LOOKUPS));

    let served = on_primaries.commands().filter(|rate| rate.per_second > 0.0);
    let served = served.map(|rate| rate.name).collect_vec();
    let mut candidates = possible_triggers(&served, on_primaries);
    candidates.sort_by(|left, right| {
        let [left_off, right_off] =
            [left, right].map(|it| mismatch(lookups_per_second, on_primaries.calls(it)));
        is_known_trigger(right).cmp(&is_known_trigger(left)).then(left_off.total_cmp(&right_off))
    });

    candidates.truncate(MOST_SUSPECTS);
    let measures = candidates.iter().map(|commands| calls_of(commands)).collect_vec();
    let over_time = series::of_each(history, primaries, ROUNDS_COMPARED, &measures);

    let mut suspects = Vec::new();
    for (commands, calls) in candidates.iter().zip(over_time) {
        let per_second = on_primaries.calls(commands);
        let (correlation, points) = series::correlation(&lookups, &calls);
        suspects.push(Suspect {
            command: commands.iter().map(|name| command_name(name)).join(" and "),
            is_known_trigger: is_known_trigger(commands),
            per_second,
            lookups_per_call: ratio(lookups_per_second, per_second),
            mismatch: mismatch(lookups_per_second, per_second),
            correlation: correlation.unwrap_or(0.0),
            points,
            swing: series::swing(&lookups).max(series::swing(&calls)),
        });
    }
    suspects
}

/// Each command by itself, and the known triggers together.
fn possible_triggers<'a>(served: &'a [String], on_primaries: &Usage) -> Vec<Vec<&'a str>> {
    let mut candidates = Vec::new();
    for name in served {
        let family = name.split('|').next().unwrap_or_default();
        if !LOOKUPS.contains(&family) && !COMPANIONS.contains(&family) {
            candidates.push(vec![name.as_str()]);
        }
    }
    // Only those that matter by themselves, or a stray PTTL would be named beside PSETEX.
    let least = 0.1 * on_primaries.calls(&KNOWN_TRIGGERS);
    let mut together = KNOWN_TRIGGERS.to_vec();
    together.retain(|name| on_primaries.calls(&[name]) >= least);
    if together.len() > 1 && on_primaries.calls(&together) > 0.0 {
        candidates.push(together);
    }
    candidates
}

fn is_known_trigger(commands: &[&str]) -> bool {
    KNOWN_TRIGGERS.contains(&commands[0])
}

/// The larger of the two rates, divided by the smaller.
fn mismatch(lookups_per_second: f64, calls_per_second: f64) -> f64 {
    (lookups_per_second / calls_per_second).ln().abs().exp()
}

fn calls_of(commands: &[&str]) -> impl Fn(&Interval) -> f64 {
    move |interval| series::calls_per_second(interval, commands)
}

fn senders(history: &History, serving: &[LookupsOnNode]) -> Vec<Sender> {
    let is_afflicted = |node: &&LookupsOnNode| node.per_second >= serving[0].per_second / 4.0;
    let mut senders: BTreeMap<(&str, String), Sender> = BTreeMap::new();
    for node in serving.iter().take_while(is_afflicted).take(MOST_SUSPECTS) {
        let lists = history.nodes[&node.address].client_lists.iter().rev();
        for (age, list) in lists.enumerate() {
            // `S` and `M` mark the links between a primary and its replicas.
            for group in list.value.iter().filter(|group| !group.flags.contains(['S', 'M'])) {
                let label = format!("{} {}", group.name, group.library).trim().to_owned();
                let sender = senders.entry((&group.host, label)).or_default();
                sender.is_caught |= LOOKUPS.contains(&group.last_command.as_str());
                sender.connections += if age == 0 { group.count } else { 0 };
            }
        }
    }
    let named = senders.into_iter().map(|((host, label), sender)| Sender {
        host: host.to_owned(),
        label,
        ..sender
    });
    named
        .sorted_by_key(|sender| std::cmp::Reverse((sender.is_caught, sender.connections)))
        .collect()
}
