//! The hosts, and each application's instances side by side.

use serde::Serialize;

use crate::analysis::diagnosis::Diagnosis;
use crate::analysis::instances::{self, Figure, Instance, Measure};
use crate::evidence::hosts::HostState;

#[derive(Serialize)]
pub struct ReportedHost {
    pub name: String,
    pub state: HostState,
    /// How many are watched there.
    pub processes: u64,
    /// Why it has failed, or what was left out.
    pub remark: Option<String>,
}

/// The figures are as last seen. What is unknown is null.
#[derive(Serialize)]
pub struct ReportedInstance {
    /// As in `processes`.
    pub source: String,
    pub application: String,
    pub is_odd: bool,
    /// Its findings, and the figures in which it is unlike its peers.
    pub differences: Vec<String>,
    pub cpu_share: Option<f64>,
    pub resident_bytes: Option<u64>,
    pub threads: Option<u64>,
    pub connections: Option<u64>,
    pub sent_per_second: Option<f64>,
    pub round_trip_ms: Option<f64>,
    pub waiting: Option<u64>,
    #[serde(skip)]
    pub figures: [Figure; Measure::ALL.len()],
}

pub fn hosts(diagnosis: &Diagnosis) -> Vec<ReportedHost> {
    let hosts = diagnosis.history.hosts.iter().map(|(name, host)| ReportedHost {
        name: name.clone(),
        state: host.status.state,
        processes: host.status.survey.watched_processes,
        remark: host.remark(),
    });
    hosts.collect()
}

/// The sickest first, and then the odd.
pub fn of(diagnosis: &Diagnosis) -> Vec<ReportedInstance> {
    instances::of(diagnosis).iter().map(ReportedInstance::of).collect()
}

impl ReportedInstance {
    fn of(instance: &Instance) -> Self {
        let count = |measure| instance.get(measure).value.map(|value| value as u64);
        Self {
            source: instance.source.to_owned(),
            application: instance.application.to_owned(),
            is_odd: instance.is_odd(),
            differences: instance.differences(),
            cpu_share: instance.get(Measure::Cpu).value,
            resident_bytes: count(Measure::Memory),
            threads: count(Measure::Threads),
            connections: count(Measure::Connections),
            sent_per_second: instance.get(Measure::Sent).value,
            round_trip_ms: instance.get(Measure::RoundTrip).value,
            waiting: count(Measure::Waiting),
            figures: Measure::ALL.map(|measure| instance.get(measure)),
        }
    }
}
