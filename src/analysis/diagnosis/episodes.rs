//! Following the findings from one assessment to the next.

use std::collections::HashMap;

use super::episode::{Episode, Status};
use crate::analysis::history::timeline::EventKind;
use crate::analysis::history::{History, WINDOW};
use crate::analysis::playbook::outcome::{Certainty, Finding, FindingKey, Walk};
use crate::base::clock::Timestamp;

/// A finding outlives its evidence by this long, so that one which hovers at a limit does not flicker.
const LINGER_SECONDS: f64 = 10.0;
/// At the end of the evidence nothing can flicker any more, and a shorter absence will do.
const FINAL_LINGER_SECONDS: f64 = 3.0;
/// One that comes back within this long is the same incident, even if it looks different.
const RESUME_SECONDS: f64 = 120.0;
const MOST_ENDED: usize = 200;

/// A playbook's id, and the source of the process that it judged.
type WalkKey = (String, Option<String>);

#[derive(Clone, Default)]
pub struct Episodes {
    episodes: Vec<Episode>,
    /// The walks that last could tell and raised no alarm, and since when that has been so.
    calm_since: HashMap<WalkKey, Timestamp>,
}

impl Episodes {
    pub fn all(&self) -> &[Episode] {
        &self.episodes
    }

    pub fn update(&mut self, walks: &[Walk], history: &mut History) {
        self.take_in(walks, history);
        let walks: HashMap<WalkKey, &Walk> = walks.iter().map(|it| (key_of_walk(it), it)).collect();
        let ended = self.end_the_missing(&walks, history);
        self.forget_what_was_no_incident(&ended);
        self.calm_since = (walks.into_iter())
            .filter(|(_, walk)| {
                walk.could_tell() && !walk.findings.iter().any(Finding::is_alarming)
            })
            .map(|(key, _)| {
                let since = self.calm_since.get(&key).copied().unwrap_or(history.now);
                (key, since)
            })
            .collect();
    }

    /// Adds those of `whole` that were over by `now`, and dates the present ones as it does.
    pub fn recall(&mut self, whole: &Self, now: Timestamp) {
        for known in whole.episodes.iter().filter(|known| known.first_seen <= now) {
            let occurrences = known.occurrences.until(now);
            let last = occurrences.all().last().map_or(now, |last| last.to);
            let is_same = |own: &&mut Episode| own.last_seen >= now && own.is_of(&known.finding);
            let was_over = known.last_seen < now && known.status != Status::Ongoing;
            if let Some(own) = self.episodes.iter_mut().find(is_same).filter(|_| !was_over) {
                own.first_seen = known.first_seen;
                own.was_seen_to_begin = known.was_seen_to_begin;
                own.occurrences = occurrences;
            } else if was_over {
                self.episodes.insert(0, known.clone());
            } else if last < now {
                // This is between two of its occurrences.
                let mut past = known.clone();
                (past.status, past.last_seen, past.occurrences) =
                    (Status::Ended, last, occurrences);
                self.episodes.insert(0, past);
            }
        }
    }

    fn take_in(&mut self, walks: &[Walk], history: &mut History) {
        let now = history.now;
        let mut known = HashMap::<_, Vec<usize>>::new();
        for (position, episode) in self.episodes.iter().enumerate() {
            known.entry(walk_behind(&episode.finding.key)).or_default().push(position);
        }
        let mut outgrown = Vec::new();
        for finding in walks.iter().flat_map(|walk| &walk.findings) {
            let mut of_same_walk =
                known.get(&walk_behind(&finding.key)).into_iter().flatten().copied().rev();
            let resumed =
                of_same_walk.clone().find(|&it| is_resumed(&self.episodes[it], finding, now));
            let position = resumed.unwrap_or(self.episodes.len());
            let is_news = match resumed {
                Some(position) => self.episodes[position].see(finding, history),
                None => {
                    // A playbook takes a few seconds to be sure, even of a fault that is hours old.
                    let calm_since = self.calm_since.get(&walk_behind(&finding.key));
                    let was_seen_to_begin = calm_since.is_some_and(|&since| since + WINDOW <= now);
                    self.episodes.push(Episode::begin(finding, history, was_seen_to_begin));
                    true
                }
            };
            if let Some(note) = of_same_walk.find(|&it| is_outgrown(&self.episodes[it], finding)) {
                let earlier = self.episodes[note].clone();
                self.episodes[position].grow_from(&earlier, history);
                outgrown.push(note);
            }
            if is_news && self.episodes[position].is_an_incident() {
                let text = format!("Found {}: {}", finding.playbook, finding.summary);
                history.timeline.add(now, EventKind::Finding, text);
            }
        }
        outgrown.sort();
        outgrown.dedup();
        for position in outgrown.into_iter().rev() {
            self.episodes.remove(position);
        }
    }

