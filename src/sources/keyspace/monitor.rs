//! A moment of MONITOR. Of each line only the command, its keys and its sender are kept.
//!
//! MONITOR takes a connection over, so it has one of its own.

use std::cmp::Reverse;
use std::hash::Hash;
use std::time::Duration;

use itertools::Itertools;
use secrecy::ExposeSecret;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::{Instant, timeout_at};

use super::reader::Outcome;
use super::{Target, senders};
use crate::base::connect::{Dialer, Stream, address};
use crate::base::text;
use crate::client::slot_of;
use crate::evidence::keyspace::{HotKey, HotSlot, Traffic};
use crate::evidence::server_output::key_name::{escape, unescape};
use crate::evidence::server_output::{OWN_CLIENT_NAME, slow_log};
use crate::sources::gate::Gate;

const LONGEST: Duration = Duration::from_secs(1);
const MOST_BYTES: usize = 1 << 20;
/// What we have not yet read counts against maxmemory. A byte can take four in MONITOR's quoting,
/// so the node must have room for that much of its input while we listen, and this besides.
const LEAST_HEADROOM: f64 = 8.0 * 1024.0 * 1024.0;
/// On a full cache: a moment, and no more than the sockets' own buffers hold.
const LONGEST_WHEN_FULL: Duration = Duration::from_millis(200);
const MOST_BYTES_WHEN_FULL: usize = 128 << 10;
const HOT_KEYS_KEPT: usize = 10;
const LONGEST_NAME: usize = 1024;

struct Call {
    database: u32,
    key: Vec<u8>,
    command: String,
    host: String,
}

struct Tap<'a> {
    stream: Stream,
    gate: &'a Gate,
    address: &'a str,
}

pub async fn listen(target: &Target, dialer: &Dialer, gate: &Gate) -> Outcome<Traffic> {
    gate.check(&["MONITOR"]).map_err(|refusal| refusal.to_string())?;
    let (longest, most_bytes) = limits(target)?;
    let opening = tokio::time::timeout(dialer.options().timeout, Tap::open(target, dialer, gate));
    let mut tap = opening.await.map_err(|_| "it did not answer in time")??;
    let (started, mut heard) = (Instant::now(), Vec::new());
    while heard.len() < most_bytes && tap.read(&mut heard, started + longest).await {}
    let seconds = started.elapsed().as_secs_f64();
    tap.close().await;
    let lines = heard.split_inclusive(|&byte| byte == b'\n').filter_map(calls);
    let keys = summary(&lines.flatten().collect_vec(), target.info.is_cluster());
    Ok(Traffic { seconds, clients: senders::count(&heard), ..keys })
}

/// For how long, and for how many bytes, the node can afford to be listened to.
fn limits(target: &Target) -> Outcome<(Duration, usize)> {
    let feed = |span: Duration| 4.0 * target.input_rate * span.as_secs_f64();
    let needed = LEAST_HEADROOM + feed(LONGEST);
    if target.info.headroom().is_none_or(|room| room >= needed) {
        return Ok((LONGEST, MOST_BYTES));
    }
    if target.turns_over(MOST_BYTES_WHEN_FULL as f64 + feed(LONGEST_WHEN_FULL)) {
        return Ok((LONGEST_WHEN_FULL, MOST_BYTES_WHEN_FULL));
    }
    let needed = text::bytes(needed);
    Err(format!("MONITOR could evict keys with less than {needed} below maxmemory"))
}

impl<'a> Tap<'a> {
    async fn open(target: &'a Target, dialer: &Dialer, gate: &'a Gate) -> Outcome<Self> {
        let credentials = dialer.credentials().await.map_err(|error| error.to_string())?;
        let stream = dialer.dial(&target.address).await.map_err(|error| error.to_string())?;
        let mut tap = Self { stream, gate, address: &target.address };
        tap.count("total_connections_received", 1);
        // If either of these is refused and it matters, MONITOR will be refused too.
        if let Some(credentials) = &credentials {
            let password = credentials.password.expose_secret();
            let words = [Some("AUTH"), credentials.user.as_deref(), Some(password)];
            let _ = tap.ask(&words.into_iter().flatten().collect_vec()).await;
        }
        let _ = tap.ask(&["CLIENT", "SETNAME", OWN_CLIENT_NAME]).await;
        tap.ask(&["MONITOR"]).await?;
        Ok(tap)
    }

    async fn ask(&mut self, words: &[&str]) -> Outcome<()> {
        self.send(words).await?;
        let mut line = Vec::new();
        while line.last() != Some(&b'\n') && line.len() < LONGEST_NAME {
            line.push(self.stream.read_u8().await.map_err(|_| "it closed the connection")?);
        }
        self.count("total_net_output_bytes", line.len());
        let refusal = line.strip_prefix(b"-").map(String::from_utf8_lossy);
        refusal.map_or(Ok(()), |refusal| Err(refusal.trim().to_owned()))
    }

