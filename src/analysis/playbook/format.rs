//! The playbook file. Users write these, so a key may be added but never renamed or removed.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};
use toml::Spanned;

use super::dependencies::Dependencies;
use super::formula::{Command, Expression, Formula, LocatedFormula, Prose};
use super::need::Need;

pub const FORMAT_VERSION: u32 = 1;
/// As a branch's `next`, it ends the walk.
pub const END: &str = "end";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Playbook {
    pub format: Option<u32>,
    pub id: Spanned<String>,
    pub title: String,
    /// What the incident is, in a sentence or two.
    pub about: String,
    /// What someone who has this incident would see.
    #[serde(default)]
    pub symptoms: Vec<Symptom>,
    /// The playbooks whose findings, on the same nodes, are only symptoms of this one's.
    #[serde(default)]
    pub explains: Vec<Spanned<String>>,
    #[serde(default)]
    pub scope: PlaybookScope,
    #[serde(default)]
    pub chart: Chart,
    /// It is left out of a live watch, which has better evidence.
    #[serde(default)]
    pub only_for_files: bool,
    /// Its steps are alternatives, so a no or a cannot-tell goes on to the next.
    #[serde(default)]
    pub checklist: bool,
    #[serde(default, rename = "limit")]
    pub limits: BTreeMap<String, Limit>,
    #[serde(default, rename = "let")]
    pub definitions: BTreeMap<Spanned<String>, Definition>,
    #[serde(rename = "step")]
    pub steps: Vec<Step>,
    #[serde(rename = "conclusion")]
    pub conclusions: Vec<Conclusion>,
    #[serde(default, rename = "fix")]
    pub fixes: Vec<Fix>,
    #[serde(skip)]
    dependencies: OnceLock<Dependencies>,
}

/// The picture that shows the incident, and with which a report on it opens.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Chart {
    #[default]
    Commands,
    Latency,
    Memory,
    Clients,
    Waits,
}

