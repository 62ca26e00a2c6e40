//! Finds the mistakes in a playbook that TOML and minijinja do not: names that lead nowhere.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;

use itertools::Itertools;
use strum::VariantNames;
use toml::Spanned;

use super::filters;
use super::format::{Conclusion, END, Fix, Line, Playbook, SettingChange, Step};
use super::formula::LocatedFormula;
use super::names::{self, Meaning, WrongName};
use super::outcome::{Certainty, Severity, Side};
use super::vocabulary::{SIGNALS, Shape};
use crate::base::text::nearest;
use crate::evidence::server::{SETTINGS, SETTINGS_IN_INFO};

const RESERVED: [&str; 4] = ["it", "limit", "steps", "answers"];

pub struct Flaw {
    /// The value in the file that is wrong, and the word in it, if one is to blame.
    pub span: Range<usize>,
    pub word: String,
    pub message: String,
    /// A wrong name behind an index, a filter or a loop does not, because playbooks that have one
    /// have always loaded.
    pub stops_loading: bool,
}

pub fn flaws(playbook: &Playbook, other_ids: &[&str]) -> Vec<Flaw> {
    let mut checker = Checker { playbook, names: BTreeMap::new(), flaws: Vec::new() };
    checker.check_definitions();
    for limit in playbook.limits.values().filter(|limit| limit.why.get_ref().trim().is_empty()) {
        checker.report(limit.why.span(), "", "a limit needs its reason in `why`".to_owned());
    }
    for id in &playbook.explains {
        checker.expect_among("playbook", id, other_ids.iter().copied());
    }
    checker.expect_distinct(playbook.steps.iter().map(|step| &step.id));
    checker.expect_distinct(playbook.conclusions.iter().map(|conclusion| &conclusion.id));
    for (position, step) in playbook.steps.iter().enumerate() {
        checker.check_step(position, step);
    }
    for conclusion in &playbook.conclusions {
        checker.check_conclusion(conclusion);
    }
    checker.expect_distinct(playbook.fixes.iter().flat_map(|fix| &fix.id));
    for fix in &playbook.fixes {
        checker.check_fix(fix);
    }
    if playbook.steps.is_empty() {
        checker.report(playbook.id.span(), "", "a playbook needs at least one [[step]]".to_owned());
    }
    checker.flaws
}

pub fn unknown_name<'a>(
    kind: &str,
    name: &str,
    valid: impl IntoIterator<Item = &'a str>,
) -> String {
    let hint = nearest(name, valid).map(|nearest| format!("; the nearest is `{nearest}`"));
    format!("there is no {kind} `{name}`{}", hint.unwrap_or_default())
}

struct Checker<'a> {
    playbook: &'a Playbook,
    names: BTreeMap<String, Meaning>,
    flaws: Vec<Flaw>,
}

