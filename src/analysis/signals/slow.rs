//! Which commands take a node's time, and what its slow log says of them.

use std::time::Duration;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::Serialize;

use super::node::Node;
use super::series;
use super::topology::LOOKUPS;
use crate::analysis::history::node::NodeHistory;
use crate::analysis::history::{History, RECENT, Timed};
use crate::base::clock::Timestamp;
use crate::base::text::command_name;
use crate::evidence::server::SlowEntry;

const LEAST_TIME_SHARE: f64 = 0.01;
/// While watching, a slow-log entry belongs to the present for this long.
const FRESH: Duration = Duration::from_secs(10);
/// Calls a second at which a pause of the host will now and then catch a command in the middle.
const FREQUENT: f64 = 20.0;
const MOST_GROUPS: usize = 24;

type Entries<'a> = Vec<&'a Timed<SlowEntry>>;

#[rustfmt::skip]
const KINDS: &[(Kind, &[&str])] = &[
    (Kind::Keys, &["keys"]),
    (Kind::Scan, &["scan", "hscan", "sscan", "zscan"]),
    (Kind::Collection, &["hgetall", "hkeys", "hvals", "lindex", "linsert", "lpos", "lrange", "lrem",
        "sdiff", "sdiffstore", "sinter", "sintercard", "sinterstore", "smembers", "sort", "sort_ro",
        "sunion", "sunionstore", "xrange", "xrevrange", "zdiff", "zdiffstore", "zinter",
        "zinterstore", "zrange", "zrangebylex", "zrangebyscore", "zrangestore", "zrevrange",
        "zrevrangebylex", "zrevrangebyscore", "zunion", "zunionstore"]),
    (Kind::Delete, &["del", "flushall", "flushdb"]),
    (Kind::Script, &["eval", "eval_ro", "evalsha", "evalsha_ro", "fcall", "fcall_ro"]),
    (Kind::Transaction, &["exec"]),
    (Kind::Topology, &LOOKUPS),
    (Kind::Fork, &["bgrewriteaof", "bgsave", "psync", "sync"]),
    (Kind::Quick, &["auth", "decr", "exists", "expire", "get", "hello", "hget", "hincrby", "hset",
        "incr", "incrby", "info", "llen", "lpop", "lpush", "multi", "pexpire", "ping", "psetex",
        "pttl", "replconf", "rpop", "rpush", "sadd", "select", "set", "setex", "sismember", "spop",
        "ttl", "type", "xadd", "zadd", "zpopmin", "zscore"]),
];

#[derive(Serialize, JsonSchema)]
pub struct Slow {
    /// Each command that takes 1% or more of a node's time, costliest first.
    pub commands: Vec<Costly>,
    /// The slow log of the present, by node, command and caller, costliest first.
    pub recent: Vec<Logged>,
    /// Entries that are older, or that cannot be dated. While watching, only each node's last.
    pub earlier: Vec<Logged>,
    /// The last spike of each kind, on nodes whose latency monitor is on; longest first.
    pub events: Vec<Spike>,
}

#[derive(Serialize, JsonSchema)]
pub struct Spike {
    pub address: String,
    /// As LATENCY LATEST names it: `command`, `fork`, `expire-cycle`.
    pub event: String,
    pub ms: f64,
    pub age_seconds: f64,
}

#[derive(Clone, Copy, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Keys,
    Scan,
    Collection,
    Delete,
    Script,
    Transaction,
    Topology,
    Fork,
    /// Takes microseconds, unless its value is huge or the process is held up.
    Quick,
    Other,
}

#[derive(Serialize, JsonSchema)]
pub struct Costly {
    pub address: String,
    /// As typed: `KEYS`.
    pub command: String,
    /// `keys`, `scan`, `collection`, `delete`, `script`, `transaction`, `topology`, `fork`, `quick`
    /// or `other`.
    pub kind: Kind,
    pub per_second: f64,
    /// In the few seconds that the rate covers.
    pub calls: u64,
    pub time_share: f64,
    pub mean_ms: f64,
    /// The mean less the time in which the process cannot have been running, as on a starved host.
    pub work_ms: f64,
}

#[derive(Serialize, JsonSchema)]
pub struct Logged {
    pub address: String,
    pub command: String,
    pub kind: Kind,
    /// The client's host, and its name if it has one.
    pub caller: String,
    /// Of the slowest entry; for KEYS, the pattern.
    pub key: Option<String>,
    pub count: usize,
    pub total_ms: f64,
    pub worst_ms: f64,
    /// Of the newest entry; none if the evidence does not say what time it is.
    pub age_seconds: Option<f64>,
    /// Quick commands are in the node's log too, so the process itself was being held up.
    pub is_among_quick: bool,
    /// The only entry of a command that runs so often that a pause of the host could fall within it.
    pub is_lone: bool,
    /// Whether the command ran 20 times a second or more, so that a pause of the host is likely to
    /// fall within a call.
    pub is_frequent: bool,
    /// The second longest entry of the command on that node, from any caller; 0 if there is none.
    /// One pause of the host cannot lengthen two calls.
    pub second_worst_ms: f64,
}

pub fn of(history: &History, nodes: &[Node]) -> Slow {
    let mut recent = Vec::new();
    let mut earlier = Vec::new();
    let mut events = Vec::new();
    for (address, node) in &history.nodes {
        let (new, old) = split_log(history, node);
        recent.extend(grouped(history, address, &new, true));
        earlier.extend(grouped(history, address, &old, false));
        for Timed { at, value } in node.latency_events.iter().flatten() {
            events.push(Spike {
                address: address.clone(),
                event: value.event.clone(),
                ms: value.latest_ms as f64,
                age_seconds: history.now.seconds_since(*at).max(0.0),
            });
        }
    }
    Slow {
        events: largest(events, |it| it.ms),
        commands: largest(nodes.iter().flat_map(costly).collect(), |it| it.time_share),
        recent: largest(recent, |it| it.total_ms),
        earlier: largest(earlier, |it| it.total_ms),
    }
}

