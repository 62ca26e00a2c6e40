//! One process's sockets, from one reading to the next.

use std::cmp::Reverse;
use std::collections::{HashMap, VecDeque};
use std::time::Instant;

use itertools::Itertools;

use super::descriptors::Descriptors;
use super::diag::SocketId;
use super::progress::Progress;
use super::{Counters, Network, Socket, State, Table, inbound, totals};
use crate::base::bounded::push_bounded;
use crate::evidence::process::{PeerConnections, Usage};
use crate::evidence::sockets::{PeerSockets, SocketWait, Traffic, WaitKind, may_be_server};

/// These bound what one reading adds to a recording.
const MOST_PORTS: usize = 64;
const MOST_WAITS_OF_A_KIND: usize = 32;
const MOST_UNKNOWN_PEERS: usize = 16;
const MOST_GLANCED_AT: usize = 8;
/// The readings in a row over which traffic counts as steady.
const STEADY_READINGS: usize = 2;

#[derive(Default)]
pub struct SocketWatch {
    descriptors: Descriptors,
    progress: HashMap<u64, Progress>,
    rhythms: HashMap<String, Rhythm>,
    read_at: Option<Instant>,
    /// The sockets to servers that were used last.
    in_sight: Vec<(SocketId, Option<Progress>)>,
}

/// How the traffic to one peer has come and gone.
#[derive(Default)]
struct Rhythm {
    /// Packets a second, at the last few readings of the latest stretch of traffic.
    rates: VecDeque<u64>,
    silent_ms: u64,
    is_known: bool,
    is_resting: bool,
    longest_rest_ms: u64,
}

impl SocketWatch {
    /// Without counters, and without counting as a reading.
    pub fn peers(&mut self, pid: u32, table: &Table) -> Vec<PeerConnections> {
        let inodes = self.descriptors.socket_inodes(pid, table);
        table.by_peer(&inodes).into_iter().map(|(peer, sockets)| totals(peer, &sockets)).collect()
    }

    /// Only the peers that may be among `servers` are described in full or, if none is known yet,
    /// the busiest.
    pub fn add_to(&mut self, usage: &mut Usage, pid: u32, table: &Table, servers: &[String]) {
        let now = Instant::now();
        let inodes = self.descriptors.socket_inodes(pid, table);
        let mut round = Round {
            now,
            seconds: self.read_at.replace(now).map(|then| (now - then).as_secs_f64()),
            before: std::mem::take(&mut self.progress),
            after: &mut self.progress,
        };
        let mut rhythms = std::mem::take(&mut self.rhythms);
        let mut to_servers = Vec::new();
        for (rank, (peer, sockets)) in table.by_peer(&inodes).into_iter().enumerate() {
            usage.connections.push(totals(peer.clone(), &sockets));
            let is_server = may_be_server(&peer, servers);
            if is_server || (servers.is_empty() && rank < MOST_UNKNOWN_PEERS) {
                let mut rhythm = rhythms.remove(&peer).unwrap_or_default();
                usage.sockets.push(round.describe(&peer, &sockets, &mut rhythm));
                self.rhythms.insert(peer, rhythm);
            }
            to_servers.extend(sockets.iter().filter(|_| is_server).map(|(_, socket)| *socket));
        }
        self.in_sight = used_last(to_servers);
        usage.descriptors = self.descriptors.count;
        usage.waiting_callers = usage.descriptors.map(|_| inbound::waiting_callers(table, &inodes));
    }

    /// The longest that a reply has lain unread on the sockets that were used last.
    pub fn glance(&mut self, network: &Network) -> Option<u64> {
        let diag = network.diag.as_ref().ok()?;
        let mut longest = None;
        for (id, progress) in &mut self.in_sight {
            let Some(socket) = diag.tcp_socket(*id) else { continue };
            let (followed, wait) = Progress::follow(progress.as_ref(), &socket, Instant::now());
            *progress = Some(followed);
            longest = longest.max(wait.filter(|it| it.kind == WaitKind::Unread).map(|it| it.ms));
        }
        longest
    }
}

/// A connection that has long been idle says nothing of how soon replies are read.
fn used_last(sockets: Vec<&Socket>) -> Vec<(SocketId, Option<Progress>)> {
    const LONGEST_IDLE_MS: u64 = 15_000;
    let timed = sockets.into_iter().filter_map(|it| Some((it.counters?.since_sent_ms, it.id?)));
    let recent = timed.filter(|(idle_ms, _)| *idle_ms <= LONGEST_IDLE_MS);
    recent.k_smallest_by_key(MOST_GLANCED_AT, |it| it.0).map(|(_, id)| (id, None)).collect()
}

struct Round<'a> {
    now: Instant,
    /// Since the reading before; none at the first.
    seconds: Option<f64>,
    before: HashMap<u64, Progress>,
    after: &'a mut HashMap<u64, Progress>,
}

