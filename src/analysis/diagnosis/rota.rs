//! Which processes an assessment judges anew, where there are too many to judge all each second.
//!
//! The others keep their last walks. It goes by the evidence alone, so a replay chooses the same.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;

use crate::analysis::history::History;
use crate::analysis::history::process::ProcessHistory;
use crate::analysis::playbook::outcome::Walk;
use crate::analysis::playbook::{Playbook, Walker};
use crate::base::clock::Timestamp;
use crate::evidence::process::Usage;

/// Judging this many leaves the console free to answer a key.
pub const MOST_IN_ROUND: usize = 24;
/// A process that stirs is judged this many times as often as one that is calm.
const HASTE: f64 = 10.0;
/// Of computing, throttling or collecting, between two readings.
const STIRRING_MS: u64 = 100;

#[derive(Clone, Default)]
pub struct Rota {
    /// By source.
    judged_at: HashMap<String, Timestamp>,
}

impl Rota {
    /// The next assessment judges every process.
    pub fn reset(&mut self) {
        self.judged_at.clear();
    }

    /// Every walk of every playbook, of which some are taken over from `earlier`.
    pub fn walks<'a>(
        &mut self,
        history: &'a History,
        walker: &mut Walker<'a>,
        playbooks: impl Iterator<Item = &'a Playbook>,
        earlier: Vec<Walk>,
    ) -> Vec<Walk> {
        let due = self.choose(history);
        let mut kept = HashMap::<_, HashMap<_, _>>::new();
        for walk in earlier {
            if let Some(source) = walk.process.clone().filter(|it| !due.contains(it.as_str())) {
                kept.entry(walk.playbook.clone()).or_default().insert(source, walk);
            }
        }
        let mut walks = Vec::new();
        for playbook in playbooks {
            let Some(mut kept) =
                kept.remove(playbook.id()).filter(|_| !history.processes.is_empty())
            else {
                walks.extend(walker.walks(playbook));
                continue;
            };
            for source in history.processes.keys() {
                walks.push(kept.remove(source).unwrap_or_else(|| walker.walk_of(playbook, source)));
            }
        }
        walks
    }

    /// All that are new, and those that have waited longest.
    fn choose<'a>(&mut self, history: &'a History) -> HashSet<&'a str> {
        self.judged_at.retain(|source, _| history.processes.contains_key(source));
        let (mut due, mut waiting) = (HashSet::new(), Vec::new());
        for (source, process) in &history.processes {
            match self.judged_at.get(source) {
                None => _ = due.insert(source.as_str()),
                Some(&at) => {
                    let haste = if has_stirred(process, at) { HASTE } else { 1.0 };
                    waiting.push((history.now.seconds_since(at) * haste, source.as_str()));
                }
            }
        }
        let first = waiting.into_iter().sorted_by(|left, right| right.0.total_cmp(&left.0));
        due.extend(first.take(MOST_IN_ROUND).map(|(_, source)| source));
        self.judged_at.extend(due.iter().map(|&source| (source.to_owned(), history.now)));
        due
    }
}

/// Whether it has done anything that a fault begins with. This decides only how soon it is judged.
fn has_stirred(process: &ProcessHistory, since: Timestamp) -> bool {
    let mut pools = process.pools.iter().rev().take_while(|it| it.at >= since);
    let mut steps = process.usage.iter().rev().tuple_windows().take_while(|(it, _)| it.at >= since);
    process.dumps.back().is_some_and(|dump| dump.at >= since)
        || process.holders.as_ref().is_some_and(|holders| holders.at >= since)
        || process.latest_resources().iter().any(|resource| resource.queued > 0)
        || pools.any(|sample| sample.value.iter().any(|pool| pool.turns_callers_away()))
        || steps.any(|(now, before)| is_held_up(&now.value, &before.value) || has_waits(&now.value))
}

fn is_held_up(now: &Usage, before: &Usage) -> bool {
    let has_grown = |now: Option<u64>, before: Option<u64>| {
        now.zip(before).is_some_and(|(now, before)| now.saturating_sub(before) >= STIRRING_MS)
    };
    let glances = now.glances.iter();
    now.stopped
        || has_grown(now.throttled_ms, before.throttled_ms)
        || has_grown(now.gc_ms, before.gc_ms)
        || glances
            .flat_map(|it| it.computing_ms.iter().chain(&it.unread_ms))
            .any(|&ms| ms >= STIRRING_MS)
}

fn has_waits(usage: &Usage) -> bool {
    let mut traffic = usage.sockets.iter().filter_map(|sockets| sockets.traffic.as_ref());
    usage.waiting_callers.is_some_and(|callers| callers > 0)
        || usage.sockets.iter().any(|sockets| !sockets.waits.is_empty())
        || traffic.any(|it| it.retransmitted > 0 || it.former_per_second > 0)
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::evidence::process::{Message, Pool};
    use crate::evidence::{Evidence, Record};

    #[test]
    fn among_two_hundred_one_that_stirs_is_judged_each_second_and_none_is_forgotten() {
        let (mut history, mut rota) = (History::default(), Rota::default());
        let mut rounds = Vec::new();
        for second in 0..=20 {
            for pid in 0..200 {
                let waiters = u64::from(pid == 137 && second >= 10);
                let message = Message::Pools { pools: vec![Pool { waiters, ..Pool::default() }] };
                let evidence = Evidence::Process { source: format!("pid {pid}"), message };
                history.ingest(Record {
                    at: Timestamp::default() + Duration::from_secs(second),
                    evidence,
                });
            }
            rounds.push(rota.choose(&history).into_iter().map(str::to_owned).collect_vec());
        }
        assert_eq!(rounds[0].len(), 200);
        assert!(rounds[1..].iter().all(|round| round.len() == MOST_IN_ROUND));
        assert!(rounds[10..].iter().all(|round| round.iter().any(|source| source == "pid 137")));
        assert_eq!(rounds[11..].iter().flatten().unique().count(), 200);
    }
}
