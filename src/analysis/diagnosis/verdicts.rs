//! What was looked for and not found, and what could not be looked for.

use itertools::Itertools;
use serde::Serialize;

use super::Diagnosis;
use crate::analysis::history::History;
use crate::analysis::playbook::outcome::Walk;
use crate::base::text;
use crate::evidence::server::NodeState;

/// Stands for the playbook in a reason that applies to all of them.
pub const EVERY_PLAYBOOK: &str = "*";

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Verdict {
    pub playbook: String,
    pub reason: String,
}

pub fn ruled_out(diagnosis: &Diagnosis) -> Vec<Verdict> {
    let was_found = |walk: &&Walk| {
        diagnosis.episodes.all().iter().any(|episode| episode.finding.playbook == walk.playbook)
    };
    let verdict = |walk: &Walk| {
        let last = walk.steps.last()?;
        let mut reason =
            last.means.clone().unwrap_or_else(|| format!("{} {}.", last.question, last.answer));
        if let Some(covered) = walk.steps.iter().filter_map(|step| step.nodes_covered).min() {
            reason += &format!(" (On {covered} of {} nodes.)", diagnosis.history.nodes.len());
        }
        Some(Verdict { playbook: walk.playbook.clone(), reason })
    };
    diagnosis
        .walks
        .iter()
        .filter(|walk| walk.is_ruled_out() && !was_found(walk))
        .filter_map(verdict)
        .collect()
}

pub fn not_checked(diagnosis: &Diagnosis) -> Vec<Verdict> {
    let of_walk = |walk: &Walk| {
        // An unanswered question matters only where it ended the walk with nothing found.
        let unanswered = walk.steps.last().filter(|step| {
            walk.findings.is_empty() && !step.choices.is_empty() && !walk.is_ruled_out()
        });
        let reasons = walk.obstacles().chain(unanswered).map(|step| {
            step.obstacle
                .clone()
                .or_else(|| step.means.clone())
                .unwrap_or_else(|| format!("cannot tell: {}", step.question))
        });
        reasons
            .unique()
            .map(|reason| Verdict { playbook: walk.playbook.clone(), reason })
            .collect_vec()
    };
    let silent = diagnosis.signals.silent_nodes.iter().map(|node| &node.address).collect_vec();
    let partly = (!silent.is_empty() && !diagnosis.signals.nodes.is_empty()).then(|| Verdict {
        playbook: EVERY_PLAYBOOK.to_owned(),
        reason: format!("no counters could be read from {}", text::listed(&silent, 5)),
    });
    partly.into_iter().chain(diagnosis.walks.iter().flat_map(of_walk)).collect()
}

pub fn why_nothing_was_read(history: &History) -> Option<String> {
    // These refusals are themselves what there is to find.
    let is_telling = |state| {
        matches!(state, NodeState::Ok | NodeState::Busy | NodeState::Full | NodeState::Loading)
    };
    let has_nodes =
        history.nodes.values().any(|node| node.info.is_some() || is_telling(node.state));
    let has_processes = history.processes.values().any(|process| {
        process.lost.is_none() || !process.usage.is_empty() || !process.pools.is_empty()
    });
    let has_files = history.files.iter().any(|file| file.kind.is_some());
    if has_nodes || has_processes || has_files || !history.verifications.is_empty() {
        return None;
    }
    let of_node = history.nodes.values().find_map(|node| node.failure.clone());
    let of_process = history
        .processes
        .iter()
        .find_map(|(source, process)| Some(format!("{source}: {}", process.lost.as_ref()?)));
    let of_file = history
        .files
        .iter()
        .find_map(|file| Some(format!("{}: {}", file.name, file.problem.as_ref()?)));
    Some(
        of_node
            .or(of_process)
            .or(of_file)
            .unwrap_or_else(|| "nothing answered in time; check the address".to_owned()),
    )
}
