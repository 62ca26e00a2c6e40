//! The counters of use that a node keeps for each key under an LFU policy.

use std::cmp::Reverse;
use std::collections::HashSet;

use super::Measured;
use crate::evidence::keyspace::{HotKey, LFU_COUNTERS, Traffic};
use crate::evidence::server_output::key_name::escape;
use crate::sources::keyspace::reader::{Outcome, Reader, amount};

const MOST_KEPT: usize = 16;
/// A new key's counter.
const FIRST_COUNT: u64 = 5;
/// The default of `lfu-log-factor`.
const LOG_FACTOR: u64 = 10;

#[derive(Default)]
pub struct Frequencies {
    /// Highest first.
    hottest: Vec<(u64, Measured)>,
    all_uses: u64,
    /// Keys whose counters rediag itself has raised, by database.
    pub passed_over: HashSet<(u32, Vec<u8>)>,
}

impl Frequencies {
    /// The keys are of one database.
    pub async fn count(&mut self, reader: &mut Reader, keys: &[Measured]) -> Outcome<()> {
        let Some(first) = keys.first() else { return Ok(()) };
        let replies = reader.ask_of_each(first.database, &["OBJECT", "FREQ"], keys, &[]).await?;
        let least = self.hottest.get(MOST_KEPT - 1).map_or(0, |(counter, _)| *counter);
        for (key, reply) in keys.iter().zip(replies) {
            let counter = amount(&reply).unwrap_or(0).min(u8::MAX.into());
            if counter > least && self.passed_over.contains(&(key.database, key.name.clone())) {
                continue;
            }
            self.all_uses += uses(counter);
            let is_it =
                |(_, it): &(u64, Measured)| (it.database, &it.name) == (key.database, &key.name);
            if counter > least && !self.hottest.iter().any(is_it) {
                self.hottest.push((counter, key.clone()));
            }
        }
        self.hottest.sort_by_key(|(counter, _)| Reverse(*counter));
        self.hottest.truncate(MOST_KEPT);
        Ok(())
    }

    /// The node has `scale` times as many keys as were counted.
    pub fn traffic(&self, scale: f64) -> Traffic {
        let hot_keys = self.hottest.iter().map(|(counter, key)| HotKey {
            database: key.database,
            key: escape(&key.name),
            share: uses(*counter) as f64 / (self.all_uses as f64 * scale),
            counter: Some(*counter),
            ..HotKey::default()
        });
        Traffic { method: LFU_COUNTERS.into(), hot_keys: hot_keys.collect(), ..Traffic::default() }
    }
}

/// About how many uses bring a counter this far. Each step takes [`LOG_FACTOR`] more than the last.
fn uses(counter: u64) -> u64 {
    let steps = counter.saturating_sub(FIRST_COUNT);
    1 + (0..steps).map(|step| step * LOG_FACTOR + 1).sum::<u64>()
}
