//! The built-in playbooks over made-up samples: faults that are hard to stage, their look-alikes,
//! and what becomes of a finding over time.

mod episodes;
mod eviction;
mod look_alikes;
mod recurrence;
mod silence;

use super::{Diagnosis, Status};
use crate::analysis::playbook::PlaybookSet;
use crate::analysis::playbook::outcome::Severity;
use crate::base::clock::Timestamp;
use crate::evidence::server::{Deployment, DeploymentKind, NodeSample};
use crate::evidence::{Evidence, Record, Start};

/// A field that a test gives comes first, and so hides the one here.
const IDLE: &str = "role:master\nconnected_clients:5\nmaxclients:10000\nrejected_connections:0\n\
    total_connections_received:9\ntotal_error_replies:0\ntotal_reads_processed:9\nsync_full:0\n\
    total_forks:0\nlatest_fork_usec:0\nrdb_last_bgsave_status:ok\nmaxmemory:1000000000\n\
    expire_cycle_cpu_milliseconds:0\nexpired_keys:0\ncmdstat_ping:calls=1,usec=1";

/// `samples` gives every node's sample for each second.
fn watched(seconds: u64, samples: impl Fn(u64) -> Vec<NodeSample>) -> Diagnosis {
    let diagnosis = watched_by(PlaybookSet::built_in().unwrap(), seconds, samples);
    let findings = diagnosis.findings().into_iter().map(|it| it.episode.finding.clone());
    let everything = format!("{:?} {:?}", diagnosis.walks, findings.collect::<Vec<_>>());
    assert!(!everything.contains("playbook is faulty"), "{everything}");
    diagnosis
}

fn watched_by(
    playbook_set: PlaybookSet,
    seconds: u64,
    samples: impl Fn(u64) -> Vec<NodeSample>,
) -> Diagnosis {
    let mut diagnosis = Diagnosis::new(playbook_set);
    let mut take = |second: u64, evidence| {
        diagnosis.ingest(Record { at: Timestamp(second as i64 * 1000), evidence });
    };
    let start = Start { version: String::new(), target: String::new(), interval_ms: 1000 };
    take(0, Evidence::Started(start));
    let first = samples(0);
    let is_cluster = first.iter().any(|sample| sample.cluster.is_some());
    let kind = if is_cluster { DeploymentKind::Cluster } else { DeploymentKind::Standalone };
    let nodes = first.into_iter().map(|sample| sample.address).collect();
    take(0, Evidence::Deployment(Deployment { kind, nodes }));
    for second in 0..=seconds {
        for it in samples(second) {
            take(second, Evidence::Node(Box::new(it)));
        }
    }
    diagnosis
}

/// `fields` are lines of INFO, with spaces between them.
fn sample(address: &str, fields: &str) -> NodeSample {
    let lines = fields.split_whitespace().chain(IDLE.lines());
    let lines = itertools::Itertools::unique_by(lines, |line| line.split(':').next());
    NodeSample {
        address: address.to_owned(),
        info: Some(lines.map(|line| format!("{line}\n")).collect()),
        round_trip_us: Some(300),
        slow_log: Some(Vec::new()),
        ..NodeSample::default()
    }
}

/// Each finding above a note, as `playbook.conclusion`.
fn alarms(diagnosis: &Diagnosis) -> Vec<String> {
    let findings = diagnosis.findings().into_iter().map(|ranked| &ranked.episode.finding);
    let alarming = findings.filter(|finding| finding.severity > Severity::Note);
    alarming.map(|finding| format!("{}.{}", finding.playbook, finding.conclusion)).collect()
}

/// The alarms of eight seconds of one node, whose INFO has these fields.
fn alarms_of(fields: impl Fn(u64) -> String) -> Vec<String> {
    alarms(&watched(8, |second| vec![sample("a:1", &fields(second))]))
}

/// A line of commandstats for a command with this rate and mean time.
fn command(name: &str, second: u64, per_second: u64, mean_usec: u64) -> String {
    let calls = second * per_second;
    format!("cmdstat_{name}:calls={calls},usec={} ", calls * mean_usec)
}
