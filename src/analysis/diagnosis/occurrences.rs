//! Each separate time that a finding happened, and the pattern that those times make.

use std::collections::BTreeSet;
use std::time::Duration;

use itertools::Itertools;
use serde::Serialize;

use super::companions;
use crate::analysis::history::History;
use crate::analysis::median::median;
use crate::analysis::playbook::outcome::Finding;
use crate::analysis::signals::holdups;
use crate::analysis::signals::stalls::{self, Stall};
use crate::base::clock::Timestamp;
use crate::base::text::{duration, listed};

/// Beyond this the oldest but the first are dropped, and only counted.
const MOST_KEPT: usize = 2000;
/// A playbook may take this long to speak of a stall.
const LOOK_BACK: Duration = Duration::from_secs(12);
/// What goes with an occurrence may be read this long after it began.
const SETTLING: Duration = Duration::from_secs(10);
/// Two gaps are the fewest that can be alike.
const FEWEST_FOR_A_PATTERN: usize = 3;
/// The share of the gaps, or of the occurrences, that must agree.
const MOST_OF_THEM: f64 = 0.8;
const REGULAR_WITHIN: f64 = 0.15;

#[derive(Clone, Debug)]
pub struct Occurrence {
    pub from: Timestamp,
    pub to: Timestamp,
    companions: BTreeSet<String>,
}

#[derive(Clone, Default)]
pub struct Occurrences {
    /// Oldest first.
    kept: Vec<Occurrence>,
    dropped: usize,
    /// They are stalls that rediag timed. Otherwise each is a stretch in which the finding stood,
    /// which outlasts the fault by the seconds that its signals look back.
    pub are_stalls: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Recurrence {
    pub times: usize,
    pub are_stalls: bool,
    pub usual_seconds: f64,
    pub longest_seconds: f64,
    /// From the start of one to the start of the next.
    pub usual_seconds_apart: f64,
    pub is_regular: bool,
    /// What happened on its nodes at nearly each of those times, and seldom otherwise.
    pub coincides_with: Vec<String>,
}

impl Occurrences {
    pub fn all(&self) -> &[Occurrence] {
        &self.kept
    }

    /// The finding is there now. `is_back` says that it had ended since it was last there.
    pub fn see(&mut self, finding: &Finding, is_back: bool, history: &History) {
        if !finding.moments.is_empty() {
            *self = Self::default();
            for logged in &finding.moments {
                self.add(Timestamp(logged.from_ms), Timestamp(logged.to_ms.max(logged.from_ms)));
            }
            return;
        }
        let stalls = self.stalls_behind(finding, history);
        let is_timed = finding.occurs_in_stalls || !stalls.is_empty();
        if !stalls.is_empty() && !self.are_stalls {
            // The finding may have come first as a node that did not answer.
            self.kept.retain(|earlier| earlier.to < history.now - LOOK_BACK);
            self.are_stalls = true;
        }
        for Stall { from, to } in stalls {
            self.add(from, to);
        }
        if !is_timed || !self.are_stalls {
            let goes_on = |last: &&Occurrence| {
                !is_back && (!self.are_stalls || last.to + 2 * history.cadence() >= history.now)
            };
            match self.kept.last().filter(goes_on) {
                Some(last) => self.add(last.from, history.now),
                None => self.add(history.now, history.now),
            }
        }
        for fresh in self.kept.iter_mut().rev().take_while(|it| it.to + SETTLING >= history.now) {
            let to = if self.are_stalls { fresh.to } else { fresh.from };
            if to + SETTLING >= history.now {
                fresh.companions = companions::of(fresh.from, to, &finding.nodes, history);
            }
        }
    }

    /// Puts those of an earlier, milder finding before its own.
    pub fn follow(&mut self, earlier: &Self) {
        let first = self.kept.first().map(|it| it.from);
        let before = earlier.kept.iter().filter(|it| first.is_none_or(|first| it.to < first));
        self.kept.splice(..0, before.cloned());
        self.dropped += earlier.dropped;
    }

    /// As they were known at that moment.
    pub fn until(&self, moment: Timestamp) -> Self {
        let mut known = self.clone();
        known.kept.retain(|it| it.from <= moment);
        for occurrence in &mut known.kept {
            occurrence.to = occurrence.to.min(moment);
        }
        known
    }

    pub fn overlap(&self, other: &Self, slack: Duration) -> bool {
        self.kept.iter().any(|own| {
            let next = other.kept.partition_point(|it| it.to + slack < own.from);
            other.kept.get(next).is_some_and(|it| it.from <= own.to + slack)
        })
    }

