//! Before and after a fix, on the real application: is the finding gone, and what changed?

use std::time::Duration;

use itertools::Itertools;
use serde::Serialize;

use super::Utc;
use super::series::busiest;
use crate::analysis::diagnosis::{Diagnosis, Episode, Slice, Status};
use crate::analysis::history::WINDOW;
use crate::analysis::history::timeline::EventKind;
use crate::analysis::playbook::outcome::{Finding, FindingKey, Walk};
use crate::base::clock::Timestamp;
use crate::base::text::{command_name, duration, number};

pub const TRAFFIC: &str = "The application's calls a second";

/// Each side is at most this long, and as near to its end as it can be.
const LONGEST_SIDE: Duration = Duration::from_secs(300);
const SHORTEST_FAIR_SECONDS: f64 = 30.0;
/// Traffic that is below this share of what it was has fallen.
const FALLEN: f64 = 0.7;
const MOST_COMMANDS: usize = 6;
/// What clients, replicas and monitors send whether or not there is work to do.
const HOUSEKEEPING: [&str; 19] = [
    "acl", "asking", "auth", "client", "cluster", "command", "config", "echo", "hello", "info",
    "latency", "ping", "psync", "quit", "readonly", "replconf", "role", "select", "slowlog",
];

#[derive(Serialize)]
pub struct Comparison {
    pub verdict: Verdict,
    pub findings: Vec<ComparedFinding>,
    /// The spans that were measured; none where there were no rates.
    pub before: Option<(Utc, Utc)>,
    pub after: Option<(Utc, Utc)>,
    pub measures: Vec<Measure>,
    pub traffic_fell: bool,
    /// Why the comparison may mislead.
    pub warnings: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Fixed,
    NotFixed,
    /// What was found is gone, and something else has come.
    Replaced,
    Unproved,
    NothingToFix,
}

#[derive(Serialize)]
pub struct ComparedFinding {
    pub playbook: String,
    pub conclusion: String,
    pub summary: String,
    pub after: FindingChange,
    #[serde(skip)]
    key: FindingKey,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "title_case")]
pub enum FindingChange {
    Gone,
    #[strum(to_string = "Still there")]
    StillThere,
    #[strum(to_string = "Cannot tell")]
    CannotTell,
    New,
}

#[derive(Clone, Serialize)]
pub struct Measure {
    pub name: String,
    pub before: Option<f64>,
    pub after: Option<f64>,
}

impl Comparison {
    /// Around the last "fix deployed" mark, if there is one.
    pub fn around_the_fix(diagnosis: &Diagnosis) -> Option<Self> {
        let events = &diagnosis.history.timeline.events;
        let fix = events.iter().rfind(|event| event.kind == EventKind::FixDeployed)?.at;
        let earlier = alarms(diagnosis).filter(|episode| episode.first_seen <= fix).collect_vec();
        let before = while_it_lasted(diagnosis, earlier.first().copied(), fix);
        let mut comparison = Self::of(&earlier, before, diagnosis, fix);
        let end = earlier.iter().map(|episode| episode.last_seen).max();
        if let Some(end) = end.filter(|&end| end + LONGEST_SIDE < fix) {
            let lead = duration(fix.seconds_since(end));
            let warning = format!(
                "It was last seen {lead} before the fix, so something else may have ended it."
            );
            comparison.warnings.push(warning);
        }
        Some(comparison)
    }

    pub fn of_two(before: &Diagnosis, after: &Diagnosis) -> Self {
        let earlier = alarms(before).collect_vec();
        let measured = while_it_lasted(before, earlier.first().copied(), before.history.now);
        let mut comparison = Self::of(&earlier, measured, after, Timestamp::default());
        if after.history.now < before.history.now {
            let warning = "The second recording is the older one; the order is BEFORE AFTER.";
            comparison.warnings.push(warning.to_owned());
        }
        if !before.history.nodes.keys().any(|node| after.history.nodes.contains_key(node)) {
            comparison.warnings.push("The two recordings have no node in common.".to_owned());
        }
        comparison
    }

    pub fn change_of(&self, finding: &Finding) -> Option<FindingChange> {
        let is_it = |it: &&ComparedFinding| it.key.is_same_fault(&finding.key);
        self.findings.iter().find(is_it).map(|compared| compared.after)
    }

