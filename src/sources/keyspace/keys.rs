//! Names, types, sizes and TTLs: what the keyspace is made of, and its largest keys.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::Duration;

use itertools::{Itertools, izip};
use tokio::time::Instant;

use super::prefixes;
use super::reader::{Outcome, Page, Reader, about, amount, databases, is_withheld};
use crate::evidence::keyspace::{KeyGroup, LargeKey, NodeContents};
use crate::evidence::server_output::key_name::escape;
use crate::sources::servers::link::text;

/// Of these only the size is asked, which is one cheap command each.
pub const MOST_KEYS: usize = 200_000;
/// Of the first of them, the type and the TTL too.
const MOST_DESCRIBED: usize = 2000;
const LONGEST: Duration = Duration::from_secs(5);
/// A scan that is on course to see every key is worth a longer wait.
const LONGEST_TO_FINISH: Duration = Duration::from_secs(12);
/// A full node is asked no more about a smaller key, since each new command costs it memory.
const LEAST_BYTES_INSPECTED: u64 = 16_384;
const LARGEST_KEPT: usize = 5;
const MOST_GROUPS: usize = 64;

struct Described {
    database: u32,
    name: Vec<u8>,
    kind: String,
    has_ttl: bool,
    bytes: u64,
}

/// Bytes, database and name.
type Measured = (u64, u32, Vec<u8>);

pub async fn sample(reader: &mut Reader) -> Outcome<NodeContents> {
    let started = Instant::now();
    // Names are cheaper than sizes, so one page of them fills several batches.
    let page_size = reader.batch_size() * if reader.is_short_of_memory() { 1 } else { 4 };
    reader.leave_no_trace().await;
    let mut largest = Vec::new();
    let mut described = Vec::new();
    for (database, names) in reader.target.suspects.iter().cloned().into_group_map() {
        measure(reader, &Page { database, names }, &mut largest).await?;
    }
    // The scan will come to the suspects again.
    reader.keys_left_out = 0;
    while reader.keys_passed < MOST_KEYS
        && is_worth_going_on(started.elapsed(), &reader.coverage())
        && let Some(page) = reader.next_page(page_size, None).await?
    {
        let sizes = measure(reader, &page, &mut largest).await?;
        if described.len() < MOST_DESCRIBED {
            described.extend(describe(reader, page, sizes).await?);
        }
    }
    let key_groups = grouped(&described, &databases(&reader.target).collect());
    let mut contents = NodeContents { key_groups, ..reader.coverage() };
    for sized in largest {
        let large = inspect(reader, sized).await;
        contents.largest.extend(Some(large).filter(|large| large.kind != "none"));
    }
    Ok(contents)
}

fn is_worth_going_on(elapsed: Duration, so_far: &NodeContents) -> bool {
    let share_seen = so_far.keys_seen as f64 / so_far.keys_in_all.max(1) as f64;
    let is_on_course = elapsed < LONGEST_TO_FINISH.mul_f64(share_seen);
    elapsed < LONGEST || (is_on_course && so_far.keys_in_all <= MOST_KEYS as u64)
}

/// The server estimates a collection's size from five of its elements, however many it has.
async fn measure(
    reader: &mut Reader,
    page: &Page,
    largest: &mut Vec<Measured>,
) -> Outcome<Vec<Option<u64>>> {
    let replies = reader.ask_of_each(page.database, &["MEMORY", "USAGE"], &page.names, &[]).await?;
    reader.keys_left_out += replies.iter().filter(|reply| is_withheld(reply)).count();
    let sizes = replies.iter().map(amount).collect_vec();
    let sized = sizes.iter().zip(&page.names).filter_map(|(size, name)| Some(((*size)?, name)));
    let candidates = sized.k_largest_by_key(LARGEST_KEPT, |(size, _)| *size);
    let all =
        largest.drain(..).chain(candidates.map(|(size, name)| (size, page.database, name.clone())));
    let distinct = all.unique_by(|(_, database, name)| (*database, name.clone()));
    *largest = distinct.k_largest(LARGEST_KEPT).collect();
    Ok(sizes)
}

