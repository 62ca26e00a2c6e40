//! What one socket is waiting for, and since when.

use std::time::Instant;

use super::{Counters, Socket, State};
use crate::evidence::sockets::{SocketWait, WaitKind};

/// The kernel's ages move in ticks, of up to 10 ms.
const TICK_MS: u64 = 10;
/// Every request is unanswered for a moment.
const LEAST_UNANSWERED_MS: u64 = 1000;
const SHORTEST_RETRY_MS: u64 = 200;

/// A socket as it was last seen.
pub struct Progress {
    pub counters: Option<Counters>,
    bytes_written: Option<u64>,
    unacknowledged_bytes: u64,
    wait: Option<Standstill>,
}

#[derive(Clone, Copy)]
struct Standstill {
    kind: WaitKind,
    /// The count of bytes that would move if the wait ended.
    position: u64,
    since: Instant,
}

impl Progress {
    /// The socket's progress as of `now`, and its wait if it has one.
    pub fn follow(
        before: Option<&Self>,
        socket: &Socket,
        now: Instant,
    ) -> (Self, Option<SocketWait>) {
        let bytes_written =
            socket.counters.map(|it| it.bytes_acknowledged + socket.unacknowledged_bytes);
        let mut progress = Self {
            counters: socket.counters,
            bytes_written,
            unacknowledged_bytes: socket.unacknowledged_bytes,
            wait: None,
        };
        let Some(kind) = kind_of(socket, before) else { return (progress, None) };
        let position = position(kind, socket);
        let former = before.and_then(|before| before.wait);
        let same = former.filter(|former| (former.kind, former.position) == (kind, position));
        let since = same.map_or(now, |same| same.since);
        progress.wait = Some(Standstill { kind, position, since });
        let wait = SocketWait {
            kind,
            port: socket.port(),
            ms: ((now - since).as_millis() as u64).max(age_by_the_kernel(kind, socket)),
            bytes: match kind {
                WaitKind::Unread => unread_bytes(socket),
                WaitKind::Unacknowledged => socket.unacknowledged_bytes,
                _ => 0,
            },
            is_in_use: before.is_some_and(|before| before.bytes_written != bytes_written),
        };
        let is_brief = kind == WaitKind::Unanswered && wait.ms < LEAST_UNANSWERED_MS;
        (progress, Some(wait).filter(|_| !is_brief))
    }
}

fn kind_of(socket: &Socket, before: Option<&Progress>) -> Option<WaitKind> {
    match socket.state {
        State::Connecting => Some(WaitKind::Connecting),
        State::Listening | State::Closing => None,
        _ if is_unacknowledged(socket, before) => Some(WaitKind::Unacknowledged),
        // What the peer said as it left, such as TLS's farewell, is no reply.
        State::ClosedByPeer => Some(WaitKind::Closed),
        State::Open if unread_bytes(socket) > 0 => Some(WaitKind::Unread),
        State::Open => is_unanswered(socket).then_some(WaitKind::Unanswered),
    }
}

fn is_unacknowledged(socket: &Socket, before: Option<&Progress>) -> bool {
    // One probe may be on its way.
    if socket.unanswered_probes > 1 {
        return true;
    }
    if socket.unacknowledged_bytes == 0 || socket.counters.is_some_and(|it| it.is_window_shut) {
        return false;
    }
    let acknowledged = socket.counters.map(|it| it.bytes_acknowledged);
    let has_not_moved = before.is_some_and(|before| {
        let acknowledged_before = before.counters.map(|it| it.bytes_acknowledged);
        before.unacknowledged_bytes > 0
            && acknowledged.is_some()
            && acknowledged == acknowledged_before
    });
    socket.retries > 0 || has_not_moved
}

fn is_unanswered(socket: &Socket) -> bool {
    let Some(counters) = socket.counters.filter(|it| it.packets_sent > 0) else { return false };
    counters.packets_received == 0 || counters.since_sent_ms + TICK_MS < counters.since_received_ms
}

fn unread_bytes(socket: &Socket) -> u64 {
    if socket.state == State::Open { socket.unread_bytes } else { 0 }
}

fn position(kind: WaitKind, socket: &Socket) -> u64 {
    match (kind, socket.counters) {
        (WaitKind::Unread, Some(it)) => it.bytes_received.saturating_sub(socket.unread_bytes),
        (WaitKind::Unread, None) => socket.unread_bytes,
        (WaitKind::Unacknowledged, Some(it)) => it.bytes_acknowledged,
        (WaitKind::Unanswered, Some(it)) => it.bytes_received,
        _ => 0,
    }
}

/// The least that the wait can have lasted, going by this reading alone.
fn age_by_the_kernel(kind: WaitKind, socket: &Socket) -> u64 {
    let counters = socket.counters.unwrap_or_default();
    // Each retry comes after twice the pause of the one before, up to two minutes.
    let retrying_ms = SHORTEST_RETRY_MS * ((1 << socket.retries.min(10)) - 1);
    match kind {
        WaitKind::Connecting => socket.retries * 1000,
        WaitKind::Unacknowledged if socket.counters.is_none() => retrying_ms,
        WaitKind::Unacknowledged => retrying_ms.min(counters.since_acknowledged_ms),
        WaitKind::Unanswered => counters.since_sent_ms,
        WaitKind::Unread => counters.since_received_ms,
        WaitKind::Closed => counters.since_acknowledged_ms,
        WaitKind::Other => 0,
    }
}
