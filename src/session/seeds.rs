//! Finding the servers from the application, when the user named no target.

use crate::agent::likely_servers;
use crate::evidence::process::Message;
use crate::evidence::{Evidence, Record};
use crate::history::History;

/// The addresses to try, until one has answered; the rest are then found from that one.
pub fn named_by(record: &Record, history: &History) -> Vec<String> {
    let Evidence::Process { message, .. } = &record.evidence else { return Vec::new() };
    match message {
        _ if history.answering().next().is_some() => Vec::new(),
        Message::Pools { pools } => pools.iter().filter_map(|pool| pool.node.clone()).collect(),
        Message::Usage(usage) if history.nodes.is_empty() => likely_servers(&usage.connections),
        _ => Vec::new(),
    }
}
