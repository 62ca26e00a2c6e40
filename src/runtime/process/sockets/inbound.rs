//! Whether a process keeps its own callers waiting, which tells a hung service from an idle one.

use std::collections::HashSet;

use super::{Socket, State, Table};

const LEAST_WAIT_MS: u64 = 2000;

pub fn waiting_callers(table: &Table, inodes: &HashSet<u64>) -> u64 {
    let own = inodes.iter().filter_map(|inode| table.sockets.get(inode));
    own.filter(|socket| table.is_served(socket)).map(waiting_on).sum()
}

/// A connection that has had an answer may be a WebSocket, on which the caller often speaks last.
fn waiting_on(socket: &Socket) -> u64 {
    if socket.state == State::Listening {
        return socket.unread_bytes;
    }
    let Some(counters) = socket.counters else { return 0 };
    let is_unserved = socket.unread_bytes > 1 || counters.packets_sent == 0;
    u64::from(
        is_unserved && counters.packets_received > 0 && counters.since_received_ms >= LEAST_WAIT_MS,
    )
}
