//! Playing a recording, or looking at files, through the same diagnosis as a live session.

mod material;
mod player;
mod survey;

use anyhow::{Result, bail};

use crate::analysis::diagnosis::Diagnosis;
use crate::analysis::playbook::Library;
use crate::base::clock::Timestamp;
use crate::evidence::redact::Redactor;
use crate::report::Report;

pub use material::Material;
pub use player::Player;

/// The report for a span of the material.
pub fn report(
    material: &Material,
    library: Library,
    span: (Timestamp, Timestamp),
    redact: bool,
) -> Result<Report> {
    let mut redactor = redact.then(|| Redactor::for_records(material.records())).transpose()?;
    let mut report = Report::of(&diagnose(material, library, span, &mut redactor)?);
    report.about.is_redacted = redact;
    Ok(report)
}

/// The report that compares one recording from before a fix with one from after it.
pub fn comparison(sides: [&Material; 2], library: Library, redact: bool) -> Result<Report> {
    let records = sides.into_iter().flat_map(Material::records);
    let mut redactor = redact.then(|| Redactor::for_records(records)).transpose()?;
    let [before, after] = sides.map(|it| diagnose(it, library.clone(), it.span(), &mut redactor));
    let mut report = Report::of_two(&before?, &after?);
    report.about.is_redacted = redact;
    Ok(report)
}

fn diagnose(
    material: &Material,
    library: Library,
    span: (Timestamp, Timestamp),
    redactor: &mut Option<Redactor>,
) -> Result<Diagnosis> {
    let diagnosis = survey::survey(material, library, span, |record| match redactor {
        Some(redactor) => Some(redactor.redact(record)),
        None => Some(record),
    });
    if let Some(reason) = diagnosis.why_nothing_was_read() {
        bail!(reason);
    }
    Ok(diagnosis)
}

#[cfg(test)]
mod tests;
