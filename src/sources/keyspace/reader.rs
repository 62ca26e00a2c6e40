//! Reading one node gently: small batches, a rest after each, and a longer one when it slows.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use itertools::Itertools;
use redis::Value;
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until, timeout};

use super::{Progress, Target};
use crate::evidence::keyspace::NodeContents;
use crate::evidence::server_output::info;
use crate::sources::servers::link::{Link, Words, describe, items, text};

/// The error says why the node could not be sampled.
pub type Outcome<T> = Result<T, String>;

const LEAST_REST: Duration = Duration::from_millis(4);
/// The node waits this many round trips for the next batch, so its share is at most a fifth.
const ROUND_TRIPS_OF_REST: u32 = 4;
/// A round trip has worsened when it takes this long, and several times as long as the best.
const SLOW: Duration = Duration::from_millis(25);
const MOST_BACKOFF: u32 = 8;
const GIVE_UP_AFTER: Duration = Duration::from_secs(2);
/// With less memory than this to spare, a reply must fit the buffer that INFO already needs.
const AMPLE_HEADROOM: f64 = 4.0 * 1024.0 * 1024.0;
/// A longer name is counted and left alone, since each question about it would repeat it.
const LONGEST_NAME: usize = 1024;

pub struct Reader {
    pub target: Target,
    link: Link,
    progress: watch::Sender<Progress>,
    pace: Pace,
    next_batch: Instant,
    /// Those of the databases that are not yet exhausted. They take turns.
    cursors: VecDeque<Cursor>,
    /// The keys that the scan has passed.
    pub keys_passed: usize,
    /// Those of them that could not be looked at.
    pub keys_left_out: usize,
}

struct Cursor {
    database: u32,
    position: String,
    /// Going by the count that INFO gave.
    keys_ahead: usize,
}

#[derive(Default)]
struct Pace {
    best: Option<Duration>,
    backoff: u32,
}

/// Names from one database.
pub struct Page {
    pub database: u32,
    pub names: Vec<Vec<u8>>,
}

impl Reader {
    pub fn new(link: Link, target: Target, progress: watch::Sender<Progress>) -> Self {
        let cursors = databases(&target).map(|(database, keys)| Cursor {
            database,
            position: "0".to_owned(),
            keys_ahead: keys as usize,
        });
        Self {
            cursors: cursors.collect(),
            target,
            link,
            progress,
            pace: Pace::default(),
            next_batch: Instant::now(),
            keys_passed: 0,
            keys_left_out: 0,
        }
    }

    /// How much of the keyspace has been seen. INFO's count is some seconds old, so only the end
    /// of the scan shows that it was all.
    pub fn coverage(&self) -> NodeContents {
        let ahead: usize = self.cursors.iter().map(|cursor| cursor.keys_ahead.max(1)).sum();
        NodeContents {
            keys_seen: self.keys_passed.saturating_sub(self.keys_left_out) as u64,
            keys_in_all: (self.keys_passed + ahead) as u64,
            ..NodeContents::default()
        }
    }

    /// A node that refuses writes and never evicts has nothing more to lose.
    pub fn is_short_of_memory(&self) -> bool {
        let Some(room) = self.target.info.headroom() else { return false };
        let never_evicts = self.target.info.get("maxmemory_policy") == Some("noeviction");
        room < AMPLE_HEADROOM && !(never_evicts && room <= 0.0)
    }

    pub fn batch_size(&self) -> usize {
        if self.is_short_of_memory() { 50 } else { 250 }
    }

    pub fn version(&self) -> (u32, u32) {
        let version = self.target.info.product().map_or("", |(_, version)| version);
        version.split('.').map_while(|part| part.parse().ok()).next_tuple().unwrap_or_default()
    }

    /// From here on, where the server allows it, reading a key does not count as using it.
    pub async fn leave_no_trace(&mut self) {
        if self.version() >= (7, 2) {
            let _ = self.ask(0, words(["CLIENT", "NO-TOUCH", "ON"])).await;
        }
    }

    /// The server passes over about `count` keys, and names those of the type, or all of them.
    pub async fn next_page(&mut self, count: usize, kind: Option<&str>) -> Outcome<Option<Page>> {
        let Some(mut cursor) = self.cursors.pop_front() else { return Ok(None) };
        let database = cursor.database;
        let mut command = words(["SCAN", &cursor.position, "COUNT", &count.to_string()]);
        if let Some(kind) = kind {
            command.extend(words(["TYPE", kind]));
        }
        let reply = self.ask(database, command).await?;
        let [position, listed] = items(&reply) else {
            return Err("its reply to SCAN is not understood".to_owned());
        };
        cursor.position = text(position);
        let is_finished = cursor.position == "0";
        let listed = items(listed);
        let passed = match kind {
            None => listed.len(),
            Some(_) if is_finished => cursor.keys_ahead.max(listed.len()),
            Some(_) => cursor.keys_ahead.min(count).max(listed.len()),
        };
        // Older servers count a hit for each key whose type they look at.
        if kind.is_some() && self.version() < (7, 2) {
            self.link.ledger().add("keyspace_hits", passed as u64);
        }
        if !is_finished {
            cursor.keys_ahead = cursor.keys_ahead.saturating_sub(passed);
            self.cursors.push_back(cursor);
        }
        let names = listed.iter().map(bytes).filter(|name| name.len() <= LONGEST_NAME);
        let names = names.map(<[u8]>::to_vec).collect_vec();
        self.keys_passed += passed;
        self.keys_left_out += listed.len() - names.len();
        self.advance(passed);
        Ok(Some(Page { database, names }))
    }

