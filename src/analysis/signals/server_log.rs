//! What servers and Sentinels wrote in their own logs, and which of the applications' errors came
//! at the same time.

use std::cmp::Reverse;
use std::collections::HashMap;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::Serialize;

use super::logs::LoggedErrors;
use crate::analysis::history::History;
use crate::analysis::history::server_logs::{episodes, wording};
use crate::base::clock::Timestamp;
use crate::base::connect::address;
use crate::base::moments::{Moment, SAME_TIME_MS, count_during};
use crate::base::text::{counted, duration, number};
use crate::evidence::server_logs::{Burst, Event, Series, ServerLog};

/// Of each kind, the latest. A playbook goes through all of them.
const MOST_OF_KIND: usize = 40;
/// Events of one log that are no further apart than this are told together.
const RELATED_MS: i64 = 120_000;
const MOST_RELATED: usize = 12;

/// Events of one kind in one log, about one other party, with less than an hour between them.
#[derive(Serialize, JsonSchema)]
pub struct LoggedEvents {
    /// The name of the log's file.
    pub log: String,
    /// The server's port, if the log has its start.
    pub port: Option<u16>,
    /// `slow_fsync`, `save_failed`, `full_sync_given`, `crashed`, `failed_over` and so on.
    pub kind: String,
    /// The replica, primary or client that they are about.
    pub peer: Option<String>,
    /// Such as `disk_full` or `output_buffer`, the commonest first.
    pub reasons: Vec<String>,
    pub count: u64,
    /// What happened, such as `a snapshot could not be saved (the disk is full)`.
    pub what: String,
    /// The commonest reason in words, such as `the disk is full`.
    pub why: Option<&'static str>,
    /// A whole sentence of evidence: the log, the time, what happened, how often, and the end.
    pub line: String,
    /// When the first was logged.
    pub first: String,
    pub last: String,
    /// From the first to the last.
    pub seconds: f64,
    /// From the last of them to the end of the log.
    pub age_seconds: f64,
    /// When the log shows it put right, as a failed save is by one that succeeds.
    pub undone: Option<String>,
    /// When clients could have felt them.
    pub moments: Vec<Moment>,
    /// The share of the log's time that those moments take.
    pub time_share: f64,
    /// The kinds of the applications' errors that crowd into those moments, the commonest first.
    pub errors: Vec<ErrorsAtOnce>,
    /// The share of all errors of that commonest kind that fell in those moments.
    pub error_share: f64,
    /// What else the same log has within two minutes of them, in order.
    pub around: Vec<NearbyEvents>,
}

#[derive(Serialize, JsonSchema)]
pub struct ErrorsAtOnce {
    /// As in `log_errors`.
    pub kind: String,
    pub count: u64,
    /// How many of that kind the applications logged at any time.
    pub of: u64,
    /// A whole sentence of evidence.
    pub line: String,
}

#[derive(Serialize, JsonSchema)]
pub struct NearbyEvents {
    pub kind: String,
    pub reasons: Vec<String>,
    pub count: u64,
    pub what: String,
    pub why: Option<&'static str>,
    /// A whole sentence of evidence.
    pub line: String,
}

/// The latest first.
pub fn of(history: &History, errors: &[LoggedErrors]) -> Vec<LoggedEvents> {
    let mut all = Vec::new();
    for log in &history.server_logs {
        for series in &log.series {
            all.extend(episodes(series).map(|bursts| (log, series, bursts)));
        }
    }
    all.sort_by_key(|(_, _, bursts)| Reverse(ends(bursts).1));
    let mut kept = HashMap::<Event, usize>::new();
    all.retain(|(_, series, _)| {
        let count = kept.entry(series.kind).or_default();
        *count += 1;
        *count <= MOST_OF_KIND
    });
    let describe = |(log, series, bursts)| described(log, series, bursts, errors, history.now);
    all.into_iter().map(describe).collect()
}

