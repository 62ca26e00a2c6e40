//! The report as plain text, 80 columns wide.

use super::Report;
use crate::text::printable;

pub fn render(report: &Report) -> String {
    let mut page = String::new();
    let mut put = |indent: &str, text: &str| {
        let options = textwrap::Options::new(80).initial_indent(indent).subsequent_indent(indent);
        page += &(textwrap::fill(&printable(text), options) + "\n");
    };
    for reported in &report.findings {
        let finding = &reported.finding;
        put(
            "",
            &format!(
                "{} ({}, {}) {}: {}",
                finding.severity,
                finding.certainty,
                finding.side,
                finding.playbook,
                finding.summary
            ),
        );
        let notes = [
            &finding.cause,
            &finding.trigger,
            &finding.made_worse_by,
            &finding.data_loss,
            &finding.disproved_by,
            &finding.avoid,
            &finding.verify,
        ];
        notes.into_iter().flatten().for_each(|note| put("  ", note));
        for step in &finding.steps {
            put(
                "  ",
                &format!(
                    "{} {}. {}",
                    step.question,
                    step.answer,
                    step.means.as_deref().unwrap_or_default()
                ),
            );
            step.evidence
                .iter()
                .for_each(|line| put("    ", &format!("{}: {}", line.basis, line.text)));
        }
        for fix in &finding.fixes {
            put("  ", &format!("Fix: {}. {}", fix.title, fix.text.as_deref().unwrap_or_default()));
            fix.copy.iter().flat_map(|copy| copy.lines()).for_each(|line| put("      ", line));
            put("    ", &format!("Risk: {} Undo: {}", fix.risk, fix.undo));
        }
    }
    for (heading, verdicts) in
        [("Ruled out", &report.ruled_out), ("Not checked", &report.not_checked)]
    {
        put("", heading);
        verdicts
            .iter()
            .for_each(|verdict| put("  ", &format!("{}: {}", verdict.playbook, verdict.reason)));
    }
    page
}
