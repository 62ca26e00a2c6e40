//! The recent past, built from records. Live sources, recordings and files all end up here.
//!
//! It keeps a bounded amount, does no I/O, and judges nothing.

pub mod callers;
pub mod database_falls;
pub mod gaps;
pub mod heard;
pub mod hosts;
pub mod interval;
pub mod key_count;
pub mod memory_pressure;
pub mod node;
pub mod past;
pub mod process;
pub mod readings;
pub mod samples;
pub mod server_logs;
pub mod timeline;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use crate::base::clock::Timestamp;
use crate::base::consent::Consents;
use crate::evidence::files::ImportedFile;
use crate::evidence::keyspace::Sample;
use crate::evidence::logs::LogErrors;
use crate::evidence::process::Message;
use crate::evidence::server::{CallCounts, Deployment, DeploymentKind, NodeSample, NodeState};
use crate::evidence::server_logs::ServerLog;
use crate::evidence::verification::Verification;
use crate::evidence::{Evidence, Mark, Record, Start};
use gaps::{Gaps, Unseen};
use heard::Heard;
use interval::Names;
use node::NodeHistory;
use past::Past;
use process::ProcessHistory;
use samples::Samples;
use timeline::{EventKind, Timeline};

/// Rates are averaged over this long.
pub const WINDOW: Duration = Duration::from_secs(5);
/// An event, such as a stall, is still part of the present for this long.
pub const RECENT: Duration = Duration::from_secs(60);

/// An agent on a crowded host reads every ten seconds, and is taken for lost after fifteen.
const LONGEST_SECONDS_BETWEEN_AGENTS_READINGS: f64 = 15.0;

/// Shared among the nodes, so that a large cluster has shorter graphs and not a larger footprint.
const INTERVALS_KEPT: usize = 6000;
/// Each view describes the whole cluster, so those of a large one cannot all be kept.
const VIEWS_KEPT: usize = 16;

#[derive(Clone, Default)]
pub struct History {
    /// None for evidence from files.
    pub start: Option<Start>,
    pub began: Option<Timestamp>,
    pub now: Timestamp,
    /// No more evidence will come, so playbooks must do with what there is.
    pub is_complete: bool,
    pub kind: DeploymentKind,
    pub nodes: BTreeMap<String, NodeHistory>,
    /// By source.
    pub processes: BTreeMap<String, ProcessHistory>,
    pub hosts: hosts::Hosts,
    pub files: Vec<ImportedFile>,
    /// None if no log was given.
    pub log_errors: Option<Vec<LogErrors>>,
    pub server_logs: Vec<ServerLog>,
    /// By address.
    pub past: BTreeMap<String, Past>,
    pub samples: Samples,
    pub verifications: Vec<Verification>,
    pub sent: CallCounts,
    pub consents: Consents,
    /// By `playbook.step`.
    pub answers: BTreeMap<String, String>,
    pub timeline: Timeline,
    pub gaps: Gaps,
    /// The seconds of a long recording that were passed over. They are no gap in the watch.
    pub passed_over_seconds: f64,
    /// When a live source last gave one of its regular readings.
    last_reading: Option<Timestamp>,
    names: Names,
}

impl History {
    pub fn ingest(&mut self, Record { at, evidence }: Record) {
        self.began.get_or_insert(at);
        self.now = self.now.max(at);
        match evidence {
            Evidence::Started(start) => self.start = Some(start),
            Evidence::Deployment(deployment) => self.set_deployment(at, deployment),
            Evidence::Node(sample) => self.add_sample(at, *sample),
            Evidence::Sent(sent) => self.sent = sent,
            Evidence::Process { source, message } => self.add_message(at, source, message),
            Evidence::Host(status) => {
                if let Some(event) = self.hosts.ingest(at, status) {
                    self.timeline.add(at, EventKind::Process, event);
                }
            }
            Evidence::File(file) => self.files.push(file),
            Evidence::Log(errors) => {
                self.timeline.add_logged(&errors);
                self.log_errors.get_or_insert_default().extend(errors);
            }
            Evidence::ServerLog(log) => {
                server_logs::add_to_timeline(&log, &mut self.timeline);
                self.server_logs.push(log);
            }
            Evidence::Sampled(sample) => {
                self.note_senders(at, &sample);
                self.samples.ingest(at, sample);
            }
            Evidence::Verification(verification) => {
                let text = format!("Verified {}: {}", verification.playbook, verification.verdict);
                self.timeline.add(at, EventKind::Rediag, text);
                self.verifications.push(*verification);
            }
            Evidence::Mark(mark) => self.add_mark(at, mark),
        }
    }

