//! Reading one node gently: small batches, a rest after each, and a longer one when it slows.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use itertools::Itertools;
use redis::Value;
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until, timeout};

use super::pace::Pace;
use super::{Progress, Target};
use crate::evidence::keyspace::NodeContents;
use crate::evidence::server::Shortage;
use crate::evidence::server_output::info;
use crate::sources::servers::link::{Link, Words, describe, items, text};

/// The error says why the node could not be sampled.
pub type Outcome<T> = Result<T, String>;

const GIVE_UP_AFTER: Duration = Duration::from_secs(2);
/// With less memory than this to spare, a reply must fit the buffer that INFO already needs.
const AMPLE_HEADROOM: f64 = 4.0 * 1024.0 * 1024.0;
/// Of one core. A scan takes up to a fifth by itself, which must not be enough to slow it.
const BUSY: f64 = 0.8;
/// A longer name is counted and left alone, since each question about it would repeat it.
const LONGEST_NAME: usize = 1024;

pub struct Reader {
    pub target: Target,
    link: Link,
    progress: watch::Sender<Progress>,
    pace: Pace,
    next_batch: Instant,
    pub place: Place,
}

/// How far a scan has come.
#[derive(Clone)]
pub struct Place {
    /// Those of the databases that are not yet exhausted. They take turns.
    cursors: VecDeque<Cursor>,
    /// The keys that the scan has passed.
    pub keys_passed: usize,
    /// Those of them that could not be looked at.
    pub keys_left_out: usize,
}

#[derive(Clone)]
struct Cursor {
    database: u32,
    position: String,
    /// Going by the count that INFO gave.
    keys_ahead: usize,
}

/// Names from one database.
pub struct Page {
    pub database: u32,
    pub names: Vec<Vec<u8>>,
}

impl Place {
    pub fn start(target: &Target) -> Self {
        let cursors = databases(target).map(|(database, keys)| Cursor {
            database,
            position: "0".to_owned(),
            keys_ahead: keys as usize,
        });
        Self { cursors: cursors.collect(), keys_passed: 0, keys_left_out: 0 }
    }

    pub fn is_at_the_end(&self) -> bool {
        self.cursors.is_empty()
    }

    /// INFO's count is some seconds old, so only the end of the scan shows that none is left.
    pub fn keys_ahead(&self) -> usize {
        self.cursors.iter().map(|cursor| cursor.keys_ahead.max(1)).sum()
    }

    pub fn keys_ahead_in(&self, database: u32) -> usize {
        self.cursors.iter().find(|it| it.database == database).map_or(0, |it| it.keys_ahead)
    }
}

impl Reader {
    pub fn new(link: Link, target: Target, progress: watch::Sender<Progress>) -> Self {
        let (place, pace) = (Place::start(&target), Pace::new(target.cpu_share >= BUSY));
        Self { target, link, progress, pace, next_batch: Instant::now(), place }
    }

    /// How much of the keyspace has been seen, and at what pace.
    pub fn coverage(&self) -> NodeContents {
        let Place { keys_passed, keys_left_out, .. } = self.place;
        let shortage = match self.is_short_of_memory() {
            _ if self.target.cpu_share >= BUSY => Some(Shortage::Cpu),
            is_short => is_short.then_some(Shortage::Memory),
        };
        NodeContents {
            keys_seen: keys_passed.saturating_sub(keys_left_out) as u64,
            keys_in_all: (keys_passed + self.place.keys_ahead()) as u64,
            shortage,
            ..NodeContents::default()
        }
    }

    /// A node that refuses writes and never evicts has nothing more to lose.
    pub fn is_short_of_memory(&self) -> bool {
        let Some(room) = self.target.info.headroom() else { return false };
        let never_evicts = self.target.info.get("maxmemory_policy") == Some("noeviction");
        room < AMPLE_HEADROOM && !(never_evicts && room <= 0.0)
    }

    /// Another client can be kept waiting for one whole batch.
    pub fn batch_size(&self) -> usize {
        if self.is_short_of_memory() { 50 } else { 150 }
    }

    pub fn version(&self) -> (u32, u32) {
        let version = self.target.info.product().map_or("", |(_, version)| version);
        version.split('.').map_while(|part| part.parse().ok()).next_tuple().unwrap_or_default()
    }

    pub fn policy(&self) -> &str {
        self.target.info.get("maxmemory_policy").unwrap_or_default()
    }

    /// From here on, reading a key does not count as using it. Returns whether the node allows that.
    pub async fn leave_no_trace(&mut self) -> bool {
        self.version() >= (7, 2) && self.ask(0, words(["CLIENT", "NO-TOUCH", "ON"])).await.is_ok()
    }

    /// The server passes over about `count` keys, and names those of the type, or all of them.
    pub async fn next_page(&mut self, count: usize, kind: Option<&str>) -> Outcome<Option<Page>> {
        let Some(mut cursor) = self.place.cursors.pop_front() else { return Ok(None) };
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
            self.place.cursors.push_back(cursor);
        }
        let names = listed.iter().map(bytes).filter(|name| name.len() <= LONGEST_NAME);
        let names = names.map(<[u8]>::to_vec).collect_vec();
        self.place.keys_passed += passed;
        self.place.keys_left_out += listed.len() - names.len();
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
        let commands = names.iter().map(|name| about(before, name.as_ref(), after));
        self.ask_in_batches(database, commands.collect()).await
    }

    pub async fn ask_in_batches(
        &mut self,
        database: u32,
        mut commands: Vec<Words>,
    ) -> Outcome<Vec<Value>> {
        let mut replies = Vec::with_capacity(commands.len());
        while !commands.is_empty() {
            // SCAN returns a little more than it is asked for, which is not worth a second batch.
            let rest = commands.split_off(commands.len().min(self.batch_size() * 5 / 4));
            replies.extend(self.ask_all(database, commands).await?);
            commands = rest;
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
        if self.next_batch > Instant::now() {
            sleep_until(self.next_batch).await;
        }
        let exchange = timeout(GIVE_UP_AFTER, self.link.ask_all(database, commands)).await;
        let (replies, took) = exchange
            .map_err(|_| "it became too slow to answer, so it was left alone")?
            .map_err(|error| error.to_string())?;
        self.next_batch = Instant::now() + self.pace.rest_after(took);
        let refusals: Option<Vec<String>> = replies.iter().map(refusal_of_the_command).collect();
        refusals.and_then(|mut refusals| refusals.pop()).map_or(Ok(replies), Err)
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