/// What one walk judges.
#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum PlaybookScope {
    /// The servers and every process, together.
    #[default]
    Deployment,
    /// One process, by its own evidence and libraries.
    Process,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum, strum::Display,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Symptom {
    Timeouts,
    Errors,
    Hung,
    HighCpu,
    Memory,
    WrongData,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Limit {
    pub value: f64,
    pub why: Spanned<String>,
}

/// A name for `value`; or, with `where` or `rank`, for a selection from the list `value`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Definition {
    #[serde(alias = "from")]
    pub value: Spanned<Expression>,
    /// Keeps the items, each called `it`, for which this holds.
    #[serde(rename = "where")]
    pub filter: Option<Spanned<Expression>>,
    /// Orders them, largest first.
    pub rank: Option<Spanned<Expression>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Step {
    pub id: Spanned<String>,
    pub question: Spanned<Prose>,
    /// Where this does not hold the step does not apply, and is passed over in silence.
    pub only_if: Option<Spanned<Expression>>,
    #[serde(default)]
    pub needs: Vec<Need>,
    /// True is yes, false is no, and none is cannot tell. In a step that asks, it is the answer
    /// where the evidence has it, and none where the user must give it.
    pub when: Option<Spanned<Expression>>,
    /// Where this holds the step cannot tell, and `when` is not read.
    pub unknown_if: Option<Spanned<Expression>>,
    /// The choices to offer the user.
    #[serde(default)]
    pub ask: Vec<String>,
    #[serde(default)]
    pub evidence: Vec<Line>,
    pub yes: Branch,
    #[serde(default)]
    pub no: Branch,
    #[serde(default)]
    pub unknown: Branch,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Branch {
    pub means: Option<Spanned<Prose>>,
    pub conclude: Option<Spanned<String>>,
    /// A later step. Without it, a conclusion ends the walk and a yes goes on. So does any other
    /// answer in a checklist.
    pub next: Option<Spanned<String>>,
}

/// A line of evidence, with exactly one of `observed`, `inferred` and `entered`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Line {
    pub observed: Option<Spanned<Prose>>,
    pub inferred: Option<Spanned<Prose>>,
    pub entered: Option<Spanned<Prose>>,
    pub when: Option<Spanned<Expression>>,
    /// Repeats the line for the first few items of a list, each called `it`.
    pub each: Option<Spanned<Expression>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Conclusion {
    pub id: Spanned<String>,
    /// Makes a finding for each item of a list, which its texts and its fixes call `it`.
    pub each: Option<Spanned<Expression>>,
    /// Shown after the evidence of the step that concluded it.
    #[serde(default)]
    pub evidence: Vec<Line>,
    /// A list of the ids of playbooks that could explain the finding.
    pub leads_to: Option<Spanned<Expression>>,
    /// A list of moments, for a finding about times that a log gives. It then explains only what
    /// happened at those times, and stands beside the playbook's finding about the present.
    pub during: Option<Spanned<Expression>>,
    pub severity: Spanned<Prose>,
    pub certainty: Spanned<Prose>,
    pub side: Spanned<Prose>,
    /// A list of addresses, or of things with an `address`.
    pub nodes: Option<Spanned<Expression>>,
    /// A list of things with a `source`: the processes that the finding is about. With
    /// `scope = "process"` it is, by default, the one that is being judged.
    pub processes: Option<Spanned<Expression>>,
    /// Whether the fault is a stall of its nodes, so that each stall is one occurrence of it.
    pub occurs_in_stalls: Option<Spanned<Expression>>,
    pub summary: Spanned<Prose>,
    /// The command that the finding is about, whose heaviest caller is then named.
    pub command: Option<Spanned<Expression>>,
    /// Names the caller in place of that, where it is not empty.
    pub sent_by: Option<Spanned<Prose>>,
    pub cause: Option<Spanned<Prose>>,
    pub trigger: Option<Spanned<Prose>>,
    pub made_worse_by: Option<Spanned<Prose>>,
    pub data_loss: Option<Spanned<Prose>>,
    pub disproved_by: Option<Spanned<Prose>>,
    /// The tempting move that makes things worse.
    pub avoid: Option<Spanned<Prose>>,
    /// How to see that a fix has worked.
    pub verify: Option<Spanned<Prose>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Fix {
    /// Names it in the JSON report, and for tests.
    pub id: Option<Spanned<String>>,
    /// The conclusions that it is for; all of them if none is named.
    #[serde(default, rename = "for")]
    pub conclusions: Vec<Spanned<String>>,
    pub when: Option<Spanned<Expression>>,
    pub title: Spanned<Prose>,
    pub text: Option<Spanned<Prose>>,
    pub copy: Option<Spanned<Command>>,
    /// In place of `copy` and `undo`, which are then worked out from the setting's present value.
    pub set: Option<SettingChange>,
    /// The command in `copy` changes nothing, so it is still offered once the finding is over.
    #[serde(default)]
    pub only_reads: bool,
    pub risk: Spanned<Prose>,
    pub undo: Option<Spanned<Prose>>,
    /// Why no test runs this fix. It is for the playbook's readers, and is never shown.
    pub untested: Option<Spanned<String>>,
}

/// A server's setting, with exactly one of `to`, `raise_to` and `lower_to`. Each is worked out for
/// one node, called `it`, and gives none where no value would be safe.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SettingChange {
    pub name: Spanned<String>,
    /// A node, or a list of nodes.
    pub on: Spanned<Expression>,
    pub to: Option<Spanned<Expression>>,
    pub raise_to: Option<Spanned<Expression>>,
    pub lower_to: Option<Spanned<Expression>>,
}

#[derive(Clone, Copy)]
pub enum Direction {
    Any,
    Up,
    Down,
}

impl SettingChange {
    pub fn targets(&self) -> impl Iterator<Item = (Direction, &Spanned<Expression>)> {
        [
            (Direction::Any, &self.to),
            (Direction::Up, &self.raise_to),
            (Direction::Down, &self.lower_to),
        ]
        .into_iter()
        .filter_map(|(direction, value)| Some((direction, value.as_ref()?)))
    }
}

impl Playbook {
    pub fn id(&self) -> &str {
        self.id.get_ref()
    }

    pub fn step_position(&self, id: &str) -> Option<usize> {
        self.steps.iter().position(|step| step.id.get_ref() == id)
    }

    /// Whether a walk can go on after it has concluded something, as in a checklist.
    pub fn has_several_findings(&self) -> bool {
        let goes_on = |branch: &Branch| {
            let conclusion = branch.conclude.as_ref().and_then(|id| self.conclusion(id.get_ref()));
            conclusion.is_some_and(|conclusion| conclusion.during.is_none())
                && branch.next.as_ref().is_some_and(|next| next.get_ref() != END)
        };
        self.steps.iter().any(|step| [&step.yes, &step.no, &step.unknown].into_iter().any(goes_on))
    }

    pub fn dependencies(&self) -> &Dependencies {
        self.dependencies.get_or_init(|| Dependencies::of(self))
    }

    pub fn conclusion(&self, id: &str) -> Option<&Conclusion> {
        self.conclusions.iter().find(|conclusion| conclusion.id.get_ref() == id)
    }
}

impl Definition {
    pub fn formulas(&self) -> impl Iterator<Item = &Formula> {
        std::iter::once(&self.value).chain(&self.filter).chain(&self.rank).map(|it| it.formula())
    }
}

impl Line {
    pub fn texts(&self) -> impl Iterator<Item = (Basis, &Spanned<Prose>)> {
        [
            (Basis::Observed, &self.observed),
            (Basis::Inferred, &self.inferred),
            (Basis::Entered, &self.entered),
        ]
        .into_iter()
        .filter_map(|(basis, text)| Some((basis, text.as_ref()?)))
    }
}

/// Where a line of evidence comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Basis {
    Observed,
    Inferred,
    Entered,
}
