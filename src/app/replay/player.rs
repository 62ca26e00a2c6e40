//! A position in a recording, and the diagnosis as it stood there.

use std::path::PathBuf;
use std::sync::{Arc, LazyLock, Weak};
use std::time::Duration;

use anyhow::{Result, bail};

use super::excerpts::Thoroughness;
use super::input::{Cursor, ReplayInput};
use super::whole_recording::diagnose_recording;
use crate::analysis::diagnosis::Diagnosis;
use crate::analysis::playbook::PlaybookSet;
use crate::base::clock::Timestamp;
use crate::evidence::Mark;
use crate::evidence::recording::Recording;
use crate::report::Report;

/// Playing further than this in one go is slower than seeking.
const LONGEST_STEP: Duration = Duration::from_secs(60);
/// In a recording up to this long, a seek waits for the diagnosis of the whole.
const SHORT: Duration = Duration::from_secs(120);
/// A finding is shown a moment after it began, when its figures have settled.
const SETTLING: Duration = Duration::from_secs(2);

pub struct Player {
    input: ReplayInput,
    cursor: Cursor,
    position: Timestamp,
    diagnosis: Diagnosis,
    /// None for files.
    whole: Option<Arc<Whole>>,
}

/// The diagnosis of the whole recording, which is worked out in the background.
type Whole = LazyLock<Diagnosis, Box<dyn FnOnce() -> Diagnosis + Send>>;

impl Player {
    /// A recording starts at its beginning. Other files are a single moment.
    pub fn open(paths: &[PathBuf], playbook_set: PlaybookSet) -> Result<Self> {
        let input = ReplayInput::open(paths)?;
        let position = input.span().0;
        let mut player = Self {
            cursor: input.cursor_for(position),
            diagnosis: Diagnosis::new(playbook_set),
            whole: None,
            input,
            position,
        };
        player.seek(position);
        if player.input.recording.is_some() {
            player.start_diagnosing_whole();
        } else if let Some(reason) = player.diagnosis.why_nothing_was_read() {
            bail!(reason);
        }
        Ok(player)
    }

    pub fn diagnosis(&self) -> &Diagnosis {
        &self.diagnosis
    }

    /// Both ends are the same for files. The end moves on if the recording is still being written.
    pub fn span(&self) -> (Timestamp, Timestamp) {
        let (first, last) = self.input.span();
        (if self.input.recording.is_some() { first } else { last }, last)
    }

    pub fn position(&self) -> Timestamp {
        self.position
    }

    /// Plays on. Returns whether anything was read.
    pub fn advance_to(&mut self, moment: Timestamp) -> bool {
        let moment = self.nearest(moment);
        if moment < self.position || moment > self.position + LONGEST_STEP {
            self.seek(moment);
            return true;
        }
        self.position = moment;
        let mut has_read = false;
        while let Some(record) = self.cursor.next(&self.input, moment) {
            self.diagnosis.ingest(record);
            has_read = true;
        }
        has_read
    }

    pub fn seek(&mut self, moment: Timestamp) {
        self.position = self.nearest(moment);
        self.cursor = self.input.cursor_for(self.position);
        self.diagnosis = Diagnosis::new(self.diagnosis.playbook_set.clone());
        self.diagnosis.is_skimming = true;
        while let Some(record) = self.cursor.next(&self.input, self.position) {
            self.diagnosis.ingest(record);
        }
        self.diagnosis.is_skimming = false;
        if self.input.recording.is_none() {
            return self.diagnosis.finish();
        }
        self.diagnosis.assess();
        let is_worth_the_wait = self.position > self.span().0 && self.is_short();
        if let Some(whole) = self.whole.as_deref().and_then(|it| read(it, is_worth_the_wait)) {
            self.diagnosis.recall(whole);
        }
    }

    /// Where to seek for it. In a long recording that has just been opened, this takes a moment.
    pub fn next_finding(&mut self) -> Option<Timestamp> {
        self.finding_times().into_iter().filter(|&at| at > self.position).min()
    }

    pub fn previous_finding(&mut self) -> Option<Timestamp> {
        self.finding_times().into_iter().filter(|&at| at < self.position).max()
    }

    /// Never waits, so there are none until the whole recording has been diagnosed.
    pub fn known_finding_times(&self) -> Vec<Timestamp> {
        self.whole.as_deref().and_then(LazyLock::get).map(finding_times).unwrap_or_default()
    }

    /// It goes into the report, and the recording is left as it is.
    pub fn mark(&mut self, mark: Mark) {
        self.input.mark(self.position, mark);
        self.advance_to(self.position);
        self.diagnosis.assess();
    }

    /// As [`Self::mark`], and for later replays and reports too.
    pub fn mark_for_good(&mut self, mark: Mark) -> Result<()> {
        let kept = self.input.mark_for_good(self.position, mark);
        self.advance_to(self.position);
        self.diagnosis.assess();
        kept
    }

    /// Of the gravest finding. None until the whole recording has been read, which is waited for
    /// only if it is short.
    pub fn worst_moment(&self) -> Option<Timestamp> {
        let whole = self.whole.as_deref()?;
        Some(read(whole, self.is_short())?.gravest_incident()?.episode.worst_moment())
    }

    fn is_short(&self) -> bool {
        let (first, last) = self.span();
        last <= first + SHORT
    }

    /// Of the whole recording, wherever the position is.
    pub fn report(&self, redact: bool) -> Result<Report> {
        super::report(&self.input, self.diagnosis.playbook_set.clone(), self.input.span(), redact)
    }

    fn nearest(&mut self, moment: Timestamp) -> Timestamp {
        if moment > self.span().1 {
            self.input.recording.as_mut().map(Recording::refresh);
        }
        let (first, last) = self.span();
        moment.max(first).min(last)
    }

    fn start_diagnosing_whole(&mut self) {
        let (input, playbook_set) = (self.input.clone(), self.diagnosis.playbook_set.clone());
        let whole = Arc::new_cyclic(|whole: &Weak<Whole>| {
            let whole = whole.clone();
            // The host may be a busy one, so the work stops when only its thread is left to want it.
            let while_wanted = move |record| (whole.strong_count() > 1).then_some(record);
            Whole::new(Box::new(move || {
                diagnose_recording(
                    &input,
                    playbook_set,
                    input.span(),
                    Thoroughness::Report,
                    while_wanted,
                )
            }))
        });
        self.whole = Some(whole.clone());
        std::thread::spawn(move || _ = LazyLock::force(&whole));
    }

    fn finding_times(&mut self) -> Vec<Timestamp> {
        self.input.recording.as_mut().map(Recording::refresh);
        if self.whole.as_ref().is_some_and(|whole| whole.history.now + SETTLING < self.span().1) {
            self.start_diagnosing_whole();
        }
        self.whole.iter().flat_map(|whole| finding_times(whole)).collect()
    }
}

fn finding_times(whole: &Diagnosis) -> Vec<Timestamp> {
    let episodes = whole.findings().into_iter().map(|ranked| ranked.episode);
    let mut times = Vec::new();
    for episode in episodes.filter(|episode| episode.is_an_incident()) {
        for occurrence in episode.occurrences.all() {
            times.push(match episode.occurrences.are_stalls {
                true => (occurrence.to + SETTLING).min(episode.last_seen),
                false => (occurrence.from + SETTLING).min(occurrence.to),
            });
        }
    }
    times
}

fn read(whole: &Whole, is_worth_the_wait: bool) -> Option<&Diagnosis> {
    if is_worth_the_wait { Some(LazyLock::force(whole)) } else { LazyLock::get(whole) }
}