    pub fn advance(&mut self, amount: usize) {
        self.progress.send_modify(|progress| progress.done += amount as u64);
    }

    /// Asks the same of each key, which goes between the words `before` and `after`.
    pub async fn ask_of_each<Name: AsRef<[u8]>>(
        &mut self,
        database: u32,
        before: &[&str],
        names: &[Name],
        after: &[&str],
    ) -> Outcome<Vec<Value>> {
        let mut replies = Vec::with_capacity(names.len());
        // SCAN returns a little more than it is asked for, which is not worth a second batch.
        for batch in names.chunks(self.batch_size() * 5 / 4) {
            let commands = batch.iter().map(|name| about(before, name.as_ref(), after));
            replies.extend(self.ask_all(database, commands.collect()).await?);
        }
        Ok(replies)
    }

    /// Any refusal is an error.
    pub async fn ask(&mut self, database: u32, command: Words) -> Outcome<Value> {
        match self.ask_all(database, vec![command]).await?.pop() {
            Some(Value::ServerError(refusal)) => Err(describe(&refusal)),
            reply => Ok(reply.unwrap_or(Value::Nil)),
        }
    }

    /// A key may have moved or changed its type, so only the refusal of everything is an error.
    pub async fn ask_all(&mut self, database: u32, commands: Vec<Words>) -> Outcome<Vec<Value>> {
        sleep_until(self.next_batch).await;
        let exchange = timeout(GIVE_UP_AFTER, self.link.ask_all(database, commands)).await;
        let (replies, round_trip) = exchange
            .map_err(|_| "it became too slow to answer, so it was left alone")?
            .map_err(|error| error.to_string())?;
        self.next_batch = Instant::now() + self.pace.rest_after(round_trip);
        let refusals: Option<Vec<String>> = replies.iter().map(refusal_of_the_command).collect();
        refusals.and_then(|mut refusals| refusals.pop()).map_or(Ok(replies), Err)
    }
}

impl Pace {
    fn rest_after(&mut self, round_trip: Duration) -> Duration {
        let best = *self.best.insert(self.best.map_or(round_trip, |best| best.min(round_trip)));
        let has_worsened = round_trip > SLOW && round_trip > best * 5;
        self.backoff = if has_worsened { self.backoff * 2 } else { self.backoff / 2 };
        self.backoff = self.backoff.clamp(1, MOST_BACKOFF);
        (round_trip * ROUND_TRIPS_OF_REST * self.backoff).clamp(LEAST_REST, GIVE_UP_AFTER)
    }
}

/// Whether the user may not touch the key, or the key is no longer that node's to show.
pub fn is_withheld(reply: &Value) -> bool {
    matches!(reply, Value::ServerError(error) if matches!(error.code(), "NOPERM" | "MOVED"))
}

pub fn words<const COUNT: usize>(words: [&str; COUNT]) -> Words {
    words.map(Vec::from).into()
}

pub fn about(before: &[&str], name: &[u8], after: &[&str]) -> Words {
    let word = |word: &&str| Vec::from(*word);
    before.iter().map(word).chain([name.to_vec()]).chain(after.iter().map(word)).collect()
}

pub fn bytes(reply: &Value) -> &[u8] {
    if let Value::BulkString(bytes) = reply { bytes } else { &[] }
}

/// None also for the negative numbers by which PTTL says that there is no TTL.
pub fn amount(reply: &Value) -> Option<u64> {
    if let Value::Int(number) = reply { u64::try_from(*number).ok() } else { None }
}

/// A reply in which names and values alternate.
pub fn fields(reply: &Value) -> BTreeMap<String, &Value> {
    items(reply).iter().tuples().map(|(name, value)| (text(name), value)).collect()
}

/// Each database that has keys, with their number.
pub fn databases(target: &Target) -> impl Iterator<Item = (u32, f64)> {
    target.info.fields().filter_map(|(name, value)| {
        Some((name.strip_prefix("db")?.parse().ok()?, info::part_number(value, "keys")?))
    })
}

fn refusal_of_the_command(reply: &Value) -> Option<String> {
    let Value::ServerError(error) = reply else { return None };
    let refusal = describe(error);
    let is_about_the_key = matches!(error.code(), "WRONGTYPE" | "MOVED" | "ASK" | "NOGROUP")
        || refusal.contains("no such key")
        || (error.code() == "NOPERM" && refusal.contains("access"));
    (!is_about_the_key).then_some(refusal)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_rest_grows_while_the_node_is_slow_and_shrinks_when_it_recovers() {
        let mut pace = Pace::default();
        let rests = [0, 2, 30, 30, 30, 30, 2, 2, 2]
            .map(|ms| pace.rest_after(Duration::from_millis(ms)).as_millis());
        assert_eq!(rests, [4, 8, 240, 480, 960, 960, 32, 16, 8]);
    }
}
