//! The diagnosis: records go in, and every playbook is walked over each round of them.
//!
//! Live sources, recordings and files all take this one path, so they reach the same findings.

mod assessment;
mod companions;
mod episode;
mod episodes;
mod occurrences;
mod ranking;
pub mod reach;
mod rota;
#[cfg(test)]
mod tests;
mod trends;
mod verdicts;
mod worst_waits;

use std::sync::Arc;

use crate::analysis::history::History;
use crate::analysis::history::timeline::{Event, EventKind};
use crate::analysis::playbook::outcome::Walk;
use crate::analysis::playbook::{Playbook, PlaybookSet};
use crate::analysis::signals::Signals;
use crate::base::clock::Timestamp;
use crate::evidence::process::Message;
use crate::evidence::{Evidence, Record};
use episodes::Episodes;

pub use assessment::{Assessed, Assessment};
pub use episode::{Episode, Status};
pub use occurrences::Recurrence;
pub use ranking::Ranked;
pub use trends::{Slice, Trends};
pub use verdicts::Verdict;

/// News from a process is judged at once, but forty processes must not cost forty assessments.
const MOST_PROMPT_ASSESSMENTS_IN_ROUND: usize = 2;

#[derive(Clone)]
pub struct Diagnosis {
    pub playbook_set: PlaybookSet,
    /// Shared only with an assessment that is running.
    pub history: Arc<History>,
    /// As of the last assessment.
    pub signals: Arc<Signals>,
    /// One for each playbook, or for each process that it judges, as of the last assessment.
    pub walks: Arc<Vec<Walk>>,
    /// Records are taken in without walking the playbooks, as when catching up in a recording.
    pub is_skimming: bool,
    /// Where a report begins, if not with the first record.
    pub covers_from: Option<Timestamp>,
    pub trends: Trends,
    /// The application whose pools were in the worst state, as it was then.
    pub worst_waits: worst_waits::WorstWaits,
    episodes: Episodes,
    rota: rota::Rota,
    round: i64,
    samples_in_round: usize,
    prompt_assessments_in_round: usize,
    is_assessed: bool,
}

impl Diagnosis {
    pub fn new(playbook_set: PlaybookSet) -> Self {
        let history = History::default();
        Self {
            playbook_set,
            signals: Arc::new(Signals::of(&history)),
            history: Arc::new(history),
            walks: Arc::default(),
            is_skimming: false,
            covers_from: None,
            trends: Trends::default(),
            worst_waits: Default::default(),
            episodes: Episodes::default(),
            rota: Default::default(),
            round: 0,
            samples_in_round: 0,
            prompt_assessments_in_round: 0,
            is_assessed: false,
        }
    }

    /// Returns whether the playbooks were walked again, which happens about once a round.
    pub fn ingest(&mut self, record: Record) -> bool {
        let is_overdue = self.is_overdue_at(record.at);
        if is_overdue {
            self.assess();
        }
        let is_due = self.take_in(record);
        if is_due {
            self.assess();
        }
        is_overdue || is_due
    }

    /// Whether a round has ended by then that has not been assessed.
    pub fn is_overdue_at(&self, at: Timestamp) -> bool {
        self.history.is_watched()
            && self.history.round_of(at) > self.round
            && !self.is_assessed
            && !self.is_lead_in()
    }

    /// Returns whether an assessment is due now. One that was overdue must have come first.
    pub fn take_in(&mut self, record: Record) -> bool {
        let (is_watched, is_lead_in) = (self.history.is_watched(), self.is_lead_in());
        let round = self.history.round_of(record.at);
        self.is_assessed |= is_lead_in;
        if round > self.round {
            self.round = round;
            self.samples_in_round = 0;
            self.prompt_assessments_in_round = 0;
            self.is_assessed = self.is_skimming;
        }
        let is_due = match &record.evidence {
            Evidence::Node(_) => {
                // A node that hung can answer late in the round, and may hang again in the next.
                self.is_assessed = self.is_skimming;
                self.samples_in_round += 1;
                self.samples_in_round == self.history.nodes.len()
            }
            Evidence::Process { message: Message::Holders(_) | Message::Threads(_), .. }
                if self.history.processes.len() <= rota::MOST_IN_ROUND =>
            {
                self.is_assessed = self.is_skimming;
                self.prompt_assessments_in_round += 1;
                self.prompt_assessments_in_round <= MOST_PROMPT_ASSESSMENTS_IN_ROUND
            }
            Evidence::Mark(_) | Evidence::Sampled(_) => true,
            _ => false,
        };
        let is_due = is_due && is_watched && !self.is_skimming;
        self.remember(record);
        if is_lead_in {
            // A seek skips a part of the recording, which is no gap in the watch.
            self.history_mut().forget_gaps();
        }
        is_due
    }

