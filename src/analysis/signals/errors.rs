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
const UNCOUNTED: &str = "uncounted";

#[derive(Serialize, JsonSchema)]
pub struct ErrorReplies {
    pub address: String,
    /// The first word of the reply: `NOAUTH`, `WRONGTYPE`, `ERR`. It is `uncounted` for errors that
    /// the node no longer counts by their code.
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
    let mut all = Vec::new();
    for node in nodes {
        if has_stopped_counting(history, node) {
            all.extend(replies(history, node, UNCOUNTED, "total_error_replies"));
            continue;
        }
        for (field, _) in node.usage.rates() {
            let Some(code) = field.strip_prefix("errorstat_") else { continue };
            let code = if code == "ERRORSTATS_OVERFLOW" { UNCOUNTED } else { code };
            all.extend(replies(history, node, code, field));
        }
    }
    all.sort_by(|left, right| right.per_second.total_cmp(&left.per_second));
    all
}

/// After 128 distinct codes, Redis 7.4 and later drop all of their counters.
fn has_stopped_counting(history: &History, node: &Node) -> bool {
    let info = history.nodes[&node.address].info.as_ref();
    info.is_some_and(|info| info.value.get("errorstat_ERRORSTATS_DISABLED").is_some())
}

/// `field` is the INFO counter that has them.
fn replies(history: &History, node: &Node, code: &str, field: &str) -> Option<ErrorReplies> {
    let mut per_second = node.usage.rate(field);
    if code == "ERR" || field == "total_error_replies" {
        per_second -= node.usage.rate("total_connections_received").max(0.0) * REFUSED_GREETINGS;
    }
    if per_second <= 0.0 {
        return None;
    }
    let all = node.callers_usage.overall();
    let intervals = history.nodes[&node.address].within(RECENT, history.now);
    Some(ErrorReplies {
        address: node.address.clone(),
        code: code.to_owned(),
        per_second,
        // An unknown command is counted nowhere but among the errors.
        share: ratio(per_second, (all.per_second + all.rejected_per_second).max(per_second)),
        seconds: series::seconds_rising(intervals, field),
        commands: failing_commands(node, per_second / 10.0),
    })
}

fn failing_commands(node: &Node, least_per_second: f64) -> Vec<String> {
    let failing = (node.usage.commands())
        .map(|command| (command.rejected_per_second + command.failed_per_second, command.name))
        .filter(|(failures, _)| *failures >= least_per_second)
        .sorted_by(|left, right| right.0.total_cmp(&left.0));
    failing.take(MOST_COMMANDS).map(|(_, name)| command_name(&name)).collect()
}
