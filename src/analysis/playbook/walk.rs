//! Walking a playbook: step by step, from the first question to whatever it concludes.

use std::collections::HashMap;

use itertools::Itertools;
use minijinja::Value;
use minijinja::value::Serde;

use super::filters::address_of;
use super::fixes;
use super::format::{Basis, Branch, Conclusion, Line, Playbook, Step};
use super::formula::LocatedFormula;
use super::need::{self, Coverage, Need};
use super::outcome::{Answer, Certainty, EvidenceLine, Finding, Severity, Side, StepResult, Walk};
use super::scope::{Scope, fault};
use super::vocabulary::info_field;
use crate::analysis::history::History;
use crate::analysis::signals::Signals;

/// A line that repeats for each of a thousand nodes would bury the rest.
const MOST_REPEATS: usize = 5;

/// Walks any number of playbooks over one moment.
pub struct Walker<'a> {
    history: &'a History,
    signals: Value,
    needs: std::collections::BTreeMap<Need, Result<Coverage, String>>,
    fields: HashMap<&'a str, Result<Coverage, String>>,
}

struct Obstacle {
    reason: String,
    missing: Option<Need>,
}

impl<'a> Walker<'a> {
    pub fn new(history: &'a History, signals: &Signals) -> Self {
        let signals = Value::from(Serde(signals));
        Self { history, signals, needs: Default::default(), fields: HashMap::new() }
    }

    pub fn walk(&mut self, playbook: &'a Playbook) -> Walk {
        let signals = self.signals.clone();
        let mut scope = Scope::new(playbook, &signals, self.history);
        let mut walk = Walk {
            playbook: playbook.id().to_owned(),
            title: playbook.title.clone(),
            ..Walk::default()
        };
        let (mut next, mut story_start) = (Some(0), 0);
        while let Some((position, step)) =
            next.and_then(|next| Some((next, playbook.steps.get(next)?)))
        {
            if !scope.holds(step.only_if.as_ref(), None) {
                next = Some(position + 1);
                continue;
            }
            let result = self.take(playbook, step, &mut scope);
            let goes_on = result.answer == Answer::Yes || playbook.checklist;
            let branch = step.branch(result.answer);
            next = match &branch.next {
                Some(id) => playbook.step_position(id.get_ref()),
                None => (goes_on && branch.conclude.is_none()).then_some(position + 1),
            };
            walk.steps.push(result);
            if let Some(conclusion) =
                branch.conclude.as_ref().and_then(|id| playbook.conclusion(id.get_ref()))
            {
                let is_one_of_several = playbook.has_several_findings();
                // In a checklist, the checks that passed are no part of this finding's story.
                let passed =
                    walk.steps.iter().rev().skip(1).position(|step| step.answer != Answer::Yes);
                if let Some(passed) = passed.filter(|_| is_one_of_several) {
                    story_start = story_start.max(walk.steps.len() - 1 - passed);
                }
                let findings =
                    conclude_each(playbook, conclusion, &walk.steps[story_start..], &mut scope);
                let is_one_of_several = is_one_of_several || conclusion.each.is_some();
                walk.findings
                    .extend(findings.into_iter().map(|it| Finding { is_one_of_several, ..it }));
                story_start = walk.steps.len();
            }
        }
        walk
    }

