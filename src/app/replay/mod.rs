//! Playing a recording, or looking at files, through the same diagnosis as a live session.

mod excerpts;
mod input;
mod kept_marks;
mod player;
mod whole_recording;

use std::path::Path;

use anyhow::Result;

use crate::analysis::diagnosis::{Diagnosis, reach};
use crate::analysis::playbook::PlaybookSet;
use crate::base::clock::Timestamp;
use crate::evidence::redact::Redactor;
use crate::report::Report;
use excerpts::Thoroughness;

pub use input::ReplayInput;
pub use player::Player;

/// The report for a span of the input.
pub fn report(
    input: &ReplayInput,
    playbook_set: PlaybookSet,
    span: (Timestamp, Timestamp),
    redact: bool,
) -> Result<Report> {
    let mut redactor = redact.then(|| Redactor::for_records(input.records())).transpose()?;
    let mut report = Report::of(&diagnose(input, playbook_set, span, &mut redactor));
    report.about.is_redacted = redact;
    report.date_the_commands(span.1 < input.span().1);
    Ok(report)
}

/// The report that compares one recording from before a fix with one from after it.
pub fn comparison(
    sides: [&ReplayInput; 2],
    playbook_set: PlaybookSet,
    redact: bool,
) -> Result<Report> {
    let records = sides.into_iter().flat_map(ReplayInput::records);
    let mut redactor = redact.then(|| Redactor::for_records(records)).transpose()?;
    let [before, after] =
        sides.map(|it| diagnose(it, playbook_set.clone(), it.span(), &mut redactor));
    let mut report = Report::of_two(&before, &after);
    report.date_the_commands(false);
    report.about.is_redacted = redact;
    Ok(report)
}

/// From a quick look at the times when something was found live. None if it cannot be read.
pub fn leading_finding(path: &Path, playbook_set: PlaybookSet) -> Option<String> {
    let input = ReplayInput::open(&[path.to_owned()]).ok()?;
    input.recording.as_ref()?;
    let glance = Thoroughness::Glance;
    let diagnosis =
        whole_recording::diagnose_recording(&input, playbook_set, input.span(), glance, Some);
    let Some(lead) = diagnosis.gravest_incident() else {
        let unread = reach::unread_sources(&diagnosis.history);
        let gap = unread.first().map(|it| format!(", but {} could not be read", it.source));
        return Some(format!("No warning was raised{}", gap.unwrap_or_default()));
    };
    let (finding, summary) = (&lead.episode.finding, lead.summary(&diagnosis.history));
    Some(format!("{} {}: {summary}", finding.severity.to_string().to_uppercase(), finding.playbook))
}

fn diagnose(
    input: &ReplayInput,
    playbook_set: PlaybookSet,
    span: (Timestamp, Timestamp),
    redactor: &mut Option<Redactor>,
) -> Diagnosis {
    whole_recording::diagnose_recording(input, playbook_set, span, Thoroughness::Report, |record| {
        match redactor {
            Some(redactor) => Some(redactor.redact(record)),
            None => Some(record),
        }
    })
}

#[cfg(test)]
mod tests;
