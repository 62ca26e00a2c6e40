//! The threads that sit in a call to a Redis client, from thread dumps alone.

use std::cmp::Reverse;
use std::collections::HashMap;

use schemars::JsonSchema;
use serde::Serialize;

use super::dumps::DumpPair;
use crate::analysis::history::process::ProcessHistory;
use crate::evidence::process::{ThreadDump, ThreadGroup};
use crate::runtime::stack::{Activity, ClientCall, Language, LockStage};

#[derive(Clone, Default, Serialize, JsonSchema)]
pub struct Calls {
    /// How many thread dumps were compared: none, one or two.
    pub dumps: usize,
    /// The time between them; 0 if that is not known.
    pub seconds: f64,
    /// Threads that wait for a reply or a connection in the latest dump. Those in a pool's queue,
    /// at a lock, or in a blocking read or a subscription of their own are not counted.
    pub threads: usize,
    /// Those of them that were in a call in the dump before too.
    pub lasting: usize,
    /// Those of them that did not run in between, and so are still in the very same call.
    pub unmoved: usize,
    /// The share of a core that each lasting thread used meanwhile; empty if the dumps do not say.
    pub cpu_shares: Vec<f64>,
    /// Where the threads are, the commonest place first.
    pub places: Vec<CallPlace>,
    /// Where threads are in a blocking read, such as BLPOP.
    pub blocking_reads: Vec<CallPlace>,
    /// Where threads wait, in both dumps, for a subscription through which to wait for a lock.
    pub subscribing: Vec<CallPlace>,
    /// Where threads wait, in both dumps, for a lock of the client's that they have themselves.
    pub self_locked: Vec<CallPlace>,
}

#[derive(Clone, Serialize, JsonSchema)]
pub struct CallPlace {
    pub library: &'static str,
    /// The library's method that the application called, such as `Jedis.get`.
    pub call: String,
    /// Where in the application's own code.
    pub call_site: Option<String>,
    pub threads: usize,
    #[serde(skip)]
    pub groups: Vec<ThreadGroup>,
}

#[derive(Clone, Copy, PartialEq)]
enum Awaits {
    Reply,
    Arrival,
    Subscription,
    Itself,
}

struct InCall<'a> {
    group: &'a ThreadGroup,
    awaits: Awaits,
    call: ClientCall,
    call_site: Option<String>,
}

pub fn of(process: &ProcessHistory) -> Calls {
    let mut dumps = process.dumps.iter().rev();
    let Some(latest) = dumps.next() else { return Calls::default() };
    let pair = dumps.next().map(|earlier| DumpPair::new(earlier, latest));
    let mut calls = Calls { dumps: 1, ..Calls::default() };
    let mut before = HashMap::new();
    if let Some(pair) = &pair {
        calls.dumps = 2;
        calls.seconds = pair.seconds;
        for InCall { group, awaits, .. } in in_calls(pair.earlier, process.language) {
            before.extend(group.threads.iter().map(|name| (name, (awaits, group))));
        }
    }
    for in_call in in_calls(&latest.value, process.language) {
        let mut lasting = Vec::new();
        for name in &in_call.group.threads {
            if let Some(&(_, then)) = before.get(name).filter(|it| it.0 == in_call.awaits) {
                lasting.push((name, then));
            }
        }
        match in_call.awaits {
            Awaits::Arrival => add(&mut calls.blocking_reads, in_call),
            Awaits::Subscription | Awaits::Itself if pair.is_some() && lasting.is_empty() => {}
            Awaits::Itself => add(&mut calls.self_locked, in_call),
            Awaits::Subscription => add(&mut calls.subscribing, in_call),
            Awaits::Reply => {
                if let Some(pair) = &pair {
                    calls.count_lasting(&lasting, in_call.group, pair);
                }
                calls.threads += in_call.group.threads.len();
                add(&mut calls.places, in_call);
            }
        }
    }
    for places in [&mut calls.places, &mut calls.blocking_reads, &mut calls.subscribing] {
        places.sort_by_key(|place| Reverse(place.threads));
    }
    calls
}

impl Calls {
    /// Each of `threads` comes with its group in the earlier dump.
    fn count_lasting(
        &mut self,
        threads: &[(&String, &ThreadGroup)],
        now: &ThreadGroup,
        pair: &DumpPair,
    ) {
        for &(name, then) in threads {
            let is_unmoved = match pair.cpu_ms_of(name) {
                Some(used) => used == 0.0,
                // Each call waits on an object of its own.
                None => now.waiting_on.is_some() && now.waiting_on == then.waiting_on,
            };
            self.lasting += 1;
            self.unmoved += usize::from(is_unmoved);
            if let Some(used) = pair.cpu_ms_of(name).filter(|_| pair.seconds > 0.0) {
                self.cpu_shares.push(used / 1000.0 / pair.seconds);
            }
        }
    }
}

fn in_calls(dump: &ThreadDump, language: Language) -> Vec<InCall<'_>> {
    let mut found = Vec::new();
    for group in &dump.groups {
        let stack = language.read(&group.frames);
        let Some(call) = stack.client_call() else { continue };
        let lock = stack.lock_wait(&group.state).filter(|wait| wait.library.is_some());
        let awaits = match (lock.map(|wait| wait.stage), stack.activity()) {
            _ if stack.waits_for_itself() => Awaits::Itself,
            (Some(LockStage::Subscribing), _) => Awaits::Subscription,
            (Some(LockStage::Queued | LockStage::Polling), _) => continue,
            (_, Activity::Waiting { .. } | Activity::Listening { is_subscribed: true }) => continue,
            (_, Activity::Listening { is_subscribed: false }) => Awaits::Arrival,
            _ => Awaits::Reply,
        };
        if group.threads.iter().all(|name| stack.event_loop_of(name).is_none()) {
            found.push(InCall { group, awaits, call, call_site: stack.call_site() });
        }
    }
    found
}

fn add(places: &mut Vec<CallPlace>, InCall { group, call, call_site, .. }: InCall) {
    let known = places.iter().position(|it| it.call == call.method && it.call_site == call_site);
    let position = known.unwrap_or(places.len());
    if known.is_none() {
        let ClientCall { library, method } = call;
        places.push(CallPlace { library, call: method, call_site, threads: 0, groups: Vec::new() });
    }
    places[position].threads += group.threads.len();
    places[position].groups.push(group.clone());
}
