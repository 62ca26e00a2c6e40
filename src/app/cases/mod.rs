//! Recorded cases: evidence in files, and what the playbooks are expected to make of it.

mod expectation;
mod file;

use anyhow::{Result, bail};

use super::replay::{self, ReplayInput};
use crate::analysis::playbook::PlaybookSet;
use crate::report::Report;

pub use file::{Case, find};

impl Case {
    /// How the report differs from what is expected, a sentence for each difference. An error
    /// means that the case could not be tried.
    pub fn differences(&self, playbook_set: &PlaybookSet) -> Result<Vec<String>> {
        let report = self.report(playbook_set)?;
        Ok(self.expected.differences(&report))
    }

    fn report(&self, playbook_set: &PlaybookSet) -> Result<Report> {
        let mut input = ReplayInput::open(&self.files)?;
        for answer in &self.answers {
            input.mark(input.span().0, answer.clone());
        }
        let report = replay::report(&input, playbook_set.clone(), input.span(), false)?;
        // A case would be quiet for no better reason than that its file was passed over.
        if let Some(file) = report.files.iter().find(|file| file.kind.is_none()) {
            bail!("{}: {}", file.name, file.problem.as_deref().unwrap_or("it was not understood"));
        }
        Ok(report)
    }
}
