//! One process's connections to one peer.

use std::net::IpAddr;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::Serialize;

use super::{LEAST_READINGS, Reading, seconds_of};
use crate::analysis::history::History;
use crate::analysis::history::node::NodeHistory;
use crate::analysis::median::median;
use crate::analysis::signals::connections::listing::{self, Listed};
use crate::analysis::signals::ratio;
use crate::base::clock::Timestamp;
use crate::base::connect::address;

use crate::evidence::sockets::{
    PeerSockets, SocketWait, Traffic, WaitKind, has_same_port, may_be_server,
};

#[derive(Serialize, JsonSchema)]
pub struct Link {
    /// The watched node that it leads to, or else the peer.
    pub address: String,
    /// As the process dials it.
    pub peer: String,
    pub is_watched: bool,
    /// Whether the node answers rediag; none if it is not watched.
    pub node_answers: Option<bool>,
    /// rediag's own usual round trip to the node.
    pub own_round_trip_ms: Option<f64>,
    pub is_tls: bool,
    pub connections: u64,
    /// Those that CLIENT LIST shows: none behind a proxy or address translation.
    pub listed: usize,
    /// Whether the process may be blocking on the node on purpose, as a worker does.
    pub may_block: bool,
    /// Packets with data, in the time that the rates cover. A pipeline may be one packet.
    pub sent: u64,
    pub sent_per_second: f64,
    pub retransmitted: u64,
    /// Of those, the ones that had arrived after all: the answer was lost, or only late.
    pub duplicates: u64,
    /// Whether any data came in the last few readings.
    pub is_replying: bool,
    /// Since data last went either way; none for a Unix socket, or where only /proc can be read.
    pub silent_seconds: Option<f64>,
    /// The packets a second that it was seen to send steadily before that silence.
    pub former_per_second: u64,
    /// The longest silence that was seen to end.
    pub longest_rest_seconds: f64,
    /// The kernel's usual time to an acknowledgement, which includes the server's own time.
    pub round_trip_ms: Option<f64>,
    /// The quickest of the last minutes, which is the network's alone.
    pub least_round_trip_ms: Option<f64>,
    /// Handshakes that get no answer.
    pub connecting: Waiting,
    /// Data or keepalive probes that the peer's kernel does not acknowledge.
    pub unacknowledged: Waiting,
    /// Requests that were delivered a second or more ago, and have no reply.
    pub unanswered: Waiting,
    /// Of those, the ones that the node is not holding, though it has answered rediag since.
    pub lost: Waiting,
    /// Replies that the process has not read, without those of subscribers and client-side caches.
    pub unread: Waiting,
    /// Connections that the peer has closed and the process has not.
    pub closed: Waiting,
    /// Connections that were open at every reading, and that the node does not have. It is 0 where
    /// a proxy or address translation could hide them.
    pub forgotten: usize,
    #[serde(skip)]
    pub told_libraries: Vec<String>,
}

#[derive(Default, Serialize, JsonSchema)]
pub struct Waiting {
    /// At most 32 are counted.
    pub connections: usize,
    pub bytes: u64,
    /// The longest that one of them has waited, at least.
    pub seconds: f64,
    /// Of the longest: the process's own port, and whether the process still writes to it.
    pub port: u16,
    pub is_in_use: bool,
    /// The share of the recent readings at which there was such a wait.
    pub share: f64,
}

/// The node that a link leads to, and what its list shows of the process's sockets.
struct FarEnd<'a> {
    address: &'a str,
    node: &'a NodeHistory,
    listed: Vec<Listed<'a>>,
}

