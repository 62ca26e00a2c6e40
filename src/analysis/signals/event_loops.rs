//! Whether an application's event loops are free to read the replies that reach it.

use std::cmp::Reverse;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::Serialize;

use super::pools::stack::{self, has_frame};
use crate::analysis::history::History;
use crate::analysis::history::process::ProcessHistory;
use crate::base::connect::address;
use crate::evidence::process::{PeerConnections, ThreadDump, ThreadGroup, Usage};

/// An idle loop has frames of these alone, whatever its transport.
const PLUMBING: [&str; 4] = ["java.", "jdk.", "sun.", "io.netty."];
/// Calls in which a thread blocks while the JVM shows it as RUNNABLE.
const BLOCKING_CALLS: [&str; 7] = [
    "SocketInputStream.",
    "SocketOutputStream.",
    "NioSocketImpl.",
    "Socket.connect(",
    "lookupAllHostAddr(",
    "FileDescriptor.sync",
    "SelectorImpl.lockAndDoSelect(",
];
/// Lettuce's own waits for a reply.
const REPLY_WAITS: [&str; 3] =
    ["FutureSyncInvocationHandler", "Futures.awaitOrCancel(", "Futures.awaitAll("];
/// Two readings can catch two different replies on their way in.
const LEAST_READINGS: usize = 3;

#[derive(Serialize, JsonSchema)]
pub struct EventLoops {
    /// Tells it from other processes of the same name.
    pub source: String,
    pub name: String,
    /// Lettuce's and Redisson's I/O threads in the latest thread dump; none without a dump, or if
    /// the dump is cut short and shows none.
    pub threads: Option<usize>,
    /// Whether it runs on a JVM, whose thread dumps would settle the matter.
    pub is_jvm: bool,
    /// How many thread dumps were compared.
    pub dumps: usize,
    /// What its loops do other than serve their sockets, the most often seen first.
    pub occupied: Vec<Occupied>,
    /// Whether its sockets have been read often enough to tell what stays unread.
    pub knows_sockets: bool,
    /// The nodes whose replies have lain on its sockets for the last few readings.
    pub unread: Vec<Unread>,
}

#[derive(Clone, Serialize, JsonSchema)]
pub struct Occupied {
    pub threads: Vec<String>,
    /// `Lettuce` or `Redisson`.
    pub library: &'static str,
    pub doing: Doing,
    /// The application's innermost call; none if the stack has only libraries.
    pub call_site: Option<String>,
    /// In how many of the dumps a loop was doing that, there.
    pub sightings: usize,
    /// Whether one and the same thread was, in two dumps in a row.
    pub persists: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Doing {
    /// Waiting for a reply that an event loop must read.
    Redis,
    Sleep,
    /// For a future, a latch, a queue or a pool.
    Wait,
    /// A blocking socket, a DNS lookup or a disk flush.
    Io,
    /// Entering a lock or a monitor, which healthy loops also do for a moment.
    Lock,
    /// Running the application's code, which healthy loops also do for a moment.
    Compute,
}

#[derive(Serialize, JsonSchema)]
pub struct Unread {
    pub address: String,
    pub bytes: u64,
    pub connections: u64,
    /// For how long the amount has not fallen.
    pub seconds: f64,
    /// The share of a core that the process used meanwhile.
    pub cpu_share: f64,
}

pub fn of(history: &History) -> Vec<EventLoops> {
    let live = history.processes.iter().filter(|(_, process)| process.lost.is_none());
    live.map(|(source, process)| of_process(history, source, process)).collect()
}

fn of_process(history: &History, source: &str, process: &ProcessHistory) -> EventLoops {
    let dumps = process.recent_dumps(history.recent_since()).collect_vec();
    let count = |dump: &&ThreadDump| {
        let count = dump.groups.iter().flat_map(loops_in).count();
        (count > 0 || !dump.truncated).then_some(count)
    };
    let by_dump = dumps.iter().map(|dump| occupied_in(dump)).collect_vec();
    // A live loop that has come free is past; files have no present, so each of them counts.
    let considered = if history.start.is_some() { 1 } else { usize::MAX };
    let occupied = by_dump.iter().rev().take(considered).flatten().unique_by(|it| it.place());
    let occupied = occupied.map(|it| it.compared_with(&by_dump));
    EventLoops {
        source: source.to_owned(),
        name: process.identity.name.clone(),
        threads: dumps.last().and_then(count),
        is_jvm: !dumps.is_empty()
            || process.identity.runtime.as_ref().is_some_and(|it| it.starts_with("JVM")),
        dumps: dumps.len(),
        occupied: occupied.sorted_by_key(|it| Reverse((it.sightings, it.threads.len()))).collect(),
        knows_sockets: process.usage.len() >= LEAST_READINGS && !history.nodes.is_empty(),
        unread: unread(history, process),
    }
}

impl Occupied {
    /// Without line numbers, since a thread that computes moves from line to line.
    fn place(&self) -> (Doing, Option<&str>) {
        (self.doing, self.call_site.as_ref().and_then(|site| site.split(':').next()))
    }