    /// The verdict in a sentence.
    pub fn sentence(&self) -> String {
        let gone = self.playbooks_that_are(FindingChange::Gone);
        let unchecked = self.playbooks_that_are(FindingChange::CannotTell);
        match self.verdict {
            Verdict::Fixed => format!("After the fix {gone} is gone, and traffic held up."),
            Verdict::NotFixed => {
                format!(
                    "Still there after the fix: {}.",
                    self.playbooks_that_are(FindingChange::StillThere)
                )
            }
            Verdict::Replaced => {
                format!("New since the fix: {}.", self.playbooks_that_are(FindingChange::New))
            }
            Verdict::NothingToFix => "Nothing was found before the fix, or after it.".to_owned(),
            Verdict::Unproved if gone.is_empty() || !unchecked.is_empty() => {
                format!("Not proved: {unchecked} could not be checked after the fix.")
            }
            Verdict::Unproved if self.traffic_fell => {
                format!("Not proved: {gone} is gone, but the traffic fell too.")
            }
            Verdict::Unproved => format!("Not proved: {gone} is gone, but no traffic was seen."),
        }
    }

    fn playbooks_that_are(&self, change: FindingChange) -> String {
        let found = self.findings.iter().filter(|it| it.after == change);
        found.map(|it| it.playbook.as_str()).unique().join(", ")
    }

    fn of(earlier: &[&Episode], before: Option<Slice>, later: &Diagnosis, fix: Timestamp) -> Self {
        let findings = compare(earlier, later, fix);
        let now = later.history.now;
        let over = alarms(later).filter(|it| it.status == Status::Ended).map(|it| it.last_seen);
        let after = later.trends.between(over.fold(fix.max(now - LONGEST_SIDE), Ord::max), now);
        let (traffic_before, traffic_after) =
            (before.as_ref().and_then(traffic), after.as_ref().and_then(traffic));
        let traffic_fell =
            before.as_ref().zip(after.as_ref()).is_some_and(|(a, b)| has_fallen(a, b));
        let is_idle = traffic_after.is_none_or(|calls| calls < 0.5);
        let verdict = verdict(&findings, traffic_fell || is_idle);
        let mut warnings = Vec::new();
        if let Some((was, is)) = traffic_before.zip(traffic_after).filter(|_| traffic_fell) {
            warnings.push(format!(
                "The traffic fell from {} to {} calls a second. With less work to do a fault can \
                 vanish by itself, so this proves nothing; compare again at the same load.",
                number(was),
                number(is)
            ));
        } else if is_idle {
            warnings
                .push("No traffic was seen after the fix, so nothing has tested it.".to_owned());
        }
        let seconds = after.as_ref().map(|after| after.end.seconds_since(after.start));
        if let Some(seconds) = seconds.filter(|&seconds| seconds < SHORTEST_FAIR_SECONDS) {
            let length = duration(seconds.round().max(1.0));
            warnings
                .push(format!("Only {length} were measured after the fix: too short to be sure."));
        }
        let span = |side: &Option<Slice>| side.as_ref().map(|it| (Utc(it.start), Utc(it.end)));
        let measures = measures(before.as_ref(), after.as_ref());
        let (before, after) = (span(&before), span(&after));
        Self { verdict, findings, before, after, measures, traffic_fell, warnings }
    }
}

fn verdict(findings: &[ComparedFinding], lacks_traffic: bool) -> Verdict {
    let changes = findings.iter().map(|compared| compared.after).collect_vec();
    if changes.contains(&FindingChange::StillThere) {
        Verdict::NotFixed
    } else if changes.contains(&FindingChange::New) {
        Verdict::Replaced
    } else if changes.is_empty() {
        Verdict::NothingToFix
    } else if changes.contains(&FindingChange::CannotTell) || lacks_traffic {
        Verdict::Unproved
    } else {
        Verdict::Fixed
    }
}

fn alarms(diagnosis: &Diagnosis) -> impl Iterator<Item = &Episode> {
    let episodes = diagnosis.findings().into_iter().map(|ranked| ranked.episode);
    episodes.filter(|episode| episode.finding.is_alarming())
}