    fn take<'s>(
        &mut self,
        playbook: &'a Playbook,
        step: &'a Step,
        scope: &mut Scope<'s>,
    ) -> StepResult
    where
        'a: 's,
    {
        let id = step.id.get_ref();
        let coverage = self.coverage(playbook, step);
        let nodes_covered = match coverage {
            Ok(Coverage::Nodes(count)) => Some(count),
            _ => None,
        };
        let verdict = coverage.and_then(|_| match &step.when {
            Some(when) => scope
                .value(when, None)
                .map_err(|error| Obstacle { reason: fault(when, error), missing: None }),
            None => Ok(Value::from(())),
        });
        let has_evidence = verdict.is_ok();
        let known = verdict.as_ref().ok().filter(|value| !value.is_none() && !value.is_undefined());
        let entered = self
            .history
            .answers
            .get(&format!("{}.{id}", playbook.id()))
            .filter(|_| known.is_none());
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
        let gap =
            step.needs.iter().find_map(|need| need.gap(self.history)).filter(|_| has_evidence);
        StepResult {
            id: id.clone(),
            is_partial: gap.is_some(),
            question: scope.prose(&step.question, None),
            answer,
            evidence,
            missing: obstacle.as_ref().and_then(|obstacle| obstacle.missing),
            obstacle: obstacle
                .map(|obstacle| obstacle.reason)
                .or(gap.filter(|_| answer == Answer::No).map(str::to_owned)),
            means,
            choices: if is_asking { step.ask.clone() } else { Vec::new() },
            nodes_covered,
        }
    }

    /// What the step says that it needs, and every INFO field that its condition reads by name.
    fn coverage(&mut self, playbook: &'a Playbook, step: &'a Step) -> Result<Coverage, Obstacle> {
        let (history, mut least) = (self.history, Coverage::Whole);
        for &need in &step.needs {
            let coverage = self.needs.entry(need).or_insert_with(|| need.check(history)).clone();
            least = least.min(coverage.map_err(|reason| Obstacle { reason, missing: Some(need) })?);
        }
        let paths = step.when.iter().flat_map(|when| playbook.paths_read_by(when.formula()));
        for field in paths.filter_map(info_field) {
            let coverage = self
                .fields
                .entry(field)
                .or_insert_with(|| need::check_field(history, field))
                .clone();
            least = least.min(coverage.map_err(|reason| Obstacle { reason, missing: None })?);
        }
        Ok(least)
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

fn evidence_of<'a>(line: &'a Line, scope: &mut Scope<'a>) -> Vec<EvidenceLine> {
    let Some((basis, text)) = line.texts().next() else { return Vec::new() };
    let mut items = match &line.each {
        None => vec![None],
        Some(each) => match scope.value(each, None).and_then(|list| list.try_iter()) {
            Ok(items) => items.map(Some).collect(),
            Err(error) => {
                return vec![EvidenceLine { basis, text: format!("({})", fault(each, error)) }];
            }
        },
    };
    items.retain(|item| scope.holds(line.when.as_ref(), item.as_ref()));
    let mut texts =
        items.iter().take(MOST_REPEATS).map(|item| scope.prose(text, item.as_ref())).collect_vec();
    if items.len() > MOST_REPEATS {
        texts.push(format!("and {} more like these", items.len() - MOST_REPEATS));
    }
    texts
        .into_iter()
        .filter(|text| !text.is_empty())
        .map(|text| EvidenceLine { basis, text })
        .collect()
}

fn conclude_each<'a>(
    playbook: &'a Playbook,
    conclusion: &'a Conclusion,
    steps: &[StepResult],
    scope: &mut Scope<'a>,
) -> Vec<Finding> {
    let subjects = match &conclusion.each {
        Some(_) => items_of(&conclusion.each, scope).into_iter().map(Some).collect(),
        None => vec![None],
    };
    let conclude_one = |(number, subject)| {
        scope.subject = subject;
        let mut steps = steps.to_vec();
        let own_evidence = conclusion.evidence.iter().flat_map(|line| evidence_of(line, scope));
        if let Some(last) = steps.last_mut() {
            last.evidence.extend(own_evidence);
        }
        let mut finding = conclude(playbook, conclusion, &steps, scope);
        if scope.subject.take().is_some() {
            finding.conclusion += &format!("-{number}");
        }
        if steps.iter().any(|step| step.is_partial) {
            finding.certainty = finding.certainty.min(Certainty::Likely);
        }
        finding
    };
    (1..).zip(subjects).map(conclude_one).collect()
}

fn items_of<'a>(list: &'a Option<impl LocatedFormula>, scope: &mut Scope<'a>) -> Vec<Value> {
    list.iter().filter_map(|list| scope.value(list, None).ok()?.try_iter().ok()).flatten().collect()
}

fn conclude<'a>(
    playbook: &'a Playbook,
    conclusion: &'a Conclusion,
    steps: &[StepResult],
    scope: &mut Scope<'a>,
) -> Finding {
    let nodes = items_of(&conclusion.nodes, scope)
        .into_iter()
        .filter(|node| !node.is_none())
        .map(|node| address_of(&node))
        .unique()
        .collect();
    Finding {
        playbook: playbook.id().to_owned(),
        conclusion: conclusion.id.get_ref().clone(),
        // If the playbook is faulty here, the finding is still shown and claims the least.
        severity: scope.prose(&conclusion.severity, None).parse().unwrap_or(Severity::Warning),
        certainty: scope.prose(&conclusion.certainty, None).parse().unwrap_or(Certainty::Suspected),
        side: scope.prose(&conclusion.side, None).parse().unwrap_or(Side::Unknown),
        nodes,
        summary: scope.prose(&conclusion.summary, None),
        cause: scope.optional_prose(&conclusion.cause),
        trigger: scope.optional_prose(&conclusion.trigger),
        made_worse_by: scope.optional_prose(&conclusion.made_worse_by),
        data_loss: scope.optional_prose(&conclusion.data_loss),
        disproved_by: scope.optional_prose(&conclusion.disproved_by),
        avoid: scope.optional_prose(&conclusion.avoid),
        verify: scope.optional_prose(&conclusion.verify),
        leads_to: items_of(&conclusion.leads_to, scope).iter().map(Value::to_string).collect(),
        evidence: steps.iter().flat_map(|step| step.evidence.clone()).collect(),
        fixes: fixes::offered(playbook, conclusion, scope),
        steps: steps.to_vec(),
        is_one_of_several: false,
    }
}
