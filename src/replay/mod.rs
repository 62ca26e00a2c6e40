//! Playing a recording, or looking at files, through the same diagnosis as a live session.

mod material;
mod player;
mod survey;

use anyhow::{Result, bail};

use crate::clock::Timestamp;
use crate::playbook::Library;
use crate::report::Report;

pub use material::Material;
pub use player::Player;

/// The report for a span of the material.
pub fn report(
    material: &Material,
    library: Library,
    span: (Timestamp, Timestamp),
    _redact: bool,
) -> Result<Report> {
    let diagnosis = survey::survey(material, library, span, Some);
    if let Some(reason) = diagnosis.why_nothing_was_read() {
        bail!(reason);
    }
    Ok(Report::of(&diagnosis))
}
