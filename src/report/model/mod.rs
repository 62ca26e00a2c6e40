//! What a report says. This is the JSON format, so a field may be added but never renamed or removed.

pub mod callers;
pub mod comparison;
pub mod instances;
pub mod nodes;
pub mod processes;
pub mod series;
pub mod waits;

use itertools::Itertools;
use serde::{Serialize, Serializer};

use crate::analysis::diagnosis::reach::{self, UnreadSource};
use crate::analysis::diagnosis::{Diagnosis, Ranked, Recurrence, Status, Verdict};
use crate::analysis::history::History;
use crate::analysis::history::timeline::EventKind;
use crate::analysis::playbook::need::Sight;
use crate::analysis::playbook::outcome::{Finding, FixEffect, Severity, StepResult, Walk};
use crate::analysis::signals::keyspace::inventory::Inventory;
use crate::base::clock::Timestamp;
use crate::base::consent::{Consent, Consents};
use crate::evidence::files::ImportedFile;
use crate::evidence::server::CallCounts;
use crate::evidence::verification::Verification;
use comparison::{Comparison, FindingChange};

#[derive(Serialize)]
pub struct Report {
    pub about: About,
    pub findings: Vec<ReportedFinding>,
    /// Before and after a fix, on the real application.
    pub comparison: Option<Comparison>,
    pub timeline: Vec<Event>,
    /// The servers, processes and files that the user named, and that could not be read.
    pub unread: Vec<UnreadSource>,
    /// How far the evidence reaches, such as `servers only`.
    pub limits_of_sight: Vec<String>,
    /// Why there was nothing at all to diagnose.
    #[serde(skip)]
    pub nothing_read: Option<String>,
    pub ruled_out: Vec<Verdict>,
    pub not_checked: Vec<Verdict>,
    /// What the console would have asked the user.
    pub questions: Vec<Question>,
    /// What the console would have asked leave to do.
    pub consents: Vec<WantedConsent>,
    /// What the user did allow.
    pub allowed: Consents,
    pub nodes: Vec<nodes::ReportedNode>,
    pub keys: Inventory,
    #[serde(skip)]
    pub why_no_hot_keys: String,
    pub callers: Vec<callers::ReportedCaller>,
    pub processes: Vec<processes::ReportedProcess>,
    /// Those that were named with `--on`.
    pub hosts: Vec<instances::ReportedHost>,
    pub instances: Vec<instances::ReportedInstance>,
    pub waits: Option<waits::Waits>,
    pub series: series::OverTime,
    pub files: Vec<ImportedFile>,
    pub verifications: Vec<Verification>,
    pub commands_sent: CallCounts,
}

/// A time, which JSON has as `2026-12-25T03:12:40Z`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Utc(pub Timestamp);

#[derive(Serialize)]
pub struct About {
    pub rediag: &'static str,
    /// None if nothing was watched, and all the evidence is from files.
    pub target: Option<String>,
    pub from: Utc,
    pub to: Utc,
    pub is_redacted: bool,
}

#[derive(Serialize)]
pub struct ReportedFinding {
    #[serde(flatten)]
    pub finding: Finding,
    /// None, with no pids, for a finding about no process.
    pub application: Option<String>,
    pub pids: Vec<u32>,
    /// The same processes by their `source`, since those of several hosts can have one pid.
    pub sources: Vec<String>,
    /// How it is now, if it goes on but is milder than at the worst moment, which the rest describes.
    pub eased: Option<Eased>,
    pub status: Status,
    pub first_seen: Utc,
    pub last_seen: Utc,
    pub was_seen_to_begin: bool,
    /// Each separate time that it happened.
    pub occurrences: Vec<Occurrence>,
    /// None if it happened once.
    pub recurrence: Option<Recurrence>,
    /// The occurrences are stalls that rediag timed.
    #[serde(skip)]
    pub is_in_stalls: bool,
    /// The playbook of the finding that this one is a symptom of.
    pub symptom_of: Option<String>,
}

#[derive(Serialize)]
pub struct Occurrence {
    pub from: Utc,
    pub to: Utc,
    /// The times have whole seconds only.
    pub seconds: f64,
}

#[derive(Serialize)]
pub struct Eased {
    pub last_at_its_worst: Utc,
    pub severity: Severity,
    pub summary: String,
}

#[derive(Serialize)]
pub struct Event {
    pub at: Utc,
    pub kind: EventKind,
    pub text: String,
}

#[derive(Serialize)]
pub struct Question {
    /// `playbook.step`, as `--answer` takes it.
    pub id: String,
    pub question: String,
    pub choices: Vec<String>,
}

