//! The names that one walk of one playbook can read, and the evaluation of its formulas.

use std::sync::Arc;

use minijinja::value::Object;
use minijinja::{Error, Value};

use super::filters::cli;
use super::format::{Definition, Playbook};
use super::formula::{LocatedFormula, describe, one_line};
use super::need::Sight;
use crate::analysis::history::History;

pub struct Scope<'a> {
    pub playbook: &'a Playbook,
    pub history: &'a History,
    /// The source of the process that is being judged.
    pub process: Option<&'a str>,
    /// What went wrong in formulas, where the walk went on without them.
    pub faults: Vec<String>,
    signals: Value,
    /// What `it` is, in a conclusion with `each`.
    pub subject: Option<Value>,
    command_lines: Value,
    /// Each is worked out once, when first read. They are few, so a list is quicker than a map.
    known: Vec<(&'a str, Value)>,
    /// The steps that have been taken, in order.
    taken: Vec<Taken<'a>>,
}

struct Taken<'a> {
    id: &'a str,
    /// True, false, or none if it could not tell.
    truth: Value,
    choice: Value,
}

/// What one formula is given.
#[derive(Debug)]
struct Given {
    names: Arc<[String]>,
    values: Vec<Value>,
    command_lines: Value,
}

impl Object for Given {
    fn get_value(self: &Arc<Self>, name: &Value) -> Option<Value> {
        self.get_value_by_str(name.as_str()?)
    }

    fn get_value_by_str(self: &Arc<Self>, name: &str) -> Option<Value> {
        if name == cli::SIGNAL {
            return Some(self.command_lines.clone());
        }
        Some(self.values[self.names.iter().position(|own| own == name)?].clone())
    }
}

impl<'a> Scope<'a> {
    pub fn new(playbook: &'a Playbook, signals: Value, sight: Sight<'a>) -> Self {
        Self {
            playbook,
            command_lines: signals.get_attr(cli::SIGNAL).unwrap_or_default(),
            signals,
            history: sight.history,
            process: sight.process,
            faults: Vec::new(),
            subject: None,
            known: Vec::new(),
            taken: Vec::new(),
        }
    }

    pub fn sight(&self) -> Sight<'a> {
        Sight { history: self.history, process: self.process }
    }

    pub fn set_step(&mut self, id: &'a str, truth: Option<bool>, choice: Option<&str>) {
        self.taken.push(Taken { id, truth: truth.into(), choice: choice.into() });
        let on_steps = &self.playbook.dependencies().on_steps;
        self.known
            .retain(|&(name, _)| !matches!(name, "steps" | "answers") && !on_steps.contains(name));
    }

    pub fn value(
        &mut self,
        located: &'a impl LocatedFormula,
        item: Option<&Value>,
    ) -> Result<Value, Error> {
        let formula = located.formula();
        let mut values = Vec::with_capacity(formula.roots.len());
        for root in formula.roots.iter() {
            values.push(match (root.as_str(), item.or(self.subject.as_ref())) {
                ("it", Some(item)) => item.clone(),
                // A name that cannot be worked out is a fault only if the formula gets as far as it.
                _ => self.resolve(root).unwrap_or_else(Value::from),
            });
        }
        let (names, command_lines) = (formula.roots.clone(), self.command_lines.clone());
        formula.evaluate(Value::from_object(Given { names, values, command_lines }))
    }

    pub fn items(&mut self, list: &'a impl LocatedFormula) -> Result<Vec<Value>, Error> {
        Ok(self.value(list, None)?.try_iter()?.collect())
    }

    /// An absent condition holds, and one that fails does not.
    pub fn holds(
        &mut self,
        condition: Option<&'a impl LocatedFormula>,
        item: Option<&Value>,
    ) -> bool {
        condition
            .is_none_or(|condition| self.value(condition, item).is_ok_and(|value| value.is_true()))
    }

    /// A finding must not vanish because one of its sentences is faulty, so the fault is shown.
    pub fn verbatim(&mut self, located: &'a impl LocatedFormula, item: Option<&Value>) -> String {
        match self.value(located, item) {
            Ok(text) => text.to_string(),
            Err(error) => format!("({})", fault(located, error)),
        }
    }

    pub fn prose(&mut self, located: &'a impl LocatedFormula, item: Option<&Value>) -> String {
        if located.formula().is_constant() {
            return located.formula().source.clone();
        }
        one_line(&self.verbatim(located, item))
    }

    /// None if it is absent or comes out empty.
    pub fn optional_prose(&mut self, located: &'a Option<impl LocatedFormula>) -> Option<String> {
        Some(self.prose(located.as_ref()?, None)).filter(|text| !text.is_empty())
    }

    fn resolve(&mut self, name: &'a str) -> Result<Value, Error> {
        if let Some((_, value)) = self.known.iter().find(|(own, _)| *own == name) {
            return Ok(value.clone());
        }
        let value = match (name, self.playbook.definitions.get(name)) {
            (_, Some(definition)) => self.define(definition)?,
            ("limit", _) => Value::from_pairs(
                self.playbook.limits.iter().map(|(name, limit)| (name.as_str(), limit.value)),
            ),
            ("steps", _) => self.by_step(|taken| &taken.truth),
            ("answers", _) => self.by_step(|taken| &taken.choice),
            _ => self.signals.get_attr(name)?,
        };
        self.known.push((name, value.clone()));
        Ok(value)
    }

    /// A step that was not taken has none.
    fn by_step(&self, part: for<'t> fn(&'t Taken) -> &'t Value) -> Value {
        Value::from_pairs(self.playbook.steps.iter().map(|step| {
            let id = step.id.get_ref().as_str();
            let taken = self.taken.iter().rfind(|taken| taken.id == id);
            (id, taken.map_or(Value::from(()), |taken| part(taken).clone()))
        }))
    }

    fn define(&mut self, definition: &'a Definition) -> Result<Value, Error> {
        let value = self.value(&definition.value, None)?;
        if definition.filter.is_none() && definition.rank.is_none() {
            // The first of an empty list is undefined, which a condition may not even test.
            return Ok(if value.is_undefined() { Value::from(()) } else { value });
        }
        let mut kept = Vec::new();
        for item in value.try_iter()? {
            let is_kept = match &definition.filter {
                Some(filter) => self.of_item(filter, &item).is_some_and(|holds| holds.is_true()),
                None => true,
            };
            if is_kept {
                let rank = definition.rank.as_ref().and_then(|rank| self.of_item(rank, &item));
                kept.push((rank, item));
            }
        }
        kept.sort_by(|(left, _), (right, _)| right.cmp(left));
        Ok(Value::from(kept.into_iter().map(|(_, item)| item).collect::<Vec<_>>()))
    }

    /// A formula that fails for one node must not hide what it finds on the others.
    fn of_item(&mut self, located: &'a impl LocatedFormula, item: &Value) -> Option<Value> {
        let result = self.value(located, Some(item));
        result.map_err(|error| self.faults.push(fault(located, error))).ok()
    }
}

pub fn fault(located: &impl LocatedFormula, error: Error) -> String {
    format!(
        "the playbook is faulty at `{}`: {}",
        one_line(&located.formula().source),
        describe(error)
    )
}