    /// How far apart samples are meant to be.
    pub fn cadence(&self) -> Duration {
        Duration::from_millis(self.start.as_ref().map_or(1000, |start| start.interval_ms.max(1)))
    }

    /// Where the present begins. Evidence from files has no past: all of it counts.
    pub fn recent_since(&self) -> Option<Timestamp> {
        self.start.as_ref().map(|_| self.now - RECENT)
    }

    /// The number of the round that a sample belongs to, which is the same on every node.
    pub fn round_of(&self, at: Timestamp) -> i64 {
        let elapsed = at.seconds_since(self.began.unwrap_or(at));
        (elapsed / self.cadence().as_secs_f64() + 0.25).floor() as i64
    }

    /// Whether it is of a watch, as it happens or from its recording, and not of files. Files have
    /// no rounds, and are assessed once, when all of them are in.
    pub fn is_watched(&self) -> bool {
        self.start.is_some()
    }

    /// Nodes whose last sample succeeded and has INFO.
    pub fn answering(&self) -> impl Iterator<Item = (&String, &NodeHistory)> {
        self.nodes.iter().filter(|(_, node)| node.is_answering() && node.info.is_some())
    }

    pub fn has_silent_node_among(&self, addresses: &[String]) -> bool {
        addresses.iter().filter_map(|it| self.nodes.get(it)).any(|node| !node.is_answering())
    }

    /// For when all that has come so far was only a lead-in.
    pub fn forget_gaps(&mut self) {
        self.gaps.forget_before(self.now);
        self.last_reading = Some(self.now);
    }

    /// The records up to `moment` are left out on purpose.
    pub fn pass_over(&mut self, moment: Timestamp) {
        self.passed_over_seconds += moment.seconds_since(self.now).max(0.0);
        self.last_reading = Some(moment);
        for node in self.nodes.values_mut() {
            node.start_afresh();
        }
    }

    /// `only 3% of this long recording was read`, if that is so.
    pub fn what_was_passed_over(&self) -> Option<String> {
        let length = self.now.seconds_since(self.began?);
        let read = crate::base::text::percent(1.0 - self.passed_over_seconds / length);
        (self.passed_over_seconds > 0.0).then(|| {
            format!(
                "only {read} of this long recording was read again, around all that was found \
                 live; --from and --to read any two hours whole"
            )
        })
    }

    /// The shortest time without evidence that counts as a gap: a sample may be late, but not two.
    fn least_gap_seconds(&self) -> f64 {
        2.0 * self.cadence().as_secs_f64() + 2.0
    }

    fn note_reading(&mut self, at: Timestamp) {
        let Some(last) = self.last_reading.or(self.began).filter(|_| self.is_watched()) else {
            return;
        };
        let least = match self.nodes.values().any(|node| node.state != NodeState::Connecting) {
            true => self.least_gap_seconds(),
            false => self.least_gap_seconds().max(LONGEST_SECONDS_BETWEEN_AGENTS_READINGS),
        };
        if at.seconds_since(last) >= least {
            self.gaps.add(Unseen::Everything, last, at);
        }
        self.last_reading = Some(at.max(last));
    }

    fn note_whether_seen(&mut self, unseen: Unseen, at: Timestamp, is_seen: bool) {
        match is_seen {
            true => self.gaps.end(unseen, at, self.least_gap_seconds()),
            false => self.gaps.begin(unseen, at),
        }
    }

    fn add_message(&mut self, at: Timestamp, source: String, message: Message) {
        if message == Message::Left {
            return self.remove_process(at, source);
        }
        if matches!(message, Message::Usage(_)) {
            self.note_reading(at);
        }
        let process = self.processes.entry(source.clone()).or_default();
        let event = process.ingest(at, message);
        // One line says that a host has failed, for all of its processes.
        if let Some(event) = event.filter(|_| process.lost.is_none() || !self.hosts.has(&source)) {
            self.timeline.add(at, EventKind::Process, format!("{source} {event}"));
        }
        let is_seen = process.lost.is_none();
        self.note_whether_seen(Unseen::Process(source), at, is_seen);
    }

