//! Streams, their consumer groups and their consumers. No entry is read.

use std::time::Duration;

use itertools::Itertools;
use redis::Value;
use tokio::time::{Instant, sleep_until};

use super::reader::{Outcome, Reader, about, amount, bytes, fields, is_withheld};
use crate::evidence::keyspace::{Consumer, ConsumerGroup, NodeContents, Stream, StreamReading};
use crate::evidence::server_output::key_name::escape;
use crate::sources::servers::link::{items, text};

pub const MOST_KEYS: usize = 500_000;
const LONGEST_SEARCH: Duration = Duration::from_secs(3);
const MOST_FOUND: usize = 1000;
/// The longest of those found are looked into.
const MOST_STREAMS: usize = 16;
const MOST_GROUPS: usize = 8;
/// The server lists all of a group's consumers or none.
const MOST_CONSUMERS: u64 = 500;
const MOST_CONSUMERS_WHEN_SHORT_OF_MEMORY: u64 = 40;
const READINGS_APART: Duration = Duration::from_secs(3);

pub async fn sample(reader: &mut Reader) -> Outcome<NodeContents> {
    reader.leave_no_trace().await;
    let found = find(reader).await?;
    let mut contents = reader.coverage();
    contents.streams_unread = found.len().saturating_sub(MOST_STREAMS) as u64;
    let mut first_readings = Vec::new();
    for (_, database, name) in found.into_iter().k_largest(MOST_STREAMS) {
        let (before, groups_unread) = read(reader, database, &name).await?;
        contents.groups_unread += groups_unread as u64;
        first_readings.push((before, Instant::now(), database, name));
    }
    for (before, at, database, name) in first_readings {
        sleep_until(at + READINGS_APART).await;
        let (after, _) = read(reader, database, &name).await?;
        let seconds_apart = at.elapsed().as_secs_f64();
        let size = reader.ask(database, about(&["MEMORY", "USAGE"], &name, &[])).await;
        let bytes = size.ok().as_ref().and_then(amount).unwrap_or(0);
        let key = escape(&name);
        contents.streams.push(Stream { database, key, bytes, seconds_apart, before, after });
    }
    Ok(contents)
}

/// Each with its length and database.
async fn find(reader: &mut Reader) -> Outcome<Vec<(u64, u32, Vec<u8>)>> {
    let deadline = Instant::now() + LONGEST_SEARCH;
    let mut found = Vec::new();
    // Any of the keys passed over could be a stream, and then its name is in the reply.
    let step = reader.batch_size() * 4;
    while reader.place.keys_passed < MOST_KEYS
        && found.len() < MOST_FOUND
        && Instant::now() < deadline
        && let Some(page) = reader.next_page(step, Some("stream")).await?
    {
        found.extend(page.names.into_iter().map(|name| (page.database, name)));
    }
    let mut measured = Vec::new();
    for (database, names) in found.into_iter().unique().into_group_map() {
        let lengths = reader.ask_of_each(database, &["XLEN"], &names, &[]).await?;
        reader.place.keys_left_out += lengths.iter().filter(|reply| is_withheld(reply)).count();
        let with_length = |(name, length)| Some((amount(&length)?, database, name));
        measured.extend(names.into_iter().zip(lengths).filter_map(with_length));
    }
    Ok(measured)
}

/// With the number of its groups that were left out.
async fn read(reader: &mut Reader, database: u32, name: &[u8]) -> Outcome<(StreamReading, usize)> {
    let questions = vec![about(&["XLEN"], name, &[]), about(&["XINFO", "GROUPS"], name, &[])];
    let replies = reader.ask_all(database, questions).await?;
    if let Value::ServerError(refusal) = &replies[1]
        && refusal.code() == "NOPERM"
    {
        return Err(crate::sources::servers::link::describe(refusal));
    }
    let groups = items(&replies[1]).iter().map(group);
    let most_behind = groups.k_largest_by_key(MOST_GROUPS, |(_, group)| {
        group.pending.saturating_add(group.lag.unwrap_or(0))
    });
    let mut reading = StreamReading { length: amount(&replies[0]).unwrap_or(0), groups: vec![] };
    for (group_name, mut group) in most_behind {
        add_consumers(reader, database, [name, group_name], &mut group).await?;
        reading.groups.push(group);
    }
    Ok((reading, items(&replies[1]).len().saturating_sub(MOST_GROUPS)))
}

fn group(reply: &Value) -> (&[u8], ConsumerGroup) {
    let fields = fields(reply);
    let number = |name: &str| amount(fields.get(name)?);
    let name = fields.get("name").map_or(&[][..], |name| bytes(name));
    let group = ConsumerGroup {
        name: escape(name),
        pending: number("pending").unwrap_or(0),
        last_delivered: fields.get("last-delivered-id").map(|id| text(id)).unwrap_or_default(),
        lag: number("lag"),
        entries_read: number("entries-read"),
        consumer_count: number("consumers").unwrap_or(0),
        ..ConsumerGroup::default()
    };
    (name, group)
}

async fn add_consumers(
    reader: &mut Reader,
    database: u32,
    names: [&[u8]; 2],
    group: &mut ConsumerGroup,
) -> Outcome<()> {
    let question = |before: &[&str], after: &[&str]| {
        [about(before, names[0], &[]), about(&[], names[1], after)].concat()
    };
    let most = match reader.is_short_of_memory() {
        true => MOST_CONSUMERS_WHEN_SHORT_OF_MEMORY,
        false => MOST_CONSUMERS,
    };
    let mut questions = vec![question(&["XPENDING"], &["-", "+", "1"])];
    questions
        .extend((group.consumer_count <= most).then(|| question(&["XINFO", "CONSUMERS"], &[])));
    let replies = reader.ask_all(database, questions).await?;
    // An entry is its id, its consumer, its idle time and its number of deliveries.
    group.oldest_pending_ms =
        items(&replies[0]).first().and_then(|entry| amount(items(entry).get(2)?));
    let consumers = replies[1..].iter().flat_map(items).filter_map(consumer).collect_vec();
    group.least_idle_ms = consumers.iter().map(|consumer| consumer.idle_ms).min();
    let holders = consumers.into_iter().filter(|consumer| consumer.pending > 0);
    group.holder = holders.max_by_key(|consumer| consumer.pending);
    Ok(())
}

fn consumer(reply: &Value) -> Option<Consumer> {
    let fields = fields(reply);
    Some(Consumer {
        name: escape(bytes(fields.get("name")?)),
        pending: amount(fields.get("pending")?)?,
        idle_ms: amount(fields.get("idle")?)?,
    })
}
