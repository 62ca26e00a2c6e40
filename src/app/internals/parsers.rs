//! Each kind of input, taken as far as the program takes it. A refusal is as good as a result.

use std::path::Path;

use clap::ValueEnum;
use serde::Deserialize;

use crate::analysis::playbook::PlaybookSet;
use crate::app::replay::{self, ReplayInput};
use crate::evidence::Record;
use crate::report::Format;

/// As `rediag report` does, in every format. Returns whether there was a report.
pub fn report(file: &Path, redact: bool) -> bool {
    report_with(PlaybookSet::built_in().unwrap_or_default(), file, redact).is_some()
}

/// Checks the playbook and, if it passes, walks it over the evidence.
pub fn playbook(file: &Path, evidence: &Path) -> bool {
    let mut playbook_set = PlaybookSet::built_in().unwrap_or_default();
    let own = playbook_set.add(file).ok().and_then(|added| playbook_set.only(&added.ids).ok());
    own.and_then(|own| report_with(own, evidence, false)).is_some()
}

/// Whether a recording can hold it.
pub fn is_record(record: &serde_json::Value) -> bool {
    Record::deserialize(record).is_ok()
}

/// Reads all that can be read of a process's memory. Returns whether that gave holders.
pub fn process(pid: u32) -> bool {
    crate::sources::agent::whole_look::take(pid)
}

fn report_with(playbook_set: PlaybookSet, file: &Path, redact: bool) -> Option<()> {
    let input = ReplayInput::open(&[file.to_owned()]).ok()?;
    let report = replay::report(&input, playbook_set, input.span(), redact).ok()?;
    Format::value_variants().iter().try_for_each(|&format| report.render(format).map(drop)).ok()
}
