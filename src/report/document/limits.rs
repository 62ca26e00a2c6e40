//! What was ruled out, what was not checked, and what would take the diagnosis further.

use itertools::Itertools;

use super::{Block, Detail, Document};
use crate::base::consent::Consent;

impl Document<'_> {
    pub(super) fn further(&mut self) {
        let report = self.report;
        if report.questions.is_empty() && report.consents.is_empty() {
            return;
        }
        self.section("To go further");
        for question in &report.questions {
            let flag = |choice: &String| {
                let (id, choice) = (&question.id, shlex::try_quote(choice).unwrap_or_default());
                format!("--answer {id}={choice}")
            };
            self.say(format!("{} Add one of:", question.question));
            self.blocks.push(Block::Code(question.choices.iter().map(flag).join("\n")));
        }
        for wanted in &report.consents {
            let lacks_process = wanted.allow == Consent::Attach && report.processes.is_empty();
            self.say(format!(
                "`{}--allow {}` would take {} further. {}",
                if lacks_process { "--pid PID " } else { "" },
                wanted.allow,
                crate::base::text::listed(&wanted.playbooks, 6),
                wanted.cost
            ));
        }
    }

    pub(super) fn ruled_out(&mut self) {
        let verdicts = &self.report.ruled_out;
        if verdicts.is_empty() {
            return;
        }
        self.section("Ruled out");
        match self.detail {
            Detail::Brief => self.say(verdicts.iter().map(|it| &it.playbook).join(", ")),
            Detail::Full => {
                let facts = verdicts.iter().map(|it| (it.playbook.clone(), it.reason.clone()));
                self.blocks.push(Block::Facts(facts.collect()));
            }
        }
    }

    /// One entry for each reason, since one missing source stops many playbooks.
    pub(super) fn not_checked(&mut self) {
        let verdicts = &self.report.not_checked;
        if verdicts.is_empty() {
            return;
        }
        let entry = |reason: &String| {
            let stopped = verdicts.iter().filter(|it| it.reason == *reason);
            let names = stopped.map(|it| it.playbook.replace('*', "every playbook")).join(", ");
            format!("{names}: {reason}")
        };
        let entries = verdicts.iter().map(|it| &it.reason).unique().map(entry).collect();
        self.section("Not checked, or only in part");
        self.blocks.push(Block::List(entries));
    }
}
