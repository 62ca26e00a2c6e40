//! The error replies that each node is giving, by their code.

use itertools::Itertools;
use schemars::JsonSchema;
use serde::Serialize;

use super::node::Node;
use super::{ratio, series};
use crate::analysis::history::{History, RECENT};
use crate::base::text::command_name;

/// Libraries try CLIENT SETINFO, twice, and HELLO on each new connection, and expect to be refused.
const REFUSED_GREETINGS: f64 = 3.0;
const MOST_COMMANDS: usize = 3;

#[derive(Serialize, JsonSchema)]
pub struct ErrorReplies {
    pub address: String,
    /// The first word of the reply: `NOAUTH`, `WRONGTYPE`, `ERR`.
    pub code: String,
    /// For `ERR`, less what new connections' greetings could account for.
    pub per_second: f64,
    /// Of all the commands that the node was sent.
    pub share: f64,
    /// For how long they have kept coming.
    pub seconds: f64,
    /// Those that the node most often refuses or fails, with whatever code.
    pub commands: Vec<String>,
}

/// The commonest first.
pub fn of(history: &History, nodes: &[Node]) -> Vec<ErrorReplies> {
    let all = nodes.iter().flat_map(|node| {
        node.usage.rates().filter_map(|(field, rate)| on(history, node, field, rate))
    });
    all.sorted_by(|left, right| right.per_second.total_cmp(&left.per_second)).collect()
}

fn on(history: &History, node: &Node, field: &str, rate: f64) -> Option<ErrorReplies> {
    let code = field.strip_prefix("errorstat_")?;
    let greetings = node.usage.rate("total_connections_received").max(0.0) * REFUSED_GREETINGS;
    let per_second = Some(if code == "ERR" { rate - greetings } else { rate });
    let per_second = per_second.filter(|&rate| rate > 0.0)?;
    let all = &node.all_commands;
    let failing = (node.usage.commands())
        .map(|command| (command.rejected_per_second + command.failed_per_second, command.name))
        .filter(|(failures, _)| *failures >= per_second / 10.0)
        .sorted_by(|left, right| right.0.total_cmp(&left.0));
    let intervals = history.nodes[&node.address].within(RECENT, history.now);
    Some(ErrorReplies {
        address: node.address.clone(),
        code: code.to_owned(),
        per_second,
        // An unknown command is counted nowhere but among the errors.
        share: ratio(per_second, (all.per_second + all.rejected_per_second).max(per_second)),
        seconds: series::seconds_rising(intervals, field),
        commands: failing.take(MOST_COMMANDS).map(|(_, name)| command_name(&name)).collect(),
    })
}