fn described(
    log: &ServerLog,
    series: &Series,
    bursts: &[Burst],
    errors: &[LoggedErrors],
    now: Timestamp,
) -> LoggedEvents {
    let (first, last) = ends(bursts);
    let exact = bursts.iter().filter(|burst| !burst.is_blurred);
    let moments = exact.map(|burst| felt(log, series, burst, now)).collect_vec();
    let errors = errors_during(&moments, if is_harmless(series.kind) { &[] } else { errors });
    let undone = undone(log, series, last);
    LoggedEvents {
        log: log.source.clone(),
        port: log.port,
        kind: series.kind.to_string(),
        peer: series.peer.clone(),
        reasons: reasons(bursts),
        count: bursts.iter().map(|burst| burst.count).sum(),
        what: wording::what(series, bursts),
        why: wording::why(bursts),
        line: line(log, series, bursts, undone),
        first: first.rfc3339(),
        last: last.rfc3339(),
        seconds: last.seconds_since(first),
        age_seconds: log.span.1.seconds_since(last),
        undone: undone.map(Timestamp::rfc3339),
        time_share: count_during(&[Moment::new(log.span.0, log.span.1, 1)], &moments),
        error_share: errors.first().map_or(0.0, |it| it.count as f64 / it.of as f64),
        around: around(log, series, (first, last)),
        errors,
        moments,
    }
}

fn line(log: &ServerLog, series: &Series, bursts: &[Burst], undone: Option<Timestamp>) -> String {
    let (first, sentence) = (ends(bursts).0.rfc3339(), wording::sentence(series, bursts));
    let end = undone.map(|at| format!("; that was over at {}", at.time_of_day()));
    format!("{}, {first}: {sentence}{}.", log.source, end.unwrap_or_default())
}

fn ends(bursts: &[Burst]) -> (Timestamp, Timestamp) {
    let times = bursts.iter().flat_map(|burst| [burst.first, burst.last]);
    times.minmax().into_option().unwrap_or_default()
}

fn reasons(bursts: &[Burst]) -> Vec<String> {
    wording::reasons(bursts).iter().map(ToString::to_string).collect()
}

/// The trouble begins before it is logged, and some kinds of it last until they are put right.
fn felt(log: &ServerLog, series: &Series, burst: &Burst, now: Timestamp) -> Moment {
    let undone = undone(log, series, burst.last);
    let up_to =
        |longest_ms: i64| undone.map_or(longest_ms, |it| longest_ms.min(it.0 - burst.last.0));
    let until_undone = undone.unwrap_or(now).max(burst.last);
    let (before_ms, end, after_ms) = match series.kind {
        Event::SlowFsync | Event::SavedInForeground => (2000, burst.last, 0),
        // Nothing is logged when a script ends by itself.
        Event::BusyScript => {
            (burst.amount.unwrap_or(0).min(60_000) as i64, burst.last, up_to(60_000))
        }
        // The log does not say when it died, and peers wait before they call a node down.
        Event::Died | Event::PrimaryDown | Event::NodeFailed | Event::ClusterDown => {
            (30_000, until_undone, 0)
        }
        Event::FailedOver | Event::BecamePrimary => (30_000, burst.last, 30_000),
        Event::FullSyncGiven | Event::FullSyncTaken => (0, burst.last, up_to(600_000)),
        kind if undoing(kind).is_empty() => (0, burst.last, 0),
        _ => (0, until_undone, 0),
    };
    Moment { before_ms, after_ms, ..Moment::new(burst.first, end, burst.count) }
}

/// No client suffers from these.
fn is_harmless(kind: Event) -> bool {
    use Event::*;
    matches!(kind, Started | Ready | OvercommitOff | FewerClients | Saved | Rewritten | AofWritable)
        || matches!(kind, ScriptKilled | Synced | NodeBack | ClusterUp | PrimaryBack)
}

