//! The keys of each type that take the most memory, and the one that has the most elements.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use itertools::Itertools;

use super::Measured;
use crate::evidence::keyspace::LargeKey;
use crate::evidence::server_output::key_name::escape;
use crate::sources::keyspace::reader::{Reader, about, amount};

const MOST_KEPT: usize = 10;
/// Reported for each type, however small they are beside the others.
const REPORTED_OF_A_TYPE: usize = 2;
/// A key this large is always asked for its length. A smaller one is not on a full node, where
/// each new command costs memory.
const LARGE_BYTES: u64 = 16_384;
/// The tightest encodings take this much for an element.
const LEAST_BYTES_PER_ELEMENT: u64 = 2;

#[derive(Default)]
pub struct Leaders {
    /// By type, largest first. The longest is kept wherever it stands.
    by_kind: BTreeMap<String, Vec<Leader>>,
}

struct Leader {
    key: Measured,
    elements: Option<u64>,
    idle_s: Option<u64>,
    is_inspected: bool,
}

impl Leaders {
    /// The keys are of one database.
    pub async fn consider(&mut self, reader: &mut Reader, keys: &[Measured], may_touch: bool) {
        let counts_small_keys = may_touch && !reader.is_short_of_memory();
        for (kind, keys) in keys.iter().into_group_map_by(|key| key.kind.as_str()) {
            let kept = self.by_kind.entry(kind.to_owned()).or_default();
            let least_bytes = kept.get(MOST_KEPT - 1).map_or(0, |leader| leader.key.bytes);
            let most_elements = longest(kept).and_then(|position| kept[position].elements);
            let could_be_longest = |key: &&Measured| {
                length_command(kind).is_some()
                    && Some(key.bytes / LEAST_BYTES_PER_ELEMENT) > most_elements
                    && (counts_small_keys || key.bytes >= LARGE_BYTES)
            };
            let (to_count, others): (Vec<_>, Vec<_>) = keys.into_iter().partition(could_be_longest);
            let mut rivals = to_count.into_iter().map(Leader::of).collect_vec();
            count(reader, rivals.iter_mut().collect()).await;
            rivals.retain(|it| it.key.bytes > least_bytes || it.elements > most_elements);
            rivals.extend(others.into_iter().filter(|it| it.bytes > least_bytes).map(Leader::of));
            admit(kept, rivals);
        }
    }

    pub fn forget(&mut self, database: u32, name: &[u8]) {
        for kept in self.by_kind.values_mut() {
            kept.retain(|leader| !leader.is(database, name));
        }
    }

    /// Asks about those that have not been asked about yet.
    pub async fn inspect(&mut self, reader: &mut Reader) {
        let least_bytes = if reader.is_short_of_memory() { LARGE_BYTES } else { 0 };
        for kept in self.by_kind.values_mut() {
            let new = kept.iter_mut().filter(|it| !it.is_inspected && it.key.bytes >= least_bytes);
            for leaders in new.into_group_map_by(|leader| leader.key.database).into_values() {
                count(reader, leaders).await;
            }
        }
    }

    /// Largest first.
    pub fn largest(&self) -> Vec<LargeKey> {
        let mut all = Vec::new();
        for kept in self.by_kind.values() {
            let longest = longest(kept);
            let leads = |position| position < REPORTED_OF_A_TYPE || Some(position) == longest;
            all.extend(kept.iter().enumerate().map(|(position, it)| (it, leads(position))));
        }
        all.sort_by_key(|(leader, _)| Reverse(leader.key.bytes));
        let places = all.into_iter().enumerate();
        let reported =
            places.filter(|(place, (_, leads_a_type))| *place < MOST_KEPT || *leads_a_type);
        reported.map(|(_, (leader, _))| leader.evidence()).collect()
    }
}

impl Leader {
    fn of(key: &Measured) -> Self {
        Self { key: key.clone(), elements: None, idle_s: None, is_inspected: false }
    }

    fn is(&self, database: u32, name: &[u8]) -> bool {
        self.key.database == database && self.key.name == name
    }

    fn evidence(&self) -> LargeKey {
        LargeKey {
            database: self.key.database,
            key: escape(&self.key.name),
            kind: self.key.kind.clone(),
            bytes: self.key.bytes,
            elements: self.elements,
            ttl_ms: self.key.ttl_ms,
            idle_s: self.idle_s,
        }
    }
}

fn admit(kept: &mut Vec<Leader>, rivals: Vec<Leader>) {
    for rival in rivals {
        if !kept.iter().any(|leader| leader.is(rival.key.database, &rival.key.name)) {
            kept.push(rival);
        }
    }
    kept.sort_by_key(|leader| Reverse(leader.key.bytes));
    let longest = longest(kept).filter(|&position| position >= MOST_KEPT);
    let longest = longest.map(|position| kept.remove(position));
    kept.truncate(MOST_KEPT);
    kept.extend(longest);
}

fn longest(kept: &[Leader]) -> Option<usize> {
    kept.iter().position_min_by_key(|leader| Reverse(leader.elements))
}

/// The keys are of one type and database. What the node will not say stays unknown.
async fn count(reader: &mut Reader, mut leaders: Vec<&mut Leader>) {
    let Some(first) = leaders.first() else { return };
    let (database, command) = (first.key.database, length_command(&first.key.kind));
    // The idle time comes first, since on an older server asking for the length resets it.
    if !reader.policy().contains("lfu") {
        let large = leaders.iter_mut().filter(|it| it.key.bytes >= LARGE_BYTES).collect_vec();
        let questions = large.iter().map(|it| about(&["OBJECT", "IDLETIME"], &it.key.name, &[]));
        let replies = reader.ask_in_batches(database, questions.collect()).await;
        for (leader, reply) in large.into_iter().zip(replies.unwrap_or_default()) {
            leader.idle_s = amount(&reply);
        }
    }
    leaders.iter_mut().for_each(|leader| leader.is_inspected = true);
    let Some(command) = command else { return };
    let questions = leaders.iter().map(|leader| about(&[command], &leader.key.name, &[]));
    let replies = reader.ask_in_batches(database, questions.collect()).await;
    for (leader, reply) in leaders.into_iter().zip(replies.unwrap_or_default()) {
        leader.elements = amount(&reply);
    }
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
