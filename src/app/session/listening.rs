//! Which nodes are worth a moment of MONITOR, to learn who sends their load.

use itertools::Itertools;

use crate::analysis::diagnosis::Diagnosis;
use crate::analysis::history::node::NodeHistory;
use crate::analysis::signals::node::Node;
use crate::evidence::keyspace::Probe;

/// They are listened to one after another, for a second each.
const MOST_NODES: usize = 6;
/// In a second of less, nothing would be heard.
const LEAST_CALLS_PER_SECOND: f64 = 2.0;
const REPEAT_AFTER_SECONDS: f64 = 120.0;

/// If none is overdue, it is the user who has asked.
pub fn targets(diagnosis: &Diagnosis) -> Vec<&Node> {
    let overdue = overdue(diagnosis);
    if overdue.is_empty() { busiest(diagnosis) } else { overdue }
}

/// Those of the busiest nodes whose load cannot be shared out by what is already known.
pub fn overdue(diagnosis: &Diagnosis) -> Vec<&Node> {
    let history = &diagnosis.history;
    let last_try = history.samples.current(Probe::Callers, history.now);
    let last_try = last_try.filter(|it| history.now.seconds_since(it.at) < REPEAT_AFTER_SECONDS);
    let failed = last_try.iter().flat_map(|it| &it.value.nodes).filter(|it| it.problem.is_some());
    let failed = failed.map(|it| &it.address).collect_vec();
    let mut nodes = busiest(diagnosis);
    nodes.retain(|node| {
        let Some(past) = history.nodes.get(&node.address) else { return false };
        let is_fresh = past.heard.as_ref().is_some_and(|heard| {
            history.now.seconds_since(heard.at) < REPEAT_AFTER_SECONDS
                && !heard.has_load_changed(past, history.now)
                && !heard.has_newcomer(past)
        });
        !is_fresh && !failed.contains(&&node.address) && !does_list_tell(node, past)
    });
    nodes
}

fn busiest(diagnosis: &Diagnosis) -> Vec<&Node> {
    let calls = |node: &Node| node.callers_usage.overall().per_second;
    let busy = diagnosis.signals.nodes.iter().filter(|node| calls(node) >= LEAST_CALLS_PER_SECOND);
    busy.sorted_by(|left, right| calls(right).total_cmp(&calls(left))).take(MOST_NODES).collect()
}

/// It does if it has counters or only one caller, unless connections are too brief to be listed.
fn does_list_tell(node: &Node, past: &NodeHistory) -> bool {
    let Some(list) = past.client_lists.back() else { return false };
    let callers = list.value.iter().filter(|group| !group.is_servers_own_link());
    let has_counters = list.value.iter().any(|group| group.commands.is_some());
    let has_churn = node.usage.rate("total_connections_received") >= 1.0;
    !has_churn && (has_counters || callers.map(|group| group.caller()).all_equal())
}
