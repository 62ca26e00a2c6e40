//! Reading and writing recordings as JSON, and a player without a terminal.

use std::fs::File;
use std::io::BufWriter;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use itertools::Itertools;
use serde_json::{Value, json};

use crate::analysis::playbook::PlaybookSet;
use crate::app::replay::{Player, ReplayInput};
use crate::evidence::Record;
use crate::evidence::recording::{Encoder, Line};

/// Every record.
pub fn read(path: &Path) -> Result<Vec<Value>> {
    Ok(ReplayInput::open(&[path.to_owned()])?.records().map(|record| json!(record)).collect())
}

/// With a frame for each second.
pub fn write(path: &Path, records: impl Iterator<Item = Value>) -> Result<()> {
    let mut encoder = Encoder::new(BufWriter::new(File::create(path)?))?;
    for (_, second) in &records.chunk_by(|record| record["at"].as_u64().map(|at| at / 1000)) {
        for record in second {
            encoder.add(Line::of(&serde_json::from_value::<Record>(record)?))?;
        }
        encoder.end_frame()?;
    }
    Ok(())
}

/// What `rediag replay` shows.
pub struct Replay(Player);

impl Replay {
    /// With the built-in playbooks.
    pub fn open(path: &Path) -> Result<Self> {
        Ok(Self(Player::open(&[path.to_owned()], PlaybookSet::built_in().unwrap_or_default())?))
    }

    /// Returns how many findings there are at that distance from the start.
    pub fn seek(&mut self, distance: Duration) -> usize {
        self.0.seek(self.0.span().0 + distance);
        self.0.diagnosis().findings().len()
    }
}
