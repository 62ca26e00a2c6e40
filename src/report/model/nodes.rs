//! The servers' part of the report, as they were at its end.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::analysis::diagnosis::Diagnosis;
use crate::analysis::history::node::{NodeHistory, Role};
use crate::analysis::signals::node::Node;
use crate::evidence::server::NodeState;

#[derive(Serialize)]
pub struct ReportedNode {
    pub address: String,
    pub role: Option<Role>,
    pub state: NodeState,
    pub detail: Option<String>,
    pub version: Option<String>,
    pub round_trip_ms: Option<f64>,
    /// None without two samples to compare.
    pub commands: Option<BTreeMap<String, ReportedCommand>>,
}

#[derive(Serialize)]
pub struct ReportedCommand {
    pub per_second: f64,
    pub time_share: f64,
    pub rejected_per_second: f64,
}

pub fn of(diagnosis: &Diagnosis) -> Vec<ReportedNode> {
    let measured: BTreeMap<&str, &Node> =
        diagnosis.signals.nodes.iter().map(|node| (node.address.as_str(), node)).collect();
    let node = |(address, node): (&String, _)| {
        ReportedNode::of(address, node, measured.get(address.as_str()).copied())
    };
    diagnosis.history.nodes.iter().map(node).collect()
}

impl ReportedNode {
    fn of(address: &str, node: &NodeHistory, measured: Option<&Node>) -> Self {
        let commands = measured.filter(|node| node.seconds > 0.0).map(|node| {
            let commands = node.usage.commands().map(|rate| {
                let (per_second, time_share, rejected_per_second) =
                    (rate.per_second, rate.time_share, rate.rejected_per_second);
                (rate.name, ReportedCommand { per_second, time_share, rejected_per_second })
            });
            commands.collect()
        });
        let product = node.info.as_ref().and_then(|info| info.value.product());
        Self {
            address: address.to_owned(),
            role: node.role(),
            state: node.state,
            detail: node.failure.clone(),
            version: product.map(|(product, version)| format!("{product} {version}")),
            round_trip_ms: node.round_trip_ms,
            commands,
        }
    }
}