/// The entries of the present, and the others.
fn split_log<'a>(history: &History, node: &'a NodeHistory) -> (Entries<'a>, Entries<'a>) {
    let now = present(history, node);
    // Whatever was logged before the watch began may be long over.
    let horizon = match history.start {
        Some(_) => now.map(|now| now - FRESH).max(history.began),
        None => now.map(|now| now - RECENT),
    };
    let log = node.slow_log.iter().flatten();
    let (new, mut old): (Entries, Entries) =
        log.partition(|entry| horizon.is_some_and(|horizon| entry.at >= horizon));
    if history.is_watched() {
        old.drain(..old.len().saturating_sub(1));
    }
    (new, old)
}

fn kind_of(command: &str) -> Kind {
    let listed = KINDS.iter().find(|(_, commands)| commands.contains(&command));
    listed.map_or(Kind::Other, |(kind, _)| *kind)
}

fn costly(node: &Node) -> impl Iterator<Item = Costly> {
    let commands = node.usage.commands().filter(|rate| rate.time_share >= LEAST_TIME_SHARE);
    let commands = commands.collect_vec();
    // Scripts and transactions also count the time of the commands within them.
    let is_plain = |name| !matches!(kind_of(name), Kind::Script | Kind::Transaction);
    let plain: f64 = commands.iter().filter(|it| is_plain(&it.name)).map(|it| it.time_share).sum();
    let cpu = node.usage.rate("used_cpu_user") + node.usage.rate("used_cpu_sys");
    commands.into_iter().map(move |rate| {
        let kind = kind_of(&rate.name);
        // DEBUG SLEEP, SAVE and modules' commands can block without using the CPU.
        let is_bound_by_cpu = kind != Kind::Other && cpu > 0.0;
        let running = if is_bound_by_cpu { cpu / plain.max(rate.time_share) } else { 1.0 };
        Costly {
            address: node.address.clone(),
            command: command_name(&rate.name),
            kind,
            per_second: rate.per_second,
            calls: (rate.per_second * node.seconds).round() as u64,
            time_share: rate.time_share,
            mean_ms: rate.mean_ms,
            work_ms: rate.mean_ms * running.min(1.0),
        }
    })
}

/// A pasted slow log can be dated only by an INFO that has the server's time.
fn present(history: &History, node: &NodeHistory) -> Option<Timestamp> {
    if history.is_watched() {
        return Some(history.now);
    }
    let info = node.info.as_ref()?;
    info.value.get("server_time_usec").map(|_| info.at)
}

fn grouped<'a>(
    history: &History,
    address: &str,
    entries: &Entries<'a>,
    is_recent: bool,
) -> Vec<Logged> {
    let node = &history.nodes[address];
    let by_caller = |Timed { value, .. }: &&'a Timed<SlowEntry>| {
        (&value.command, &value.client_host, &value.client_name)
    };
    let sorted = entries.iter().copied().sorted_by_key(by_caller).collect_vec();
    let commands = sorted.chunk_by(|one, next| one.value.command == next.value.command);
    let is_among_quick = commands.clone().any(|it| kind_of(&it[0].value.command) == Kind::Quick);
    let now = present(history, node);
    let mut logged = Vec::new();
    for of_command in commands {
        let command = &of_command[0].value.command;
        let is_frequent = is_recent && is_frequent(history, node, command);
        let times = of_command.iter().map(|entry| ms(entry));
        let second_worst_ms = times.k_largest_by(2, f64::total_cmp).nth(1);
        for group in of_command.chunk_by(|one, next| by_caller(one) == by_caller(next)) {
            let (_, host, name) = by_caller(&group[0]);
            let slowest = group.iter().max_by_key(|entry| entry.value.duration_us);
            let newest = group.iter().map(|entry| entry.at).max();
            let (Some(slowest), Some(newest)) = (slowest, newest) else { continue };
            logged.push(Logged {
                address: address.to_owned(),
                command: command_name(command),
                kind: kind_of(command),
                caller: if name.is_empty() { host.clone() } else { format!("{host} ({name})") },
                key: slowest.value.key.clone(),
                count: group.len(),
                total_ms: group.iter().map(|entry| ms(entry)).sum(),
                worst_ms: ms(slowest),
                age_seconds: now.map(|now| now.seconds_since(newest).max(0.0)),
                is_among_quick,
                is_lone: is_frequent && second_worst_ms.is_none(),
                is_frequent,
                second_worst_ms: second_worst_ms.unwrap_or(0.0),
            });
        }
    }
    logged
}

fn is_frequent(history: &History, node: &NodeHistory, command: &str) -> bool {
    let mut intervals = node.within(FRESH, history.now);
    intervals.any(|interval| series::calls_per_second(interval, &[command]) >= FREQUENT)
}

fn ms(entry: &Timed<SlowEntry>) -> f64 {
    entry.value.duration_us as f64 / 1000.0
}

fn largest<T>(mut items: Vec<T>, size: impl Fn(&T) -> f64) -> Vec<T> {
    items.sort_by(|left, right| size(right).total_cmp(&size(left)));
    items.truncate(MOST_GROUPS);
    items
}
