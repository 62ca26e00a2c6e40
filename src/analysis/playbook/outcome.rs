//! What comes of walking a playbook. These are also the shapes in the JSON report.

use itertools::Itertools;
use serde::Serialize;

use super::format::Basis;
use super::need::Need;
use crate::analysis::history::History;
use crate::analysis::signals::processes::application_name;
use crate::base::moments::Moment;
use crate::base::text::listed;

#[derive(Clone, Debug, Default, Serialize)]
pub struct Walk {
    pub playbook: String,
    pub title: String,
    /// The steps that were taken, in order.
    pub steps: Vec<StepResult>,
    #[serde(skip)]
    pub findings: Vec<Finding>,
    /// The source of the process that was judged, if the playbook judges each by itself.
    #[serde(skip)]
    pub process: Option<String>,
    /// Why the fault could be there although the steps did not find it.
    #[serde(skip)]
    pub blind_spots: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct StepResult {
    pub id: String,
    pub question: String,
    pub answer: Answer,
    pub means: Option<String>,
    pub evidence: Vec<EvidenceLine>,
    /// Why it cannot tell.
    pub obstacle: Option<String>,
    /// The evidence that it lacks.
    pub missing: Option<Need>,
    /// What the user can answer, in a step that asks.
    pub choices: Vec<String>,
    /// Where only some of the nodes gave the evidence, how many did.
    pub nodes_covered: Option<usize>,
    /// Part of its evidence is missing, so its answer neither proves nor rules out anything.
    pub is_partial: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "snake_case")]
pub enum Answer {
    Yes,
    No,
    #[strum(to_string = "cannot tell")]
    CannotTell,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct EvidenceLine {
    pub basis: Basis,
    pub text: String,
}

#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    pub playbook: String,
    pub conclusion: String,
    pub severity: Severity,
    pub certainty: Certainty,
    pub side: Side,
    pub nodes: Vec<String>,
    pub summary: String,
    /// Who sends most of the command that it is about.
    pub sent_by: Option<String>,
    pub cause: Option<String>,
    pub trigger: Option<String>,
    pub made_worse_by: Option<String>,
    pub data_loss: Option<String>,
    pub disproved_by: Option<String>,
    pub avoid: Option<String>,
    pub verify: Option<String>,
    /// The playbooks that could explain it, where it is only a symptom.
    pub leads_to: Vec<String>,
    pub evidence: Vec<EvidenceLine>,
    pub fixes: Vec<Fix>,
    /// The steps that led here.
    pub steps: Vec<StepResult>,
    #[serde(skip)]
    pub key: FindingKey,
    /// Empty for a finding about no process.
    #[serde(skip)]
    pub processes: Vec<ProcessName>,
    #[serde(skip)]
    pub occurs_in_stalls: bool,
    #[serde(skip)]
    pub chart: super::format::Chart,
    /// When it happened, if a log says so.
    #[serde(skip)]
    pub moments: Vec<Moment>,
}

/// What makes findings at two moments the same finding.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct FindingKey {
    pub playbook: String,
    /// Where a playbook can have several findings at once, which of them this is. Otherwise none,
    /// since a suspicion and its later proof are one finding.
    pub topic: Option<String>,
    /// The source of the process that was judged.
    pub process: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ProcessName {
    pub source: String,
    pub application: String,
    pub pid: Option<u32>,
}

impl FindingKey {
    /// The same fault, in whichever process: a fix usually comes with a restart.
    pub fn is_same_fault(&self, other: &Self) -> bool {
        self.playbook == other.playbook && self.topic == other.topic
    }
}

