//! The flags that say where a report goes, and in what form.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, bail};

use super::exit::{Outcome, print};
use crate::diagnosis::Diagnosis;
use crate::report::{Format, Report};

#[derive(clap::Args)]
pub struct OutputArgs {
    /// The report's format [default: by the extension of -o, or else text]
    #[arg(long)]
    format: Option<Format>,
    /// Write the report to this file
    #[arg(short = 'o', long, value_name = "FILE")]
    output: Option<PathBuf>,
}

impl OutputArgs {
    pub fn deliver(&self, diagnosis: &Diagnosis) -> Outcome {
        if let Some(reason) = diagnosis.why_nothing_was_read() {
            bail!(reason);
        }
        let report = Report::of(diagnosis);
        self.write(&report.render(self.format())?)?;
        Ok(ExitCode::from(u8::from(report.has_warnings())))
    }

    pub fn format(&self) -> Format {
        self.format.or_else(|| Format::of_file(self.output.as_ref()?)).unwrap_or(Format::Text)
    }

    pub fn write(&self, text: &str) -> anyhow::Result<()> {
        let Some(path) = &self.output else { return Ok(print(text)?) };
        std::fs::write(path, text).with_context(|| format!("cannot write {}", path.display()))
    }
}
