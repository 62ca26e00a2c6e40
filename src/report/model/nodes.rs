//! The servers' part of the report, as they were at its end.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::analysis::diagnosis::Diagnosis;
use crate::analysis::history::node::Role;
use crate::analysis::signals::node::Node;
use crate::analysis::vitals::{self, NodeVitals, Trend, Vital};
use crate::evidence::server::{NodeState, Shortage};

#[derive(Serialize)]
pub struct ReportedNode {
    pub address: String,
    pub role: Option<Role>,
    pub state: NodeState,
    pub detail: Option<String>,
    pub version: Option<String>,
    pub round_trip_ms: Option<f64>,
    pub shard: Option<usize>,
    pub memory_bytes: Option<f64>,
    pub memory_limit_bytes: Option<f64>,
    pub clients: Option<f64>,
    pub blocked_clients: Option<f64>,
    /// Without what it replicates.
    pub per_second: Option<f64>,
    pub cpu_share: Option<f64>,
    pub hit_ratio: Option<f64>,
    pub evictions_per_second: Option<f64>,
    pub lag_bytes: Option<f64>,
    pub is_link_down: bool,
    pub trends: BTreeMap<Vital, Trend>,
    /// The figures in which it is unlike the other nodes of its role.
    pub odd: Vec<Vital>,
    /// Why rediag asked it less than usual.
    pub short_of: Option<Shortage>,
    /// None without two samples to compare.
    pub commands: Option<BTreeMap<String, ReportedCommand>>,
}

#[derive(Serialize)]
pub struct ReportedCommand {
    pub per_second: f64,
    pub time_share: f64,
    pub rejected_per_second: f64,
    /// Since the node's counters began.
    pub p50_ms: Option<f64>,
    pub p99_ms: Option<f64>,
    pub p999_ms: Option<f64>,
}

pub fn of(diagnosis: &Diagnosis) -> Vec<ReportedNode> {
    let measured: BTreeMap<&str, &Node> =
        diagnosis.signals.nodes.iter().map(|node| (node.address.as_str(), node)).collect();
    let node = |it: &NodeVitals| ReportedNode::of(it, measured.get(it.address).copied());
    vitals::of(&diagnosis.history).iter().map(node).collect()
}

impl ReportedNode {
    fn of(vitals: &NodeVitals, measured: Option<&Node>) -> Self {
        let NodeVitals { address, node, .. } = *vitals;
        let commands = measured.filter(|node| node.seconds > 0.0).map(|measured| {
            let commands = measured.usage.commands().map(|rate| {
                let (per_second, time_share, rejected_per_second) =
                    (rate.per_second, rate.time_share, rate.rejected_per_second);
                let [p50_ms, p99_ms, p999_ms] = node.percentiles_ms(&rate.name);
                (
                    rate.name,
                    ReportedCommand {
                        per_second,
                        time_share,
                        rejected_per_second,
                        p50_ms,
                        p99_ms,
                        p999_ms,
                    },
                )
            });
            commands.collect()
        });
        let product = node.info.as_ref().and_then(|info| info.value.make());
        let trend = |vital: &Vital| Some((*vital, vitals.get(*vital).trend?));
        Self {
            address: address.to_owned(),
            role: node.role(),
            state: node.state,
            detail: node.failure.clone(),
            version: product.map(|(product, version)| format!("{product} {version}")),
            round_trip_ms: node.round_trip_ms,
            shard: vitals.shard,
            memory_bytes: vitals.value(Vital::Memory),
            memory_limit_bytes: vitals.memory_limit,
            clients: vitals.value(Vital::Clients),
            blocked_clients: vitals.value(Vital::Blocked),
            per_second: vitals.value(Vital::Commands),
            cpu_share: vitals.value(Vital::Cpu),
            hit_ratio: vitals.value(Vital::HitRatio),
            evictions_per_second: vitals.value(Vital::Evictions),
            lag_bytes: vitals.value(Vital::Lag),
            is_link_down: vitals.is_link_down(),
            trends: Vital::ALL.iter().filter_map(trend).collect(),
            odd: vitals.odd().collect(),
            short_of: node.short_of,
            commands,
        }
    }
}
