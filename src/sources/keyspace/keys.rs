//! Names, types, sizes and TTLs: what the keyspace is made of, and its largest keys.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::Duration;

use itertools::{Itertools, izip};
use tokio::time::Instant;

use super::prefixes;
use super::reader::{Outcome, Page, Reader, about, amount};
use crate::evidence::keyspace::{KeyGroup, LargeKey, NodeContents};
use crate::evidence::server_output::key_name::escape;
use crate::sources::servers::link::text;

/// Of these only the size is asked, which is one cheap command each.
pub const MOST_KEYS: usize = 200_000;
/// Of the first of them, the type and the TTL too.
const MOST_DESCRIBED: usize = 2000;
const LONGEST: Duration = Duration::from_secs(5);
const LARGEST_KEPT: usize = 5;
const MOST_GROUPS: usize = 64;

struct Described {
    name: Vec<u8>,
    kind: String,
    has_ttl: bool,
    bytes: u64,
}

/// Bytes, database and name.
type Measured = (u64, u32, Vec<u8>);

pub async fn sample(reader: &mut Reader) -> Outcome<NodeContents> {
    let deadline = Instant::now() + LONGEST;
    reader.leave_no_trace().await;
    let (mut largest, mut described) = (Vec::new(), Vec::new());
    for (database, names) in reader.target.suspects.iter().cloned().into_group_map() {
        measure(reader, &Page { database, names }, &mut largest).await?;
    }
    while reader.keys_seen < MOST_KEYS
        && Instant::now() < deadline
        && let Some(page) = reader.next_page().await?
    {
        let sizes = measure(reader, &page, &mut largest).await?;
        if described.len() < MOST_DESCRIBED {
            described.extend(describe(reader, page, sizes).await?);
        }
    }
    let mut contents = NodeContents {
        keys_seen: reader.keys_seen as u64,
        key_groups: grouped(&described),
        ..NodeContents::default()
    };
    for sized in largest {
        let large = inspect(reader, sized).await;
        contents.largest.extend(Some(large).filter(|large| large.kind != "none"));
    }
    Ok(contents)
}

/// The server estimates a collection's size from five of its elements, however many it has.
async fn measure(
    reader: &mut Reader,
    page: &Page,
    largest: &mut Vec<Measured>,
) -> Outcome<Vec<Option<u64>>> {
    let replies = reader.ask_of_each(page.database, &["MEMORY", "USAGE"], &page.names, &[]).await?;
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
        Some(Described { name, kind: text(&kind), has_ttl: amount(&ttl).is_some(), bytes })
    });
    Ok(described.collect())
}

async fn inspect(reader: &mut Reader, (bytes, database, name): Measured) -> LargeKey {
    let kind = text(
        &reader.ask(database, about(&["TYPE"], &name, &[])).await.unwrap_or(redis::Value::Nil),
    );
    let keeps_idle_time = !reader.target.info.get("maxmemory_policy").unwrap_or("").contains("lfu");
    let length_command = match kind.as_str() {
        "list" => Some("LLEN"),
        "hash" => Some("HLEN"),
        "set" => Some("SCARD"),
        "zset" => Some("ZCARD"),
        "stream" => Some("XLEN"),
        _ => None,
    };
    let mut large = LargeKey { database, key: escape(&name), kind, bytes, ..LargeKey::default() };
    // The idle time comes first, since on an older server asking for the length resets it.
    let questions = [
        (keeps_idle_time.then(|| vec!["OBJECT", "IDLETIME"]), &mut large.idle_s),
        (Some(vec!["PTTL"]), &mut large.ttl_ms),
        (length_command.map(|command| vec![command]), &mut large.elements),
    ];
    for (command, answer) in questions {
        if let Some(command) = command {
            let reply = reader.ask(database, about(&command, &name, &[])).await;
            *answer = reply.ok().as_ref().and_then(amount);
        }
    }
    large
}

fn grouped(keys: &[Described]) -> Vec<KeyGroup> {
    let prefixes = prefixes::of(&keys.iter().map(|key| key.name.as_slice()).collect_vec());
    let mut totals: BTreeMap<_, (u64, u64)> = BTreeMap::new();
    for (key, prefix) in keys.iter().zip(prefixes) {
        let (count, bytes) = totals.entry((prefix, &key.kind, key.has_ttl)).or_default();
        (*count, *bytes) = (*count + 1, *bytes + key.bytes);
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
