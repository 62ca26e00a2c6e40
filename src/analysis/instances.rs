//! The instances of each application side by side, and which of them is the odd one.

use std::cmp::Reverse;
use std::collections::HashMap;

use itertools::Itertools;

use crate::analysis::diagnosis::{Diagnosis, Status};
use crate::analysis::history::process::ProcessHistory;
use crate::analysis::median::median;
use crate::analysis::playbook::outcome::{Certainty, Severity};
use crate::analysis::signals::outliers::{Standing, standings};
use crate::analysis::signals::pools::Application;
use crate::analysis::signals::processes::application_name;
use crate::analysis::signals::sockets::Sockets;
use crate::base::text;

/// Of two that differ, neither can be called the odd one.
const LEAST_TO_COMPARE: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Measure {
    Cpu,
    Memory,
    Threads,
    Connections,
    /// Packets to the servers, each second.
    Sent,
    RoundTrip,
    /// Threads that wait for a connection or a lock.
    Waiting,
}

pub struct Instance<'a> {
    pub source: &'a str,
    pub application: &'a str,
    pub process: &'a ProcessHistory,
    /// The alarms about this process, the gravest first.
    pub faults: Vec<Fault<'a>>,
    /// It has a fault that most of its peers lack.
    pub has_rare_fault: bool,
    figures: [Figure; Measure::ALL.len()],
}

#[derive(Clone, Copy)]
pub struct Fault<'a> {
    pub playbook: &'a str,
    pub weight: (Severity, Certainty),
    pub is_over: bool,
}

#[derive(Clone, Copy, Default)]
pub struct Figure {
    pub value: Option<f64>,
    /// The median of its peers, if it is far from that.
    pub unlike: Option<f64>,
}

/// The sickest first, then the odd, and the rest by application.
pub fn of(diagnosis: &Diagnosis) -> Vec<Instance<'_>> {
    let signals = &diagnosis.signals;
    let sockets: HashMap<_, _> = signals.sockets.iter().map(|it| (&it.source, it)).collect();
    let pools: HashMap<_, _> =
        signals.pools.applications.iter().map(|it| (&it.source, it)).collect();
    let mut faults = faults_by_source(diagnosis);
    let mut all = Vec::new();
    for (source, process) in &diagnosis.history.processes {
        let (sockets, pools) = (sockets.get(source).copied(), pools.get(source).copied());
        let value = |measure: Measure| measure.of(process, sockets, pools);
        all.push(Instance {
            source,
            application: application_name(source, process),
            process,
            faults: faults.remove(source.as_str()).unwrap_or_default(),
            has_rare_fault: false,
            figures: Measure::ALL.map(|measure| Figure { value: value(measure), unlike: None }),
        });
    }
    all.sort_by_key(|instance| instance.application);
    for peers in all.chunk_by_mut(|one, next| one.application == next.application) {
        mark_rare_faults(peers);
        Measure::ALL.into_iter().for_each(|measure| mark_odd_figures(peers, measure));
    }
    all.sort_by_key(|it| {
        let gravest = it.present_faults().next().map(|fault| fault.weight);
        Reverse((gravest, it.is_odd(), it.waiting(), it.process.lost.is_some()))
    });
    all
}

impl<'a> Instance<'a> {
    pub fn get(&self, measure: Measure) -> Figure {
        self.figures[measure as usize]
    }

    pub fn is_odd(&self) -> bool {
        self.has_rare_fault || self.figures.iter().any(|figure| figure.unlike.is_some())
    }

    pub fn waiting(&self) -> u64 {
        self.get(Measure::Waiting).value.unwrap_or(0.0) as u64
    }

    pub fn present_faults(&self) -> impl Iterator<Item = &Fault<'a>> {
        self.faults.iter().filter(|fault| !fault.is_over)
    }

    /// Such as `pool-leak` and `CPU 98%, where its peers have 4%`.
    pub fn differences(&self) -> Vec<String> {
        let mut differences = self.faults.iter().map(Fault::words).collect_vec();
        for measure in Measure::ALL {
            if let Figure { value: Some(value), unlike: Some(usual) } = self.get(measure) {
                let (name, value, usual) =
                    (measure.name(), measure.show(value), measure.show(usual));
                differences.push(format!("{name} {value}, where its peers have {usual}"));
            }
        }
        differences
    }
}

