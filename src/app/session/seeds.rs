//! Finding the servers from the application, when the user named no target.

use std::net::IpAddr;

use crate::analysis::history::History;
use crate::base::connect::address;
use crate::evidence::process::Message;
use crate::evidence::{Evidence, Record};
use crate::sources::agent::likely_servers;

/// The addresses to try, until one has answered; the rest are then found from that one.
pub fn named_by(record: &Record, history: &History) -> Vec<String> {
    let Evidence::Process { source, message } = &record.evidence else { return Vec::new() };
    let mut seeds = match message {
        _ if history.answering().next().is_some() => return Vec::new(),
        Message::Pools { pools } => pools.iter().filter_map(|pool| pool.node.clone()).collect(),
        Message::Usage(usage) if history.nodes.is_empty() => likely_servers(&usage.connections),
        _ => return Vec::new(),
    };
    // Another host's loopback address would lead to some other server here.
    let host = history.processes.get(source).and_then(|process| process.identity.host.clone());
    if host.is_some() && host != sysinfo::System::host_name().ok() {
        seeds.retain(|seed| !is_loopback(address::host(seed)));
    }
    seeds
}

fn is_loopback(host: &str) -> bool {
    host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
}