/// A fix is often marked after it has begun to work, so "before" is the time of the incident.
fn while_it_lasted(of: &Diagnosis, incident: Option<&Episode>, fix: Timestamp) -> Option<Slice> {
    let (start, end) = incident.map_or((Timestamp::default(), fix), |it| {
        let fading = if it.status == Status::Ongoing { Duration::ZERO } else { WINDOW };
        (
            it.first_seen - of.history.cadence() / 2,
            (it.last_seen - fading).max(it.first_seen).min(fix),
        )
    });
    of.trends.between(start.max(end - LONGEST_SIDE), end)
}

fn compare(earlier: &[&Episode], later: &Diagnosis, fix: Timestamp) -> Vec<ComparedFinding> {
    let is_new = |it: &&Episode| {
        it.status == Status::Ongoing
            && !earlier.iter().any(|old| old.finding.key.is_same_fault(&it.finding.key))
    };
    let old = earlier.iter().map(|it| (&it.finding, change_in(&it.finding, later, fix)));
    let new = alarms(later).filter(is_new).map(|it| (&it.finding, FindingChange::New));
    old.chain(new)
        .unique_by(|(finding, _)| (&finding.playbook, &finding.conclusion))
        .map(|(finding, after)| ComparedFinding {
            playbook: finding.playbook.clone(),
            conclusion: finding.conclusion.clone(),
            summary: finding.summary.clone(),
            after,
            key: finding.key.clone(),
        })
        .collect()
}

fn began_after(episode: &Episode, fix: Timestamp) -> bool {
    match episode.occurrences.all() {
        [_, .., last] => last.from > fix,
        _ => episode.first_seen > fix && episode.was_seen_to_begin,
    }
}

fn change_in(finding: &Finding, later: &Diagnosis, fix: Timestamp) -> FindingChange {
    let mut same = alarms(later).filter(|it| it.finding.key.is_same_fault(&finding.key));
    if same.any(|it| it.status == Status::Ongoing || began_after(it, fix)) {
        return FindingChange::StillThere;
    }
    // The processes from before the fix have usually ended, and cannot be asked.
    let has_ended = |walk: &&Walk| {
        let process = walk.process.as_ref().and_then(|it| later.history.processes.get(it));
        process.is_some_and(|process| process.lost.is_some())
    };
    let walks = later.walks_of(&finding.playbook).filter(|walk| !has_ended(walk)).collect_vec();
    let could_tell = !walks.is_empty() && walks.into_iter().all(Walk::could_tell);
    match could_tell && !later.history.has_silent_node_among(&finding.nodes) {
        true => FindingChange::Gone,
        false => FindingChange::CannotTell,
    }
}

/// Calls a second that do the application's work.
fn traffic(slice: &Slice) -> Option<f64> {
    slice.calls(|name| !HOUSEKEEPING.contains(&name.split('|').next().unwrap_or(name)))
}

/// A fix that batches reads makes fewer calls for the same keys, which is no fall in traffic.
fn has_fallen(before: &Slice, after: &Slice) -> bool {
    let work = |slice: &Slice| Some(traffic(slice)?.max(slice.keys_read()?));
    work(before).zip(work(after)).is_some_and(|(was, is)| was >= 1.0 && is < was * FALLEN)
}

fn measures(before: Option<&Slice>, after: Option<&Slice>) -> Vec<Measure> {
    let measure = |name: &str, value: &dyn Fn(&Slice) -> Option<f64>| Measure {
        name: name.to_owned(),
        before: before.and_then(value),
        after: after.and_then(value),
    };
    let of_command = |name: &str| {
        measure(&format!("{} a second", command_name(name)), &|it| it.calls(|own| own == name))
    };
    let commands = busiest(before.into_iter().chain(after), MOST_COMMANDS);
    let general = [
        measure("Threads waiting for a connection", &Slice::waiters),
        measure("Pooled connections in use", &Slice::connections_in_use),
        measure(TRAFFIC, &traffic),
        measure("Keys read a second", &Slice::keys_read),
        measure("Error replies a second", &Slice::errors),
        measure("Percent of server time in commands", &|it| Some(it.busy_share()? * 100.0)),
    ];
    let is_telling = |it: &Measure| [it.before, it.after].iter().flatten().any(|&it| it >= 0.005);
    commands.into_iter().map(of_command).chain(general).filter(is_telling).collect()
}
