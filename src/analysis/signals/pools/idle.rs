//! What a hung application looks like from the servers. A quiet one looks the same.

use std::collections::BTreeMap;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::Serialize;

use crate::analysis::history::History;
use crate::evidence::server::ClientGroup;

/// The smallest default size among the common pools.
const FULL_POOL: u64 = 8;

#[derive(Serialize, JsonSchema)]
pub struct IdleHost {
    pub host: String,
    /// The nodes to which it has a pool's worth of connections.
    pub addresses: Vec<String>,
    pub connections: u64,
    /// How long the one that was used last has been idle.
    pub idle_seconds: u64,
    /// How much longer the one that was used first has been.
    pub spread_seconds: u64,
}

pub fn hosts(history: &History) -> Vec<IdleHost> {
    let mut by_host = BTreeMap::<&String, Vec<_>>::new();
    for (address, node) in &history.nodes {
        let groups = node.client_lists.back().into_iter().flat_map(|list| list.value.iter());
        // Replicas, subscribers and blocked clients are idle by design.
        for group in groups.filter(|group| group.flags == "N" && !group.name.starts_with("rediag"))
        {
            by_host.entry(&group.host).or_default().push((address, group));
        }
    }
    let describe = |(host, groups): (&String, Vec<(&String, &ClientGroup)>)| {
        let per_node =
            groups.iter().map(|(address, group)| (*address, group.count)).into_grouping_map().sum();
        let full =
            per_node.into_iter().filter(|&(_, count)| count >= FULL_POOL).sorted().collect_vec();
        let idle_seconds = groups.iter().map(|(_, group)| group.least_idle_s).min()?;
        let most_idle = groups.iter().map(|(_, group)| group.most_idle_s).max()?;
        (!full.is_empty()).then(|| IdleHost {
            host: host.clone(),
            connections: full.iter().map(|(_, count)| count).sum(),
            addresses: full.into_iter().map(|(address, _)| address.clone()).collect(),
            idle_seconds,
            spread_seconds: most_idle.saturating_sub(idle_seconds),
        })
    };
    by_host.into_iter().filter_map(describe).collect()
}
