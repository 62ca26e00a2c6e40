//! What was ruled out, what was not checked, and what would take the diagnosis further.

use itertools::Itertools;

use super::{Block, Detail, Document};
use crate::analysis::diagnosis::Verdict;
use crate::base::consent::Consent;
use crate::base::text::listed;

impl<'a> Document<'a> {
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
                listed(&wanted.playbooks, 6),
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
        let mut entries = Vec::new();
        let has_several = self.report.processes.len() > 1;
        let cause_of =
            |it: &'a Verdict| (&it.reason, it.application.as_ref().filter(|_| has_several));
        for cause @ (reason, application) in verdicts.iter().map(cause_of).unique() {
            let stopped = verdicts.iter().filter(|it| cause_of(it) == cause).collect_vec();
            let names = stopped.iter().map(|it| it.playbook.replace('*', "every playbook"));
            let place = application.map(|name| in_application(name, &stopped)).unwrap_or_default();
            entries.push(format!("{}{place}: {reason}", names.unique().join(", ")));
        }
        self.section("Not checked, or only in part");
        self.blocks.push(Block::List(entries));
    }
}

/// `, in shop (pid 4242 and pid 4243)`
fn in_application(name: &str, verdicts: &[&Verdict]) -> String {
    let pids = verdicts.iter().flat_map(|it| &it.pids).unique().map(|pid| format!("pid {pid}"));
    let most = verdicts.iter().map(|it| it.pids.len()).max().unwrap_or(0);
    match &pids.collect_vec()[..] {
        [] => format!(", in {name}"),
        // In containers they all have the same pid.
        pids if pids.len() < most => format!(", in {name} ({most} processes)"),
        pids => format!(", in {name} ({})", listed(pids, 3)),
    }
}
