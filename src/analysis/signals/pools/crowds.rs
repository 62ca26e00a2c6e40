//! Processes that have several pools to one node.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;

use super::application::label;
use crate::analysis::history::History;
use crate::analysis::history::process::ProcessHistory;
use crate::evidence::process::Pool;

#[derive(Serialize, JsonSchema)]
pub struct Crowd {
    /// The process, such as `shop.py (pid 4242)`.
    pub name: String,
    pub source: String,
    /// The node.
    pub address: String,
    pub library: Option<String>,
    pub pools: u64,
    /// How many fewer it had at their fewest, in the last two minutes.
    pub rise: u64,
    /// The threads that run the application's own code, in the latest thread dump.
    pub threads: usize,
}

/// The largest first.
pub fn of(history: &History) -> Vec<Crowd> {
    let mut crowds = Vec::new();
    for (source, process) in history.processes.iter().filter(|(_, it)| it.lost.is_none()) {
        let Some(latest) = process.pools.back() else { continue };
        let mut by_node = BTreeMap::<&String, Vec<&Pool>>::new();
        for pool in latest.value.iter() {
            if let Some(node) = &pool.node {
                by_node.entry(node).or_default().push(pool);
            }
        }
        // A client may keep a second pool, for subscriptions or pipelines.
        by_node.retain(|_, pools| pools.len() > 2);
        let threads = if by_node.is_empty() { 0 } else { own_threads(process) };
        for (node, alike) in by_node {
            let pools = count(&latest.value, node);
            let fewest = process.pools.iter().map(|sample| count(&sample.value, node)).min();
            crowds.push(Crowd {
                name: label(source, process),
                source: source.clone(),
                address: node.clone(),
                library: alike[0].library.clone(),
                pools,
                rise: pools - fewest.unwrap_or(pools),
                threads,
            });
        }
    }
    crowds.sort_by_key(|crowd| Reverse(crowd.pools));
    crowds
}

fn count(pools: &[Pool], node: &String) -> u64 {
    let alike = pools.iter().filter(|pool| pool.node.as_ref() == Some(node));
    alike.map(|pool| pool.unlisted_alike.saturating_add(1)).fold(0, u64::saturating_add)
}

fn own_threads(process: &ProcessHistory) -> usize {
    let groups = process.dumps.back().into_iter().flat_map(|dump| &dump.value.groups);
    let own = groups.filter(|group| process.language.read(&group.frames).call_site().is_some());
    own.map(|group| group.threads.len()).sum()
}
