//! A session's recording, and its report.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use rustix::process::Signal;
use tokio::signal::unix::{SignalKind, signal};

use super::Session;
use crate::analysis::diagnosis::Diagnosis;
use crate::analysis::history::History;
use crate::app::replay::{self, ReplayInput};
use crate::evidence::process::Message;
use crate::evidence::recording::{Destination, Line, Recorder, Status};
use crate::evidence::redact::drop_passwords;
use crate::evidence::server::Deployment;
use crate::evidence::{Evidence, Mark, Record};
use crate::report::Report;

impl Session {
    /// Whether that works shows in [`Self::recording`]. The session goes on either way.
    pub fn record_to(&mut self, destination: Destination) {
        // Unless it is caught, a limit on the size of files ends the process and not just the write.
        let _ = signal(SignalKind::from_raw(Signal::XFSZ.as_raw()));
        let mut recorder = Recorder::start(destination);
        if let Some(full) = &self.recorder {
            recorder.follow(full);
        }
        opening(&self.diagnosis.history).for_each(|record| recorder.write(Line::of(&record)));
        self.recorder = Some(recorder);
    }

    pub fn recording(&self) -> Option<Status> {
        self.recorder.as_ref().map(Recorder::status)
    }

    /// Waits, for two seconds at most, until the recording has all that the diagnosis has.
    pub fn flush_recording(&self) -> Option<Status> {
        self.recorder.as_ref().inspect(|recorder| recorder.flush()).map(Recorder::status)
    }

    /// The report so far. A redacted one is worked out afresh from the recording.
    pub fn report(&self, redact: bool) -> Result<Report> {
        if !redact {
            return Ok(Report::of(&self.diagnosis));
        }
        let status = self.flush_recording().context("a redacted report needs a recording")?;
        if let Some(failure) = status.failure {
            bail!("a redacted report needs a recording, and rediag {failure}");
        }
        ensure!(status.path.exists(), "a redacted report needs the recording, which was moved");
        let input = ReplayInput::open(&status.files())?;
        replay::report(&input, self.diagnosis.playbook_set.clone(), input.span(), true)
    }

    pub(super) fn store(&mut self, record: Record) -> bool {
        self.store_by(record, Diagnosis::ingest)
    }

    pub(super) fn store_by(
        &mut self,
        mut record: Record,
        ingest: fn(&mut Diagnosis, Record) -> bool,
    ) -> bool {
        drop_passwords(&mut record.evidence);
        log(&record.evidence);
        if self.recorder.as_ref().is_some_and(Recorder::is_full) {
            self.record_to(Destination::Automatic);
        }
        let Some(recorder) = &self.recorder else { return ingest(&mut self.diagnosis, record) };
        let mut line = Line::of(&record);
        let answer = ingest(&mut self.diagnosis, record);
        let timeline = &self.diagnosis.history.timeline;
        let events = timeline.events.len() + timeline.left_out;
        if events > std::mem::replace(&mut self.events_recorded, events) {
            line.mark_eventful();
        }
        recorder.write(line);
        answer
    }
}

/// For `--log-file`. The timeline logs the changes of nodes, processes and findings.
fn log(evidence: &Evidence) {
    match evidence {
        Evidence::Started(start) => tracing::info!(?start, "watching"),
        Evidence::Deployment(deployment) => tracing::debug!(?deployment),
        Evidence::Mark(Mark::Allowed(consent)) => tracing::info!(%consent, "allowed"),
        Evidence::Process { source, message: message @ Message::Unavailable { .. } } => {
            tracing::warn!(source, "{message:?}");
        }
        _ => {}
    }
}

/// What a recording that begins now must be told of the session so far.
fn opening(history: &History) -> impl Iterator<Item = Record> {
    let (began, cadence) = (history.began.unwrap_or(history.now), history.cadence().as_millis());
    // Rounds are counted from the first record, so it must fall on the start of one.
    let into_round = history.now.0.abs_diff(began.0) % cadence as u64;
    let at = history.now - Duration::from_millis(into_round);
    let deployment =
        Deployment { kind: history.kind, nodes: history.nodes.keys().cloned().collect() };
    let allowed = history.consents.iter().copied().map(Mark::Allowed);
    let answers = history.answers.clone().into_iter();
    let answers = answers.map(|(question, answer)| Mark::Answered { question, answer });
    let start = history.start.clone().map(Evidence::Started).into_iter();
    start
        .chain((!history.nodes.is_empty()).then_some(Evidence::Deployment(deployment)))
        .chain(allowed.chain(answers).map(Evidence::Mark))
        .map(move |evidence| Record { at, evidence })
}
