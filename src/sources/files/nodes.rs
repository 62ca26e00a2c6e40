//! Turns pasted replies into samples, as if the nodes had been watched.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::found::{Found, Reply};
use super::naming::{self, Named};
use crate::base::clock::Timestamp;
use crate::evidence::Evidence;
use crate::evidence::server::{Deployment, DeploymentKind, NodeSample, SlowEntry};
use crate::evidence::server_output::info::Info;

/// What can say when an INFO was taken.
#[derive(Clone, Copy)]
enum Clock {
    Server,
    /// Before Redis 6.2 there is only the uptime, which needs a guess at when the server started.
    Uptime {
        started_ms: Option<f64>,
    },
    /// A time that a terminal or a log put before the text.
    Margin,
}

struct PastedInfo {
    file: usize,
    margin_time: Option<Timestamp>,
    info: Info,
    has_error_counts: bool,
    is_cut: bool,
}

pub fn evidence(files: &mut [Found]) -> Vec<(Option<Timestamp>, Evidence)> {
    let named = naming::named(files);
    let kind = named.iter().find_map(|(_, _, paste)| kind_of(&paste.reply)).unwrap_or_default();
    let nodes: BTreeMap<_, _> =
        named.into_iter().into_group_map_by(|it| it.0.clone()).into_iter().collect();
    let deployment = Deployment { kind, nodes: nodes.keys().cloned().collect() };
    let samples = nodes.into_iter().flat_map(|(address, pastes)| samples(&address, pastes, files));
    let samples: Vec<_> =
        samples.map(|(at, sample)| (at, Evidence::Node(Box::new(sample)))).collect();
    let first = samples.iter().filter_map(|(at, _)| *at).min();
    let deployment = (!samples.is_empty()).then_some((first, Evidence::Deployment(deployment)));
    deployment.into_iter().chain(samples).collect()
}

fn kind_of(reply: &Reply) -> Option<DeploymentKind> {
    match reply {
        Reply::Cluster(_) => Some(DeploymentKind::Cluster),
        Reply::Info { info, .. } if info.is_cluster() => Some(DeploymentKind::Cluster),
        Reply::Info { info, .. } => info.mode().map(|_| DeploymentKind::Standalone),
        _ => None,
    }
}

fn samples(
    address: &str,
    pastes: Vec<Named>,
    files: &mut [Found],
) -> Vec<(Option<Timestamp>, NodeSample)> {
    let blank = || NodeSample { address: address.to_owned(), ..NodeSample::default() };
    let (mut infos, mut lists, mut slow_log) = (Vec::new(), blank(), Vec::<SlowEntry>::new());
    for (_, file, paste) in pastes {
        match paste.reply {
            Reply::Info { info, has_error_counts } => {
                let (margin_time, is_cut) = (paste.time, paste.is_cut);
                infos.push(PastedInfo { file, margin_time, info, has_error_counts, is_cut });
            }
            Reply::SlowLog(entries) => slow_log.extend(entries),
            Reply::Clients { groups, .. } => lists.clients = Some(groups),
            Reply::Cluster(nodes) => lists.cluster = Some(nodes),
        }
        lists.is_cut |= paste.is_cut;
    }
    slow_log.sort_by_key(|entry| (entry.epoch_s, entry.id));
    slow_log.dedup();
    let last_slow = slow_log.last().map(|entry| Timestamp(entry.epoch_s * 1000));
    lists.slow_log = last_slow.map(|_| slow_log);

    let mut timed = in_time_order(infos, files);
    let comparable = comparable_texts(&timed);
    let times = timed.drain(..).map(|(at, _)| at);
    let mut samples: Vec<_> = times
        .zip(comparable)
        .map(|(at, info)| (at, NodeSample { info: Some(info), ..blank() }))
        .collect();
    let (at, last) = samples.pop().unwrap_or((last_slow, blank()));
    samples.push((at, NodeSample { info: last.info, ..lists }));
    samples
}

/// A rate needs the time between two replies, and when a file was last changed does not give it.
fn in_time_order(
    infos: Vec<PastedInfo>,
    files: &mut [Found],
) -> Vec<(Option<Timestamp>, PastedInfo)> {
    let clock = best_clock(&infos, files);
    let timed = infos.into_iter().map(|pasted| (pasted.time_by(clock), pasted));
    let mut timed: Vec<_> = timed.sorted_by_key(|(at, _)| *at).collect();
    let untimed = timed.iter().filter(|(at, _)| at.is_none()).count();
    for (_, unused) in timed.drain(..untimed.min(timed.len().saturating_sub(1))) {
        let problem = "an INFO without its Server section has no time, so it gives no rates";
        files[unused.file].problems.push(problem.to_owned());
    }
    timed.dedup_by_key(|(at, _)| *at);
    timed
}

/// The one that dates most of the replies and, among equals, the most exact.
fn best_clock(infos: &[PastedInfo], files: &[Found]) -> Clock {
    // The last reply is taken to be as old as its file.
    let uptimes = infos.iter().filter_map(|it| Some((it.number("uptime_in_seconds")?, it.file)));
    let last = uptimes.max_by(|one, other| one.0.total_cmp(&other.0));
    let started_ms = last.map(|(uptime, file)| files[file].file_time.0 as f64 - uptime * 1e3);
    let least_exact_first = [Clock::Margin, Clock::Uptime { started_ms }, Clock::Server];
    let best = least_exact_first
        .into_iter()
        .max_by_key(|&clock| infos.iter().filter_map(|it| it.time_by(clock)).count());
    best.unwrap_or(Clock::Server)
}

impl PastedInfo {
    fn time_by(&self, clock: Clock) -> Option<Timestamp> {
        let milliseconds = match clock {
            Clock::Server => self.number("server_time_usec")? / 1e3,
            Clock::Uptime { started_ms } => started_ms? + self.number("uptime_in_seconds")? * 1e3,
            Clock::Margin => return self.margin_time,
        };
        Some(Timestamp(milliseconds as i64))
    }

    fn number(&self, field: &str) -> Option<f64> {
        self.info.number(field).filter(|it| (0.0..1e16).contains(it))
    }

    fn has_command_counts(&self) -> bool {
        self.info.fields().any(|(name, _)| name.starts_with("cmdstat_"))
    }
}

/// A counter that one reply lacks would seem to have grown from nothing in the next, so a section
/// is kept only if every reply has the whole of it.
fn comparable_texts(infos: &[(Option<Timestamp>, PastedInfo)]) -> Vec<String> {
    let mut dropped = Vec::new();
    if infos.len() > 1 {
        if infos.iter().any(|(_, it)| it.is_cut || !it.has_command_counts()) {
            dropped.push("cmdstat_");
        }
        if infos.iter().any(|(_, it)| it.is_cut || !it.has_error_counts) {
            dropped.push("errorstat_");
        }
    }
    infos.iter().map(|(_, pasted)| text_without(&pasted.info, &dropped)).collect()
}

fn text_without(info: &Info, prefixes: &[&str]) -> String {
    let kept = info.fields().filter(|(name, _)| !prefixes.iter().any(|it| name.starts_with(it)));
    kept.flat_map(|(name, value)| [name, ":", value, "\n"]).collect()
}
