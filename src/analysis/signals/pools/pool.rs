//! One pool's present, from its last few samples.

use schemars::JsonSchema;
use serde::Serialize;

use crate::analysis::history::History;
use crate::analysis::history::process::ProcessHistory;
use crate::evidence::process;

/// A queue counts when it is in this many of the last few samples, since any busy pool has one
/// now and then.
const SAMPLES: usize = 5;
const QUEUED_SAMPLES: usize = 3;

#[derive(Clone, Default, Serialize, JsonSchema)]
pub struct Pool {
    /// Its node, or none if that is not known.
    pub address: Option<String>,
    /// Its node, or else its id.
    pub name: String,
    /// The client library, where the agent names it.
    pub library: Option<String>,
    /// `subscriptions` for a pool that serves only those; none for one that serves commands.
    pub purpose: Option<String>,
    /// None if it has no size limit.
    pub max: Option<u64>,
    pub in_use: u64,
    pub idle: u64,
    pub waiters: u64,
    /// None if callers wait for ever.
    pub wait_limit_ms: Option<u64>,
    /// Callers have queued for it, or been turned away, in most of the last few samples.
    pub is_queued: bool,
    /// In how many of the last five samples they did.
    pub queued_samples: usize,
    /// How many of them show that it was full for a moment since the one before.
    pub full_samples: usize,
    /// None from a single sample.
    pub borrows_per_second: Option<f64>,
    /// How long a connection is kept, on average; at least that long if none has come back.
    pub hold_ms: Option<f64>,
    /// For how long, at least, it has lent nothing.
    pub still_seconds: f64,
    /// Whether its node answers rediag; none if that node is not being watched.
    pub node_answers: Option<bool>,
    pub node_round_trip_ms: Option<f64>,
    /// None until the holders have been looked for.
    pub connections: Option<Connections>,
    /// `flowing`, `exhausted`, `leaking` or `deadlocked`.
    pub fate: PoolState,
    #[serde(skip)]
    pub reading: process::Pool,
    /// Its place in the snapshot of holders.
    #[serde(skip)]
    pub place: Option<usize>,
}

/// The connections that were in use when the holders were looked for.
#[derive(Clone, Default, Serialize, JsonSchema)]
pub struct Connections {
    /// By exactly one thread.
    pub held: usize,
    /// Several threads reach them.
    pub ambiguous: usize,
    /// No thread reaches them.
    pub unheld: usize,
    /// Of those, how many are proved to have no reference but their pool's.
    pub lost: usize,
    /// Of those held, how many by a thread that waits for another connection.
    pub held_waiting: usize,
    /// How many by a thread that waits for a node and has no other connection.
    pub held_on_network: usize,
    /// How many by a thread that is outside the Redis client.
    pub held_elsewhere: usize,
    /// Of those, how many by one that waits, with no limit, for a lock or another thread.
    pub held_blocked: usize,
    /// How many by a thread in SUBSCRIBE, or in a blocking command such as BLPOP.
    pub held_listening: usize,
    /// How many by a thread that has other connections too, or waits for one.
    pub held_with_others: usize,
    /// Where in the application's own code most of the holders are that are not queueing.
    pub holder_site: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum PoolState {
    #[default]
    Flowing,
    Exhausted,
    Leaking,
    Deadlocked,
}

impl Pool {
    pub fn of(history: &History, process: &ProcessHistory, reading: &process::Pool) -> Self {
        let recent = process.pools.iter().rev().take(SAMPLES);
        let mut samples: Vec<_> = recent
            .filter_map(|all| Some((all.at, all.value.iter().find(|pool| pool.id == reading.id)?)))
            .collect();
        // So far, only a snapshot of holders has seen it.
        if samples.is_empty() {
            samples.push((history.now, reading));
        }
        let queued = samples.iter().filter(|(_, pool)| pool.turns_callers_away()).count();
        // A heap dump is one sample, and no other will follow.
        let is_final = history.is_complete
            || process.pools.back().is_some_and(|last| history.now.seconds_since(last.at) > 3.0);
        let needed = if is_final { QUEUED_SAMPLES.min(samples.len()) } else { QUEUED_SAMPLES };

        let flow = samples.first().zip(samples.last()).and_then(|((end, last), (start, first))| {
            let seconds = Some(end.seconds_since(*start)).filter(|&seconds| seconds > 0.5)?;
            Some((last.borrowed_total?.checked_sub(first.borrowed_total?)? as f64, seconds))
        });
        let mean_in_use =
            samples.iter().map(|(_, pool)| pool.in_use as f64).sum::<f64>() / samples.len() as f64;
        let address = reading.node.clone().or_else(|| only_server(process, reading));
        let node = address.as_ref().and_then(|node| history.nodes.get(node));
        Self {
            name: name_of(address.as_ref().unwrap_or(&reading.id), reading),
            address,
            library: reading.library.clone(),
            purpose: reading.purpose.clone(),
            max: reading.max,
            in_use: reading.in_use,
            idle: reading.idle,
            waiters: reading.waiters,
            wait_limit_ms: reading.wait_limit_ms,
            is_queued: queued >= needed,
            queued_samples: queued,
            full_samples: samples.iter().filter(|(_, pool)| pool.was_full).count(),
            borrows_per_second: flow.map(|(borrows, seconds)| borrows / seconds),
            hold_ms: flow.map(|(borrows, seconds)| {
                1000.0 * seconds * mean_in_use / borrows.max(mean_in_use).max(1.0)
            }),
            still_seconds: still_seconds(process, reading),
            node_answers: node.map(|node| node.is_answering()),
            node_round_trip_ms: node.and_then(|node| node.round_trip_ms),
            reading: reading.clone(),
            ..Self::default()
        }
    }

