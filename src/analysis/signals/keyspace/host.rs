//! How much of its host's memory a node can come to need. INFO does not say how much is free.

use std::collections::HashMap;

use schemars::JsonSchema;
use serde::Serialize;

use crate::analysis::history::History;
use crate::analysis::history::node::NodeHistory;
use crate::base::connect::address;
use crate::evidence::server_output::info::Info;

/// Outside a container, the kernel's own threads have all of these.
const LAST_PID_OF_A_CONTAINER: f64 = 20.0;

#[derive(Clone, Serialize, JsonSchema)]
pub struct Host {
    pub name: String,
    /// All of its memory. A container may be allowed much less.
    pub bytes: f64,
    /// What the watched nodes on it take when they are full, and twice that for one that can fork.
    pub needed_bytes: f64,
    pub share: f64,
    /// The process id of a node there shows that it runs in a container.
    pub has_containers: bool,
}

/// By name. A host whose nodes do not report its memory is left out.
pub struct Hosts<'a>(HashMap<&'a str, Host>);

impl<'a> Hosts<'a> {
    pub fn of(history: &'a History) -> Self {
        let mut hosts = HashMap::new();
        for (address, node) in &history.nodes {
            let Some(info) = node.info.as_ref().map(|info| &info.value) else { continue };
            let Some(bytes) = info.number("total_system_memory").filter(|&it| it > 0.0) else {
                continue;
            };
            let name = address::host(address);
            let host = hosts.entry(name).or_insert_with(|| Host {
                name: name.to_owned(),
                bytes,
                needed_bytes: 0.0,
                share: 0.0,
                has_containers: false,
            });
            host.needed_bytes += needed_bytes(node, info);
            host.share = host.needed_bytes / host.bytes;
            host.has_containers |=
                info.number("process_id").is_some_and(|id| id <= LAST_PID_OF_A_CONTAINER);
        }
        Self(hosts)
    }

    /// Replicas grow with their primary, so theirs count too.
    pub fn fullest_for(&self, primary: &str, info: &Info) -> Option<Host> {
        let mut fullest = self.0.get(address::host(primary))?;
        for replica in info.replica_addresses() {
            let host = self.0.get(address::host(&replica));
            fullest = host.filter(|host| host.share > fullest.share).unwrap_or(fullest);
        }
        Some(fullest.clone())
    }
}

fn needed_bytes(node: &NodeHistory, info: &Info) -> f64 {
    let number = |field| info.number(field).unwrap_or(0.0);
    let used = number("used_memory");
    let fragmentation = (number("used_memory_rss") - used).max(0.0);
    let when_full = number("maxmemory").max(used) + fragmentation;
    let can_fork = node.setting("save") != Some("")
        || number("aof_enabled") > 0.0
        || number("connected_slaves") > 0.0
        || number("total_forks") > 0.0;
    // Under writes, a fork can come to copy every page.
    if can_fork { 2.0 * when_full } else { when_full }
}
