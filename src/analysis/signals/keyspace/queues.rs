//! How long each job queue is, and how fast jobs come to it and leave it.

use std::cmp::Reverse;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::Serialize;

use super::Seen;
use super::purpose::Purpose;
use crate::analysis::history::History;
use crate::analysis::signals::ratio;
use crate::evidence::keyspace::Probe;
use crate::evidence::keyspace::queues::{self as evidence, POPS, PRUNINGS, PUSHES, QueueKind};

const MOST_LISTED: usize = 64;
/// Most jobs pass through a shorter queue between two readings, and so unseen.
const LEAST_WAITING: u64 = 10;
/// Where more of the steps between readings rise than this, arrivals hide the jobs that leave.
const MOST_RISING: f64 = 0.5;

#[derive(Serialize, JsonSchema)]
pub struct Queues {
    pub seen: Seen,
    /// Longest first.
    pub all: Vec<Queue>,
    /// Queues that were in use and too many to follow, or that may not be read.
    pub unread: u64,
}

/// The rates are over a few seconds.
#[derive(Clone, Serialize, JsonSchema)]
pub struct Queue {
    pub address: String,
    pub database: u32,
    /// The list in which its jobs wait.
    pub key: String,
    /// As its library calls it, or else its key.
    pub name: String,
    /// `Celery`, `Sidekiq`, `RQ`, `BullMQ` or `asynq`; none for a plain list.
    pub library: Option<String>,
    /// The jobs that wait.
    pub length: u64,
    pub growth_per_second: f64,
    /// None where other queues of the node, or a flood of arrivals, hide them.
    pub in_per_second: Option<f64>,
    pub out_per_second: Option<f64>,
    /// None unless it is empty or getting shorter.
    pub seconds_to_drain: Option<f64>,
    /// Exact for BullMQ. Otherwise at most this many, since some may serve other queues or be gone.
    pub consumers: Option<u64>,
    /// Taken, and not yet finished. Celery counts those of all the database's queues together.
    pub in_hand: Option<u64>,
    /// For later. They are not among those that wait.
    pub scheduled: Option<u64>,
    /// Completed or failed, and still kept.
    pub finished: Option<u64>,
    pub finished_per_second: f64,
    /// Celery's results that have no TTL, by estimate.
    pub lasting_results: u64,
    pub is_paused: bool,
    /// Of the list alone.
    pub bytes: u64,
    pub has_ttl: bool,
    /// What its name suggests.
    pub purpose: Option<Purpose>,
    /// For how long it was watched.
    pub seconds: f64,
    pub node: ListUse,
}

/// What a queue's node did meanwhile, with all of its lists together.
#[derive(Clone, Serialize, JsonSchema)]
pub struct ListUse {
    pub pops_per_second: f64,
    pub trims_per_second: f64,
    pub range_reads_per_second: f64,
    /// The commands by which BullMQ removes old finished jobs; none if the node does not count them.
    pub prunings_per_second: Option<f64>,
    /// Since any connection that takes from lists last asked for a job, in seconds.
    pub consumers_idle: Option<u64>,
}

pub fn of(history: &History) -> Queues {
    let (mut all, mut unread) = (Vec::new(), 0);
    for node in history.samples.read(Probe::Queues, history.now) {
        let Some(queues) = &node.queues else { continue };
        all.extend(queues.followed.iter().map(|queue| Queue::of(&node.address, queue, queues)));
        unread += queues.left_out;
    }
    let all = all.into_iter().sorted_by_key(|it| Reverse((it.length, it.finished)));
    Queues { seen: Seen::by(Probe::Queues, history), all: all.take(MOST_LISTED).collect(), unread }
}

impl Queue {
    fn of(address: &str, queue: &evidence::Queue, node: &evidence::Queues) -> Self {
        let (before, after) = (queue.before, queue.after);
        let growth_per_second = growth(queue, node);
        let out_per_second = outflow(queue, node);
        let finished = after.finished.unwrap_or(0) as f64 - before.finished.unwrap_or(0) as f64;
        let is_plain = queue.kind == QueueKind::List;
        Self {
            address: address.to_owned(),
            database: queue.database,
            key: queue.key.clone(),
            name: if is_plain { queue.key.clone() } else { queue.name.clone() },
            library: (!is_plain).then(|| queue.kind.to_string()),
            length: after.waiting,
            growth_per_second,
            in_per_second: out_per_second.map(|out| (out + growth_per_second).max(0.0)),
            out_per_second,
            seconds_to_drain: (after.waiting == 0 || growth_per_second < 0.0)
                .then(|| ratio(after.waiting as f64, -growth_per_second)),
            consumers: consumers(queue, node),
            in_hand: after.in_hand,
            scheduled: after.scheduled,
            finished: after.finished,
            finished_per_second: ratio(finished, node.seconds),
            lasting_results: queue.lasting_results,
            is_paused: queue.is_paused,
            bytes: queue.bytes,
            has_ttl: queue.has_ttl,
            purpose: Purpose::of(&queue.key),
            seconds: node.seconds,
            node: ListUse {
                pops_per_second: rate(node, &POPS),
                trims_per_second: rate(node, &["ltrim"]),
                range_reads_per_second: rate(node, &["lrange"]),
                prunings_per_second: (!node.calls.is_empty()).then(|| rate(node, &PRUNINGS)),
                consumers_idle: node.poppers.and_then(|poppers| poppers.least_idle_s),
            },
        }
    }
}

