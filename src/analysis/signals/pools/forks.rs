//! Connections that were opened before a fork, and are used after it.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;

use crate::analysis::history::History;
use crate::analysis::signals::processes::application_name;

#[derive(Serialize, JsonSchema)]
pub struct ForkedConnection {
    /// The application.
    pub name: String,
    /// The node, if that is known.
    pub address: Option<String>,
    pub library: Option<String>,
    /// The watched processes that inherited it, and were seen to use it.
    pub users: Vec<User>,
}

#[derive(Serialize, JsonSchema)]
pub struct User {
    pub source: String,
    pub pid: Option<u32>,
}

/// Those with the most users first.
pub fn of(history: &History) -> Vec<ForkedConnection> {
    let mut by_socket = BTreeMap::new();
    for (source, process) in history.processes.iter().filter(|(_, it)| it.lost.is_none()) {
        let latest = process.resources.back();
        for inherited in latest.iter().flat_map(|sample| &sample.value.inherited) {
            let socket = (&process.identity.host, inherited.socket);
            let connection = by_socket.entry(socket).or_insert_with(|| ForkedConnection {
                name: application_name(source, process).to_owned(),
                address: inherited.node.clone(),
                library: inherited.library.clone(),
                users: Vec::new(),
            });
            connection.users.push(User { source: source.clone(), pid: process.identity.pid });
        }
    }
    let mut connections: Vec<_> = by_socket.into_values().collect();
    connections.sort_by_key(|connection| Reverse(connection.users.len()));
    connections
}