    fn remove_process(&mut self, at: Timestamp, source: String) {
        // A script may start a short-lived client every second.
        if self.processes.remove(&source).is_some_and(|it| it.usage.len() > 2 && it.lost.is_none())
        {
            self.timeline.add(at, EventKind::Process, format!("{source} is no longer watched"));
        }
        self.note_whether_seen(Unseen::Process(source), at, true);
    }

    fn set_deployment(&mut self, at: Timestamp, Deployment { kind, nodes }: Deployment) {
        self.kind = kind;
        let is_settled = self.nodes.values().any(|node| !node.intervals.is_empty());
        let mut former = std::mem::take(&mut self.nodes);
        for address in nodes {
            let known = former.remove(&address);
            if known.is_none() && is_settled {
                self.timeline.add(at, EventKind::Node, format!("{address} joined"));
            }
            self.nodes.insert(address, known.unwrap_or_default());
        }
        for (address, _) in former.iter().filter(|(_, node)| node.info.is_some()) {
            self.timeline.add(at, EventKind::Node, format!("{address} left"));
        }
    }

    fn add_sample(&mut self, at: Timestamp, sample: NodeSample) {
        let (address, has_view) = (sample.address.clone(), sample.cluster.is_some());
        // A live node's last sample can arrive after the news that it has left.
        if self.kind != DeploymentKind::Unknown
            && self.is_watched()
            && !self.nodes.contains_key(&address)
        {
            return;
        }
        // A paste that is added to a recording has no round trip, and may be from any time.
        if sample.round_trip_us.is_some() || sample.failure.is_some() {
            self.note_reading(at);
            self.note_whether_seen(Unseen::Node(address.clone()), at, sample.failure.is_none());
        }
        let depth = (INTERVALS_KEPT / self.nodes.len().max(1)).clamp(60, 300);
        let node = self.nodes.entry(address.clone()).or_default();
        for event in node.ingest(at, sample, depth, &mut self.names) {
            self.timeline.add(at, EventKind::Node, format!("{address} {event}"));
        }
        self.look_back(address);
        if has_view && self.nodes.len() > VIEWS_KEPT {
            let mut views: Vec<_> = self.nodes.values_mut().map(|node| &mut node.view).collect();
            views.retain(|view| view.is_some());
            views.sort_by_key(|view| view.as_ref().map(|view| std::cmp::Reverse(view.at)));
            views.into_iter().skip(VIEWS_KEPT).for_each(|view| *view = None);
        }
    }

    /// Whichever probe ran MONITOR.
    fn note_senders(&mut self, at: Timestamp, sample: &Sample) {
        for contents in &sample.nodes {
            if let Some(traffic) = contents.traffic.as_ref().filter(|it| it.method == "MONITOR")
                && let Some(node) = self.nodes.get_mut(&contents.address)
            {
                node.heard = Some(Arc::new(Heard::of(at, traffic.clients.clone(), node)));
            }
        }
    }

    fn look_back(&mut self, address: String) {
        let Some(began) = self.began.filter(|_| self.is_watched()) else { return };
        let past = self.past.entry(address.clone()).or_default();
        for event in past.follow(&self.nodes[&address], began) {
            let (at, when) = match event.span {
                Some((from, _)) => (from, ""),
                None => (began, ", at some time before the watch"),
            };
            self.timeline.add(at, EventKind::Node, format!("{address} {}{when}", event.text));
        }
    }

    fn add_mark(&mut self, at: Timestamp, mark: Mark) {
        let (kind, text) = match mark {
            Mark::Note(text) => (EventKind::Note, text),
            Mark::FixDeployed => (EventKind::FixDeployed, "Fix deployed".to_owned()),
            Mark::Notice(text) => (EventKind::Rediag, text),
            Mark::Allowed(consent) => {
                self.consents.insert(consent);
                (EventKind::Rediag, format!("Allowed: {consent}"))
            }
            Mark::Answered { question, answer } => {
                let text = format!("Answered {question}: {answer}");
                self.answers.insert(question, answer);
                (EventKind::Note, text)
            }
        };
        self.timeline.add(at, kind, text);
    }
}

/// Something that was read, and when.
#[derive(Clone, Debug)]
pub struct Timed<T> {
    pub at: Timestamp,
    pub value: T,
}
