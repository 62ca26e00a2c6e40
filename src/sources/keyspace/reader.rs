//! Reading one node gently: small batches, a rest after each, and a longer one when it slows.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use itertools::Itertools;
use redis::Value;
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until, timeout};

use super::{Progress, Target};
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
    /// The databases that are not yet exhausted, each with its cursor. They take turns.
    cursors: VecDeque<(u32, String)>,
    pub keys_seen: usize,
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
        let cursors = databases(&target).map(|(number, _)| (number, "0".to_owned())).collect();
        let (pace, next_batch) = (Pace::default(), Instant::now());
        Self { target, link, progress, pace, next_batch, cursors, keys_seen: 0 }
    }

    pub fn is_short_of_memory(&self) -> bool {
        self.target.info.headroom().is_some_and(|room| room < AMPLE_HEADROOM)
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

    pub async fn next_page(&mut self) -> Outcome<Option<Page>> {
        let page = self.scan(&["COUNT", &self.batch_size().to_string()]).await?;
        self.advance(page.as_ref().map_or(0, |(_, listed)| *listed));
        Ok(page.map(|(page, _)| page))
    }

    /// The server passes over `count` keys, and names only those of the type.
    pub async fn next_page_of(&mut self, kind: &str, count: usize) -> Outcome<Option<Page>> {
        let page = self.scan(&["COUNT", &count.to_string(), "TYPE", kind]).await?;
        let unseen =
            (self.target.info.keyspace_total("keys") as usize).saturating_sub(self.keys_seen);
        let passed = if self.cursors.is_empty() { unseen } else { count.min(unseen) };
        // Older servers count a hit for each key whose type they look at.
        if self.version() < (7, 2) {
            self.link.ledger().add("keyspace_hits", passed as u64);
        }
        self.advance(passed);
        Ok(page.map(|(page, _)| page))
    }

    pub fn advance(&mut self, amount: usize) {
        self.keys_seen += amount;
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

    async fn scan(&mut self, options: &[&str]) -> Outcome<Option<(Page, usize)>> {
        let Some((database, cursor)) = self.cursors.pop_front() else { return Ok(None) };
        let reply = self.ask(database, about(&["SCAN"], cursor.as_bytes(), options)).await?;
        let [cursor, listed] = items(&reply) else {
            return Err("its reply to SCAN is not understood".to_owned());
        };
        if text(cursor) != "0" {
            self.cursors.push_back((database, text(cursor)));
        }
        let names = items(listed).iter().map(bytes).filter(|name| name.len() <= LONGEST_NAME);
        let names = names.map(<[u8]>::to_vec).collect();
        Ok(Some((Page { database, names }, items(listed).len())))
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
