//! What comes of walking a playbook. These are also the shapes in the JSON report.

use serde::Serialize;

use super::format::Basis;
use super::need::Need;

#[derive(Clone, Debug, Default, Serialize)]
pub struct Walk {
    pub playbook: String,
    pub title: String,
    /// The steps that were taken, in order.
    pub steps: Vec<StepResult>,
    #[serde(skip)]
    pub findings: Vec<Finding>,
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
    /// The walk went on after this finding, so the playbook can have others beside it.
    #[serde(skip)]
    pub is_one_of_several: bool,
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
    pub fn obstacles(&self) -> impl Iterator<Item = &StepResult> {
        let is_doubtful = |step: &StepResult| step.is_partial && step.answer == Answer::No;
        let cannot_tell =
            |step: &StepResult| step.answer == Answer::CannotTell && step.choices.is_empty();
        self.steps.iter().filter(move |step| cannot_tell(step) || is_doubtful(step))
    }

    /// Nothing was found, and nothing stood in the way of finding it.
    pub fn is_ruled_out(&self) -> bool {
        let has_ended_on_an_answer =
            self.steps.last().is_some_and(|step| step.answer != Answer::CannotTell);
        self.findings.is_empty() && has_ended_on_an_answer && self.obstacles().next().is_none()
    }
}

impl StepResult {
    pub fn is_waiting_for_the_user(&self) -> bool {
        self.answer == Answer::CannotTell && !self.choices.is_empty()
    }
}

impl Finding {
    pub fn weight(&self) -> (Severity, Certainty) {
        (self.severity, self.certainty)
    }
}
