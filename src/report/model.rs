//! What a report says. This is the JSON format, so a field may be added but never renamed or removed.

use std::collections::BTreeMap;

use serde::Serialize;

use super::processes::{self, ReportedProcess};
use crate::clock::Timestamp;
use crate::diagnosis::{Diagnosis, Ranked, Status, Verdict};
use crate::evidence::files::ImportedFile;
use crate::evidence::server::{CallCounts, NodeState};
use crate::evidence::verification::Verification;
use crate::history::node::{NodeHistory, Role};
use crate::playbook::outcome::{Finding, Severity};
use crate::signals::node::Node;

const FORMAT_VERSION: u32 = 1;

#[derive(Serialize)]
pub struct Report {
    pub format: u32,
    pub findings: Vec<ReportedFinding>,
    pub ruled_out: Vec<Verdict>,
    pub not_checked: Vec<Verdict>,
    /// What the console would have asked the user.
    pub questions: Vec<Question>,
    pub nodes: Vec<ReportedNode>,
    pub processes: Vec<ReportedProcess>,
    pub files: Vec<ImportedFile>,
    pub verifications: Vec<Verification>,
    pub commands_sent: CallCounts,
}

#[derive(Serialize)]
pub struct ReportedFinding {
    #[serde(flatten)]
    pub finding: Finding,
    pub status: Status,
    pub first_seen: String,
    pub last_seen: String,
    pub was_seen_to_begin: bool,
    /// The playbook of the finding that this one is a symptom of.
    pub symptom_of: Option<String>,
}

#[derive(Serialize)]
pub struct Question {
    /// `playbook.step`, as `--answer` takes it.
    pub id: String,
    pub question: String,
    pub choices: Vec<String>,
}

#[derive(Serialize)]
pub struct ReportedNode {
    pub address: String,
    pub role: Option<Role>,
    pub state: NodeState,
    pub detail: Option<String>,
    pub version: Option<String>,
    pub round_trip_ms: Option<f64>,
    /// None without two samples to compare.
    pub commands: Option<BTreeMap<String, ReportedCommand>>,
}

#[derive(Serialize)]
pub struct ReportedCommand {
    pub per_second: f64,
    pub time_share: f64,
    pub rejected_per_second: f64,
}

impl Report {
    pub fn of(diagnosis: &Diagnosis) -> Self {
        let history = &diagnosis.history;
        let measured: BTreeMap<&str, &Node> =
            diagnosis.signals.nodes.iter().map(|node| (node.address.as_str(), node)).collect();
        let node = |(address, node): (&String, _)| {
            ReportedNode::of(address, node, measured.get(address.as_str()).copied())
        };
        Self {
            format: FORMAT_VERSION,
            findings: diagnosis.findings().into_iter().map(ReportedFinding::of).collect(),
            ruled_out: diagnosis.ruled_out(),
            not_checked: diagnosis.not_checked(),
            questions: questions(diagnosis),
            nodes: history.nodes.iter().map(node).collect(),
            processes: processes::of(history),
            files: history.files.clone(),
            verifications: history.verifications.clone(),
            commands_sent: history.sent.clone(),
        }
    }

    pub fn has_warnings(&self) -> bool {
        self.findings.iter().any(|reported| reported.finding.severity > Severity::Note)
    }
}

impl ReportedFinding {
    fn of(Ranked { episode, cause }: Ranked) -> Self {
        Self {
            finding: Finding::clone(&episode.finding),
            status: episode.status,
            first_seen: episode.first_seen.rfc3339(),
            last_seen: episode.last_seen.rfc3339(),
            was_seen_to_begin: episode.was_seen_to_begin,
            symptom_of: cause.map(|cause| cause.finding.playbook.clone()),
        }
    }
}

impl ReportedNode {
    fn of(address: &str, node: &NodeHistory, measured: Option<&Node>) -> Self {
        let commands = measured.filter(|node| node.seconds > 0.0).map(|node| {
            let commands = node.usage.commands().map(|rate| {
                let (per_second, time_share, rejected_per_second) =
                    (rate.per_second, rate.time_share, rate.rejected_per_second);
                (rate.name, ReportedCommand { per_second, time_share, rejected_per_second })
            });
            commands.collect()
        });
        let product = node.info.as_ref().and_then(|info| info.value.product());
        Self {
            address: address.to_owned(),
            role: node.role(),
            state: node.state,
            detail: node.failure.clone(),
            version: product.map(|(product, version)| format!("{product} {version}")),
            round_trip_ms: node.round_trip_ms,
            commands,
        }
    }
}

fn questions(diagnosis: &Diagnosis) -> Vec<Question> {
    let steps =
        diagnosis.walks.iter().flat_map(|walk| walk.steps.iter().map(move |step| (walk, step)));
    let open = steps.filter(|(_, step)| step.is_waiting_for_the_user());
    open.map(|(walk, step)| Question {
        id: format!("{}.{}", walk.playbook, step.id),
        question: step.question.clone(),
        choices: step.choices.clone(),
    })
    .collect()
}
