//! A finding over time: when it began, whether it goes on, and its clearest moment.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use serde::Serialize;

use crate::analysis::history::node::NodeHistory;
use crate::analysis::history::timeline::EventKind;
use crate::analysis::history::{History, Timed, WINDOW};
use crate::analysis::playbook::outcome::{Answer, Certainty, Finding, Severity, Walk};
use crate::base::clock::Timestamp;

/// A finding outlives its evidence by this long, so that one which hovers at a limit does not flicker.
const LINGER_SECONDS: f64 = 10.0;
/// At the end of the evidence nothing can flicker any more, and a shorter absence will do.
const FINAL_LINGER_SECONDS: f64 = 3.0;
/// One that comes back within this long is the same incident.
const RESUME_SECONDS: f64 = 120.0;
const MOST_EPISODES: usize = 200;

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
    pub finding: Arc<Finding>,
    pub status: Status,
    pub first_seen: Timestamp,
    pub last_seen: Timestamp,
    /// It had been ruled out for some seconds before, so `first_seen` is about when it began.
    pub was_seen_to_begin: bool,
    /// The last few, oldest first. A fading incident is best described from before it faded.
    recent: VecDeque<Timed<Arc<Finding>>>,
    heaviest: Arc<Finding>,
}

#[derive(Clone, Default)]
pub struct Episodes {
    episodes: Vec<Episode>,
    /// The playbooks that the last update ruled out, and since when they have been.
    ruled_out: BTreeMap<String, Timestamp>,
}

impl Episodes {
    pub fn all(&self) -> &[Episode] {
        &self.episodes
    }

    pub fn update(&mut self, walks: &[Walk], history: &mut History) {
        let now = history.now;
        let linger = if history.is_complete { FINAL_LINGER_SECONDS } else { LINGER_SECONDS };
        let History { timeline, nodes, .. } = history;
        let mut announce = |at, finding: &Finding, text: String| {
            if finding.severity > Severity::Note {
                timeline.add(at, EventKind::Finding, text);
            }
        };
        for finding in walks.iter().flat_map(|walk| &walk.findings) {
            if self.see(finding, now) {
                announce(now, finding, format!("Found {}: {}", finding.playbook, finding.summary));
            }
        }
        let present = |episode: &Episode| {
            walks.iter().flat_map(|walk| &walk.findings).any(|finding| episode.is_of(finding))
        };
        for episode in self
            .episodes
            .iter_mut()
            .filter(|episode| episode.status != Status::Ended && !present(episode))
        {
            episode.look_back();
            let walk = walks.iter().find(|walk| walk.playbook == episode.finding.playbook);
            let status = match walk.filter(|walk| episode.can_be_seen(walk, nodes)) {
                _ if now.seconds_since(episode.last_seen) < linger => continue,
                Some(_) => Status::Ended,
                None => Status::OutOfSight,
            };
            if std::mem::replace(&mut episode.status, status) != status {
                let change = if status == Status::Ended {
                    "is no longer found"
                } else {
                    "can no longer be checked"
                };
                announce(
                    episode.last_seen,
                    &episode.finding,
                    format!("{} {change}", episode.finding.playbook),
                );
            }
        }
        // A suspicion that did not hold up, or a note that no longer applies, was no incident.
        let was_incident = |finding: &Finding| {
            finding.certainty > Certainty::Suspected && finding.severity > Severity::Note
        };
        self.episodes
            .retain(|episode| episode.status != Status::Ended || was_incident(&episode.finding));
        if self.episodes.len() > MOST_EPISODES {
            self.forget_briefest();
        }
        let since = |walk: &Walk| {
            (walk.playbook.clone(), self.ruled_out.get(&walk.playbook).copied().unwrap_or(now))
        };
        self.ruled_out = walks.iter().filter(|walk| walk.is_ruled_out()).map(since).collect();
    }

    /// Adds those of `whole` that were over by `now`, and dates the present ones as it does.
    pub fn recall(&mut self, whole: &Self, now: Timestamp) {
        for known in whole.episodes.iter().filter(|known| known.first_seen <= now) {
            let is_same = |own: &&mut Episode| own.first_seen >= now && own.is_of(&known.finding);
            let is_over = known.last_seen < now && known.status != Status::Ongoing;
            match self.episodes.iter_mut().find(is_same) {
                _ if is_over => self.episodes.insert(0, known.clone()),
                Some(own) => {
                    (own.first_seen, own.was_seen_to_begin) =
                        (known.first_seen, known.was_seen_to_begin);
                }
                None => {}
            }
        }
    }

    /// Returns whether it is news.
    fn see(&mut self, finding: &Finding, now: Timestamp) -> bool {
        let finding = Arc::new(finding.clone());
        let goes_on = |episode: &&mut Episode| {
            episode.is_of(&finding)
                && (episode.status != Status::Ended
                    || now.seconds_since(episode.last_seen) < RESUME_SECONDS)
        };
        let Some(episode) = self.episodes.iter_mut().rev().find(goes_on) else {
            // A playbook takes a few seconds to be sure, even of a fault that is hours old.
            let ruled_out_since = self.ruled_out.get(&finding.playbook);
            self.episodes.push(Episode {
                status: Status::Ongoing,
                first_seen: now,
                last_seen: now,
                was_seen_to_begin: ruled_out_since.is_some_and(|&since| since + WINDOW <= now),
                recent: [Timed { at: now, value: finding.clone() }].into(),
                heaviest: finding.clone(),
                finding,
            });
            return true;
        };
        let is_news =
            episode.status != Status::Ongoing || finding.weight() > episode.heaviest.weight();
        if finding.weight() >= episode.heaviest.weight() {
            episode.heaviest = finding.clone();
        }
        episode.recent.retain(|earlier| earlier.at >= now - WINDOW);
        episode.recent.push_back(Timed { at: now, value: finding.clone() });
        (episode.finding, episode.status, episode.last_seen) = (finding, Status::Ongoing, now);
        is_news
    }

    fn forget_briefest(&mut self) {
        let ended =
            self.episodes.iter().enumerate().filter(|(_, episode)| episode.status == Status::Ended);
        let briefest = ended.min_by_key(|(_, episode)| {
            (episode.finding.severity, episode.last_seen.0 - episode.first_seen.0)
        });
        if let Some((position, _)) = briefest {
            self.episodes.remove(position);
        }
    }
}

impl Episode {
    pub fn overlaps(&self, other: &Self) -> bool {
        self.first_seen <= other.last_seen + WINDOW && other.first_seen <= self.last_seen + WINDOW
    }

    pub fn is_of(&self, finding: &Finding) -> bool {
        let own = &self.finding;
        own.playbook == finding.playbook
            && (!finding.is_one_of_several || own.conclusion == finding.conclusion)
    }

    fn look_back(&mut self) {
        let before_fading = self.recent.front().map(|earlier| &earlier.value);
        let telling = before_fading.filter(|earlier| earlier.weight() >= self.heaviest.weight());
        self.finding = telling.unwrap_or(&self.heaviest).clone();
    }

    /// Whether its absence means anything: the playbook could tell, and the nodes could be asked.
    fn can_be_seen(&self, walk: &Walk, nodes: &BTreeMap<String, NodeHistory>) -> bool {
        let could_tell = walk.steps.last().is_some_and(|step| step.answer != Answer::CannotTell);
        let is_silent =
            |address: &String| nodes.get(address).is_some_and(|node| !node.is_answering());
        could_tell && !self.finding.nodes.iter().any(is_silent)
    }
}
