//! Whether an application's event loops are free to read the replies that reach it.

use std::cmp::Reverse;
use std::sync::Arc;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::Serialize;

use crate::analysis::history::process::ProcessHistory;
use crate::analysis::history::{History, Timed};
use crate::base::connect::address;
use crate::evidence::process::{PeerConnections, ThreadDump, Usage};
use crate::runtime::stack::{Distraction, Language};

/// Two readings can catch two different replies on their way in.
const LEAST_READINGS: usize = 3;

#[derive(Serialize, JsonSchema)]
pub struct EventLoops {
    /// Tells it from other processes of the same name.
    pub source: String,
    pub name: String,
    /// The client libraries' I/O threads in the latest thread dump; none without a dump, or if
    /// the dump is cut short and shows none.
    pub threads: Option<usize>,
    /// The runtime by whose rules its stacks are read, such as `JVM`; none if there are no rules.
    pub runtime: Option<&'static str>,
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
    /// The client library whose loops they are.
    pub library: &'static str,
    pub doing: Distraction,
    /// The application's innermost call; none if the stack has only libraries.
    pub call_site: Option<String>,
    /// In how many of the dumps a loop was doing that, there.
    pub sightings: usize,
    /// Whether one and the same thread was, in two dumps in a row.
    pub persists: bool,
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
    let language = process.language;
    let dumps = process.recent_dumps(history.recent_since()).collect_vec();
    let by_dump = dumps.iter().map(|dump| occupied_in(dump, language)).collect_vec();
    // A live loop that has come free is past; files have no present, so each of them counts.
    let considered = if history.is_watched() { 1 } else { usize::MAX };
    let occupied = by_dump.iter().rev().take(considered).flatten().unique_by(|it| it.place());
    let occupied = occupied.map(|it| it.compared_with(&by_dump));
    EventLoops {
        source: source.to_owned(),
        name: process.identity.name.clone(),
        threads: dumps.last().and_then(|dump| count_loops(dump, language)),
        runtime: language.name(),
        is_jvm: language.name() == Some("JVM"),
        dumps: dumps.len(),
        occupied: occupied.sorted_by_key(|it| Reverse((it.sightings, it.threads.len()))).collect(),
        knows_sockets: process.usage.len() >= LEAST_READINGS && !history.nodes.is_empty(),
        unread: unread(history, process),
    }
}

impl Occupied {
    /// Without line numbers, since a thread that computes moves from line to line.
    fn place(&self) -> (Distraction, Option<&str>) {
        (self.doing, self.call_site.as_ref().and_then(|site| site.split(':').next()))
    }

    fn compared_with(&self, dumps: &[Vec<Self>]) -> Self {
        let mut compared = Self { sightings: 0, persists: false, ..self.clone() };
        let mut threads_before = Vec::new();
        for dump in dumps {
            let there = dump.iter().filter(|it| it.place() == self.place());
            let threads = there.flat_map(|it| &it.threads).collect_vec();
            compared.sightings += usize::from(!threads.is_empty());
            compared.persists |= threads.iter().any(|thread| threads_before.contains(thread));
            threads_before = threads;
        }
        compared
    }
}

/// None where finding no loop does not show that there is none.
fn count_loops(dump: &ThreadDump, language: Language) -> Option<usize> {
    language.name()?;
    let mut loops = 0;
    for group in &dump.groups {
        let stack = language.read(&group.frames);
        loops += group.threads.iter().filter(|name| stack.event_loop_of(name).is_some()).count();
    }
    (loops > 0 || !dump.truncated).then_some(loops)
}

fn occupied_in(dump: &ThreadDump, language: Language) -> Vec<Occupied> {
    let mut found: Vec<Occupied> = Vec::new();
    for group in &dump.groups {
        let stack = language.read(&group.frames);
        let loops =
            group.threads.iter().filter_map(|it| Some((it.clone(), stack.event_loop_of(it)?)));
        let (threads, libraries): (Vec<_>, Vec<_>) = loops.unzip();
        let Some(&library) = libraries.first() else { continue };
        let Some(doing) = stack.distraction(&group.state) else { continue };
        let call_site = stack.call_site();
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

fn unread(history: &History, process: &ProcessHistory) -> Vec<Unread> {
    let peers = process.usage.back().into_iter().flat_map(|usage| &usage.value.connections);
    let nodes = peers.filter_map(|peer| unread_from(history, process, peer));
    nodes.sorted_by_key(|node| Reverse(node.bytes)).collect()
}

fn unread_from(
    history: &History,
    process: &ProcessHistory,
    now: &PeerConnections,
) -> Option<Unread> {
    let backlog = readings_since_backlog_began(process, &now.peer);
    if backlog.len() < LEAST_READINGS {
        return None;
    }
    let (latest, oldest) = (backlog.first()?, backlog.last()?);
    let seconds = latest.at.seconds_since(oldest.at);
    let cpu_ms = latest.value.cpu_ms.zip(oldest.value.cpu_ms);
    let cpu_ms = cpu_ms.map_or(0, |(now, then)| now.saturating_sub(then));
    Some(Unread {
        address: node_at(history, &now.peer)?,
        bytes: now.unread_bytes,
        connections: now.count,
        seconds,
        cpu_share: super::ratio(cpu_ms as f64 / 1000.0, seconds),
    })
}

/// The latest readings, newest first, through which the bytes unread from `peer` never fell.
fn readings_since_backlog_began<'a>(
    process: &'a ProcessHistory,
    peer: &str,
) -> Vec<&'a Timed<Arc<Usage>>> {
    let mut readings = Vec::new();
    let mut later_bytes = u64::MAX;
    for reading in process.usage.iter().rev() {
        let Some(sockets) = reading.value.connections.iter().find(|it| it.peer == peer) else {
            break;
        };
        // The kernel counts a closed connection's FIN as a byte.
        if sockets.unread_bytes <= sockets.count || sockets.unread_bytes > later_bytes {
            break;
        }
        later_bytes = sockets.unread_bytes;
        readings.push(reading);
    }
    readings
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