    pub fn history_mut(&mut self) -> &mut History {
        Arc::make_mut(&mut self.history)
    }

    /// What came earlier was only a lead-in.
    pub fn forget_before(&mut self, start: Timestamp) {
        self.history_mut().timeline.events.retain(|event| event.at >= start);
        self.covers_from = Some(start);
        self.trends = Trends::default();
    }

    /// After a seek, takes the past that was skipped from a diagnosis of the whole recording.
    pub fn recall(&mut self, whole: &Self) {
        let (now, timeline) = (self.history.now, &mut Arc::make_mut(&mut self.history).timeline);
        self.episodes.recall(&whole.episodes, now);
        if now <= whole.history.now {
            let is_users =
                |event: &Event| matches!(event.kind, EventKind::Note | EventKind::FixDeployed);
            timeline.events.retain(is_users);
            let past = whole.history.timeline.events.iter().filter(|event| event.at <= now);
            timeline.events.extend(past.filter(|event| !is_users(event)).cloned());
            timeline.events.sort_by_key(|event| event.at);
        }
    }

    /// Call when no more evidence will come.
    pub fn finish(&mut self) {
        self.history_mut().is_complete = true;
        self.rota.reset();
        self.assess();
    }

    pub fn assess(&mut self) {
        let assessment = self.next_assessment();
        // The walks that it keeps then need no copying.
        self.walks = Arc::default();
        self.adopt(assessment.run());
    }

    pub fn next_assessment(&self) -> Assessment {
        Assessment {
            history: self.history.clone(),
            playbook_set: self.playbook_set.clone(),
            rota: self.rota.clone(),
            earlier: self.walks.clone(),
        }
    }

    pub fn adopt(&mut self, Assessed { signals, walks, rota }: Assessed) {
        self.rota = rota;
        self.episodes.update(&walks, Arc::make_mut(&mut self.history));
        self.worst_waits.note(self.history.now, &signals.pools.applications);
        self.signals = Arc::new(signals);
        self.walks = Arc::new(walks);
        self.is_assessed = true;
    }

    /// Those that apply to this kind of source.
    pub fn playbooks(&self) -> impl Iterator<Item = &Playbook> {
        assessment::applicable(&self.playbook_set, &self.history)
    }

    /// Most important first, each cause before its symptoms, and those that have ended last.
    pub fn findings(&self) -> Vec<Ranked<'_>> {
        ranking::rank(self.episodes.all(), &self.playbook_set)
    }

    /// The cause of the gravest finding, whether or not it is over.
    pub fn gravest_incident(&self) -> Option<Ranked<'_>> {
        let mut incidents = self.findings();
        incidents.retain(|it| it.episode.is_an_incident());
        let severity = incidents.iter().map(|it| it.episode.finding.severity).max()?;
        let gravest = incidents.iter().position(|it| it.episode.finding.severity == severity)?;
        incidents.truncate(gravest + 1);
        incidents.into_iter().rfind(|it| it.cause.is_none())
    }

    /// Each finding by itself, in no order.
    pub fn episodes(&self) -> &[Episode] {
        self.episodes.all()
    }

    pub fn ruled_out(&self) -> Vec<Verdict> {
        verdicts::ruled_out(self)
    }

    pub fn not_checked(&self) -> Vec<Verdict> {
        verdicts::not_checked(self)
    }

    /// One for each process, if the playbook judges processes.
    pub fn walks_of(&self, playbook: &str) -> impl Iterator<Item = &Walk> + Clone {
        self.walks.iter().filter(move |walk| walk.playbook == playbook)
    }

    /// Why there is nothing to diagnose, if no source has given anything.
    pub fn why_nothing_was_read(&self) -> Option<String> {
        reach::why_nothing_was_read(&self.history)
    }

    fn is_lead_in(&self) -> bool {
        self.is_skimming && self.walks.is_empty()
    }

    fn remember(&mut self, record: Record) {
        let (at, mut sampled) = (record.at, None);
        match &record.evidence {
            Evidence::Node(sample) => sampled = Some(sample.address.clone()),
            Evidence::Process { source, message: Message::Pools { pools } } => {
                self.trends.add_pools(at, source, pools, &self.history);
            }
            _ => {}
        }
        self.history_mut().ingest(record);
        if let Some(address) = sampled {
            self.trends.add_node(at, &address, &self.history);
        }
    }
}
