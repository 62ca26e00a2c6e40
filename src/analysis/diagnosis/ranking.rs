//! The order of findings: one story for each cause, the gravest story first.

use std::cmp::Reverse;

use itertools::Itertools;

use super::episode::{Episode, Status};
use crate::analysis::playbook::PlaybookSet;
use crate::analysis::playbook::outcome::{Certainty, Severity};

pub struct Ranked<'a> {
    pub episode: &'a Episode,
    /// The finding at the root of its story, if it is only a symptom.
    pub cause: Option<&'a Episode>,
}

pub fn rank<'a>(episodes: &'a [Episode], playbook_set: &PlaybookSet) -> Vec<Ranked<'a>> {
    let roots =
        (0..episodes.len()).map(|index| root_of(index, episodes, playbook_set)).collect_vec();
    let importance = |index: usize| {
        let Episode { finding, status, .. } = &episodes[index];
        let story = episodes.iter().zip(&roots).filter(|(_, root)| **root == index);
        let gravest =
            story.map(|(episode, _)| episode.finding.severity).fold(finding.severity, Ord::max);
        let position =
            playbook_set.playbooks().position(|playbook| playbook.id() == finding.playbook);
        let is_alarm = gravest > Severity::Note;
        // A standing note is certain, and still matters less than a hint about the present.
        let certainty = is_alarm.then_some(finding.certainty);
        let weight = (is_alarm, *status != Status::Ended, gravest, certainty);
        (Reverse(weight), position, index)
    };
    let order = (0..episodes.len()).sorted_by_cached_key(|&index| {
        (importance(roots[index]), roots[index] != index, importance(index))
    });
    let ranked = |index: usize| Ranked {
        episode: &episodes[index],
        cause: (roots[index] != index).then(|| &episodes[roots[index]]),
    };
    order.map(ranked).collect()
}

/// Follows causes as far as they go. Where they run in a circle, none is claimed.
fn root_of(start: usize, episodes: &[Episode], playbook_set: &PlaybookSet) -> usize {
    let mut chain = vec![start];
    loop {
        let last = chain[chain.len() - 1];
        let causes = (0..episodes.len()).filter(|&index| {
            index != last && explains(&episodes[index], &episodes[last], playbook_set)
        });
        match causes.max_by_key(|&index| episodes[index].finding.weight()) {
            None => return last,
            Some(cause) if chain.contains(&cause) => return start,
            Some(cause) => chain.push(cause),
        }
    }
}

fn explains(cause: &Episode, symptom: &Episode, playbook_set: &PlaybookSet) -> bool {
    let (of_cause, of_symptom) = (&cause.finding, &symptom.finding);
    let is_firm = of_cause.severity > Severity::Note
        && (of_cause.certainty > Certainty::Suspected
            || of_symptom.certainty == Certainty::Suspected);
    // What outlasts its supposed cause needs another.
    let is_outlasted = cause.status == Status::Ended && symptom.status != Status::Ended;
    let can_explain = || {
        let playbook = playbook_set.get(&of_cause.playbook);
        playbook.is_ok_and(|playbook| {
            playbook.explains.iter().any(|id| *id.get_ref() == of_symptom.playbook)
        })
    };
    let share_a_node = || {
        of_symptom.nodes.is_empty()
            || of_cause.nodes.is_empty()
            || of_symptom.nodes.iter().any(|node| of_cause.nodes.contains(node))
    };
    is_firm
        && !is_outlasted
        && cause.overlaps(symptom)
        && (can_explain() || of_symptom.leads_to.contains(&of_cause.playbook))
        && share_a_node()
}
