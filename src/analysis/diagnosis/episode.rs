//! A finding over time: when it began, whether it goes on, and its worst moment.

use std::collections::VecDeque;
use std::sync::Arc;

use serde::Serialize;

use super::occurrences::Occurrences;
use crate::analysis::history::{History, Timed, WINDOW};
use crate::analysis::playbook::outcome::{Certainty, Finding, Severity};
use crate::base::clock::Timestamp;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    Ongoing,
    Ended,
    /// The evidence stopped coming, so it may or may not go on.
    OutOfSight,
}

#[derive(Clone)]
pub struct Episode {
    /// As it is now or, if it has eased or ended, as it was at its worst.
    pub finding: Arc<Finding>,
    pub status: Status,
    pub first_seen: Timestamp,
    pub last_seen: Timestamp,
    /// It had not been found for some seconds before, so `first_seen` is about when it began.
    pub was_seen_to_begin: bool,
    pub occurrences: Occurrences,
    /// The last few, oldest first. A fading incident is best described from before it faded.
    recent: VecDeque<Timed<Arc<Finding>>>,
    worst: Timed<Arc<Finding>>,
    worst_stall_seconds: f64,
    is_missing: bool,
}

impl Episode {
    pub fn begin(finding: &Finding, history: &History, was_seen_to_begin: bool) -> Self {
        let now = history.now;
        let moment = Timed { at: now, value: Arc::new(finding.clone()) };
        let mut episode = Self {
            finding: moment.value.clone(),
            status: Status::Ongoing,
            first_seen: now,
            last_seen: now,
            was_seen_to_begin,
            occurrences: Occurrences::default(),
            recent: VecDeque::new(),
            worst: moment,
            worst_stall_seconds: 0.0,
            is_missing: false,
        };
        episode.see(finding, history);
        episode
    }

    /// The finding is there again. Returns whether that is news: it had gone, or it is worse.
    pub fn see(&mut self, finding: &Finding, history: &History) -> bool {
        let now = history.now;
        self.occurrences.see(finding, self.status == Status::Ended, history);
        self.date_from_first_stall(history);
        let moment = Timed { at: now, value: Arc::new(finding.clone()) };
        let worst = &self.worst.value;
        let is_news = self.status != Status::Ongoing || finding.weight() > worst.weight();
        let settles_a_suspicion =
            worst.certainty == Certainty::Suspected && finding.certainty > Certainty::Suspected;
        let stall_seconds = self.occurrences.latest_stall_seconds();
        let is_as_bad =
            (finding.weight(), stall_seconds) >= (worst.weight(), self.worst_stall_seconds);
        if is_as_bad || settles_a_suspicion {
            self.worst = moment.clone();
            self.worst_stall_seconds = stall_seconds;
        } else if self.worst.at == self.last_seen && !finding.occurs_in_stalls {
            // Its last moment at that severity had the figures of a fault that was already fading.
            self.worst.value = self.before_fading();
        }
        let is_milder = finding.severity < self.worst.value.severity
            || stall_seconds < self.worst_stall_seconds && finding.occurs_in_stalls;
        // The story can be the worst moment's, but advice must rest on the latest evidence.
        self.finding = match is_milder {
            true => Arc::new(Finding {
                fixes: finding.fixes.clone(),
                ..Finding::clone(&self.worst.value)
            }),
            false => moment.value.clone(),
        };
        self.recent.retain(|earlier| earlier.at >= now - WINDOW);
        self.recent.push_back(moment);
        self.status = Status::Ongoing;
        self.last_seen = now;
        self.is_missing = false;
        is_news
    }

    /// It was a note until it had happened often enough.
    pub fn grow_from(&mut self, note: &Self, history: &History) {
        self.occurrences.follow(&note.occurrences);
        self.date_from_first_stall(history);
    }

    /// A stall is timed, so its start was seen unless the watch began in the middle of it.
    fn date_from_first_stall(&mut self, history: &History) {
        if let Some(first) = self.occurrences.all().first().filter(|_| self.occurrences.are_stalls)
        {
            self.first_seen = self.first_seen.min(first.from);
            self.was_seen_to_begin |=
                history.began.is_some_and(|it| it + history.cadence() < first.from);
        }
    }

    pub fn worst_moment(&self) -> Timestamp {
        self.worst.at
    }

    /// Something that happened, and not a note on how things stand.
    pub fn is_an_incident(&self) -> bool {
        self.finding.is_alarming() || self.occurrences.are_stalls
    }

    /// The finding is not there at present.
    pub fn miss(&mut self, history: &History) {
        if !std::mem::replace(&mut self.is_missing, true) {
            self.finding = self.before_fading();
        }
        if self.finding.fixes.iter().any(|fix| fix.is_outdated(history)) {
            let fixes = &mut Arc::make_mut(&mut self.finding).fixes;
            fixes.retain_mut(|fix| !fix.is_outdated(history) || fix.withdraw_command());
        }
    }

    fn before_fading(&self) -> Arc<Finding> {
        let (worst, earlier) = (&self.worst.value, self.recent.front().map(|it| &it.value));
        earlier.filter(|earlier| earlier.weight() >= worst.weight()).unwrap_or(worst).clone()
    }

    /// The latest assessment did not find it, but it is too soon to say that it has ended.
    pub fn is_lingering(&self) -> bool {
        self.status == Status::Ongoing && self.is_missing
    }

    /// If it goes on but is milder than it was: when it was last at its worst, and how it is now.
    pub fn eased(&self) -> Option<(Timestamp, &Finding)> {
        let latest = &self.recent.back()?.value;
        let is_milder = !self.is_missing && latest.severity < self.finding.severity;
        is_milder.then_some((self.worst.at, latest))
    }

    /// A note is never the same episode as an alarm, so that it cannot take the alarm's place.
    pub fn is_of(&self, finding: &Finding) -> bool {
        self.finding.key == finding.key && self.finding.is_alarming() == finding.is_alarming()
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        if !self.finding.moments.is_empty() || !other.finding.moments.is_empty() {
            return self.first_seen <= other.last_seen + WINDOW
                && other.first_seen <= self.last_seen + WINDOW;
        }
        // A finding stands for some seconds after the stall that it is about.
        let has_stalls = self.occurrences.are_stalls || other.occurrences.are_stalls;
        self.occurrences.overlap(&other.occurrences, if has_stalls { 3 * WINDOW } else { WINDOW })
    }

    pub fn seconds(&self) -> f64 {
        self.last_seen.seconds_since(self.first_seen)
    }

    /// Only a warning, only suspected, and gone again at once.
    pub fn was_a_passing_suspicion(&self) -> bool {
        self.finding.weight() == (Severity::Warning, Certainty::Suspected)
            && self.seconds() < WINDOW.as_secs_f64()
            && !self.occurrences.are_stalls
    }
}
