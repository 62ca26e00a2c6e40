//! What a case expects, and how a report differs from that.

use itertools::Itertools;
use serde_json::{Value, json};

use crate::analysis::playbook::outcome::{Certainty, Finding, Severity};
use crate::report::Report;

/// What stands in a report in place of a formula that failed.
const FAULTY: &str = "the playbook is faulty";

pub struct Expectation {
    /// The playbook of the first finding, which the next four describe further.
    pub leads: Option<String>,
    pub conclusion: Option<String>,
    pub severity: Option<Severity>,
    pub certainty: Option<Certainty>,
    pub words: Vec<String>,
    /// Nothing is above a note.
    pub is_quiet: bool,
    pub ruled_out: Vec<String>,
    pub not_checked: Vec<String>,
}

impl Expectation {
    pub fn differences(&self, report: &Report) -> Vec<String> {
        let mut differences = self.of_the_leading_finding(report);
        if self.is_quiet {
            for reported in report.findings.iter().filter(|reported| reported.is_alarming()) {
                differences.push(format!("expected quiet, found {}", described(&reported.finding)));
            }
        }
        for id in &self.ruled_out {
            if !report.ruled_out.iter().any(|verdict| verdict.playbook == *id) {
                differences.push(format!("expected {id} to be ruled out, {}", fate(report, id)));
            }
        }
        for id in &self.not_checked {
            if !report.not_checked.iter().any(|verdict| verdict.playbook == *id) {
                differences.push(format!("expected {id} not to be checked, {}", fate(report, id)));
            }
        }
        let said = json!([report.findings, report.ruled_out, report.not_checked]);
        let faults = texts_in(&said).into_iter().filter(|text| text.contains(FAULTY));
        differences.extend(faults.unique().map(str::to_owned));
        differences
    }

    fn of_the_leading_finding(&self, report: &Report) -> Vec<String> {
        let Some(id) = &self.leads else { return Vec::new() };
        let Some(finding) = report.findings.first().map(|reported| &reported.finding) else {
            return vec![format!("expected {id} to lead, found nothing, {}", fate(report, id))];
        };
        if finding.playbook != *id {
            let found = described(finding);
            return vec![format!("expected {id} to lead, found {found}, {}", fate(report, id))];
        }
        let mut differences = Vec::new();
        differences.extend(mismatch("conclusion", &self.conclusion, &finding.conclusion));
        differences.extend(mismatch("severity", &self.severity, &finding.severity));
        differences.extend(mismatch("certainty", &self.certainty, &finding.certainty));
        let said = json!(finding);
        let texts = texts_in(&said);
        for words in &self.words {
            if !texts.iter().any(|text| text.contains(words)) {
                let found = described(finding);
                differences.push(format!("expected the words \"{words}\", found none in {found}"));
            }
        }
        differences
    }
}

fn mismatch<T>(key: &str, expected: &Option<T>, found: &T) -> Option<String>
where
    T: PartialEq + std::fmt::Display,
{
    let expected = expected.as_ref().filter(|&expected| expected != found)?;
    Some(format!("expected the {key} {expected}, found {found}"))
}

fn described(finding: &Finding) -> String {
    let Finding { playbook, conclusion, severity, certainty, summary, .. } = finding;
    format!("{playbook} ({conclusion}, {severity}, {certainty}: {summary})")
}

/// What became of one playbook, as the end of a sentence.
fn fate(report: &Report, id: &str) -> String {
    if let Some(reported) = report.findings.iter().find(|it| it.finding.playbook == id) {
        return format!("and among the findings is {}", described(&reported.finding));
    }
    if let Some(verdict) = report.ruled_out.iter().find(|it| it.playbook == id) {
        return format!("and it was ruled out: {}", verdict.reason);
    }
    match report.not_checked.iter().find(|it| it.playbook == id) {
        Some(verdict) => format!("and it was not checked: {}", verdict.reason),
        None => "and it does not apply to this evidence".to_owned(),
    }
}

fn texts_in(value: &Value) -> Vec<&str> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter().flat_map(texts_in).collect(),
        Value::Object(fields) => fields.values().flat_map(texts_in).collect(),
        _ => Vec::new(),
    }
}
