//! Callers that open a connection, use it once, and leave it open.

use itertools::Itertools;
use schemars::JsonSchema;
use serde::Serialize;

use super::caller::{Caller, Who};
use crate::analysis::signals::ratio;
use crate::evidence::server::ClientGroup;

const LEAST_USED_ONCE: u64 = 10;

#[derive(Serialize, JsonSchema)]
pub struct Disposable {
    #[serde(flatten)]
    pub who: Who,
    pub connections: u64,
    /// Those that were used only in their first second or so, and have been idle since.
    pub used_once: u64,
    /// Of these, the ones that ran a real command: not a greeting, a subscription or a blocking one.
    pub worked_once: u64,
    /// What most of the connections last ran, as typed.
    pub command: String,
    /// The age of the oldest that was used once, and of the caller's newest.
    pub oldest_seconds: u64,
    pub newest_seconds: u64,
    /// How many different ages a sample of them has, which is few if they were opened together.
    pub ages: usize,
    /// How fast they were opened, going by their ages.
    pub opened_per_second: f64,
    /// By how many the caller's connections have risen over the last few lists; none with one list.
    pub rise: Option<i64>,
    pub rise_seconds: f64,
    /// Whether any of those lists had fewer than the one before.
    pub has_fallen: bool,
}

pub fn of(caller: &Caller) -> Option<Disposable> {
    let groups = caller.parts.iter().map(|part| part.group).collect_vec();
    let used_once = groups.iter().map(|group| group.used_once).sum();
    if used_once < LEAST_USED_ONCE {
        return None;
    }
    let sample = groups.iter().flat_map(|group| &group.sample);
    let ages =
        sample.filter(|it| it.was_used_once()).map(|it| it.age_s).sorted().dedup().collect_vec();
    let (&youngest, &oldest_seconds) = (ages.first()?, ages.last()?);
    let lists = &caller.node.client_lists;
    let counts = lists.iter().map(|list| count_in(caller, &list.value)).collect_vec();
    Some(Disposable {
        who: caller.who.clone(),
        connections: caller.count(),
        used_once,
        worked_once: groups.iter().filter(|it| has_worked(it)).map(|it| it.used_once).sum(),
        command: caller.commonest_command().0,
        oldest_seconds,
        newest_seconds: groups.iter().map(|group| group.least_age_s).min()?,
        ages: ages.len(),
        opened_per_second: ratio(used_once as f64, (oldest_seconds - youngest) as f64 + 1.0),
        rise: (counts.len() > 1).then(|| counts[counts.len() - 1] - counts[0]),
        rise_seconds: lists.back()?.at.seconds_since(lists.front()?.at),
        has_fallen: counts.windows(2).any(|pair| pair[1] < pair[0]),
    })
}

fn has_worked(group: &ClientGroup) -> bool {
    !group.has_only_greeted() && !group.only_listens() && !group.flags.contains('b')
}

fn count_in(caller: &Caller, list: &[ClientGroup]) -> i64 {
    list.iter().filter(|group| caller.has(group)).map(|group| group.count as i64).sum()
}