#[derive(Serialize)]
pub struct WantedConsent {
    pub allow: Consent,
    pub cost: &'static str,
    pub playbooks: Vec<String>,
}

impl Report {
    pub fn of(diagnosis: &Diagnosis) -> Self {
        let history = &diagnosis.history;
        let about = About {
            rediag: env!("CARGO_PKG_VERSION"),
            target: history.start.as_ref().map(|start| start.target.clone()),
            from: Utc(diagnosis.covers_from.or(history.began).unwrap_or(history.now)),
            to: Utc(history.now),
            is_redacted: false,
        };
        Self {
            findings: diagnosis
                .findings()
                .into_iter()
                .map(|it| ReportedFinding::of(&it, history))
                .collect(),
            unread: reach::unread_sources(history),
            limits_of_sight: reach::limits_of_sight(history),
            nothing_read: diagnosis.why_nothing_was_read(),
            comparison: Comparison::around_the_fix(diagnosis),
            timeline: timeline(diagnosis, &about),
            ruled_out: diagnosis.ruled_out(),
            not_checked: diagnosis.not_checked(),
            questions: questions(diagnosis),
            consents: consents(diagnosis),
            allowed: history.consents.clone(),
            nodes: nodes::of(diagnosis),
            keys: Inventory::of(history),
            why_no_hot_keys: super::keys::why_no_hot_keys(history),
            callers: callers::of(history),
            processes: processes::of(diagnosis),
            hosts: instances::hosts(diagnosis),
            instances: instances::of(diagnosis),
            waits: waits::Waits::of(diagnosis),
            series: series::OverTime::of(diagnosis),
            files: history.files.clone(),
            verifications: history.verifications.clone(),
            commands_sent: history.sent.clone(),
            about,
        }
    }

    /// The incident and its pictures are the first recording's; how things stand is the second's.
    pub fn of_two(before: &Diagnosis, after: &Diagnosis) -> Self {
        let comparison = Comparison::of_two(before, after);
        let (mut earlier, mut report) = (Self::of(before), Self::of(after));
        earlier.findings.retain_mut(|reported| {
            let fate = comparison.change_of(&reported.finding);
            if reported.status != Status::Ended {
                let is_gone = fate == Some(FindingChange::Gone);
                reported.status = if is_gone { Status::Ended } else { Status::OutOfSight };
            }
            fate.is_some_and(|fate| fate != FindingChange::StillThere)
        });
        report.findings.extend(earlier.findings);
        report.findings.sort_by_key(|reported| !reported.is_alarming());
        let was_found = |id: &str| report.findings.iter().any(|it| it.finding.playbook == id);
        report.ruled_out.retain(|verdict| !was_found(&verdict.playbook));
        report.timeline.splice(..0, earlier.timeline);
        report.timeline.sort_by_key(|event| event.at);
        report.verifications.splice(..0, earlier.verifications);
        for (command, calls) in earlier.commands_sent {
            *report.commands_sent.entry(command).or_default() += calls;
        }
        report.about.from = report.about.from.min(earlier.about.from);
        report.about.to = report.about.to.max(earlier.about.to);
        let waits = earlier.waits.or(report.waits);
        report.nothing_read = earlier.nothing_read.or(report.nothing_read);
        Self { comparison: Some(comparison), series: earlier.series, waits, ..report }
    }

    /// For evidence that was not read just now. A command is worked out for the servers as they
    /// were, so none is given where the recording itself shows a later time.
    pub fn date_the_commands(&mut self, has_later_evidence: bool) {
        let read_at = self.about.to;
        let fixes = self.findings.iter_mut().flat_map(|reported| &mut reported.finding.fixes);
        for fix in fixes.filter(|fix| fix.effect != FixEffect::Harmless) {
            if has_later_evidence {
                fix.replace_command(
                    "The recording goes on after this span, so no command is given.",
                );
            } else {
                fix.add_text(&format!(
                    "The command fits the servers as they were at {read_at}. If they may have \
                     changed since, run `rediag check` first, and use its command."
                ));
            }
        }
    }

    /// The finding that the report is about, if any is above a note.
    pub fn leading(&self) -> Option<&ReportedFinding> {
        self.findings.iter().find(|reported| reported.is_alarming())
    }

    pub fn has_warnings(&self) -> bool {
        self.findings.iter().any(ReportedFinding::is_alarming)
    }
}

impl ReportedFinding {
    pub fn is_alarming(&self) -> bool {
        self.finding.is_alarming()
    }

