//! What there is to play: a recording, other files, and what the user has added.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use itertools::Itertools;

use super::kept_marks;
use crate::base::clock::Timestamp;
use crate::evidence::recording::{Damage, Recording, Records, is_recording};
use crate::evidence::redact::drop_passwords;
use crate::evidence::{Evidence, Mark, Record};
use crate::sources::files;

/// Sources repeat what changes slowly within this long, and signals look no further back.
pub const LEAD_IN: Duration = Duration::from_secs(65);

#[derive(Clone)]
pub struct ReplayInput {
    pub recording: Option<Recording>,
    /// In time order.
    additions: Vec<Record>,
    /// Where new marks are kept; none without a recording.
    marks_file: Option<PathBuf>,
}

/// A place in the input.
pub struct Cursor {
    recorded: Records,
    additions_taken: usize,
}

impl ReplayInput {
    pub fn open(paths: &[PathBuf]) -> Result<Self> {
        let (recordings, others): (Vec<_>, Vec<_>) =
            paths.iter().unique().cloned().partition(|path| is_recording(path));
        let marks_files = recordings.iter().map(|it| kept_marks::beside(it)).sorted().collect_vec();
        let mut recordings = Recording::open_all(&recordings)?;
        ensure!(recordings.len() <= 1, "these are several recordings; name one at a time");
        let recording = recordings.pop();
        if let Some(recording) = recording.as_ref().filter(|_| others.is_empty()) {
            recording.check_has_samples()?;
        }
        let mut additions = files::read(&others);
        for file in &marks_files {
            additions.extend(kept_marks::read(file)?);
        }
        additions.sort_by_key(|record| record.at);
        for record in &mut additions {
            drop_passwords(&mut record.evidence);
        }
        // A dump from another time still has to fall inside the recording to be seen with it.
        if let Some((first, last)) = recording.as_ref().map(Recording::span) {
            additions.iter_mut().for_each(|record| record.at = record.at.max(first).min(last));
        }
        Ok(Self { recording, additions, marks_file: marks_files.last().cloned() })
    }

    /// One input for each recording, where the files are all recordings.
    pub fn each_of(recordings: Vec<Recording>) -> Result<Vec<Self>> {
        let mut inputs = Vec::new();
        for recording in recordings {
            recording.check_has_samples()?;
            inputs.push(Self {
                recording: Some(recording),
                additions: Vec::new(),
                marks_file: None,
            });
        }
        Ok(inputs)
    }

    pub fn span(&self) -> (Timestamp, Timestamp) {
        let of_files = || self.additions.iter().map(|record| record.at).minmax().into_option();
        self.recording.as_ref().map(Recording::span).or_else(of_files).unwrap_or_default()
    }

    pub fn mark(&mut self, at: Timestamp, mark: Mark) {
        let position = self.additions.partition_point(|record| record.at <= at);
        let mut evidence = Evidence::Mark(mark);
        drop_passwords(&mut evidence);
        self.additions.insert(position, Record { at, evidence });
    }

    /// As [`Self::mark`], and for later replays and reports too.
    pub fn mark_for_good(&mut self, at: Timestamp, mark: Mark) -> Result<()> {
        self.mark(at, mark);
        let added = &self.additions[self.additions.partition_point(|record| record.at <= at) - 1];
        self.marks_file.as_ref().map_or(Ok(()), |file| kept_marks::append(file, added))
    }

    pub fn records(&self) -> impl Iterator<Item = Record> {
        let (first, last) = self.span();
        let mut cursor = self.cursor_for(first);
        std::iter::from_fn(move || cursor.next(self, last))
    }

    /// Early enough that all is known by `moment`.
    pub fn cursor_for(&self, moment: Timestamp) -> Cursor {
        let recorded = self.recording.as_ref().map(|it| it.records_from(moment - LEAD_IN));
        Cursor { recorded: recorded.unwrap_or_default(), additions_taken: 0 }
    }
}

impl Cursor {
    /// The next record, unless it is later than `limit`.
    pub fn next(&mut self, input: &ReplayInput, limit: Timestamp) -> Option<Record> {
        let recording = input.recording.as_ref();
        let recorded_at = recording.and_then(|it| self.recorded.peek(it)).map(|record| record.at);
        let recorded_at = recorded_at.filter(|&at| at <= limit);
        let addition = input.additions.get(self.additions_taken);
        match addition.filter(|it| it.at <= limit && recorded_at.is_none_or(|at| it.at < at)) {
            Some(addition) => {
                self.additions_taken += 1;
                Some(addition.clone())
            }
            None => recorded_at.and_then(|_| self.recorded.next(recording?)),
        }
    }

    /// Goes on early enough that all is known by `moment`. Returns whether it passed over anything.
    pub fn skip_towards(&mut self, input: &ReplayInput, moment: Timestamp) -> bool {
        let recording = input.recording.as_ref();
        recording.is_some_and(|it| it.skip(&mut self.recorded, moment - LEAD_IN))
    }

    pub fn damage(&self) -> Damage {
        self.recorded.damage
    }
}