async fn describe(
    reader: &mut Reader,
    Page { database, names }: Page,
    sizes: Vec<Option<u64>>,
) -> Outcome<Vec<Described>> {
    let kinds = reader.ask_of_each(database, &["TYPE"], &names, &[]).await?;
    let ttls = reader.ask_of_each(database, &["PTTL"], &names, &[]).await?;
    let described = izip!(names, sizes, kinds, ttls).filter_map(|(name, bytes, kind, ttl)| {
        let is_gone = ttl == redis::Value::Int(-2);
        let bytes = bytes.filter(|_| !is_gone)?;
        Some(Described {
            database,
            name,
            kind: text(&kind),
            has_ttl: amount(&ttl).is_some(),
            bytes,
        })
    });
    Ok(described.collect())
}

async fn inspect(reader: &mut Reader, (bytes, database, name): Measured) -> LargeKey {
    let kind = reader.ask(database, about(&["TYPE"], &name, &[])).await;
    let kind = kind.as_ref().map(text).unwrap_or_default();
    let mut large = LargeKey { database, key: escape(&name), kind, bytes, ..LargeKey::default() };
    large.ttl_ms = ask_amount(reader, database, &["PTTL"], &name).await;
    if bytes < LEAST_BYTES_INSPECTED && reader.is_short_of_memory() {
        return large;
    }
    // The idle time comes first, since on an older server asking for the length resets it.
    if !reader.target.info.get("maxmemory_policy").unwrap_or("").contains("lfu") {
        large.idle_s = ask_amount(reader, database, &["OBJECT", "IDLETIME"], &name).await;
    }
    if let Some(command) = length_command(&large.kind) {
        large.elements = ask_amount(reader, database, &[command], &name).await;
    }
    large
}

async fn ask_amount(
    reader: &mut Reader,
    database: u32,
    command: &[&str],
    name: &[u8],
) -> Option<u64> {
    amount(&reader.ask(database, about(command, name, &[])).await.ok()?)
}

fn length_command(kind: &str) -> Option<&'static str> {
    match kind {
        "list" => Some("LLEN"),
        "hash" => Some("HLEN"),
        "set" => Some("SCARD"),
        "zset" => Some("ZCARD"),
        "stream" => Some("XLEN"),
        _ => None,
    }
}

/// The databases take turns, so a key of a large one stands for more keys than one of a small one.
fn grouped(keys: &[Described], keys_by_database: &BTreeMap<u32, f64>) -> Vec<KeyGroup> {
    let described_by_database = keys.iter().counts_by(|key| key.database);
    let prefixes = prefixes::of(&keys.iter().map(|key| key.name.as_slice()).collect_vec());
    let mut totals: BTreeMap<_, (u64, u64)> = BTreeMap::new();
    for (key, prefix) in keys.iter().zip(prefixes) {
        let (count, bytes) = totals.entry((prefix, &key.kind, key.has_ttl)).or_default();
        let in_database = keys_by_database.get(&key.database).copied().unwrap_or(0.0);
        let weight = in_database / described_by_database[&key.database] as f64;
        let weight = weight.round().max(1.0) as u64;
        *count += weight;
        *bytes += weight * key.bytes;
    }
    let groups = totals.into_iter().map(|((prefix, kind, has_ttl), (count, bytes))| KeyGroup {
        prefix: escape(prefix),
        kind: kind.clone(),
        has_ttl,
        count,
        bytes,
    });
    groups.sorted_by_key(|group| Reverse(group.bytes)).take(MOST_GROUPS).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_small_database_counts_for_no_more_than_its_size() {
        let key = |database, name: &str| Described {
            database,
            name: name.into(),
            kind: "string".to_owned(),
            has_ttl: false,
            bytes: 100,
        };
        let groups = grouped(&[key(0, "tag:1"), key(2, "sess:1")], &[(0, 90.0), (2, 10.0)].into());
        assert_eq!(groups.iter().map(|group| group.bytes).collect_vec(), [9000, 1000]);
    }

    #[test]
    fn a_scan_goes_past_its_time_only_to_finish() {
        let goes_on = |seconds, keys_seen, keys_in_all| {
            let so_far = NodeContents { keys_seen, keys_in_all, ..NodeContents::default() };
            is_worth_going_on(Duration::from_secs(seconds), &so_far)
        };
        assert!(goes_on(4, 1000, 9_000_000));
        assert!(goes_on(5, 54_000, 100_000));
        assert!(!goes_on(5, 20_000, 100_000));
        assert!(!goes_on(5, 190_000, 300_000));
        assert!(!goes_on(12, 99_000, 100_000));
    }
}