    fn compared_with(&self, dumps: &[Vec<Self>]) -> Self {
        let threads_there = dumps.iter().map(|dump| {
            let there = dump.iter().filter(|it| it.place() == self.place());
            there.flat_map(|it| &it.threads).collect_vec()
        });
        let threads_there = threads_there.collect_vec();
        let stays = |pair: &[Vec<&String>]| pair[0].iter().any(|it| pair[1].contains(it));
        Self {
            sightings: threads_there.iter().filter(|threads| !threads.is_empty()).count(),
            persists: threads_there.windows(2).any(stays),
            ..self.clone()
        }
    }
}

fn occupied_in(dump: &ThreadDump) -> Vec<Occupied> {
    let mut found: Vec<Occupied> = Vec::new();
    for group in &dump.groups {
        let (threads, libraries): (Vec<_>, Vec<_>) = loops_in(group).unzip();
        let Some(&library) = libraries.first() else { continue };
        let Some(doing) = doing(group) else { continue };
        let call_site = stack::call_site(&group.frames);
        match found.iter_mut().find(|it| it.doing == doing && it.call_site == call_site) {
            Some(same) => same.threads.extend(threads),
            None => found.push(Occupied {
                threads,
                library,
                doing,
                call_site,
                sightings: 1,
                persists: false,
            }),
        }
    }
    found
}

/// A loop that the application has named itself is known by the client's handler in its stack.
fn loops_in(group: &ThreadGroup) -> impl Iterator<Item = (String, &'static str)> {
    let by_stack = match () {
        () if has_frame(&group.frames, "protocol.CommandHandler.channelRead(") => Some("Lettuce"),
        () if has_frame(&group.frames, "redisson.client.handler.") => Some("Redisson"),
        () => None,
    };
    group.threads.iter().filter_map(move |name| {
        let is_of_lettuce = name.starts_with("lettuce-") && name.contains("EventLoop");
        let by_name = is_of_lettuce.then_some("Lettuce");
        let by_name = by_name.or(name.starts_with("redisson-netty").then_some("Redisson"));
        Some((name.clone(), by_name.or(by_stack)?))
    })
}

fn doing(ThreadGroup { frames, state, .. }: &ThreadGroup) -> Option<Doing> {
    let is_plumbing = |frame: &&String| {
        frame.contains(".io.netty.") || PLUMBING.iter().any(|start| frame.starts_with(start))
    };
    let innermost = &frames[..frames.iter().take_while(is_plumbing).count()];
    let is_in = |calls: &[&str]| calls.iter().any(|call| has_frame(innermost, call));
    if innermost.len() == frames.len() {
        return is_in(&["lookupAllHostAddr("]).then_some(Doing::Io);
    }
    let is_parked = state.ends_with("WAITING");
    Some(match () {
        () if is_in(&BLOCKING_CALLS) => Doing::Io,
        () if state == "BLOCKED" || is_parked && is_in(&["Lock.lock"]) => Doing::Lock,
        () if is_in(&["Thread.sleep"]) => Doing::Sleep,
        () if is_parked && REPLY_WAITS.iter().any(|call| has_frame(frames, call)) => Doing::Redis,
        () if is_parked => Doing::Wait,
        () => stack::call_site(frames).map(|_| Doing::Compute)?,
    })
}

fn unread(history: &History, process: &ProcessHistory) -> Vec<Unread> {
    let Some(latest) = process.usage.back() else { return Vec::new() };
    let standing = |now: &PeerConnections| {
        let on_socket = |usage: &Usage| {
            let peer = usage.connections.iter().find(|it| it.peer == now.peer)?;
            // The kernel counts a closed connection's FIN as a byte.
            Some(peer.unread_bytes).filter(|&bytes| bytes > peer.count)
        };
        let readings = process.usage.iter().rev().map_while(|it| Some((it, on_socket(&it.value)?)));
        let earlier = readings.tuple_windows().take_while(|(later, earlier)| earlier.1 <= later.1);
        let (steps, (_, (first, _))) = (1..).zip(earlier).last()?;
        let seconds = latest.at.seconds_since(first.at);
        let cpu_ms = latest.value.cpu_ms.zip(first.value.cpu_ms);
        let cpu_ms = cpu_ms.map_or(0, |(now, then)| now.saturating_sub(then));
        (steps + 1 >= LEAST_READINGS).then_some(Unread {
            address: node_at(history, &now.peer)?,
            bytes: now.unread_bytes,
            connections: now.count,
            seconds,
            cpu_share: super::ratio(cpu_ms as f64 / 1000.0, seconds),
        })
    };
    let nodes = latest.value.connections.iter().filter_map(standing);
    nodes.sorted_by_key(|node| Reverse(node.bytes)).collect()
}

/// Sockets have numeric addresses, so a node that goes by a name is matched by its port.
fn node_at(history: &History, peer: &str) -> Option<String> {
    if history.nodes.contains_key(peer) {
        return Some(peer.to_owned());
    }
    let port = address::split(peer)?.1;
    let mut named = history.nodes.keys().filter(|node| {
        address::split(node)
            .is_some_and(|(host, own)| own == port && host.parse::<std::net::IpAddr>().is_err())
    });
    let first = named.next()?;
    Some(if named.next().is_none() { first.clone() } else { peer.to_owned() })
}
