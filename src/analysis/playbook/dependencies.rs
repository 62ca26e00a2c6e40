//! What a playbook's formulas read, themselves or through its definitions. It is the same in every
//! walk, so it is worked out once.

use std::collections::{BTreeSet, HashMap};

use itertools::Itertools;

use super::blind_spots::need_behind;
use super::format::{Playbook, Step};
use super::formula::{Formula, LocatedFormula};
use super::need::Need;
use super::vocabulary::info_field;

pub struct Dependencies {
    /// By the step's id.
    pub of_conditions: HashMap<String, OfCondition>,
    /// The definitions whose value can change when a step is answered.
    pub on_steps: BTreeSet<String>,
}

pub struct OfCondition {
    /// Those that it reads by name.
    pub info_fields: Vec<String>,
    /// The evidence behind the signals that it reads.
    pub needs: Vec<Need>,
}

impl Dependencies {
    pub fn of(playbook: &Playbook) -> Self {
        let of_step = |step: &Step| (step.id.get_ref().clone(), OfCondition::of(step, playbook));
        let mut on_steps = BTreeSet::new();
        for (name, definition) in &playbook.definitions {
            let formulas = with_definitions(playbook, definition.formulas().collect());
            if paths_in(&formulas).any(|it| it.starts_with("steps.") || it.starts_with("answers."))
            {
                on_steps.insert(name.get_ref().clone());
            }
        }
        Self { of_conditions: playbook.steps.iter().map(of_step).collect(), on_steps }
    }
}

impl OfCondition {
    fn of(step: &Step, playbook: &Playbook) -> Self {
        let formulas =
            with_definitions(playbook, step.when.iter().map(|it| it.formula()).collect());
        let reads_errors = formulas.iter().any(|it| it.source.contains("errorstat_"));
        let needs = paths_in(&formulas).filter_map(need_behind);
        let fields = paths_in(&formulas).filter_map(info_field);
        Self {
            info_fields: fields.unique().map(str::to_owned).collect(),
            needs: needs.chain(reads_errors.then_some(Need::ErrorCounts)).unique().collect(),
        }
    }
}

fn paths_in<'a>(formulas: &[&'a Formula]) -> impl Iterator<Item = &'a str> {
    formulas.iter().flat_map(|formula| formula.paths.iter().map(String::as_str))
}

/// The formulas, and those of every definition that they read, directly or not.
fn with_definitions<'a>(
    playbook: &'a Playbook,
    mut formulas: Vec<&'a Formula>,
) -> Vec<&'a Formula> {
    let mut followed = Vec::new();
    let mut position = 0;
    while let Some(&formula) = formulas.get(position) {
        for name in formula.roots.iter() {
            if let Some(definition) = playbook.definitions.get(name.as_str())
                && !followed.contains(&name)
            {
                followed.push(name);
                formulas.extend(definition.formulas());
            }
        }
        position += 1;
    }
    formulas
}