/// The events that put one of this kind right.
fn undoing(kind: Event) -> &'static [Event] {
    use Event::*;
    match kind {
        Stopped | Crashed | Died | Exited => &[Ready],
        SaveFailed => &[Saved, SavedInForeground],
        RewriteFailed => &[Rewritten],
        AofWriteFailed => &[AofWritable, Ready],
        BusyScript => &[ScriptKilled, Stopped, Started],
        FullSyncGiven | FullSyncTaken | SyncFailed | ReplicaDropped => &[Synced],
        PrimaryLost | PrimaryUnreachable => &[Synced, BecamePrimary],
        NodeFailed => &[NodeBack, ClusterUp],
        ClusterDown => &[ClusterUp],
        PrimaryDown | PrimaryAgreedDown => &[PrimaryBack, FailedOver],
        FailoverBlocked => &[PrimaryBack, FailedOver, BecamePrimary, ClusterUp],
        _ => &[],
    }
}

/// When the log first shows it put right, at or after `since`.
fn undone(log: &ServerLog, series: &Series, since: Timestamp) -> Option<Timestamp> {
    // A replica that has lost one primary may well sync with another.
    let is_for_any_peer = matches!(series.kind, Event::PrimaryLost | Event::PrimaryUnreachable);
    let is_of_same_peer = |other: &Series| match (&series.peer, &other.peer) {
        // A dropped replica is known by its host alone.
        (Some(own), Some(others)) if !is_for_any_peer => {
            own == others || address::host(others) == own
        }
        _ => true,
    };
    let remedies = log.series.iter().filter(|it| undoing(series.kind).contains(&it.kind));
    let next = |other: &Series| {
        let burst = other.bursts.get(other.bursts.partition_point(|burst| burst.last < since))?;
        Some(if burst.first < since { burst.last } else { burst.first })
    };
    remedies.filter(|other| is_of_same_peer(other)).filter_map(next).min()
}

fn errors_during(moments: &[Moment], errors: &[LoggedErrors]) -> Vec<ErrorsAtOnce> {
    let mut found = Vec::new();
    for errors in errors.iter().filter(|errors| errors.kind != "other") {
        let count = count_during(&errors.moments, moments).round() as u64;
        if count > 0 && is_beyond_chance(count, errors, moments) {
            let (kind, of) = (errors.kind.clone(), errors.count);
            let line = format!(
                "Of the application's {}, {} came at the same time, to within {}.",
                counted(of as usize, &format!("{} error", kind.replace('_', "-"))),
                number(count as f64),
                duration(SAME_TIME_MS as f64 / 1000.0),
            );
            found.push(ErrorsAtOnce { kind, count, of, line });
        }
    }
    found.sort_by_key(|errors| Reverse(errors.count));
    found
}

/// Errors that come all day also come during any event, which says nothing.
fn is_beyond_chance(count: u64, errors: &LoggedErrors, moments: &[Moment]) -> bool {
    let times = errors.moments.iter().flat_map(|it| [it.from_ms, it.to_ms]).map(Timestamp);
    let (first, last) = times.minmax().into_option().unwrap_or_default();
    let if_even = count_during(&[Moment::new(first, last, errors.count)], moments);
    count as f64 >= (2.0 * if_even).min(errors.count as f64 / 2.0)
}

fn around(
    log: &ServerLog,
    own: &Series,
    (first, last): (Timestamp, Timestamp),
) -> Vec<NearbyEvents> {
    let mut found = Vec::new();
    for series in log.series.iter().filter(|&series| !std::ptr::eq(series, own)) {
        let start = series.bursts.partition_point(|it| it.last.0 < first.0 - RELATED_MS);
        let end = series.bursts.partition_point(|it| it.first.0 <= last.0 + RELATED_MS);
        if let Some(bursts @ [earliest, ..]) = series.bursts.get(start..end) {
            let events = NearbyEvents {
                kind: series.kind.to_string(),
                reasons: reasons(bursts),
                count: bursts.iter().map(|burst| burst.count).sum(),
                what: wording::what(series, bursts),
                why: wording::why(bursts),
                line: line(log, series, bursts, None),
            };
            found.push((earliest.first, events));
        }
    }
    found.sort_by_key(|(at, _)| *at);
    // A large cluster marks many nodes at once, which must not crowd out the other kinds.
    let mut found = found.into_iter().map(|(_, events)| events).collect_vec();
    if found.len() > MOST_RELATED {
        found = found.into_iter().unique_by(|it| (it.kind.clone(), it.reasons.clone())).collect();
    }
    found
}