impl Fault<'_> {
    fn words(&self) -> String {
        format!("{}{}", self.playbook, if self.is_over { ", now over" } else { "" })
    }
}

impl Measure {
    pub const ALL: [Self; 7] = [
        Self::Cpu,
        Self::Memory,
        Self::Threads,
        Self::Connections,
        Self::Sent,
        Self::RoundTrip,
        Self::Waiting,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Cpu => "CPU",
            Self::Memory => "memory",
            Self::Threads => "threads",
            Self::Connections => "connections",
            Self::Sent => "sends/s",
            Self::RoundTrip => "round trip",
            Self::Waiting => "waiting",
        }
    }

    pub fn show(self, value: f64) -> String {
        match self {
            Self::Cpu => format!("{:.0}%", value * 100.0),
            Self::Memory => text::bytes(value),
            Self::RoundTrip => text::duration(value / 1000.0),
            _ => text::compact(value.round()),
        }
    }

    /// A smaller difference between instances is noise.
    fn least_difference(self) -> f64 {
        match self {
            Self::Cpu => 0.25,
            Self::Memory => 100e6,
            Self::Threads => 30.0,
            Self::Connections | Self::Sent | Self::RoundTrip => 10.0,
            Self::Waiting => 3.0,
        }
    }

    fn of(
        self,
        process: &ProcessHistory,
        sockets: Option<&Sockets>,
        pools: Option<&Application>,
    ) -> Option<f64> {
        let usage = process.usage.back().filter(|_| process.lost.is_none()).map(|it| &it.value);
        let links = sockets.map(|sockets| sockets.links.iter());
        match self {
            Self::Cpu => Some(sockets?.pace.cpu_share),
            Self::Memory => Some(usage?.resident_bytes? as f64),
            Self::Threads => Some(usage?.threads? as f64),
            Self::Connections => Some(links?.map(|link| link.connections).sum::<u64>() as f64),
            // The kernel does not count what goes through a Unix socket.
            Self::Sent if sockets?.silent_seconds.is_none() => None,
            Self::Sent => Some(links?.map(|link| link.sent_per_second).sum()),
            Self::RoundTrip => links?.filter_map(|link| link.round_trip_ms).reduce(f64::max),
            Self::Waiting if process.dumps.is_empty() && process.pools.is_empty() => None,
            Self::Waiting => Some(pools?.waiting.saturating_add(pools?.held_up()) as f64),
        }
    }
}

fn faults_by_source(diagnosis: &Diagnosis) -> HashMap<&str, Vec<Fault<'_>>> {
    let mut by_source = HashMap::<_, Vec<Fault>>::new();
    for episode in diagnosis.episodes().iter().filter(|it| it.finding.is_alarming()) {
        let finding = &episode.finding;
        let is_over = episode.status == Status::Ended;
        let fault = Fault { playbook: &finding.playbook, weight: finding.weight(), is_over };
        for process in &finding.processes {
            by_source.entry(process.source.as_str()).or_default().push(fault);
        }
    }
    for faults in by_source.values_mut() {
        faults.sort_by_key(|fault| (fault.is_over, Reverse(fault.weight)));
        *faults = faults.iter().copied().unique_by(|fault| fault.playbook).collect();
    }
    by_source
}

fn mark_rare_faults(peers: &mut [Instance]) {
    let counts = peers.iter().flat_map(|it| &it.faults).counts_by(|fault| fault.playbook);
    let all = peers.len();
    for instance in peers {
        instance.has_rare_fault = instance.faults.iter().any(|it| counts[it.playbook] * 2 <= all);
    }
}

fn mark_odd_figures(peers: &mut [Instance], measure: Measure) {
    let figures = peers.iter_mut().map(|instance| &mut instance.figures[measure as usize]);
    let known = figures.filter(|figure| figure.value.is_some()).collect_vec();
    if known.len() < LEAST_TO_COMPARE {
        return;
    }
    let values = known.iter().filter_map(|figure| Some(((), figure.value?))).collect_vec();
    let median = median(values.iter().map(|it| it.1));
    for (figure, standing) in known.into_iter().zip(standings(&values, measure.least_difference()))
    {
        figure.unlike = median.filter(|_| standing != Standing::Ordinary);
    }
}