impl Round<'_> {
    fn describe(
        &mut self,
        peer: &str,
        sockets: &[(u64, &Socket)],
        rhythm: &mut Rhythm,
    ) -> PeerSockets {
        let mut waits = Vec::new();
        for (inode, socket) in sockets {
            let (progress, wait) = Progress::follow(self.before.get(inode), socket, self.now);
            self.after.insert(*inode, progress);
            waits.extend(wait);
        }
        let waits = longest_of_each_kind(waits);
        let mut locals = sockets.iter().filter_map(|(_, socket)| socket.local).peekable();
        let host = locals.peek().map(|local| local.ip().to_string()).unwrap_or_default();
        let others = locals.map(|local| local.port()).k_smallest(MOST_PORTS);
        let ports = waits.iter().map(|wait| wait.port).chain(others).unique().collect();
        PeerSockets {
            peer: peer.to_owned(),
            count: sockets.len() as u64,
            host,
            ports,
            traffic: self.traffic(sockets, rhythm),
            waits,
        }
    }

    fn traffic(&self, sockets: &[(u64, &Socket)], rhythm: &mut Rhythm) -> Option<Traffic> {
        let mut traffic = Traffic::default();
        let mut silences = Vec::new();
        // The sockets of a peer that is described for the first time may have any past.
        let seconds = self.seconds.filter(|_| rhythm.is_known);
        rhythm.is_known = true;
        for (inode, socket) in sockets.iter().filter(|(_, it)| it.state != State::Connecting) {
            let counters = socket.counters?;
            silences.push(counters.since_sent_ms.min(counters.since_received_ms));
            traffic.least_round_trip_us =
                least(traffic.least_round_trip_us, counters.least_round_trip_us);
            if let Some(seconds) = seconds {
                let before = self.before.get(inode).and_then(|it| it.counters);
                add_growth(&mut traffic, counters, before, seconds);
            }
        }
        traffic.silent_ms = silences.into_iter().min()?;
        if let Some(seconds) = seconds {
            rhythm.follow(&mut traffic, seconds);
        }
        Some(traffic)
    }
}

fn add_growth(traffic: &mut Traffic, now: Counters, before: Option<Counters>, seconds: f64) {
    // It is new to us, but what it counts is older than the last reading.
    if before.is_none() && now.since_sent_ms as f64 > seconds * 1000.0 {
        return;
    }
    let before = before.unwrap_or_default();
    let sent = now.packets_sent.saturating_sub(before.packets_sent);
    traffic.sent += sent;
    traffic.received += now.packets_received.saturating_sub(before.packets_received);
    traffic.retransmitted += now.retransmitted.saturating_sub(before.retransmitted);
    traffic.duplicates += now.duplicates.saturating_sub(before.duplicates);
    if now.bytes_acknowledged > before.bytes_acknowledged {
        // The smoothed time forgets a long wait within a few packets, and the mean is too low
        // where several are on their way at once.
        let waited = now.unacknowledged_us.saturating_sub(before.unacknowledged_us);
        let usual = now.round_trip_us.max(waited.checked_div(sent).unwrap_or(0));
        traffic.round_trip_us = least(traffic.round_trip_us, Some(usual));
    }
}

fn least(one: Option<u64>, other: Option<u64>) -> Option<u64> {
    one.into_iter().chain(other).min()
}

fn longest_of_each_kind(mut waits: Vec<SocketWait>) -> Vec<SocketWait> {
    let mut counts = HashMap::<WaitKind, usize>::new();
    waits.sort_by_key(|wait| Reverse(wait.ms));
    waits.retain(|wait| {
        let count = counts.entry(wait.kind).or_default();
        *count += 1;
        *count <= MOST_WAITS_OF_A_KIND
    });
    waits
}

impl Rhythm {
    fn follow(&mut self, traffic: &mut Traffic, seconds: f64) {
        if traffic.sent > 0 {
            if self.is_resting {
                self.rates.clear();
                self.longest_rest_ms = self.longest_rest_ms.max(self.silent_ms);
            }
            // The last of them covers the moment when the traffic stopped, so it is left out.
            let rate = (traffic.sent as f64 / seconds).round() as u64;
            push_bounded(&mut self.rates, rate, STEADY_READINGS + 1);
        } else if self.rates.len() >= STEADY_READINGS {
            let whole = self.rates.iter().take(self.rates.len() - 1);
            traffic.former_per_second = whole.min().copied().unwrap_or(0);
        }
        self.is_resting = traffic.sent == 0;
        // A silence that was under way when the watch began may never have been a habit.
        self.silent_ms = if self.rates.is_empty() { 0 } else { traffic.silent_ms };
        traffic.longest_rest_ms = self.longest_rest_ms;
    }
}
