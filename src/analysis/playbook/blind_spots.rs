//! Where a fault could have been without showing in the evidence. A walk that has a blind spot can
//! find things, but rules nothing out.

use itertools::Itertools;

use super::need::{Need, Sight};
use crate::analysis::history::gaps::Unseen;
use crate::analysis::history::node::NodeHistory;
use crate::analysis::history::process::ProcessHistory;
use crate::base::consent::Consent;
use crate::base::text::{listed, percent};
use crate::evidence::keyspace::{LFU_COUNTERS, Probe};

/// Keys come and go while a scan runs, so even a whole one can count a few less than the server.
const SHARE_THAT_IS_ALL: f64 = 0.99;
/// From 7.4 on, Redis has only this line in place of its error counters after 128 distinct codes.
const ERROR_COUNTS_OFF: &str = "errorstat_ERRORSTATS_DISABLED";

/// The evidence behind each signal, for a formula that reads it without saying so in `needs`.
const BEHIND_SIGNALS: [(&str, Need); 28] = [
    ("nodes", Need::Info),
    ("total", Need::Info),
    ("replication", Need::Info),
    ("lifetime", Need::Info),
    ("stalls", Need::Nodes),
    ("traffic", Need::Rates),
    ("held_writes", Need::Rates),
    ("keyspace.memory", Need::Rates),
    ("topology", Need::Commands),
    ("mget", Need::Commands),
    ("slow", Need::Commands),
    ("errors", Need::ErrorCounts),
    ("cluster", Need::ClusterView),
    ("clients", Need::Clients),
    ("connections", Need::Clients),
    ("sockets", Need::Sockets),
    ("pools.idle_hosts", Need::Clients),
    ("pools.applications", Need::Waits),
    ("event_loops", Need::Application),
    ("starvation.applications", Need::Process),
    ("batches", Need::Libraries),
    ("libraries", Need::Libraries),
    ("log_errors", Need::Log),
    ("keyspace.keys", Need::Keys),
    ("keyspace.values", Need::Values),
    ("keyspace.streams", Need::Streams),
    ("keyspace.queues", Need::Queues),
    ("keyspace.traffic", Need::HotKeys),
];

/// What a formula needs in order to read `path`, such as `keyspace.keys.largest`.
pub fn need_behind(path: &str) -> Option<Need> {
    let is_under = |signal: &str| {
        path.strip_prefix(signal).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    };
    BEHIND_SIGNALS.iter().find(|(signal, _)| is_under(signal)).map(|(_, need)| *need)
}

impl Sight<'_> {
    /// What this evidence leaves out, given that there is some of it.
    pub fn blind_spot(self, need: Need) -> Option<String> {
        if let Some(gap) = self.history.gaps.of_everything() {
            return Some(format!("nothing was read {gap}"));
        }
        if let Some(passed_over) = self.history.what_was_passed_over() {
            return Some(passed_over);
        }
        match need {
            Need::Nodes | Need::Log => None,
            Need::ErrorCounts => self.error_counts_off().or_else(|| self.gap_of_a_node()),
            _ if need.is_of_the_application() => self.unread_process(need),
            _ => match need.probe() {
                Some(probe) => self.unsampled_keys(probe),
                None => self.gap_of_a_node(),
            },
        }
    }

    /// For evidence that only `covered` of the nodes gave.
    pub fn missing_nodes(self, covered: usize) -> String {
        let nodes = &self.history.nodes;
        let silent = nodes.iter().filter(|(_, node)| !node.is_answering());
        let silent = silent.map(|(address, _)| address).collect_vec();
        let seen = format!("not seen on {covered} of {} nodes", nodes.len());
        match silent[..] {
            [] => format!("{seen}; the others did not give the evidence"),
            _ => format!("{seen}; nothing could be read from {}", listed(&silent, 3)),
        }
    }

    fn gap_of_a_node(self) -> Option<String> {
        self.history.gaps.iter().find_map(|(unseen, gap)| match unseen {
            Unseen::Node(address) => Some(format!("{address} could not be read {gap}")),
            _ => None,
        })
    }

    fn error_counts_off(self) -> Option<String> {
        let is_off = |node: &NodeHistory| {
            node.info.as_ref().is_some_and(|info| info.value.get(ERROR_COUNTS_OFF).is_some())
        };
        let (address, _) = self.history.nodes.iter().find(|(_, node)| is_off(node))?;
        Some(format!(
            "{address} has turned off its counts of errors by kind, after seeing too many kinds; \
             CONFIG RESETSTAT turns them on again, and clears its other counters"
        ))
    }

    fn unread_process(self, need: Need) -> Option<String> {
        for (source, process) in self.processes() {
            let alone = Sight { process: Some(source), ..self };
            if let Err(reason) = need.check_within(alone) {
                return Some(format!("{source}: {reason}"));
            }
            if matches!(need, Need::Application | Need::Process)
                && is_seen_only_from_outside(process)
            {
                let unseen = "a busy loop or worker would show";
                return Some(match process.language.consent() {
                    Some(_) => {
                        format!("{}, where {unseen}", Need::Threads.check_within(alone).err()?)
                    }
                    None => format!("rediag cannot see inside this runtime, where {unseen}"),
                });
            }
            let latest = process.usage.back().filter(|_| need == Need::Sockets);
            if let Some(problem) = latest.and_then(|usage| usage.value.socket_problem.as_ref()) {
                return Some(format!(
                    "only the queues of the sockets of {source} were read: {problem}"
                ));
            }
            if let Some(gap) = self.history.gaps.of_process(source) {
                return Some(format!("{source} could not be read {gap}"));
            }
        }
        self.history.hosts.blind_spot()
    }

    fn unsampled_keys(self, probe: Probe) -> Option<String> {
        // Hot keys are found in the traffic, and not by going through the keys.
        if probe == Probe::HotKeys {
            let traffic = self.history.samples.traffic(self.history.now);
            let is_counted = traffic.iter().any(|(_, traffic)| traffic.method == LFU_COUNTERS);
            let reason = "none stands out by the LFU counters, but they are slow to show a new one";
            return is_counted.then(|| reason.to_owned());
        }
        let read = self.history.samples.read(probe, self.history.now);
        let seen: u64 = read.clone().map(|node| node.keys_seen).sum();
        let all: u64 = read.map(|node| node.keys_in_all).sum();
        let share = seen as f64 / all.max(1) as f64;
        (all > 0 && share < SHARE_THAT_IS_ALL)
            .then(|| format!("not seen in {} of the keys; the rest were not read", percent(share)))
    }
}

/// Only the kernel's figures are known of it, and none of its stacks or pools.
pub fn is_seen_only_from_outside(process: &ProcessHistory) -> bool {
    let is_closed = process.language.consent() == Some(Consent::Memory);
    (process.identity.runtime.is_none() || is_closed) && process.dumps.is_empty()
}

#[cfg(test)]
mod tests {
    use super::super::vocabulary::SIGNALS;
    use super::*;

    #[test]
    fn every_listed_signal_exists() {
        let paths = SIGNALS.paths("");
        for (signal, _) in BEHIND_SIGNALS {
            assert!(paths.iter().any(|(path, ..)| path == signal), "{signal}");
        }
    }
}
