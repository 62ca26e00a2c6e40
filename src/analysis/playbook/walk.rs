//! Walking a playbook: step by step, from the first question to whatever it concludes.

use std::cell::OnceCell;
use std::collections::HashMap;

use itertools::Itertools;
use minijinja::Value;
use minijinja::value::Serde;

use super::conclusion::{evidence_of, findings_of};
use super::dependencies::OfCondition;
use super::format::{Basis, Branch, Playbook, PlaybookScope, Step};
use super::narrowing::Narrowing;
use super::need::{self, Coverage, Need, Sight};
use super::outcome::{Answer, EvidenceLine, Finding, StepResult, Walk};
use super::scope::{Scope, fault};
use crate::analysis::history::History;
use crate::analysis::signals::Signals;

/// Walks any number of playbooks over one moment.
pub struct Walker<'a> {
    history: &'a History,
    signals: Value,
    narrowing: OnceCell<Narrowing>,
    /// By need, and by the process that is being judged.
    needs: HashMap<(Need, Option<&'a str>), Result<Coverage, String>>,
    fields: HashMap<&'a str, Result<Coverage, String>>,
}

struct Obstacle {
    reason: String,
    missing: Option<Need>,
}

impl Obstacle {
    fn new(reason: String) -> Self {
        Self { reason, missing: None }
    }
}

impl<'a> Walker<'a> {
    pub fn new(history: &'a History, signals: &Signals) -> Self {
        Self {
            history,
            signals: Value::from(Serde(signals)),
            narrowing: OnceCell::new(),
            needs: HashMap::new(),
            fields: HashMap::new(),
        }
    }

    /// One walk for each process if the playbook judges processes and there are any, or else one.
    pub fn walks(&mut self, playbook: &'a Playbook) -> Vec<Walk> {
        let history = self.history;
        if playbook.scope == PlaybookScope::Deployment || history.processes.is_empty() {
            return vec![self.walk(playbook)];
        }
        history.processes.keys().map(|source| self.walk_of(playbook, source)).collect()
    }

    /// For a playbook that judges processes.
    pub fn walk_of(&mut self, playbook: &'a Playbook, source: &'a str) -> Walk {
        let history = self.history;
        let narrowing = self.narrowing.get_or_init(|| Narrowing::of(&self.signals, history));
        let sight = Sight { history, process: Some(source) };
        self.walk_in(Scope::new(playbook, narrowing.to(source), sight))
    }

    /// Over all the evidence together.
    pub fn walk(&mut self, playbook: &'a Playbook) -> Walk {
        self.walk_in(Scope::new(playbook, self.signals.clone(), Sight::of(self.history)))
    }

    fn walk_in(&mut self, mut scope: Scope<'a>) -> Walk {
        let playbook = scope.playbook;
        let mut walk = Walk {
            playbook: playbook.id().to_owned(),
            title: playbook.title.clone(),
            process: scope.process.map(str::to_owned),
            ..Walk::default()
        };
        let mut taken = Vec::new();
        let mut story_start = 0;
        let mut position = 0;
        while let Some(step) = playbook.steps.get(position) {
            position += 1;
            let Some(result) = self.take_if_it_applies(step, &mut scope) else { continue };
            let branch = step.branch(result.answer);
            let goes_on =
                branch.conclude.is_none() && (result.answer == Answer::Yes || playbook.checklist);
            taken.push(step);
            walk.steps.push(result);
            if let Some(conclusion) =
                branch.conclude.as_ref().and_then(|id| playbook.conclusion(id.get_ref()))
            {
                if playbook.has_several_findings() {
                    story_start = story_start.max(start_of_last_story(&walk.steps));
                }
                walk.findings.extend(findings_of(
                    conclusion,
                    &walk.steps[story_start..],
                    &mut scope,
                ));
                story_start = walk.steps.len();
            }
            match &branch.next {
                Some(id) => position = playbook.step_position(id.get_ref()).unwrap_or(usize::MAX),
                None if goes_on => {}
                None => break,
            }
        }
        if !walk.findings.iter().any(Finding::is_alarming) {
            walk.blind_spots = self.blind_spots(&taken, &walk.steps, &scope);
        }
        walk.show_faults(scope.faults);
        walk
    }

    /// If its `only_if` is faulty the step is tried, and counts only if that gives a yes. It thus
    /// hides neither its own finding nor those of the steps after it.
    fn take_if_it_applies(&mut self, step: &'a Step, scope: &mut Scope<'a>) -> Option<StepResult> {
        let Some(only_if) = &step.only_if else { return Some(self.take(step, scope)) };
        match scope.value(only_if, None) {
            Ok(applies) => applies.is_true().then(|| self.take(step, scope)),
            Err(error) => {
                scope.faults.push(fault(only_if, error));
                Some(self.take(step, scope)).filter(|result| result.answer == Answer::Yes)
            }
        }
    }