    async fn send(&mut self, words: &[&str]) -> Outcome<()> {
        let name = self.gate.pass(words).map_err(|refusal| refusal.to_string())?;
        self.gate.side_load.record(self.address, |load| *load.calls.entry(name).or_default() += 1);
        self.count("total_commands_processed", 1);
        let packed = redis::Cmd::new().arg(words).get_packed_command();
        let sending = async { self.stream.write_all(&packed).await.and(self.stream.flush().await) };
        sending.await.map_err(|error| error.to_string())
    }

    /// False once the time is up or the connection has ended.
    async fn read(&mut self, heard: &mut Vec<u8>, deadline: Instant) -> bool {
        heard.reserve(65_536);
        let length = timeout_at(deadline, self.stream.read_buf(heard)).await;
        let length = length.ok().and_then(Result::ok).unwrap_or(0);
        self.count("total_net_output_bytes", length);
        length > 0 && Instant::now() < deadline
    }

    /// QUIT ends the feed. What was already on its way is read, so that it is known to be ours.
    async fn close(mut self) {
        let (deadline, mut rest) = (Instant::now() + LONGEST / 4, Vec::new());
        if self.send(&["QUIT"]).await.is_ok() {
            while self.read(&mut rest, deadline).await {
                rest.clear();
            }
        }
    }

    fn count(&self, counter: &'static str, amount: usize) {
        self.gate.side_load.record(self.address, |load| {
            *load.counters.entry(counter).or_default() += amount as u64;
        });
    }
}

/// One call for each key in a line such as `+1767.25 [0 10.0.0.7:5120] "GET" "a"`.
fn calls(line: &[u8]) -> Option<Vec<Call>> {
    let line = std::str::from_utf8(line).ok()?.strip_suffix("\"\r\n")?;
    let (origin, quoted) = line.split_once(" [")?.1.split_once("] \"")?;
    let (database, sender) = origin.split_once(' ')?;
    let (command, arguments) = quoted.split_once("\" \"")?;
    let (command, is_keyed) = slow_log::command_and_key(&[command.to_owned(), String::new()]);
    let key_count = match command.as_str() {
        "mget" | "exists" => usize::MAX,
        "keys" => 0,
        _ => usize::from(is_keyed.is_some()),
    };
    let keys = words(arguments).take(key_count).filter(|key| key.len() <= LONGEST_NAME);
    let database = database.parse().ok()?;
    let call = |key: &str| Call {
        database,
        key: unescape(key.as_bytes()),
        command: command.clone(),
        host: address::host(sender).to_owned(),
    };
    Some(keys.map(call).collect())
}

/// Splits at the quotes that are not escaped, which leaves the spaces between words as every other.
fn words(arguments: &str) -> impl Iterator<Item = &str> {
    let mut is_escaped = false;
    let is_quote = move |character| {
        let is_quote = character == '"' && !is_escaped;
        is_escaped = character == '\\' && !is_escaped;
        is_quote
    };
    arguments.split(is_quote).step_by(2)
}

fn summary(calls: &[Call], is_cluster: bool) -> Traffic {
    let share = |kin: &[&Call]| kin.len() as f64 / calls.len() as f64;
    let by_key = calls.iter().into_group_map_by(|call| (call.database, &call.key));
    let busiest = by_key.into_values().sorted_by_key(|kin| Reverse(kin.len())).take(HOT_KEYS_KEPT);
    let hot_keys = busiest.map(|kin| HotKey {
        database: kin[0].database,
        key: escape(&kin[0].key),
        share: share(&kin),
        command: commonest(kin.iter().map(|call| &call.command)).cloned(),
        host: commonest(kin.iter().map(|call| &call.host)).cloned(),
        counter: None,
    });
    let by_slot = calls.iter().filter(|_| is_cluster).into_group_map_by(|call| slot_of(&call.key));
    let hottest = by_slot.into_iter().max_by_key(|(_, kin)| kin.len());
    Traffic {
        method: "MONITOR".to_owned(),
        commands: Some(calls.len() as u64),
        hot_keys: hot_keys.collect(),
        hottest_slot: hottest.map(|(slot, kin)| HotSlot {
            slot,
            share: share(&kin),
            key_count: kin.iter().map(|call| &call.key).unique().count() as u64,
            key: escape(&kin[0].key),
        }),
        ..Traffic::default()
    }
}

fn commonest<T: Eq + Hash>(items: impl Iterator<Item = T>) -> Option<T> {
    items.counts().into_iter().max_by_key(|(_, count)| *count).map(|(item, _)| item)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn keys(command: &str) -> Vec<String> {
        let line = format!("+1767.25 [3 [::1]:5120] {command}\r\n");
        calls(line.as_bytes()).iter().flatten().map(|call| escape(&call.key)).collect()
    }

    #[test]
    fn only_keys_are_taken_from_a_line() {
        assert_eq!(keys(r#""SET" "a\" \"b\\" "secret""#), [r"a\x22 \x22b\x5c"]);
        assert_eq!(keys(r#""mget" "a" "" "\xff\n""#), ["a", "", r"\xff\x0a"]);
        for keyless in [r#""AUTH" "secret""#, r#""EVAL" "secret" "0""#, r#""PING""#, r#""GET" "cu"#]
        {
            assert!(keys(keyless).is_empty(), "{keyless}");
        }
    }
}
