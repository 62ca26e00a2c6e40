//! How far each consumer group is behind, and which way that is going.

use itertools::Itertools;
use schemars::JsonSchema;
use serde::Serialize;

use super::{Seen, seconds};
use crate::analysis::history::History;
use crate::analysis::signals::ratio;
use crate::evidence::keyspace::{self as evidence, ConsumerGroup, Probe};

const MOST_LISTED: usize = 32;
const NOTHING_DELIVERED: &str = "0-0";

#[derive(Serialize, JsonSchema)]
pub struct Streams {
    pub seen: Seen,
    /// Longest first.
    pub all: Vec<Stream>,
    pub groups: Vec<Group>,
    /// How many streams, and groups of the other streams, were found but too many to read.
    pub unread: u64,
}

#[derive(Serialize, JsonSchema)]
pub struct Stream {
    pub address: String,
    pub database: u32,
    pub key: String,
    pub length: f64,
    pub bytes: f64,
    /// About 0 for one that is trimmed.
    pub growth_per_second: f64,
    pub group_count: usize,
}

/// The rates are between two readings, a few seconds apart.
#[derive(Serialize, JsonSchema)]
pub struct Group {
    pub address: String,
    pub database: u32,
    pub key: String,
    pub name: String,
    pub length: f64,
    /// The stream's.
    pub growth_per_second: f64,
    /// Entries not yet delivered. Servers before 7.0 do not say, nor do others after XDEL.
    pub waiting: Option<f64>,
    pub waiting_growth_per_second: Option<f64>,
    pub delivered_per_second: Option<f64>,
    /// Whether anything new was delivered between the readings.
    pub has_advanced: bool,
    /// Delivered, and not acknowledged.
    pub pending: f64,
    pub pending_growth_per_second: f64,
    /// Seconds since the first pending entry was delivered; 0 if there is none.
    pub oldest_pending: f64,
    pub consumers: u64,
    /// Seconds since any consumer was heard from.
    pub least_idle: Option<f64>,
    /// The consumer with the most pending entries, how many, and its idle seconds.
    pub holder: Option<String>,
    pub holder_pending: f64,
    pub holder_idle: f64,
}

pub fn of(history: &History) -> Streams {
    let nodes = history.samples.read(Probe::Streams, history.now);
    let unread = nodes.clone().map(|node| node.streams_unread + node.groups_unread).sum();
    let found = nodes.flat_map(|node| node.streams.iter().map(|stream| (&node.address, stream)));
    let all = found.clone().k_largest_by_key(MOST_LISTED, |(_, stream)| stream.after.length);
    let all = all.map(|(address, stream)| Stream {
        address: address.clone(),
        database: stream.database,
        key: stream.key.clone(),
        length: stream.after.length as f64,
        bytes: stream.bytes as f64,
        growth_per_second: growth(stream, stream.before.length, stream.after.length),
        group_count: stream.after.groups.len(),
    });
    let groups = found.flat_map(|(address, stream)| {
        stream.after.groups.iter().filter_map(move |after| group(address, stream, after))
    });
    let backlog = |group: &Group| (group.pending + group.waiting.unwrap_or(group.length)) as u64;
    Streams {
        seen: Seen::by(Probe::Streams, history),
        all: all.collect(),
        unread,
        groups: groups.k_largest_by_key(MOST_LISTED, backlog).collect(),
    }
}

fn group(address: &str, stream: &evidence::Stream, after: &ConsumerGroup) -> Option<Group> {
    let before = stream.before.groups.iter().find(|before| before.name == after.name)?;
    let waiting = |group: &ConsumerGroup, length| {
        group.lag.or((group.last_delivered == NOTHING_DELIVERED).then_some(length))
    };
    let (was, is) = (waiting(before, stream.before.length), waiting(after, stream.after.length));
    let holder = after.holder.as_ref();
    Some(Group {
        address: address.to_owned(),
        database: stream.database,
        key: stream.key.clone(),
        name: after.name.clone(),
        length: stream.after.length as f64,
        growth_per_second: growth(stream, stream.before.length, stream.after.length),
        waiting: is.map(|count| count as f64),
        waiting_growth_per_second: was.zip(is).map(|(was, is)| growth(stream, was, is)),
        delivered_per_second: (before.entries_read.zip(after.entries_read))
            .map(|(was, is)| growth(stream, was, is)),
        has_advanced: before.last_delivered != after.last_delivered,
        pending: after.pending as f64,
        pending_growth_per_second: growth(stream, before.pending, after.pending),
        oldest_pending: after.oldest_pending_ms.map_or(0.0, seconds),
        consumers: after.consumer_count,
        least_idle: after.least_idle_ms.map(seconds),
        holder: holder.map(|holder| holder.name.clone()),
        holder_pending: holder.map_or(0.0, |holder| holder.pending as f64),
        holder_idle: holder.map_or(0.0, |holder| seconds(holder.idle_ms)),
    })
}

fn growth(stream: &evidence::Stream, was: u64, is: u64) -> f64 {
    ratio(is as f64 - was as f64, stream.seconds_apart)
}