impl Checker<'_> {
    fn check_definitions(&mut self) {
        let playbook = self.playbook;
        if let Shape::Record(signals) = &*SIGNALS {
            self.names.extend(
                signals
                    .iter()
                    .map(|(name, member)| (name.clone(), Meaning::direct(member.shape.clone()))),
            );
        }
        let steps = Shape::record(
            playbook.steps.iter().map(|step| (step.id.get_ref().clone(), Shape::Plain)),
        );
        let limits = Shape::record(playbook.limits.keys().map(|name| (name.clone(), Shape::Plain)));
        self.names.extend(
            [("steps", steps.clone()), ("answers", steps), ("limit", limits)]
                .map(|(name, shape)| (name.to_owned(), Meaning::direct(shape))),
        );
        // A definition hides a signal of its name, so that a new signal breaks no playbook.
        self.names.retain(|name, _| !playbook.definitions.contains_key(name.as_str()));
        // It may use only the definitions above it, which rules out circles.
        for (name, definition) in
            playbook.definitions.iter().sorted_by_key(|(name, _)| name.span().start)
        {
            if RESERVED.contains(&name.get_ref().as_str()) {
                self.report(name.span(), "", format!("`{name}` is reserved; choose another name"));
            }
            let meaning = self.check(&definition.value, None);
            self.check_all(definition.filter.iter().chain(&definition.rank), Some(&meaning.item()));
            self.names.insert(name.get_ref().clone(), meaning);
        }
    }

    fn check_step(&mut self, position: usize, step: &Step) {
        if step.when.is_none() && step.ask.is_empty() {
            self.report(step.id.span(), "", "a step needs `when` or `ask`".to_owned());
        }
        self.check(&step.question, None);
        self.check_all(step.when.iter().chain(&step.only_if).chain(&step.unknown_if), None);
        for line in step.evidence.iter() {
            self.check_line(&step.id, line);
        }
        let later =
            self.playbook.steps[position + 1..].iter().map(|step| step.id.get_ref().as_str());
        for branch in [&step.yes, &step.no, &step.unknown] {
            self.check_all(&branch.means, None);
            if let Some(id) = &branch.conclude {
                self.expect_conclusion(id);
            }
            if let Some(next) = &branch.next {
                self.expect_among("later step", next, later.clone().chain([END]));
            }
        }
    }

    fn check_line(&mut self, owner: &Spanned<String>, line: &Line) {
        if line.texts().count() != 1 {
            let message =
                "each line of evidence needs exactly one of `observed`, `inferred` and `entered`";
            self.report(owner.span(), "", message.to_owned());
        }
        let item = line.each.as_ref().map(|each| self.check(each, None).item());
        self.check_all(&line.when, item.as_ref());
        self.check_all(line.texts().map(|(_, text)| text), item.as_ref());
    }

    fn check_conclusion(&mut self, conclusion: &Conclusion) {
        let Conclusion {
            severity,
            certainty,
            side,
            summary,
            cause,
            trigger,
            made_worse_by,
            data_loss,
            disproved_by,
            avoid,
            verify,
            ..
        } = conclusion;
        // The name stays, for the fixes.
        if let Some(each) = &conclusion.each {
            let subject = self.check(each, None).item();
            self.names.insert("it".to_owned(), subject);
        }
        for line in conclusion.evidence.iter() {
            self.check_line(&conclusion.id, line);
        }
        self.check_all(&conclusion.command, None);
        self.check_all(&conclusion.sent_by, None);
        let optional = [cause, trigger, made_worse_by, data_loss, disproved_by, avoid, verify];
        self.check_all(
            [severity, certainty, side, summary].into_iter().chain(optional.into_iter().flatten()),
            None,
        );
        self.check_all(
            conclusion.nodes.iter().chain(&conclusion.processes).chain(&conclusion.leads_to),
            None,
        );
        self.check_all(&conclusion.during, None);
        self.check_all(conclusion.occurs_in_stalls.iter(), None);
        for (kind, level, valid) in [
            ("severity", severity, Severity::VARIANTS),
            ("certainty", certainty, Certainty::VARIANTS),
            ("side", side, Side::VARIANTS),
        ] {
            if level.formula().is_constant() {
                let level = Spanned::new(level.span(), level.formula().source.clone());
                self.expect_among(kind, &level, valid.iter().copied());
            }
        }
    }

    fn check_fix(&mut self, fix: &Fix) {
        for id in &fix.conclusions {
            self.expect_conclusion(id);
        }
        self.check_all([&fix.title, &fix.risk].into_iter().chain(&fix.text).chain(&fix.undo), None);
        self.check_all(&fix.when, None);
        self.check_all(&fix.copy, None);
        if let Some(reason) = fix.untested.as_ref().filter(|it| it.get_ref().trim().is_empty()) {
            self.report(reason.span(), "", "`untested` needs the reason".to_owned());
        }
        let problem = match &fix.set {
            None if fix.undo.is_none() => "a fix needs `undo`",
            None => return,
            Some(_) if fix.copy.is_some() || fix.undo.is_some() => {
                "a fix with `set` gets its `copy` and `undo` from it; leave those out"
            }
            Some(change) if change.targets().count() != 1 => {
                "`set` needs exactly one of `to`, `raise_to` and `lower_to`"
            }
            Some(change) => return self.check_setting_change(change),
        };
        self.report(fix.title.span(), "", problem.to_owned());
    }

    fn check_setting_change(&mut self, change: &SettingChange) {
        let readable = SETTINGS.iter().chain(SETTINGS_IN_INFO).copied();
        self.expect_among("setting that rediag reads", &change.name, readable);
        let node = match self.check(&change.on, None) {
            nodes @ Meaning { shape: Shape::List(_), .. } => nodes.item(),
            node => node,
        };
        self.check_all(change.targets().map(|(_, value)| value), Some(&node));
    }

    fn check_all<'w, W: LocatedFormula + 'w>(
        &mut self,
        all: impl IntoIterator<Item = &'w W>,
        item: Option<&Meaning>,
    ) {
        for located in all {
            self.check(located, item);
        }
    }

    /// Returns what the formula gives.
    fn check(&mut self, located: &impl LocatedFormula, item: Option<&Meaning>) -> Meaning {
        let formula = located.formula();
        for name in formula.unknown_filters() {
            let message = unknown_name("filter", name, filters::COMMON.split_whitespace());
            self.report(located.span(), name, message);
        }
        let (meaning, wrong_names) = names::follow(formula, &self.names, item);
        for WrongName { word, message, is_direct } in wrong_names {
            self.flaws.push(Flaw { span: located.span(), word, message, stops_loading: is_direct });
        }
        meaning
    }

    fn expect_conclusion(&mut self, id: &Spanned<String>) {
        let ids =
            self.playbook.conclusions.iter().map(|conclusion| conclusion.id.get_ref().as_str());
        self.expect_among("conclusion", id, ids);
    }

    fn expect_among<'v>(
        &mut self,
        kind: &str,
        name: &Spanned<String>,
        valid: impl Iterator<Item = &'v str> + Clone,
    ) {
        if !valid.clone().any(|valid| valid == name.get_ref()) {
            self.report(name.span(), "", unknown_name(kind, name.get_ref(), valid));
        }
    }

    fn expect_distinct<'i>(&mut self, ids: impl Iterator<Item = &'i Spanned<String>>) {
        let mut seen = HashSet::new();
        for id in ids.filter(|id| !seen.insert(id.get_ref())) {
            self.report(id.span(), "", format!("the id `{id}` is used twice"));
        }
    }

    fn report(&mut self, span: Range<usize>, word: &str, message: String) {
        self.flaws.push(Flaw { span, word: word.to_owned(), message, stops_loading: true });
    }
}
