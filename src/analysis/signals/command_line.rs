//! The options with which redis-cli reaches a node as rediag did. They never hold a password.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;

use super::lookup::Lookup;
use crate::analysis::history::History;
use crate::analysis::history::node::NodeHistory;
use crate::evidence::server::Route;

/// A recording is somebody else's file, and must not be able to add other options to a command.
const TLS_OPTIONS: [&str; 6] = ["cacert", "cacertdir", "cert", "key", "sni", "insecure"];

#[derive(Clone, Default, Serialize, JsonSchema)]
pub struct CommandLine {
    /// Where the node is reached from here, which behind NAT is not the address that it announces.
    pub address: String,
    /// The words for TLS and for logging in, unquoted.
    pub options: Vec<String>,
    pub is_valkey: bool,
}

pub fn of(history: &History) -> Lookup<CommandLine> {
    let mut known = BTreeMap::new();
    for (address, node) in &history.nodes {
        known.insert(address.clone(), to_node(address, node));
    }
    // A node that is not watched most likely takes the same login as the others.
    let usual = known.values().max_by_key(|line| line.is_valkey).cloned().unwrap_or_default();
    Lookup::new(move |address| match known.get(address) {
        Some(line) => line.clone(),
        None => CommandLine { address: address.to_owned(), ..usual.clone() },
    })
}

pub fn to_node(address: &str, node: &NodeHistory) -> CommandLine {
    let route = node.route.clone().unwrap_or_default();
    let product = node.info.as_ref().and_then(|info| info.value.product());
    CommandLine {
        options: options(&route),
        address: route.address.unwrap_or_else(|| address.to_owned()),
        is_valkey: matches!(product, Some(("Valkey", _))),
    }
}

fn options(route: &Route) -> Vec<String> {
    let mut words = Vec::new();
    if let Some(tls) = &route.tls {
        words.push("--tls".to_owned());
        for option in tls.iter().filter(|option| TLS_OPTIONS.contains(&option.kind.as_str())) {
            words.push(format!("--{}", option.kind));
            if option.kind != "insecure" {
                words.push(option.name.clone().unwrap_or_default());
            }
        }
    }
    if let Some(user) = &route.user {
        words.extend(["--user".to_owned(), user.clone()]);
    }
    if route.asks_for_password {
        words.push("--askpass".to_owned());
    }
    words
}
