//! Where the console's diagnosis comes from: a live session, a replay, or a look back into the one
//! by means of the other.

use anyhow::{Context, Result};
use ratatui::style::Style;

use super::keys::Action;
use super::look::{BAD, GOOD, PLAIN, WARY};
use super::playback::Playback;
use super::view::{Hint, Scene};
use super::widgets::graph;
use crate::analysis::diagnosis::Diagnosis;
use crate::app::replay::Player;
use crate::app::session::Session;
use crate::base::clock::Timestamp;
use crate::base::text;
use crate::evidence::keyspace::Probe;
use crate::evidence::{Evidence, Mark, Record};
use crate::report::Report;
use crate::sources::keyspace::Progress;

pub enum Source {
    /// Sampling and recording go on whatever is shown.
    Live(Box<Session>, Shown),
    Replay(Box<Playback>),
}

pub enum Shown {
    Present,
    Frozen(Box<Diagnosis>),
    Past(Box<Playback>),
}

impl Source {
    pub fn live(session: Session) -> Self {
        Self::Live(Box::new(session), Shown::Present)
    }

    pub fn replay(player: Player) -> Self {
        Self::Replay(Box::new(Playback::at_the_worst(player)))
    }

    pub fn replay_from_the_start(player: Player) -> Self {
        Self::Replay(Box::new(Playback::playing(player)))
    }

