//! The controls of a replay: play, pause, speed, step, and jump to a finding.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::keys::Action;
use super::view::Hint;
use super::widgets::graph;
use crate::analysis::diagnosis::Status;
use crate::analysis::signals::ratio;
use crate::app::replay::Player;
use crate::base::clock::Timestamp;
use crate::base::text;

const JUMP: Duration = Duration::from_secs(60);
const BAR_WIDTH: usize = 10;
const FASTEST: u32 = 64;

pub struct Playback {
    pub player: Player,
    speed: u32,
    /// None while it is paused.
    last_tick: Option<Instant>,
    /// It goes to the worst finding once that is known, unless the user has steered by then.
    seeks_the_worst: bool,
}

impl Playback {
    pub fn playing(player: Player) -> Self {
        Self { last_tick: Some(Instant::now()), ..Self::paused(player) }
    }

    pub fn paused(player: Player) -> Self {
        Self { player, speed: 1, last_tick: None, seeks_the_worst: false }
    }

    pub fn at_the_worst(player: Player) -> Self {
        let mut playback = Self { seeks_the_worst: true, ..Self::playing(player) };
        playback.go_to_the_worst();
        playback
    }

    /// Returns whether it went.
    fn go_to_the_worst(&mut self) -> bool {
        let Some(worst) = self.seeks_the_worst.then(|| self.player.worst_moment()).flatten() else {
            return false;
        };
        self.player.seek(worst);
        (self.last_tick, self.seeks_the_worst) = (None, false);
        true
    }

    pub fn is_moved_by(action: Action) -> bool {
        use Action::*;
        matches!(
            action,
            StepBack | StepForward | JumpBack | JumpForward | PreviousFinding | NextFinding
        )
    }

    /// Returns whether it moved.
    pub fn tick(&mut self) -> bool {
        let has_jumped = self.go_to_the_worst();
        let Some(last_tick) = self.last_tick else { return has_jumped };
        self.player.advance_to(self.player.position() + last_tick.elapsed() * self.speed);
        self.last_tick = (!self.is_at_the_end()).then(Instant::now);
        true
    }

    pub fn steer(&mut self, action: Action) -> Result<()> {
        self.seeks_the_worst = false;
        let (position, step) = (self.player.position(), self.player.diagnosis().history.cadence());
        let destination = match action {
            Action::StepBack => position - step,
            Action::StepForward => position + step,
            Action::JumpBack => position - JUMP,
            Action::JumpForward => position + JUMP,
            Action::PreviousFinding => {
                self.player.previous_finding().context("No finding begins before this moment.")?
            }
            Action::NextFinding => {
                self.player.next_finding().context("No finding begins after this moment.")?
            }
            _ => {
                self.set_pace(action);
                return Ok(());
            }
        };
        self.last_tick = None;
        self.player.advance_to(destination);
        Ok(())
    }

    pub fn label(&self, show: fn(Timestamp) -> String) -> String {
        let ((first, last), position) = (self.player.span(), self.player.position());
        let state = match self.last_tick {
            _ if first == last => return format!("FROM FILES, as of {}", show(last)),
            Some(_) => format!("x{}", self.speed),
            None if self.is_at_the_end() => "ended".to_owned(),
            None => "paused".to_owned(),
        };
        let share = |at: Timestamp| ratio(at.seconds_since(first), last.seconds_since(first));
        let mut bar: Vec<char> = graph::bar(share(position), BAR_WIDTH).chars().collect();
        for at in self.player.known_finding_times() {
            bar[((share(at) * BAR_WIDTH as f64) as usize).min(BAR_WIDTH - 1)] = '!';
        }
        format!("REPLAY {} {} {state}", show(position), String::from_iter(bar))
    }

    /// A quiet start must not pass for a quiet recording.
    pub fn preview(&self) -> Option<String> {
        let findings = self.player.diagnosis().findings();
        if findings
            .iter()
            .any(|it| it.episode.finding.is_alarming() && it.episode.status != Status::Ended)
        {
            return None;
        }
        let mut ahead = self.player.known_finding_times();
        ahead.retain(|at| *at > self.player.position());
        let (count, first) =
            (text::counted(ahead.len(), "finding"), ahead.iter().min()?.time_of_day());
        Some(format!("Still to come: {count} (! on the bar). Press > to jump to {first}."))
    }

    pub fn hints(&self) -> Vec<Hint> {
        let (first, last) = self.player.span();
        let toggle = if self.last_tick.is_some() { "pause" } else { "play" };
        let hints = [
            (Action::Pause, toggle),
            (Action::NextFinding, "finding"),
            (Action::StepBack, "step"),
            (Action::Faster, "speed"),
        ];
        hints.into_iter().filter(|_| first < last).collect()
    }

    fn set_pace(&mut self, action: Action) {
        match action {
            Action::Faster => self.speed = (self.speed * 2).min(FASTEST),
            Action::Slower => self.speed = (self.speed / 2).max(1),
            Action::Pause if self.last_tick.is_some() => self.last_tick = None,
            Action::Pause => {
                if self.is_at_the_end() {
                    self.player.seek(self.player.span().0);
                }
                self.last_tick = Some(Instant::now());
            }
            _ => {}
        }
    }

    fn is_at_the_end(&self) -> bool {
        self.player.position() >= self.player.span().1
    }
}