    /// Of the latest stall; zero for anything else.
    pub fn latest_stall_seconds(&self) -> f64 {
        self.kept.last().filter(|_| self.are_stalls).map_or(0.0, Occurrence::seconds)
    }

    /// None for something that happened once.
    pub fn recurrence(&self) -> Option<Recurrence> {
        let gaps = self.kept.windows(2).map(|pair| pair[1].from.seconds_since(pair[0].from));
        let gaps = gaps.collect_vec();
        let apart = median(gaps.iter().copied())?;
        let lengths = self.kept.iter().map(Occurrence::seconds);
        // Samples are a second apart, so a start that they gave may be out by that much.
        let slack = (apart * REGULAR_WITHIN).max(if self.are_stalls { 0.0 } else { 2.0 });
        let alike = gaps.iter().filter(|gap| (*gap - apart).abs() <= slack).count();
        let has_pattern = self.kept.len() >= FEWEST_FOR_A_PATTERN;
        let mut counts = self.kept.iter().flat_map(|it| &it.companions).counts();
        counts.retain(|_, count| has_pattern && is_most(*count, self.kept.len()));
        Some(Recurrence {
            times: self.kept.len() + self.dropped,
            are_stalls: self.are_stalls,
            usual_seconds: median(lengths.clone())?,
            longest_seconds: lengths.fold(0.0, f64::max),
            usual_seconds_apart: apart,
            is_regular: has_pattern && is_most(alike, gaps.len()),
            coincides_with: counts.into_keys().cloned().sorted().collect(),
        })
    }

    /// Those of a process include one that is still going on, so once they count they go on counting.
    fn stalls_behind(&self, finding: &Finding, history: &History) -> Vec<Stall> {
        match finding.key.process.as_ref().and_then(|source| history.processes.get(source)) {
            Some(process) if finding.occurs_in_stalls || self.are_stalls => {
                let mut stalls = holdups::of(process);
                stalls.retain(|stall| stall.to + LOOK_BACK >= history.now);
                stalls
            }
            None if finding.occurs_in_stalls => {
                let nodes = finding.nodes.iter();
                nodes
                    .flat_map(|address| stalls::of_any_cause(address, LOOK_BACK, history))
                    .collect()
            }
            _ => Vec::new(),
        }
    }

    fn add(&mut self, from: Timestamp, to: Timestamp) {
        let first = self.kept.partition_point(|it| it.to < from);
        let end = self.kept.partition_point(|it| it.from <= to).max(first);
        let mut joined = Occurrence { from, to, companions: BTreeSet::new() };
        for same in self.kept.drain(first..end) {
            (joined.from, joined.to) = (joined.from.min(same.from), joined.to.max(same.to));
            joined.companions.extend(same.companions);
        }
        self.kept.insert(first, joined);
        if self.kept.len() > MOST_KEPT {
            self.kept.remove(1);
            self.dropped += 1;
        }
    }
}

impl Occurrence {
    fn seconds(&self) -> f64 {
        self.to.seconds_since(self.from)
    }
}

impl Recurrence {
    /// `Each comes with a fork`
    pub fn company(&self) -> Option<String> {
        let names = &self.coincides_with;
        (!names.is_empty()).then(|| format!("Each comes with {}", listed(names, 3)))
    }
}

/// `8 stalls of about 2 s, every 52 s`
impl std::fmt::Display for Recurrence {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        let (times, length) = (self.times, roughly(self.usual_seconds));
        match self.are_stalls {
            true => write!(formatter, "{times} stalls of about {length}")?,
            false => write!(formatter, "{times} times, each seen for about {length}")?,
        }
        if self.longest_seconds > 2.0 * self.usual_seconds.max(0.5) {
            write!(formatter, " and up to {}", roughly(self.longest_seconds))?;
        }
        let apart = roughly(self.usual_seconds_apart);
        match (self.is_regular, times) {
            (true, _) => write!(formatter, ", every {apart}"),
            (false, 2) => write!(formatter, ", {apart} apart"),
            (false, _) => write!(formatter, ", unevenly, about {apart} apart"),
        }
    }
}

fn is_most(part: usize, whole: usize) -> bool {
    part as f64 >= MOST_OF_THEM * whole as f64
}

fn roughly(seconds: f64) -> String {
    let steps_in_a_second = match seconds {
        ..0.1 => return duration(1.0),
        ..1.0 => 10.0,
        ..5.0 => 2.0,
        _ => 1.0,
    };
    duration((seconds * steps_in_a_second).round() / steps_in_a_second)
}
