//! How far the evidence reaches: what the user named and could not be read, and what was read only
//! in part. An all-clear must say this.

use itertools::Itertools;
use serde::Serialize;

use crate::analysis::history::History;
use crate::analysis::history::node::NodeHistory;
use crate::analysis::history::process::ProcessHistory;
use crate::analysis::playbook::blind_spots::is_seen_only_from_outside;
use crate::base::text::{counted, listed};
use crate::evidence::server::{DeploymentKind, NodeState, Question};

/// A server, a process or a file that the user named.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct UnreadSource {
    pub source: String,
    /// With the cure, where one is known.
    pub reason: String,
}

pub fn unread_sources(history: &History) -> Vec<UnreadSource> {
    let target = history.start.as_ref().map_or("", |start| &start.target);
    let is_named = |address: &str| target.split(',').any(|seed| seed == address);
    let has_read_a_node = history.nodes.values().any(was_read);
    let mut unread = Vec::new();
    let mut add = |source: &String, reason: Option<String>| {
        unread.extend(reason.map(|reason| UnreadSource { source: source.clone(), reason }));
    };
    for (address, node) in history.nodes.iter().filter(|_| history.is_watched()) {
        if !was_read(node) && (is_named(address) || !has_read_a_node) {
            add(address, Some(why_node_was_not_read(node)));
        }
    }
    for (host, reason) in history.hosts.unread() {
        add(host, Some(reason));
    }
    for (source, process) in &history.processes {
        if process.lost.is_none() || !history.hosts.has(source) {
            add(source, why_process_cannot_be_read(process));
        }
    }
    for file in history.files.iter().filter(|file| file.kind.is_none()) {
        add(&file.name, file.problem.clone());
    }
    unread
}

/// Each is worded to stand in brackets after "Nothing was found".
pub fn limits_of_sight(history: &History) -> Vec<String> {
    let mut limits = Vec::new();
    let has_servers = history.nodes.values().any(was_read);
    let has_application = !history.processes.is_empty() || history.log_errors.is_some();
    match (has_servers, has_application) {
        (false, _) if !history.server_logs.is_empty() => {
            limits.push("of the servers, only their logs".to_owned());
        }
        (true, false) => limits.push("servers only".to_owned()),
        (false, true) => limits.push("the application only, and no server".to_owned()),
        _ => {}
    }
    let outside = history.processes.iter().filter(|(_, process)| {
        why_process_cannot_be_read(process).is_none()
            && is_seen_only_from_outside(process)
            && process.pools.is_empty()
    });
    match &outside.map(|(source, _)| source).collect_vec()[..] {
        [] => {}
        [source] => limits.push(format!("{source} only from outside")),
        sources => limits.push(format!("{} only from outside", counted(sources.len(), "process"))),
    }
    let readings = history.processes.values().filter_map(|process| process.usage.back());
    if let Some(count @ 1..) = readings.map(|usage| usage.value.unwatched_children).max() {
        limits.push(format!("{} not read", counted(count as usize, "child process")));
    }
    limits.extend(history.hosts.limits_of_sight());
    let silent = history.nodes.iter().filter(|(_, node)| !node.is_answering());
    let silent = silent.map(|(address, _)| address).collect_vec();
    if has_servers && !silent.is_empty() && history.is_watched() {
        limits.push(format!("no answer from {}", listed(&silent, 2)));
    }
    if history.kind == DeploymentKind::Sentinel {
        limits.push("the Sentinels themselves not checked".to_owned());
    }
    limits.extend(history.what_was_passed_over());
    limits.extend(history.gaps.of_everything().map(|gap| format!("nothing read {gap}")));
    limits
}

/// Why there is nothing to diagnose, if no source has given anything.
pub fn why_nothing_was_read(history: &History) -> Option<String> {
    let has_nodes = history.nodes.values().any(|it| was_read(it) || it.state == NodeState::Ok);
    let has_processes = history.processes.values().any(|process| {
        process.lost.is_none() || !process.usage.is_empty() || !process.pools.is_empty()
    });
    let has_files = history.files.iter().any(|file| file.kind.is_some());
    if has_nodes || has_processes || has_files || !history.verifications.is_empty() {
        return None;
    }
    // A node's failure names the node.
    let of_node = history.nodes.values().find_map(|node| node.failure.clone());
    let unread = unread_sources(history).into_iter();
    let mut others = unread.filter(|it| !history.nodes.contains_key(&it.source));
    let of_other = others.next().map(|it| format!("{}: {}", it.source, it.reason));
    Some(of_node.or(of_other).unwrap_or_else(|| NO_ANSWER.to_owned()))
}

const NO_ANSWER: &str = "nothing answered in time; check the address";

fn was_read(node: &NodeHistory) -> bool {
    // These refusals are themselves what there is to find.
    node.info.is_some()
        || matches!(node.state, NodeState::Busy | NodeState::Full | NodeState::Loading)
}

fn why_node_was_not_read(node: &NodeHistory) -> String {
    let refusal = node.unanswered.get(&Question::Info).map(|it| format!("INFO is refused: {it}"));
    node.failure.clone().or(refusal).unwrap_or_else(|| NO_ANSWER.to_owned())
}

fn why_process_cannot_be_read(process: &ProcessHistory) -> Option<String> {
    let is_seen_inside = !process.dumps.is_empty() || !process.pools.is_empty();
    let threads = process.unavailable.get("threads").filter(|_| !is_seen_inside);
    process.lost.as_ref().or(process.unavailable.get("process")).or(threads).cloned()
}
