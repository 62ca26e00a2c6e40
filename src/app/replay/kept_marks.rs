//! The notes and marks that were made in replays, in a file beside the recording.
//!
//! A recording is only ever appended to in the order of time, and may still be being written.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::evidence::{Evidence, Record};

pub fn beside(recording: &Path) -> PathBuf {
    recording.with_added_extension("marks")
}

pub fn read(path: &Path) -> Result<Vec<Record>> {
    let text = match fs::read_to_string(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        text => text.with_context(|| format!("cannot read {}", path.display()))?,
    };
    let mut records = Vec::new();
    for (line, number) in text.lines().zip(1..).filter(|(line, _)| !line.trim().is_empty()) {
        let record: Record = serde_json::from_str(line).with_context(|| {
            format!("line {number} of {} is not a mark; mend or remove it", path.display())
        })?;
        records.extend(matches!(record.evidence, Evidence::Mark(_)).then_some(record));
    }
    Ok(records)
}

pub fn append(path: &Path, record: &Record) -> Result<()> {
    let line = serde_json::to_string(record)? + "\n";
    let file = File::options().append(true).create(true).mode(0o600).open(path);
    file.and_then(|mut file| file.write_all(line.as_bytes())).with_context(|| {
        format!("It is in this replay's report, but could not be kept in {}", path.display())
    })
}
