//! Counts, bytes and TTLs by prefix, kept in bounded memory however many keys pass.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use itertools::Itertools;

use super::Measured;
use crate::evidence::keyspace::KeyGroup;
use crate::evidence::server_output::key_name::escape;
use crate::sources::keyspace::prefixes::Known;
use crate::sources::keyspace::reader::Place;

/// Prefixes are told from ids among this many names at a time.
const NAMES_COMPARED: usize = 2000;
const MOST_GROUPS: usize = 64;

#[derive(Default)]
pub struct Groups {
    known: Known,
    /// Those that have none of the known prefixes, until there are enough to compare.
    unsorted: Vec<Measured>,
    totals: HashMap<Group, Totals>,
    seen_by_database: BTreeMap<u32, u64>,
}

#[derive(PartialEq, Eq, Hash)]
struct Group {
    database: u32,
    prefix: Vec<u8>,
    kind: String,
    has_ttl: bool,
}

#[derive(Default)]
struct Totals {
    count: u64,
    bytes: u64,
    largest_bytes: u64,
    longest_ttl_ms: Option<u64>,
}

impl Groups {
    pub fn add(&mut self, keys: Vec<Measured>) {
        for key in keys {
            match self.known.prefix_of(&key.name) {
                Some(prefix) => self.count(prefix.len(), key),
                None => self.unsorted.push(key),
            }
        }
        if self.unsorted.len() >= NAMES_COMPARED {
            self.settle();
        }
    }

    pub fn settle(&mut self) {
        let keys = std::mem::take(&mut self.unsorted);
        self.known.learn(&keys.iter().map(|key| key.name.as_slice()).collect_vec());
        for key in keys {
            self.count(self.known.prefix_of(&key.name).map_or(0, <[u8]>::len), key);
        }
    }

    /// For the whole node, largest first. They are exact once the scan has reached its end.
    pub fn estimates(&self, place: &Place) -> Vec<KeyGroup> {
        self.scaled(|database| place.keys_ahead_in(database))
    }

    fn scaled(&self, keys_ahead_in: impl Fn(u32) -> usize) -> Vec<KeyGroup> {
        let mut groups: BTreeMap<_, KeyGroup> = BTreeMap::new();
        for (Group { database, prefix, kind, has_ttl }, totals) in &self.totals {
            let unseen = keys_ahead_in(*database) as f64 / self.seen_by_database[database] as f64;
            // The largest key of a group may be the only one of its size, so it stands for no other.
            let scaled = |all: u64, largest: u64| all + ((all - largest) as f64 * unseen) as u64;
            let group = groups.entry((prefix, kind, has_ttl)).or_insert_with(|| KeyGroup {
                prefix: escape(prefix),
                kind: kind.clone(),
                has_ttl: *has_ttl,
                ..KeyGroup::default()
            });
            group.count += scaled(totals.count, 1);
            group.bytes += scaled(totals.bytes, totals.largest_bytes);
            group.longest_ttl_ms = group.longest_ttl_ms.max(totals.longest_ttl_ms);
        }
        groups.into_values().sorted_by_key(|it| Reverse(it.bytes)).take(MOST_GROUPS).collect()
    }

    fn count(&mut self, prefix_length: usize, key: Measured) {
        let Measured { database, name: mut prefix, kind, bytes, ttl_ms } = key;
        prefix.truncate(prefix_length);
        *self.seen_by_database.entry(database).or_default() += 1;
        let group = Group { database, prefix, kind, has_ttl: ttl_ms.is_some() };
        let totals = self.totals.entry(group).or_default();
        totals.count += 1;
        totals.bytes += bytes;
        totals.largest_bytes = totals.largest_bytes.max(bytes);
        totals.longest_ttl_ms = totals.longest_ttl_ms.max(ttl_ms);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn keys(database: u32, prefix: &str, count: usize, bytes: u64) -> Vec<Measured> {
        let name = |number| format!("{prefix}{number}").into_bytes();
        (0..count)
            .map(|it| Measured { database, name: name(it), bytes, ..Default::default() })
            .collect()
    }

    fn figures(groups: Vec<KeyGroup>) -> Vec<(String, u64, u64)> {
        groups.into_iter().map(|group| (group.prefix, group.count, group.bytes)).collect()
    }

    #[test]
    fn neither_a_small_database_nor_one_big_key_counts_for_more_than_its_size() {
        let mut groups = Groups::default();
        groups.add([keys(0, "tag:", 99, 10), keys(0, "blob:", 1, 5000)].concat());
        groups.add(keys(2, "sess:", 100, 10));
        groups.settle();
        assert_eq!(
            figures(groups.scaled(|database| if database == 0 { 900 } else { 0 })),
            [("tag:".into(), 981, 9810), ("blob:".into(), 1, 5000), ("sess:".into(), 100, 1000)]
        );
    }

    #[test]
    fn a_prefix_that_first_comes_late_has_its_own_group() {
        let mut groups = Groups::default();
        groups.add(keys(0, "user:", 5000, 1));
        groups.add([keys(0, "user:", 1, 1), keys(0, "cart:", 3, 1)].concat());
        groups.settle();
        assert_eq!(
            figures(groups.scaled(|_| 0)),
            [("user:".into(), 5001, 5001), ("cart:".into(), 3, 3)]
        );
    }
}
