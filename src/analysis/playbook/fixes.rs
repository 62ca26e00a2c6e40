//! The fixes that a finding offers, and for how long their commands stay safe to paste.

use super::format::{self, Conclusion};
use super::outcome::{Fix, FixEffect};
use super::scope::{Scope, fault};
use super::setting_change::{self, MAKING_IT_LAST};
use crate::analysis::history::History;

pub fn offered<'a>(conclusion: &Conclusion, scope: &mut Scope<'a>) -> Vec<Fix> {
    let mut fixes = Vec::new();
    for fix in &scope.playbook.fixes {
        let is_for_it = fix.conclusions.is_empty() || fix.conclusions.contains(&conclusion.id);
        if is_for_it && scope.holds(fix.when.as_ref(), None) {
            fixes.extend(work_out(fix, scope));
        }
    }
    fixes
}

/// None if it would change nothing.
fn work_out<'a>(written: &'a format::Fix, scope: &mut Scope<'a>) -> Option<Fix> {
    let mut fix = Fix {
        id: written.id.as_ref().map(|id| id.get_ref().clone()),
        title: scope.prose(&written.title, None),
        text: scope.optional_prose(&written.text),
        copy: None,
        risk: scope.prose(&written.risk, None),
        undo: scope.optional_prose(&written.undo).unwrap_or_default(),
        effect: FixEffect::Harmless,
    };
    if let Some(change) = &written.set {
        return setting_change::complete(fix, change, scope);
    }
    let Some(copy) = &written.copy else { return Some(fix) };
    match scope.value(copy, None).map(|text| text.to_string().trim().to_owned()) {
        // Half a command must never be offered.
        Err(error) => fix.add_text(&format!("({})", fault(copy, error))),
        Ok(text) if text.is_empty() => {}
        Ok(text) => {
            if text.to_uppercase().contains("CONFIG SET") {
                fix.add_text(MAKING_IT_LAST);
            }
            if !written.only_reads && ["redis-cli", "valkey-cli"].iter().any(|it| text.contains(it))
            {
                fix.effect = FixEffect::Command;
            }
            fix.copy = Some(text);
        }
    }
    Some(fix)
}

impl Fix {
    pub fn add_text(&mut self, sentence: &str) {
        self.text = Some(match self.text.take() {
            Some(text) => format!("{text} {sentence}"),
            None => sentence.to_owned(),
        });
    }

    /// For a finding that is no longer seen: whether the servers may have changed under its command.
    pub fn is_outdated(&self, history: &History) -> bool {
        match &self.effect {
            FixEffect::Harmless => false,
            FixEffect::Command => true,
            FixEffect::Setting { name, read } => read.iter().any(|(address, value)| {
                let node = history.nodes.get(address);
                node.and_then(|node| node.setting(name)) != Some(value.as_str())
            }),
        }
    }

    /// Returns whether anything of it is still good advice. A step such as a failover is not, even
    /// in words, once the fault has gone.
    pub fn withdraw_command(&mut self) -> bool {
        let FixEffect::Setting { name, .. } = self.effect.clone() else { return false };
        self.replace_command(&format!("{name} has been changed since, so no command is given."));
        true
    }

    pub fn replace_command(&mut self, reason: &str) {
        self.add_text(reason);
        self.copy = None;
        self.effect = FixEffect::Harmless;
    }
}