    fn take(&mut self, step: &'a Step, scope: &mut Scope<'a>) -> StepResult {
        let id = step.id.get_ref();
        let coverage = self.coverage(step, scope);
        let nodes_covered = match coverage {
            Ok(Coverage::Nodes(count)) => Some(count),
            _ => None,
        };
        let verdict = coverage.and_then(|_| verdict_of(step, scope));
        let has_evidence = verdict.is_ok();
        let known = verdict.as_ref().ok().filter(|value| !value.is_none() && !value.is_undefined());
        let question_id = format!("{}.{id}", scope.playbook.id());
        let entered = self.history.answers.get(&question_id).filter(|_| known.is_none());
        let choice = known.and_then(Value::as_str).or(entered.map(String::as_str));
        let truth =
            if step.ask.is_empty() { known.map(Value::is_true) } else { choice.map(|_| true) };
        scope.set_step(id, truth, choice);

        let answer = match truth {
            Some(true) => Answer::Yes,
            Some(false) => Answer::No,
            None => Answer::CannotTell,
        };
        let means = scope.optional_prose(&step.branch(answer).means);
        let lines = step.evidence.iter().filter(|_| has_evidence);
        let mut evidence = lines.flat_map(|line| evidence_of(line, scope)).collect_vec();
        evidence
            .extend(entered.map(|text| EvidenceLine { basis: Basis::Entered, text: text.clone() }));
        let is_asking = known.is_none();
        let obstacle = verdict.err().filter(|_| truth.is_none());
        let cut = step.needs.iter().find_map(|need| need.cut_short(scope.sight()));
        let cut = cut.filter(|_| has_evidence);
        StepResult {
            id: id.clone(),
            is_partial: cut.is_some(),
            question: scope.prose(&step.question, None),
            answer,
            evidence,
            missing: obstacle.as_ref().and_then(|obstacle| obstacle.missing),
            obstacle: obstacle
                .map(|obstacle| obstacle.reason)
                .or(cut.filter(|_| answer == Answer::No).map(str::to_owned)),
            means,
            choices: if is_asking { step.ask.clone() } else { Vec::new() },
            nodes_covered,
        }
    }

    /// What the step says that it needs, and every INFO field that its condition reads by name.
    fn coverage(&mut self, step: &'a Step, scope: &Scope<'a>) -> Result<Coverage, Obstacle> {
        let mut least = Coverage::Whole;
        for &need in &step.needs {
            let coverage = self.check(need, scope.sight());
            least = least.min(coverage.map_err(|reason| Obstacle { reason, missing: Some(need) })?);
        }
        for field in &read_by(step, scope.playbook).info_fields {
            let coverage =
                self.fields.entry(field).or_insert_with(|| need::check_field(self.history, field));
            least = least.min(coverage.clone().map_err(Obstacle::new)?);
        }
        Ok(least)
    }

    fn check(&mut self, need: Need, sight: Sight<'a>) -> Result<Coverage, String> {
        let process = sight.process.filter(|_| need.is_of_the_application());
        self.needs.entry((need, process)).or_insert_with(|| need.check_within(sight)).clone()
    }

    /// Of the evidence that the answered steps declare, and of that behind the signals they read.
    fn blind_spots(
        &mut self,
        taken: &[&'a Step],
        results: &[StepResult],
        scope: &Scope<'a>,
    ) -> Vec<String> {
        let (playbook, sight) = (scope.playbook, scope.sight());
        // A playbook that declares its needs may well read other signals just in case.
        let declares_needs = taken.iter().any(|step| !step.needs.is_empty());
        let mut needs = Vec::<Need>::new();
        let mut spots = Vec::new();
        for (step, result) in taken.iter().zip(results) {
            if result.answer != Answer::CannotTell {
                spots.extend(result.nodes_covered.map(|covered| sight.missing_nodes(covered)));
                needs.extend(&step.needs);
                needs.extend(&read_by(step, playbook).needs);
            }
        }
        for need in needs.into_iter().unique() {
            match self.check(need, sight) {
                Ok(Coverage::Nodes(covered)) if !declares_needs => {
                    spots.push(sight.missing_nodes(covered));
                }
                Ok(_) => spots.extend(sight.blind_spot(need)),
                Err(reason) if !declares_needs => spots.push(reason),
                Err(_) => {}
            }
        }
        spots.into_iter().unique().collect()
    }
}

impl Step {
    fn branch(&self, answer: Answer) -> &Branch {
        match answer {
            Answer::Yes => &self.yes,
            Answer::No => &self.no,
            Answer::CannotTell => &self.unknown,
        }
    }
}

/// True, false, a choice, or none for cannot tell.
fn verdict_of<'a>(step: &'a Step, scope: &mut Scope<'a>) -> Result<Value, Obstacle> {
    let Some(when) = &step.when else { return Ok(Value::from(())) };
    let faults_before = scope.faults.len();
    if let Some(unknown_if) = &step.unknown_if {
        match scope.value(unknown_if, None) {
            Ok(is_unknown) if is_unknown.is_true() => return Ok(Value::from(())),
            Ok(_) => {}
            Err(error) => scope.faults.push(fault(unknown_if, error)),
        }
    }
    let verdict = scope.value(when, None).map_err(|error| Obstacle::new(fault(when, error)))?;
    // A yes stands although some items could not be judged, but a no does not.
    match scope.faults.get(faults_before) {
        Some(fault) if !verdict.is_true() => Err(Obstacle::new(fault.clone())),
        _ => Ok(verdict),
    }
}

fn read_by<'a>(step: &Step, playbook: &'a Playbook) -> &'a OfCondition {
    &playbook.dependencies().of_conditions[step.id.get_ref()]
}

/// In a checklist, the checks that passed are no part of the story of the finding after them.
fn start_of_last_story(steps: &[StepResult]) -> usize {
    let earlier = &steps[..steps.len() - 1];
    earlier.iter().rposition(|step| step.answer != Answer::Yes).map_or(0, |passed| passed + 1)
}