    pub fn of(ranked: &Ranked, history: &History) -> Self {
        let Ranked { episode, cause, processes } = ranked;
        let eased = episode.eased().map(|(at, latest)| Eased {
            last_at_its_worst: Utc(at),
            severity: latest.severity,
            summary: latest.summary.clone(),
        });
        let logged = episode.finding.moments.iter().flat_map(|it| [it.from_ms, it.to_ms]);
        let (first_seen, last_seen) = (logged.map(Timestamp).minmax().into_option())
            .unwrap_or((episode.first_seen, episode.last_seen));
        let occurrences = episode.occurrences.all().iter().map(|it| Occurrence {
            from: Utc(it.from),
            to: Utc(it.to),
            seconds: it.to.seconds_since(it.from),
        });
        Self {
            occurrences: occurrences.collect(),
            recurrence: episode.occurrences.recurrence(),
            is_in_stalls: episode.occurrences.are_stalls,
            finding: Finding {
                summary: ranked.summary(history),
                ..Finding::clone(&episode.finding)
            },
            application: ranked.application().map(str::to_owned),
            pids: processes.iter().filter_map(|process| process.pid).sorted().collect(),
            sources: processes.iter().map(|it| it.source.clone()).sorted().collect(),
            eased,
            status: episode.status,
            first_seen: Utc(first_seen),
            last_seen: Utc(last_seen),
            was_seen_to_begin: episode.was_seen_to_begin,
            symptom_of: cause.map(|cause| cause.finding.playbook.clone()),
        }
    }
}

impl About {
    /// The time of day, with the date too if the report spans more than one, or it is on another.
    pub fn short(&self, Utc(at): Utc) -> String {
        if [self.from, Utc(at), self.to].map(Utc::date).iter().all_equal() {
            at.time_of_day()
        } else {
            Utc(at).to_string()
        }
    }
}

impl Utc {
    fn date(self) -> String {
        self.0.rfc3339().split('T').take(1).collect()
    }
}

impl std::fmt::Display for Utc {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "{} {}", self.date(), self.0.time_of_day())
    }
}

impl Serialize for Utc {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.0.rfc3339())
    }
}

fn timeline(diagnosis: &Diagnosis, about: &About) -> Vec<Event> {
    let timeline = &diagnosis.history.timeline;
    let own = |at, text: &str| Event { at, kind: EventKind::Rediag, text: text.to_owned() };
    let events = timeline.events.iter();
    let events = events.map(|it| Event { at: Utc(it.at), kind: it.kind, text: it.text.clone() });
    let left_out = format!("{} events from the middle are left out", timeline.left_out);
    let is_watched = about.target.is_some();
    let gap = diagnosis.history.gaps.of_everything();
    let gap = gap.map(|gap| own(Utc(gap.from), &format!("Nothing was read {gap}")));
    (is_watched.then(|| own(about.from, "The evidence begins")).into_iter())
        .merge_by(events.merge_by(gap, |event, gap| event.at <= gap.at), |start, event| {
            start.at <= event.at
        })
        .chain((timeline.left_out > 0).then(|| own(about.to, &left_out)))
        .chain(is_watched.then(|| own(about.to, "The evidence ends")))
        .collect()
}

fn steps(diagnosis: &Diagnosis) -> impl Iterator<Item = (&Walk, &StepResult)> {
    diagnosis.walks.iter().flat_map(|walk| walk.steps.iter().map(move |step| (walk, step)))
}

fn questions(diagnosis: &Diagnosis) -> Vec<Question> {
    let open = steps(diagnosis).filter(|(_, step)| step.is_waiting_for_the_user());
    open.map(|(walk, step)| Question {
        id: format!("{}.{}", walk.playbook, step.id),
        question: step.question.clone(),
        choices: step.choices.clone(),
    })
    .unique_by(|question| question.id.clone())
    .collect()
}

fn consents(diagnosis: &Diagnosis) -> Vec<WantedConsent> {
    let history = &diagnosis.history;
    let mut wanted = Vec::new();
    for (walk, step) in steps(diagnosis).filter(|_| history.is_watched()) {
        let missing = step.missing.map(|need| need.missing_consents(Sight::of(history)));
        wanted.extend(missing.into_iter().flatten().map(|it| (it, walk.playbook.clone())));
    }
    let grouped = wanted.into_iter().unique().into_group_map().into_iter().sorted();
    grouped
        .map(|(allow, playbooks)| WantedConsent { allow, cost: allow.cost(), playbooks })
        .collect()
}