    pub fn scene(&self) -> Scene<'_> {
        let diagnosis = match self {
            Self::Live(session, Shown::Present) => &session.diagnosis,
            Self::Live(_, Shown::Frozen(diagnosis)) => diagnosis,
            Self::Live(_, Shown::Past(playback)) | Self::Replay(playback) => {
                playback.player.diagnosis()
            }
        };
        let trial = if let Self::Live(session, _) = self { session.trial() } else { None };
        Scene { diagnosis, is_live: matches!(self, Self::Live(..)), trial }
    }

    /// Whatever is collected next must be seen, so this also returns to the present.
    pub fn session(&mut self) -> Option<&mut Session> {
        let Self::Live(session, shown) = self else { return None };
        *shown = Shown::Present;
        Some(session)
    }

    /// Waits for live evidence. Returns whether the playbooks were walked again.
    pub async fn advance(&mut self) -> bool {
        match self {
            Self::Live(session, _) => session.advance_aside().await,
            Self::Replay(_) => std::future::pending().await,
        }
    }

    /// Returns whether the screen may have changed.
    pub fn tick(&mut self) -> bool {
        match self {
            Self::Live(session, _) => session.sampling().is_some(),
            Self::Replay(playback) => playback.tick(),
        }
    }

    pub fn steer(&mut self, action: Action) -> Result<()> {
        let position = self.scene().diagnosis.history.now;
        let (session, shown) = match self {
            Self::Replay(playback) => return playback.steer(action),
            Self::Live(session, shown) => (session, shown),
        };
        match (action, &mut *shown) {
            (Action::Pause, Shown::Present) => {
                *shown = Shown::Frozen(Box::new(session.diagnosis.clone()))
            }
            (Action::Pause, _) => *shown = Shown::Present,
            (_, Shown::Past(playback)) => playback.steer(action)?,
            (Action::StepForward | Action::JumpForward | Action::NextFinding, Shown::Present) => {}
            _ if Playback::is_moved_by(action) => {
                let recording = session
                    .flush_recording()
                    .context("Nothing is recorded, so there is no looking back")?;
                let mut player =
                    Player::open(&[recording.path], session.diagnosis.playbook_set.clone())?;
                player.seek(position);
                let mut playback = Box::new(Playback::paused(player));
                playback.steer(action)?;
                *shown = Shown::Past(playback);
            }
            _ => {}
        }
        Ok(())
    }

    /// A mark goes at the moment that is shown.
    pub fn mark(&mut self, mark: Mark) -> Result<()> {
        let at = self.scene().diagnosis.history.now;
        match self {
            Self::Replay(playback) if matches!(mark, Mark::Note(_) | Mark::FixDeployed) => {
                playback.player.mark_for_good(mark)?;
            }
            Self::Replay(playback) => playback.player.mark(mark),
            Self::Live(session, Shown::Present) => session.mark(mark),
            Self::Live(session, shown) => {
                session.take(Record { at, evidence: Evidence::Mark(mark) });
                *shown = Shown::Present;
            }
        }
        Ok(())
    }

    pub fn report(&mut self, redact: bool) -> Result<Report> {
        match self {
            Self::Live(session, _) => session.report(redact),
            Self::Replay(playback) => playback.player.report(redact),
        }
    }

    /// Returns whether there was any to stop.
    pub fn stop_sampling(&mut self) -> bool {
        let Self::Live(session, _) = self else { return false };
        shown_sampling(session).map(|_| session.stop_sampling()).is_some()
    }

    /// Returns whether there was one to stop.
    pub fn stop_verifying(&self) -> bool {
        matches!(self, Self::Live(session, _) if session.cancel_trial())
    }

    pub fn false_start(&self) -> Option<String> {
        let Self::Live(session, _) = self else { return None };
        session.false_start()
    }

    pub fn clock(&self) -> (String, Style) {
        let now = self.scene().diagnosis.history.now;
        match self {
            Self::Live(_, Shown::Present) => (format!("LIVE {}", now.time_of_day()), PLAIN),
            Self::Live(session, _) => {
                let behind = session.diagnosis.history.now.seconds_since(now).round();
                (format!("PAUSED {} ({} ago)", now.time_of_day(), text::duration(behind)), WARY)
            }
            Self::Replay(playback) => (playback.label(Timestamp::rfc3339), WARY),
        }
    }

    /// A replay's clock without its date.
    pub fn brief_clock(&self) -> Option<String> {
        let Self::Replay(playback) = self else { return None };
        Some(playback.label(Timestamp::time_of_day))
    }

    pub fn recording_label(&self) -> Option<(String, Style)> {
        let Self::Live(session, _) = self else { return None };
        let (label, style) = if session.recording()?.failure.is_none() {
            ("REC", GOOD)
        } else {
            ("NOT RECORDING", BAD)
        };
        Some((label.to_owned(), style))
    }

    /// What goes on showing for as long as it is so.
    pub fn notices(&self) -> Vec<(String, Style)> {
        let session = match self {
            Self::Live(session, _) => session,
            Self::Replay(playback) => {
                return Vec::from_iter(playback.preview().map(|it| (it, WARY)));
            }
        };
        let failure = session
            .recording()
            .and_then(|status| status.failure)
            .map(|failure| (format!("Not recording: {failure}."), BAD));
        let sampling = shown_sampling(session).map(|progress| {
            let bar = graph::bar(
                crate::analysis::signals::ratio(progress.done as f64, progress.total as f64),
                12,
            );
            (
                format!(
                    "Sampling {} {bar} {} of {}; esc stops it",
                    progress.what, progress.done, progress.total
                ),
                WARY,
            )
        });
        let trial = session.trial().filter(|trial| trial.is_running()).map(|trial| {
            (format!("{} {}; esc stops it", graph::bar(trial.done, 12), trial.doing), WARY)
        });
        failure.into_iter().chain(sampling).chain(trial).collect()
    }

    pub fn hints(&self) -> Vec<Hint> {
        match self {
            Self::Live(_, Shown::Present) => vec![(Action::Pause, "pause")],
            Self::Live(..) => vec![(Action::Pause, "live"), (Action::StepBack, "step")],
            Self::Replay(playback) => playback.hints(),
        }
    }

    /// Returns a line that says where the recording is, if there is one worth keeping.
    pub fn close(self) -> Option<String> {
        let Self::Live(session, _) = self else { return None };
        let recording = session.flush_recording()?;
        if session.finish().why_nothing_was_read().is_some() {
            let _ = std::fs::remove_file(&recording.path);
            return None;
        }
        Some(match recording.failure {
            Some(failure) => format!("The recording stopped early: {failure}"),
            None => format!(
                "Recorded. To see it again: rediag replay {}",
                shlex::try_quote(&recording.path.to_string_lossy()).ok()?
            ),
        })
    }
}

/// Queues are followed every few seconds. That must neither flash a notice nor keep taking Esc.
fn shown_sampling(session: &Session) -> Option<Progress> {
    session.sampling().filter(|progress| progress.what != Probe::Queues)
}
