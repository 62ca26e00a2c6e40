//! Callers none of whose connections is doing any work.

use itertools::Itertools;
use schemars::JsonSchema;
use serde::Serialize;

use super::caller::{Caller, Part, Who};
use crate::analysis::signals::ratio;
use crate::evidence::server::ClientGroup;
use crate::evidence::sockets::has_same_port;

const SEVERAL: u64 = 2;
/// Idle times are whole seconds, so 1 may be an instant.
const LEAST_IDLE_SECONDS: u64 = 3;

#[derive(Serialize, JsonSchema)]
pub struct AllBlocked {
    #[serde(flatten)]
    pub who: Who,
    pub connections: u64,
    /// The commonest blocking command, as typed.
    pub command: String,
    /// How many connections the caller had when it was last seen at steady work, if it ever was.
    pub connections_at_work: Option<u64>,
    /// The CPUs that it may use, if it is a watched process.
    pub cpus: Option<u64>,
}

#[derive(Serialize, JsonSchema)]
pub struct Idle {
    #[serde(flatten)]
    pub who: Who,
    /// Without those that subscribe or block.
    pub connections: u64,
    /// Whether these are known to be the connections of one process.
    pub is_one_process: bool,
    /// How long the one that was used last has been idle.
    pub idle_seconds: u64,
    /// What most of them last ran, as typed, and the share that did.
    pub command: String,
    pub command_share: f64,
    /// Those that have been idle for 3 seconds or more after WATCH, or inside MULTI.
    pub in_transaction: u64,
    /// The share that had done work and were already idle when the newest one was opened. A pool
    /// opens a connection only when it has no free one.
    pub passed_over_share: f64,
    /// How many of the process's pooled connections to the node a thread was seen to hold; none
    /// unless rediag has looked inside it.
    pub held: Option<u64>,
}

pub fn all_blocked(caller: &Caller) -> Option<AllBlocked> {
    let callable = caller.parts.iter().filter(|part| !part.group.only_listens()).collect_vec();
    let connections = callable.iter().map(|part| part.count).sum();
    if connections < SEVERAL || !callable.iter().all(|part| part.group.is_in_blocking_command()) {
        return None;
    }
    let usage = caller.process.and_then(|process| process.usage.back());
    Some(AllBlocked {
        who: caller.who.clone(),
        connections,
        command: caller.commonest_command().0,
        connections_at_work: caller.node.callers.connections_at_work(callable[0].group),
        cpus: usage.and_then(|usage| usage.value.cpus),
    })
}

pub fn idle(caller: &Caller) -> Option<Idle> {
    let parts = caller.parts.iter().filter(|part| is_ordinary(part.group)).collect_vec();
    let connections = parts.iter().map(|part| part.count).sum();
    let idle_seconds = parts.iter().map(|part| least_idle_seconds(part)).min()?;
    let open = parts.iter().filter(|part| part.group.is_in_transaction());
    let in_transaction = open.map(|part| count_idle_for(part, LEAST_IDLE_SECONDS)).sum::<f64>();
    if in_transaction == 0.0 && (connections < SEVERAL || idle_seconds < LEAST_IDLE_SECONDS) {
        return None;
    }
    let ages = parts.iter().flat_map(|part| &part.sample).map(|it| it.age_s);
    let before_the_newest = ages.min().unwrap_or(0).saturating_add(2);
    let used = parts.iter().filter(|part| !part.group.has_only_greeted());
    let passed_over = used.map(|part| count_idle_for(part, before_the_newest)).sum::<f64>();
    let (command, alike) = caller.commonest_command();
    Some(Idle {
        who: caller.who.clone(),
        connections,
        is_one_process: caller.process.is_some(),
        idle_seconds,
        command,
        command_share: ratio(alike as f64, connections as f64).min(1.0),
        in_transaction: in_transaction.round() as u64,
        passed_over_share: ratio(passed_over, connections as f64),
        held: held(caller),
    })
}

fn held(caller: &Caller) -> Option<u64> {
    let process = caller.process?;
    let (graph, latest) = (&process.holders.as_ref()?.value, &process.pools.back()?.value);
    let mut held = 0;
    for pool in latest.iter() {
        if pool.node.as_ref().is_none_or(|node| has_same_port(node, &caller.who.address)) {
            let holds = graph.holds.iter().filter(|hold| hold.resource == pool.id);
            held += pool.in_use.min(holds.filter(|hold| !hold.units.is_empty()).count() as u64);
        }
    }
    Some(held)
}

fn is_ordinary(group: &ClientGroup) -> bool {
    !group.only_listens() && !group.flags.contains('b')
}

fn least_idle_seconds(part: &Part) -> u64 {
    let is_whole_group = part.count == part.group.count;
    let sampled = part.sample.iter().map(|it| it.idle_s).min().filter(|_| !is_whole_group);
    sampled.unwrap_or(part.group.least_idle_s)
}

/// Estimated from the sample, where that is not all of them.
fn count_idle_for(part: &Part, seconds: u64) -> f64 {
    let idle = part.sample.iter().filter(|it| it.idle_s >= seconds).count();
    part.count as f64 * ratio(idle as f64, part.sample.len() as f64)
}