    /// Returns the positions of those that have just ended.
    fn end_the_missing(
        &mut self,
        walks: &HashMap<WalkKey, &Walk>,
        history: &mut History,
    ) -> Vec<usize> {
        let linger = if history.is_complete { FINAL_LINGER_SECONDS } else { LINGER_SECONDS };
        let mut ended = Vec::new();
        for (position, episode) in self.episodes.iter_mut().enumerate() {
            let walk = walks.get(&walk_behind(&episode.finding.key));
            let found = walk.map_or(&[][..], |walk| &walk.findings);
            if found.iter().any(|finding| episode.is_of(finding)) && episode.status != Status::Ended
            {
                continue;
            }
            episode.miss(history);
            let has_made_way = !episode.finding.is_alarming()
                && (walk.is_none() || found.iter().any(|it| it.key == episode.finding.key));
            let is_lingering = history.now.seconds_since(episode.last_seen) < linger;
            if episode.status == Status::Ended || is_lingering && !has_made_way {
                continue;
            }
            let could_see = walk.is_some_and(|walk| walk.could_tell())
                && !history.has_silent_node_among(&episode.finding.nodes);
            let (status, change) = match could_see || has_made_way {
                true => (Status::Ended, "is no longer found"),
                false => (Status::OutOfSight, "can no longer be checked"),
            };
            if std::mem::replace(&mut episode.status, status) != status
                && episode.finding.is_alarming()
            {
                let text = format!("{} {change}", name_of(&episode.finding));
                history.timeline.add(episode.last_seen, EventKind::Finding, text);
            }
            ended.extend((status == Status::Ended).then_some(position));
        }
        ended
    }

    /// A note that no longer applies, or a suspicion that did not hold up, was no incident.
    fn forget_what_was_no_incident(&mut self, just_ended: &[usize]) {
        for &position in just_ended.iter().rev() {
            let episode = &self.episodes[position];
            if !episode.is_an_incident()
                || episode.was_a_passing_suspicion()
                || self.episodes.iter().any(|other| supersedes(other, episode))
            {
                self.episodes.remove(position);
            }
        }
        while self.episodes.iter().filter(|it| it.status == Status::Ended).count() > MOST_ENDED {
            let ended =
                self.episodes.iter().enumerate().filter(|(_, it)| it.status == Status::Ended);
            let least = ended.min_by_key(|(_, it)| (it.finding.severity, it.seconds() as u64));
            let Some((position, _)) = least else { return };
            self.episodes.remove(position);
        }
    }
}

/// However long ago it ended, the same fault in the same place is the same story.
fn is_resumed(episode: &Episode, finding: &Finding, now: Timestamp) -> bool {
    let is_recent =
        episode.status != Status::Ended || now.seconds_since(episode.last_seen) < RESUME_SECONDS;
    let is_alike = episode.finding.conclusion == finding.conclusion
        && is_in_same_place(&episode.finding, finding);
    episode.is_of(finding) && (is_recent || is_alike)
}

/// Stalls that were only a note are the first occurrences of the warning that they add up to.
fn is_outgrown(note: &Episode, alarm: &Finding) -> bool {
    !note.finding.is_alarming()
        && note.occurrences.are_stalls
        && alarm.is_alarming()
        && alarm.occurs_in_stalls
        && is_in_same_place(&note.finding, alarm)
}

fn is_in_same_place(one: &Finding, other: &Finding) -> bool {
    one.nodes == other.nodes || one.nodes.iter().any(|node| other.nodes.contains(node))
}

/// Better evidence of a process has shown what a suspicion about it really was.
fn supersedes(firmer: &Episode, suspicion: &Episode) -> bool {
    suspicion.finding.certainty == Certainty::Suspected
        && suspicion.finding.key.process.is_some()
        && firmer.finding.key.process == suspicion.finding.key.process
        && firmer.finding.certainty > Certainty::Suspected
        && firmer.finding.is_alarming()
        && firmer.overlaps(suspicion)
}

fn key_of_walk(walk: &Walk) -> WalkKey {
    (walk.playbook.clone(), walk.process.clone())
}

fn walk_behind(key: &FindingKey) -> WalkKey {
    (key.playbook.clone(), key.process.clone())
}

fn name_of(finding: &Finding) -> String {
    match &finding.key.process {
        Some(source) => format!("{} in {source}", finding.playbook),
        None => finding.playbook.clone(),
    }
}