/// None for a peer that is no server. `seen` is from the last reading that had the peer.
pub fn of(history: &History, seen: &PeerSockets, readings: &[&Reading]) -> Option<Link> {
    let peer = &seen.peer;
    let latest = readings.last()?;
    let far_end = far_end(history, peer, seen, latest);
    if far_end.is_none() && !is_worth_showing(history, peer) {
        return None;
    }
    let series = readings.iter().map(|it| sockets_at(it, peer)).collect_vec();
    let now = sockets_at(latest, peer);
    let traffic = series[1..].iter().flatten().filter_map(|it| it.traffic.as_ref()).collect_vec();
    let traffic_now = now.and_then(|sockets| sockets.traffic.as_ref());
    let lately = series.iter().rev().take(LEAST_READINGS).flatten();
    let sent = total(&traffic, |it| it.sent);
    let node = far_end.as_ref().map(|end| end.node);
    let listed = far_end.as_ref().map_or(&[][..], |end| &end.listed);
    Some(Link {
        address: far_end.as_ref().map_or(peer.as_str(), |end| end.address).to_owned(),
        peer: peer.clone(),
        is_watched: node.is_some(),
        node_answers: node.map(NodeHistory::is_answering),
        own_round_trip_ms: node.and_then(|node| node.usual_round_trip_ms(history.now)),
        is_tls: node.is_some_and(|node| node.route.as_ref().is_some_and(|it| it.tls.is_some())),
        connections: if now.is_some() { seen.count } else { 0 },
        listed: listed.len(),
        may_block: far_end.as_ref().is_none_or(|end| end.may_block(seen.count)),
        sent,
        sent_per_second: ratio(sent as f64, seconds_of(readings)),
        retransmitted: total(&traffic, |it| it.retransmitted),
        duplicates: total(&traffic, |it| it.duplicates),
        is_replying: lately.filter_map(|it| it.traffic.as_ref()).any(|it| it.received > 0),
        silent_seconds: traffic_now.map(|it| it.silent_ms as f64 / 1000.0),
        former_per_second: traffic_now.map_or(0, |it| it.former_per_second),
        longest_rest_seconds: traffic_now.map_or(0.0, |it| it.longest_rest_ms as f64 / 1000.0),
        round_trip_ms: median_round_trip_ms(&traffic),
        least_round_trip_ms: traffic_now
            .and_then(|it| Some(it.least_round_trip_us? as f64 / 1000.0)),
        connecting: waiting(&series, |wait| wait.kind == WaitKind::Connecting),
        unacknowledged: waiting(&series, |wait| wait.kind == WaitKind::Unacknowledged),
        unanswered: waiting(&series, |wait| wait.kind == WaitKind::Unanswered),
        lost: far_end
            .as_ref()
            .zip(now)
            .map(|(end, now)| end.lost(now, latest.at))
            .unwrap_or_default(),
        unread: waiting(&series, |it| it.kind == WaitKind::Unread && !gets_pushes(listed, it.port)),
        closed: waiting(&series, |wait| wait.kind == WaitKind::Closed),
        forgotten: far_end.as_ref().map_or(0, |end| end.forgotten(&series, readings)),
        told_libraries: listed.iter().map(|it| it.group.library.clone()).unique().collect(),
    })
}

fn is_worth_showing(history: &History, peer: &str) -> bool {
    may_be_server(peer, &[]) || history.nodes.keys().any(|node| has_same_port(peer, node))
}

fn sockets_at<'a>(reading: &'a Reading, peer: &str) -> Option<&'a PeerSockets> {
    reading.value.sockets.iter().find(|it| it.peer == peer)
}

/// By its address; or by its list having these sockets; or, for a node that goes by a name or a
/// path, by being the only one on that port.
fn far_end<'a>(
    history: &'a History,
    peer: &str,
    sockets: &PeerSockets,
    latest: &Reading,
) -> Option<FarEnd<'a>> {
    if let Some((address, node)) = history.nodes.get_key_value(peer) {
        return Some(FarEnd { address, node, listed: listing::find(node, sockets) });
    }
    let mut unlisted = Vec::new();
    for (address, node) in history.nodes.iter().filter(|(it, _)| has_same_port(peer, it)) {
        let end = FarEnd { address, node, listed: listing::find(node, sockets) };
        if !end.listed.is_empty() {
            return Some(end);
        }
        unlisted.push(end);
    }
    let mut peers = latest.value.connections.iter();
    let has_rival = peers.any(|it| it.peer != peer && has_same_port(&it.peer, peer));
    let only = unlisted.into_iter().exactly_one().ok().filter(|_| !has_rival);
    only.filter(|end| address::host(end.address).parse::<IpAddr>().is_err())
}