fn rate(node: &evidence::Queues, commands: &[&str]) -> f64 {
    let calls: u64 = commands.iter().filter_map(|name| node.calls.get(*name)).sum();
    ratio(calls as f64, node.seconds)
}

fn growth(queue: &evidence::Queue, node: &evidence::Queues) -> f64 {
    ratio(queue.after.waiting as f64 - queue.before.waiting as f64, node.seconds)
}

/// From the falls in its length, and from the node's counters where they can mean no other list.
fn outflow(queue: &evidence::Queue, node: &evidence::Queues) -> Option<f64> {
    let evidence::Movement { steps, rising_steps, fallen, least } = queue.movement;
    let rising = ratio(rising_steps as f64, steps as f64);
    let fallen = ratio(fallen as f64, node.seconds);
    let seen = (rising <= MOST_RISING && least >= LEAST_WAITING).then(|| fallen / (1.0 - rising));
    let (pushes, pops) = (rate(node, &PUSHES), rate(node, &POPS));
    if pops == 0.0 && !node.calls.is_empty() {
        return Some(fallen);
    }
    // These workers block for their jobs, and would wake at once if they listened to this queue.
    let are_all_blocked = node.poppers.is_some_and(|it| it.count > 0 && it.blocked == it.count);
    let always_blocks = matches!(queue.kind, QueueKind::Celery | QueueKind::Sidekiq);
    if always_blocks && are_all_blocked && least >= LEAST_WAITING && fallen == 0.0 {
        return Some(0.0);
    }
    if node.calls.is_empty() || !is_the_only_one_in_use(queue, node) {
        return seen.or((fallen > 0.0 && least >= LEAST_WAITING).then_some(fallen));
    }
    // A pop may find an empty list, so it is the pushes that tell how many jobs went through. The
    // counters are read a moment apart from the lengths, which can be worth a few jobs.
    let passed = pushes - growth(queue, node);
    let noise = pushes * 0.05;
    match seen {
        Some(0.0) if passed.abs() <= noise => Some(0.0),
        _ if passed > noise => Some(passed.max(seen.unwrap_or(fallen))),
        // One push adds several jobs.
        _ if fallen > 0.0 => seen.or(Some(pops.max(fallen))),
        _ => (pushes == 0.0).then_some(0.0),
    }
}

fn is_the_only_one_in_use(queue: &evidence::Queue, node: &evidence::Queues) -> bool {
    let may_be_in_use = |other: &&evidence::Queue| {
        let has_moved = other.movement.rising_steps + other.movement.fallen > 0;
        let is_short = other.movement.steps > 0 && other.movement.least < LEAST_WAITING;
        has_moved || (other.kind != QueueKind::List && is_short && other.consumers != Some(0))
    };
    let mut in_use = node.followed.iter().filter(may_be_in_use);
    // Whoever is blocked while this queue has jobs is waiting on another.
    let has_blocked = node.poppers.is_none_or(|poppers| poppers.blocked > 0);
    let can_be_waited_on = queue.kind != QueueKind::List && queue.movement.least < LEAST_WAITING;
    in_use.all(|other| other == queue) && (!has_blocked || can_be_waited_on)
}

fn consumers(queue: &evidence::Queue, node: &evidence::Queues) -> Option<u64> {
    let poppers = node.poppers.map(|poppers| match queue.movement.least {
        0..LEAST_WAITING => poppers.count,
        _ => poppers.count - poppers.blocked.min(poppers.count),
    });
    let count = match queue.kind {
        QueueKind::Celery | QueueKind::Sidekiq | QueueKind::List => poppers,
        QueueKind::Rq | QueueKind::BullMq | QueueKind::Asynq => queue.consumers,
    };
    // A worker can pop from a script, share its connection, or be unable to name it.
    count.filter(|&count| count > 0 || outflow(queue, node) == Some(0.0))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::evidence::keyspace::queues::{Jobs, Movement, Poppers};

    /// A list that gains 100 jobs in one second, beside a worker that may be blocked on another.
    fn out(rising_steps: u64, fallen: u64, [lpush, rpop]: [u64; 2], blocked: u64) -> Option<f64> {
        let queue = evidence::Queue {
            before: Jobs { waiting: 500, ..Jobs::default() },
            after: Jobs { waiting: 600, ..Jobs::default() },
            movement: Movement { steps: 100, rising_steps, fallen, least: 500 },
            ..evidence::Queue::default()
        };
        let node = evidence::Queues {
            seconds: 1.0,
            calls: [("lpush".into(), lpush), ("rpop".into(), rpop)].into(),
            poppers: Some(Poppers { count: 1, blocked, least_idle_s: Some(0) }),
            followed: vec![queue.clone()],
            left_out: 0,
        };
        outflow(&queue, &node)
    }

    #[test]
    fn pops_count_for_a_queue_only_if_they_can_be_its_own() {
        assert_eq!(out(100, 0, [100, 0], 1), Some(0.0), "no pop at all");
        assert_eq!(out(20, 0, [150, 50], 1), Some(0.0), "pops of another queue");
        assert_eq!(out(20, 0, [100, 50], 0), Some(0.0), "pops that find nothing");
        assert_eq!(out(20, 8, [150, 50], 1), Some(10.0), "seen to fall");
        assert_eq!(out(100, 0, [150, 50], 0), Some(50.0), "the only queue");
        assert_eq!(out(100, 0, [150, 50], 1), None, "hidden by arrivals");
        assert_eq!(out(20, 0, [20, 50], 0), None, "pushed in batches");
    }
}
