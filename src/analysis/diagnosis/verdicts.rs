//! What was looked for and not found, and what could not be looked for.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;
use serde::Serialize;

use super::Diagnosis;
use crate::analysis::playbook::outcome::{ProcessName, Walk};
use crate::base::text;

/// Stands for the playbook in a reason that applies to all of them.
pub const EVERY_PLAYBOOK: &str = "*";

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Verdict {
    pub playbook: String,
    pub reason: String,
    /// None, with no pids, where it is not about particular processes.
    pub application: Option<String>,
    pub pids: Vec<u32>,
}

impl Verdict {
    fn new(playbook: &str, reason: String) -> Self {
        Self { playbook: playbook.to_owned(), reason, application: None, pids: Vec::new() }
    }
}

/// A playbook is ruled out only if it is so for every process, and was never found.
pub fn ruled_out(diagnosis: &Diagnosis) -> Vec<Verdict> {
    let found: HashSet<_> =
        diagnosis.episodes.all().iter().map(|it| &it.finding.playbook).collect();
    let mut verdicts = Vec::new();
    for walks in diagnosis.walks.chunk_by(|one, next| one.playbook == next.playbook) {
        let playbook = &walks[0].playbook;
        if walks.iter().all(Walk::is_ruled_out) && !found.contains(playbook) {
            let reason = walks.iter().filter_map(last_word).unique().join(" ");
            verdicts.push(Verdict::new(playbook, reason));
        }
    }
    verdicts
}

fn last_word(walk: &Walk) -> Option<String> {
    let last = walk.steps.last()?;
    Some(last.means.clone().unwrap_or_else(|| format!("{} {}.", last.question, last.answer)))
}

/// A playbook that has raised an alarm has had its say, and is not listed here too.
pub fn not_checked(diagnosis: &Diagnosis) -> Vec<Verdict> {
    let alarms = diagnosis.episodes.all().iter().filter(|it| it.finding.is_alarming());
    let alarmed: HashSet<_> =
        alarms.map(|it| (&it.finding.playbook, &it.finding.key.process)).collect();
    let mut verdicts = Vec::from_iter(silent_nodes(diagnosis));
    let mut places = HashMap::new();
    for walk in diagnosis.walks.iter().filter(|it| !alarmed.contains(&(&it.playbook, &it.process)))
    {
        let process = walk.process.as_ref().and_then(|it| ProcessName::of(it, &diagnosis.history));
        let application = process.as_ref().map(|process| process.application.clone());
        for reason in walk.reasons_for_doubt() {
            let key = (&walk.playbook, reason.clone(), application.clone());
            let place = *places.entry(key).or_insert(verdicts.len());
            if place == verdicts.len() {
                let application = application.clone();
                verdicts.push(Verdict { application, ..Verdict::new(&walk.playbook, reason) });
            }
            verdicts[place].pids.extend(process.as_ref().and_then(|process| process.pid));
        }
    }
    verdicts
}

fn silent_nodes(diagnosis: &Diagnosis) -> Option<Verdict> {
    let silent = diagnosis.signals.silent_nodes.iter().map(|node| &node.address).collect_vec();
    let reason = format!("no counters could be read from {}", text::listed(&silent, 5));
    let is_only_some = !silent.is_empty() && !diagnosis.signals.nodes.is_empty();
    is_only_some.then(|| Verdict::new(EVERY_PLAYBOOK, reason))
}