impl FarEnd<'_> {
    fn may_block(&self, connections: u64) -> bool {
        let is_blocked = |it: &Listed| it.group.flags.contains('b');
        if self.listed.len() as u64 >= connections {
            return self.listed.iter().any(is_blocked);
        }
        self.blocked_clients() != Some(0)
    }

    fn blocked_clients(&self) -> Option<usize> {
        Some(self.node.info.as_ref()?.value.number("blocked_clients")? as usize)
    }

    fn forgotten(&self, series: &[Option<&PeerSockets>], readings: &[&Reading]) -> usize {
        let (Some(Some(now)), [first, .., last]) = (series.last(), readings) else { return 0 };
        // A list from before the first reading, or after the last, may rightly lack them.
        let mut lists = self.node.client_lists.iter().rev();
        let Some(list) = lists.find(|list| (first.at..=last.at).contains(&list.at)) else {
            return 0;
        };
        let is_listed = |port: &u16| listing::has_port(&list.value, &now.host, *port);
        let is_direct = now.ports.iter().any(is_listed) || list.value.is_empty();
        if !is_direct || !listing::has_every_port(&list.value, &now.host) {
            return 0;
        }
        let was_always_open = |port: &&u16| {
            series.iter().all(|it| {
                it.is_some_and(|it| {
                    it.ports.contains(port) && it.waits.iter().all(|wait| wait.port != **port)
                })
            })
        };
        now.ports.iter().filter(was_always_open).filter(|port| !is_listed(port)).count()
    }

    fn lost(&self, sockets: &PeerSockets, read_at: Timestamp) -> Waiting {
        let Some(info) = self.node.info.as_ref().filter(|_| self.node.is_answering()) else {
            return Waiting::default();
        };
        let mut waits =
            sockets.waits.iter().filter(|it| it.kind == WaitKind::Unanswered).collect_vec();
        // A node that has only just come out of a long command may not have got to them yet.
        waits.retain(|wait| had_waited_seconds(wait, read_at, info.at) >= 1.0);
        waits.retain(|wait| self.listed.iter().all(|it| it.connection.port != wait.port));
        // A later list also lacks those that the process has closed since it was read.
        if let Some(list) = self.node.client_lists.iter().rfind(|list| list.at <= read_at) {
            waits.retain(|wait| !listing::has_port(&list.value, &sockets.host, wait.port));
        }
        let list_at = self.node.client_lists.back().map(|list| list.at);
        let is_direct = !self.listed.is_empty()
            && listing::has_every_port(listing::latest(self.node), &sockets.host);
        match list_at.filter(|_| is_direct) {
            Some(at) => waits.retain(|wait| had_waited_seconds(wait, read_at, at) >= 0.5),
            // Any of the node's blocked clients could be one of these, under another address.
            None if self.blocked_clients().is_none_or(|blocked| blocked >= waits.len()) => {
                waits.clear();
            }
            None => {}
        }
        summed(&waits)
    }
}

/// How long the wait had lasted at another moment; below zero if it had not begun.
fn had_waited_seconds(wait: &SocketWait, read_at: Timestamp, moment: Timestamp) -> f64 {
    wait.ms as f64 / 1000.0 + moment.seconds_since(read_at)
}

/// The server sends these connections data that they did not just ask for.
fn gets_pushes(listed: &[Listed], port: u16) -> bool {
    let mut own = listed.iter().filter(|it| it.connection.port == port);
    own.any(|it| it.group.only_listens() || it.group.flags.contains('t'))
}

fn waiting(series: &[Option<&PeerSockets>], is_wanted: impl Fn(&SocketWait) -> bool) -> Waiting {
    let mut latest = Vec::new();
    let mut sightings = 0;
    for sockets in series {
        latest = sockets.iter().flat_map(|it| &it.waits).filter(|it| is_wanted(it)).collect();
        sightings += usize::from(!latest.is_empty());
    }
    Waiting { share: ratio(sightings as f64, series.len() as f64), ..summed(&latest) }
}

fn summed(waits: &[&SocketWait]) -> Waiting {
    let Some(longest) = waits.iter().max_by_key(|wait| wait.ms) else { return Waiting::default() };
    Waiting {
        connections: waits.len(),
        bytes: waits.iter().fold(0, |sum, wait| wait.bytes.saturating_add(sum)),
        seconds: longest.ms as f64 / 1000.0,
        port: longest.port,
        is_in_use: longest.is_in_use,
        share: 0.0,
    }
}

fn total(traffic: &[&Traffic], part: fn(&Traffic) -> u64) -> u64 {
    traffic.iter().fold(0, |sum, it| part(it).saturating_add(sum))
}

/// None unless it was measured at several readings, since a smoothed figure lags.
fn median_round_trip_ms(traffic: &[&Traffic]) -> Option<f64> {
    let times = traffic.iter().filter_map(|it| Some(it.round_trip_us? as f64 / 1000.0));
    median(times.clone()).filter(|_| times.count() >= 2)
}
