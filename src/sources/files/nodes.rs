//! Turns pasted replies into samples, as if the nodes had been watched.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::found::{Found, Reply};
use super::naming::{self, Named};
use crate::base::clock::Timestamp;
use crate::evidence::Evidence;
use crate::evidence::server::{Deployment, DeploymentKind, NodeSample, SlowEntry};
use crate::evidence::server_output::info::Info;

type Clock<'a> = &'a dyn Fn(&PastedInfo) -> Option<Timestamp>;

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
    let number = |pasted: &PastedInfo, field| {
        pasted.info.number(field).filter(|it| (0.0..1e16).contains(it))
    };
    let by_clock =
        |it: &PastedInfo| Some(Timestamp((number(it, "server_time_usec")? / 1e3) as i64));
    // Before Redis 6.2 there is only the uptime, which gives times relative to the last reply.
    let last = infos.iter().filter_map(|it| Some((number(it, "uptime_in_seconds")?, it.file)));
    let last = last.max_by(|one, other| one.0.total_cmp(&other.0));
    let started = last.map(|(uptime, file)| files[file].file_time.0 as f64 - uptime * 1e3);
    let by_uptime = |it: &PastedInfo| {
        Some(Timestamp((started? + number(it, "uptime_in_seconds")? * 1e3) as i64))
    };
    let by_margin = |it: &PastedInfo| it.margin_time;
    let clocks: [Clock; 3] = [&by_clock, &by_uptime, &by_margin];
    let clock = clocks.into_iter().rev().max_by_key(|clock| infos.iter().filter_map(clock).count());

    let timed = infos.into_iter().map(|pasted| (clock.and_then(|clock| clock(&pasted)), pasted));
    let mut timed: Vec<_> = timed.sorted_by_key(|(at, _)| *at).collect();
    let untimed = timed.iter().filter(|(at, _)| at.is_none()).count();
    for (_, unused) in timed.drain(..untimed.min(timed.len().saturating_sub(1))) {
        let problem = "an INFO without its Server section has no time, so it gives no rates";
        files[unused.file].problems.push(problem.to_owned());
    }
    timed.dedup_by_key(|(at, _)| *at);
    timed
}

/// A counter that one reply lacks would seem to have grown from nothing in the next.
fn comparable_texts(infos: &[(Option<Timestamp>, PastedInfo)]) -> Vec<String> {
    let all = |has: fn(&PastedInfo) -> bool| {
        infos.len() < 2 || infos.iter().all(|(_, it)| has(it) && !it.is_cut)
    };
    let sections = [
        ("cmdstat_", all(|it| it.info.fields().any(|(name, _)| name.starts_with("cmdstat_")))),
        ("errorstat_", all(|it| it.has_error_counts)),
    ];
    let is_kept =
        |name: &str| sections.iter().all(|(prefix, kept)| *kept || !name.starts_with(prefix));
    let text = |(_, pasted): &(_, PastedInfo)| {
        let kept = pasted.info.fields().filter(|(name, _)| is_kept(name));
        kept.flat_map(|(name, value)| [name, ":", value, "\n"]).collect()
    };
    infos.iter().map(text).collect()
}