    /// So many connections are unheld that a few long-lived ones, kept in fields, cannot explain it.
    /// This gives `fate` and `leaking`; the playbook has limits of its own.
    pub fn is_mostly_unheld(&self) -> bool {
        let unheld = self.connections.as_ref().map_or(0, |it| it.unheld as u64).min(self.in_use);
        let is_many = self.max.map_or(unheld >= 50, |max| unheld * 2 >= max);
        unheld > 0 && is_many && (unheld > 2 || self.waiters > 0)
    }
}

/// A pool may not know its address, as when all its connections have leaked. They can lead nowhere
/// else if the process has sockets to only one server, and enough of them.
fn only_server(process: &ProcessHistory, reading: &process::Pool) -> Option<String> {
    let [sockets] = &process.usage.back()?.value.sockets[..] else { return None };
    (1..=sockets.count).contains(&reading.in_use).then(|| sockets.peer.clone())
}

fn name_of(place: &str, reading: &process::Pool) -> String {
    match &reading.purpose {
        Some(purpose) => format!("{place} ({purpose})"),
        None => place.to_owned(),
    }
}

fn still_seconds(process: &ProcessHistory, reading: &process::Pool) -> f64 {
    if reading.borrowed_total.is_none() {
        return 0.0;
    }
    let is_unmoved = |pool: &process::Pool| {
        pool.id == reading.id && pool.borrowed_total == reading.borrowed_total
    };
    let mut still = process.pools.iter().rev().take_while(|all| all.value.iter().any(is_unmoved));
    let span = still.next().zip(still.last());
    span.map_or(0.0, |(last, first)| last.at.seconds_since(first.at))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::clock::Timestamp;
    use crate::evidence::sockets::PeerSockets;

    #[test]
    fn a_pool_with_no_address_is_given_the_only_server_that_could_have_its_connections() {
        let server_of = |counts: &[u64]| {
            let to_peer = |(port, &count)| PeerSockets {
                peer: format!("cache:{port}"),
                count,
                ..PeerSockets::default()
            };
            let sockets = (7000..).zip(counts).map(to_peer).collect();
            let mut process = ProcessHistory::default();
            let usage = process::Usage { sockets, ..process::Usage::default() };
            process.ingest(Timestamp(0), process::Message::Usage(usage));
            only_server(&process, &process::Pool { in_use: 4, ..process::Pool::default() })
        };
        assert_eq!(server_of(&[4]).as_deref(), Some("cache:7000"));
        assert_eq!([server_of(&[3]), server_of(&[4, 4])], [None, None]);
    }
}
