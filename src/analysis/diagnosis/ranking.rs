//! The order of findings: equal ones folded, one story for each cause, the gravest story first.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use itertools::Itertools;

use super::episode::{Episode, Status};
use crate::analysis::history::History;
use crate::analysis::playbook::PlaybookSet;
use crate::analysis::playbook::outcome::{Certainty, ProcessName, Severity};
use crate::analysis::signals::processes::application_name;
use crate::base::moments::{Moment, share_during};

/// So much of a logged symptom must come at the times of a cause, to be put down to it.
const SHARE_EXPLAINED: f64 = 0.5;

pub struct Ranked<'a> {
    /// Of several equal findings in one application, the weightiest.
    pub episode: &'a Episode,
    /// Every process that has it.
    pub processes: Vec<&'a ProcessName>,
    /// The finding at the root of its story, if it is only a symptom.
    pub cause: Option<&'a Episode>,
}

impl Ranked<'_> {
    pub fn application(&self) -> Option<&str> {
        self.processes.first().map(|process| process.application.as_str())
    }

    /// With how often it has come, and `(shop: 38 of 40 processes)` where there are several.
    pub fn summary(&self, history: &History) -> String {
        let mut summary = self.episode.finding.summary.clone();
        // A finding from a log has its own count in its words.
        let is_watched = self.episode.finding.moments.is_empty();
        if let Some(recurrence) = self.episode.occurrences.recurrence().filter(|_| is_watched) {
            summary += &format!(" ({recurrence})");
        }
        let Some(application) = self.application() else { return summary };
        let names = history.processes.iter().map(|(source, it)| application_name(source, it));
        let afflicted = self.processes.iter().filter(|it| it.application == application).count();
        match names.filter(|name| *name == application).count() {
            0 | 1 => summary,
            all => format!("{summary} ({application}: {afflicted} of {all} processes)"),
        }
    }
}

pub fn rank<'a>(episodes: &'a [Episode], playbook_set: &PlaybookSet) -> Vec<Ranked<'a>> {
    let mut findings = fold(episodes);
    let roots = (0..findings.len()).map(|it| root_of(it, &findings, playbook_set)).collect_vec();
    let importance = |index: usize| {
        let Episode { finding, status, .. } = findings[index].episode;
        let story = findings.iter().zip(&roots).filter(|(_, root)| **root == index);
        let gravest =
            story.map(|(it, _)| it.episode.finding.severity).fold(finding.severity, Ord::max);
        let position = playbook_set.playbooks().position(|it| it.id() == finding.playbook);
        let is_alarm = gravest > Severity::Note;
        // A standing note is certain, and still matters less than a hint about the present.
        let certainty = is_alarm.then_some(finding.certainty);
        let weight = (is_alarm, *status != Status::Ended, gravest, certainty);
        (Reverse(weight), position, index)
    };
    let places = (0..findings.len())
        .map(|index| (importance(roots[index]), roots[index] != index, importance(index)))
        .collect_vec();
    for (index, &root) in roots.iter().enumerate() {
        findings[index].cause = (root != index).then_some(findings[root].episode);
    }
    let placed = places.into_iter().zip(findings).sorted_by_key(|(place, _)| *place);
    placed.map(|(_, ranked)| ranked).collect()
}

/// Joins the findings that say the same of several processes of one application, at one time.
fn fold(episodes: &[Episode]) -> Vec<Ranked<'_>> {
    let mut findings: Vec<Ranked> = Vec::new();
    let mut places = HashMap::<_, Vec<usize>>::new();
    for episode in episodes {
        let finding = &episode.finding;
        let alone = Ranked { episode, processes: finding.processes.iter().collect(), cause: None };
        if finding.key.process.is_none() {
            findings.push(alone);
            continue;
        }
        let application = finding.processes.first().map(|process| &process.application);
        let is_over = episode.status == Status::Ended;
        let fault = (&finding.playbook, &finding.key.topic, &finding.conclusion);
        let equals =
            places.entry((fault, application, finding.is_alarming(), is_over)).or_default();
        match equals.iter().find(|&&place| !is_over || findings[place].episode.overlaps(episode)) {
            Some(&place) => join(&mut findings[place], alone),
            None => {
                equals.push(findings.len());
                findings.push(alone);
            }
        }
    }
    for ranked in &mut findings {
        ranked.processes = ranked.processes.iter().copied().unique_by(|it| &it.source).collect();
    }
    findings
}

fn join<'a>(folded: &mut Ranked<'a>, other: Ranked<'a>) {
    let weight = |it: &Episode| (it.status == Status::Ongoing, it.finding.weight());
    if weight(other.episode) > weight(folded.episode) {
        folded.episode = other.episode;
    }
    folded.processes.extend(other.processes);
}

/// Follows causes as far as they go. Where they run in a circle, none is claimed.
fn root_of(start: usize, findings: &[Ranked], playbook_set: &PlaybookSet) -> usize {
    let mut chain = vec![start];
    loop {
        let last = chain[chain.len() - 1];
        let causes = (0..findings.len()).filter(|&index| {
            index != last && explains(&findings[index], &findings[last], playbook_set)
        });
        match causes.max_by_key(|&index| findings[index].episode.finding.weight()) {
            None => return last,
            Some(cause) if chain.contains(&cause) => return start,
            Some(cause) => chain.push(cause),
        }
    }
}

fn explains(cause: &Ranked, symptom: &Ranked, playbook_set: &PlaybookSet) -> bool {
    let (of_cause, of_symptom) = (&cause.episode.finding, &symptom.episode.finding);
    let is_firm = of_cause.is_alarming()
        && (of_cause.certainty > Certainty::Suspected
            || of_symptom.certainty == Certainty::Suspected);
    // What outlasts its supposed cause needs another.
    let is_outlasted =
        cause.episode.status == Status::Ended && symptom.episode.status != Status::Ended;
    let share_a_node = of_symptom.nodes.is_empty()
        || of_cause.nodes.is_empty()
        || of_symptom.nodes.iter().any(|node| of_cause.nodes.contains(node));
    is_firm
        && !is_outlasted
        && share_a_node
        && is_at_the_time_of(symptom.episode, cause.episode)
        && (of_symptom.leads_to.contains(&of_cause.playbook)
            || is_known_cause(&of_cause.playbook, &of_symptom.playbook, playbook_set))
        && reaches_every_process(cause, symptom)
}

/// A log can cover weeks, and Monday's slow disk does not explain Friday's timeouts.
fn is_at_the_time_of(symptom: &Episode, cause: &Episode) -> bool {
    if cause.finding.moments.is_empty() {
        return cause.overlaps(symptom);
    }
    if !symptom.finding.moments.is_empty() {
        return share_during(&symptom.finding.moments, &cause.finding.moments) >= SHARE_EXPLAINED;
    }
    let seen = Moment::new(symptom.first_seen, symptom.last_seen, 1);
    share_during(&[seen], &cause.finding.moments) > 0.0
}

fn is_known_cause(cause: &str, symptom: &str, playbook_set: &PlaybookSet) -> bool {
    let playbook = playbook_set.get(cause);
    playbook.is_ok_and(|playbook| playbook.explains.iter().any(|id| id.get_ref() == symptom))
}

/// A server's fault can explain any process, and a process's fault only that process.
fn reaches_every_process(cause: &Ranked, symptom: &Ranked) -> bool {
    if cause.episode.finding.key.process.is_none() {
        return true;
    }
    let afflicted: HashSet<_> = cause.processes.iter().map(|it| &it.source).collect();
    symptom.processes.iter().all(|process| afflicted.contains(&process.source))
}
