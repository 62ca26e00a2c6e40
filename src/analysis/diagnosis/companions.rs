//! What happened on a finding's nodes just when it did, and seldom at other times.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use crate::analysis::history::History;
use crate::analysis::history::interval::Interval;
use crate::analysis::history::node::NodeHistory;
use crate::base::clock::Timestamp;
use crate::base::text::command_name;

/// A cause can come a little before the sign of it, and the slow log counts whole seconds.
const SLACK: Duration = Duration::from_millis(1500);
const MOST_NODES: usize = 8;
/// It must be this many times as frequent at that time as it is otherwise.
const STANDS_OUT: f64 = 10.0;
/// With fewer samples from other times, nothing is known to be rare.
const FEWEST_OTHER_SAMPLES: usize = 2;
const COUNTERS: [(&str, &str); 6] = [
    ("total_forks", "a fork"),
    ("aof_delayed_fsync", "a late fsync"),
    ("sync_full", "a replica's full sync"),
    ("expired_keys", "keys expiring"),
    ("evicted_keys", "evictions"),
    ("total_connections_received", "new connections"),
];

/// Of every node, if `addresses` names none.
pub fn of(
    from: Timestamp,
    to: Timestamp,
    addresses: &[String],
    history: &History,
) -> BTreeSet<String> {
    let is_wanted = |address: &String| addresses.is_empty() || addresses.contains(address);
    let nodes = history.nodes.iter().filter(|(address, _)| is_wanted(address)).take(MOST_NODES);
    nodes.flat_map(|(_, node)| on(node, from - SLACK, to + SLACK)).collect()
}

fn on(node: &NodeHistory, from: Timestamp, to: Timestamp) -> Vec<String> {
    let intervals = node.intervals.iter().rev().take(60).map(AsRef::as_ref);
    let (during, others): (Vec<&Interval>, Vec<_>) = intervals
        .partition(|it| it.at >= from && it.at - Duration::from_secs_f64(it.seconds) <= to);
    if others.len() < FEWEST_OTHER_SAMPLES {
        return Vec::new();
    }
    let stands_out = |count: &dyn Fn(&Interval) -> f64| {
        let peak = during.iter().map(|it| count(it)).fold(0.0, f64::max);
        // The median leaves out the other times that the fault came.
        let mut usual: Vec<f64> = others.iter().map(|it| count(it)).collect();
        usual.sort_by(f64::total_cmp);
        peak >= 1.0 && peak > STANDS_OUT * usual[usual.len() * 2 / 3]
    };
    let mut found = Vec::new();
    for (field, words) in COUNTERS {
        found.extend(stands_out(&|it| it.change(field)).then(|| words.to_owned()));
    }
    let callers = slow_callers(node, from, to);
    let commands: BTreeSet<_> = during.iter().flat_map(|it| &it.commands).map(|it| &it.0).collect();
    for command in commands {
        if stands_out(&|it| it.command_from_callers(command).calls) {
            let name = command_name(command);
            found.push(match callers.get(name.split(' ').next().unwrap_or_default()) {
                Some(caller) => format!("{name} from {caller}"),
                None => name,
            });
        }
    }
    found
}

/// By the first word of the command.
fn slow_callers(node: &NodeHistory, from: Timestamp, to: Timestamp) -> HashMap<String, &str> {
    let mut callers = HashMap::new();
    for entry in node.slow_log.iter().flatten().filter(|it| (from..=to).contains(&it.at)) {
        let names = [&entry.value.client_name, &entry.value.client_host];
        let command = entry.value.command.split([' ', '|']).next().unwrap_or_default();
        if let Some(caller) = names.into_iter().find(|name| !name.is_empty()) {
            callers.insert(command.to_uppercase(), caller.as_str());
        }
    }
    callers
}
