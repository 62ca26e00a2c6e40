//! Each finding: its cause, what to do, and how we know.

use itertools::Itertools;

use super::{Block, Detail, Document};
use crate::analysis::playbook::outcome::Fix;
use crate::base::text::listed;
use crate::report::model::ReportedFinding;
use crate::report::summary;

const HYGIENE: &str = "hygiene";
const MOST_RECURRENCES: usize = 10;

impl<'a> Document<'a> {
    pub(super) fn alarms(&mut self) {
        let alarms = self.report.findings.iter().filter(|it| it.is_alarming());
        let kind = |it: &&'a ReportedFinding| {
            (&it.finding.playbook, &it.finding.conclusion, &it.application)
        };
        for reported in alarms.clone().unique_by(kind) {
            let same = alarms.clone().filter(|other| kind(other) == kind(&reported));
            self.alarm(reported, &same.skip(1).collect_vec());
        }
    }

    pub(super) fn notes(&mut self) {
        self.notes_under("Notes", |playbook| playbook != HYGIENE);
    }

    pub(super) fn hygiene(&mut self) {
        self.notes_under("Hygiene", |playbook| playbook == HYGIENE);
    }

    fn notes_under(&mut self, title: &str, is_wanted: fn(&str) -> bool) {
        let notes = self.report.findings.iter().filter(|it| !it.is_alarming());
        let notes = notes.filter(|it| is_wanted(&it.finding.playbook)).collect_vec();
        if !notes.is_empty() {
            self.section(title);
        }
        for ReportedFinding { finding, .. } in notes {
            let title = format!("{} ({})", finding.summary, finding.playbook);
            if self.detail == Detail::Brief {
                let fix = finding.fixes.first().map(|fix| format!(". Fix: {}.", fix.title));
                self.blocks.push(Block::List(vec![title + &fix.unwrap_or_default()]));
                continue;
            }
            self.blocks.push(Block::Subsection(title));
            if let Some(cause) = &finding.cause {
                self.say(cause);
            }
            let evidence = finding.evidence.iter().map(|it| format!("[{}] {}", it.basis, it.text));
            self.blocks.push(Block::List(evidence.collect()));
            for fix in &finding.fixes {
                self.say(format!("Fix: {}.", fix.title));
                self.fix(fix);
            }
        }
    }

    pub(super) fn data_loss(&mut self) {
        let findings = self.report.findings.iter().map(|reported| &reported.finding);
        let answers = findings
            .filter_map(|it| Some(format!("{}: {}", it.playbook, it.data_loss.as_ref()?)))
            .unique()
            .collect_vec();
        if answers.is_empty() && !self.report.has_warnings() {
            return;
        }
        self.section("Was data lost?");
        if answers.is_empty() {
            return self.say("Not known. The findings say nothing either way.");
        }
        self.blocks.push(Block::List(answers));
    }

    fn alarm(&mut self, reported: &'a ReportedFinding, recurrences: &[&ReportedFinding]) {
        let (finding, about) = (&reported.finding, &self.report.about);
        let span = |it: &&ReportedFinding| {
            format!("{} to {}", about.short(it.first_seen), about.short(it.last_seen))
        };
        let again = recurrences.iter().sorted_by_key(|it| it.first_seen).map(span).collect_vec();
        let starts = reported.occurrences.iter().map(|it| about.short(it.from)).collect_vec();
        let times = (starts.len() > 1).then(|| listed(&starts, MOST_RECURRENCES));
        let is_one_of_several = self.report.processes.len() > 1 && !reported.sources.is_empty();
        let side = summary::side(finding.side).to_lowercase();
        self.blocks.push(Block::Finding(finding.severity, finding.summary.clone()));
        let symptom_of = ("Symptom of", reported.symptom_of.clone());
        let story = finding.story().map(|(label, text)| (label, Some(text.to_owned())));
        self.facts([symptom_of].into_iter().chain(story).chain([
            ("Nodes", Some(listed(&finding.nodes, 12)).filter(|nodes| !nodes.is_empty())),
            ("Processes", is_one_of_several.then(|| listed(&reported.sources, 12))),
            ("When", Some(summary::when(self.report, reported))),
            ("Each time", times),
            ("Pattern", reported.recurrence.as_ref().and_then(|it| Some(it.company()? + "."))),
            ("Now", reported.eased.as_ref().map(|it| format!("{}.", it.summary))),
            ("Also seen", Some(listed(&again, MOST_RECURRENCES)).filter(|it| !it.is_empty())),
            ("Playbook", Some(format!("{}: {}, {side}.", finding.playbook, finding.certainty))),
        ]));
        for (fix, number) in finding.fixes.iter().zip(1..) {
            self.blocks.push(Block::Subsection(format!("Fix {number}: {}", fix.title)));
            self.fix(fix);
        }
        if finding.avoid.is_some() || finding.verify.is_some() {
            self.blocks.push(Block::Subsection("Whichever you do".to_owned()));
            self.facts([("Avoid", finding.avoid.clone()), ("Then check", finding.verify.clone())]);
        }
        self.blocks.push(Block::Subsection("How we know".to_owned()));
        self.blocks.push(Block::Steps(&finding.steps));
    }

    fn fix(&mut self, fix: &Fix) {
        if let Some(text) = &fix.text {
            self.say(text);
        }
        self.blocks.extend(fix.copy.clone().map(Block::Code));
        let undo = if fix.undo_is_a_command() { "Put back what was read:" } else { &fix.undo };
        self.facts([("Risk", Some(fix.risk.clone())), ("Undo", Some(undo.to_owned()))]);
        if fix.undo_is_a_command() {
            self.blocks.push(Block::Code(fix.undo.clone()));
        }
    }
}