impl ProcessName {
    pub fn of(source: &str, history: &History) -> Option<Self> {
        let process = history.processes.get(source)?;
        Some(Self {
            source: source.to_owned(),
            application: application_name(source, process).to_owned(),
            pid: process.identity.pid,
        })
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Fix {
    pub id: Option<String>,
    pub title: String,
    pub text: Option<String>,
    pub copy: Option<String>,
    pub risk: String,
    /// For a change of setting with text to copy, commands, one to a line. Otherwise sentences.
    pub undo: String,
    #[serde(skip)]
    pub effect: FixEffect,
}

/// What the text to copy does, which decides for how long it stays safe.
#[derive(Clone, Debug, PartialEq)]
pub enum FixEffect {
    /// It changes no server: it is code, or a command that only reads.
    Harmless,
    /// It acts on a server as that was when the finding was made.
    Command,
    /// It changes a setting from the values that were read, by node.
    Setting { name: String, read: Vec<(String, String)> },
}

impl Fix {
    pub fn undo_is_a_command(&self) -> bool {
        matches!(self.effect, FixEffect::Setting { .. }) && self.copy.is_some()
    }
}

macro_rules! scale {
    ($name:ident: $($level:ident),*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
        #[derive(strum::Display, strum::EnumString, strum::VariantNames)]
        #[serde(rename_all = "snake_case")]
        #[strum(serialize_all = "snake_case")]
        pub enum $name { $($level),* }
    };
}
scale!(Severity: Note, Warning, Critical);
scale!(Certainty: Suspected, Likely, Proved);
scale!(Side: Server, Client, Path, Unknown);

impl Walk {
    /// The steps that could not tell, other than those which ask the user.
    fn obstacles(&self) -> impl Iterator<Item = &StepResult> {
        let is_doubtful = |step: &StepResult| step.is_partial && step.answer == Answer::No;
        let cannot_tell =
            |step: &StepResult| step.answer == Answer::CannotTell && step.choices.is_empty();
        self.steps.iter().filter(move |step| cannot_tell(step) || is_doubtful(step))
    }

    /// It ended on a yes or a no, so a finding that it no longer makes is gone.
    pub fn could_tell(&self) -> bool {
        self.steps.last().is_some_and(|step| step.answer != Answer::CannotTell)
    }

    /// Nothing was found, and nothing stood in the way of finding it.
    pub fn is_ruled_out(&self) -> bool {
        self.findings.is_empty() && self.could_tell() && self.reasons_for_doubt().is_empty()
    }

    /// Why it may have missed something.
    pub fn reasons_for_doubt(&self) -> Vec<String> {
        // An unanswered question matters only where it ended the walk with nothing found.
        let last = self.steps.last().filter(|_| self.findings.is_empty());
        let unanswered = last.filter(|step| step.is_waiting_for_the_user());
        let of_steps = self.obstacles().chain(unanswered).map(StepResult::why_it_cannot_tell);
        of_steps.chain(self.blind_spots.iter().cloned()).unique().collect()
    }

    /// The faults of its formulas are part of each finding's evidence, and keep a walk that found
    /// nothing from ruling anything out.
    pub fn show_faults(&mut self, faults: Vec<String>) {
        for fault in faults.into_iter().unique() {
            let line = EvidenceLine { basis: Basis::Inferred, text: format!("({fault})") };
            for finding in &mut self.findings {
                finding.evidence.push(line.clone());
                if let Some(last) = finding.steps.last_mut() {
                    last.evidence.push(line.clone());
                }
            }
            self.blind_spots.push(fault);
        }
    }
}

impl StepResult {
    fn why_it_cannot_tell(&self) -> String {
        let stated = self.obstacle.as_ref().or(self.means.as_ref());
        stated.cloned().unwrap_or_else(|| format!("cannot tell: {}", self.question))
    }

    /// "Which library?" is not answered by a yes or a no, but by the step's evidence.
    pub fn is_open_question(&self) -> bool {
        let first_word = self.question.split(' ').next().unwrap_or_default();
        ["Which", "What", "Who", "Where", "When", "Why", "How"].contains(&first_word)
    }

    pub fn is_waiting_for_the_user(&self) -> bool {
        self.answer == Answer::CannotTell && !self.choices.is_empty()
    }
}

impl Finding {
    /// Somebody should act on it.
    pub fn is_alarming(&self) -> bool {
        self.severity > Severity::Note
    }

    /// What happened, under the labels that the console and the report both give it.
    pub fn story(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let parts = [
            ("Sent by", &self.sent_by),
            ("Cause", &self.cause),
            ("Trigger", &self.trigger),
            ("Made worse by", &self.made_worse_by),
            ("Disproved by", &self.disproved_by),
        ];
        parts.into_iter().filter_map(|(label, text)| Some((label, text.as_deref()?)))
    }

    /// The first fix's title, with the place if that names none, so that it can stand alone in a chat.
    pub fn first_step(&self) -> Option<String> {
        let title = self.fixes.first()?.title.trim_end_matches('.');
        let applications = self.processes.iter().map(|it| &it.application).unique().collect_vec();
        let nodes = self.nodes.iter().collect_vec();
        let is_named = applications.iter().chain(&nodes).any(|place| title.contains(*place));
        let places = if self.side == Side::Client && !applications.is_empty() {
            applications
        } else {
            nodes
        };
        Some(match is_named || places.is_empty() {
            true => title.to_owned(),
            false => format!("{title} (this is about {})", listed(&places, 2)),
        })
    }

    pub fn weight(&self) -> (Severity, Certainty) {
        (self.severity, self.certainty)
    }
}
