//! The events of a server's log in plain words.

use std::cmp::Reverse;

use itertools::Itertools;

use crate::base::text::{bytes, counted, duration, number};
use crate::evidence::server_logs::{Burst, Event, Reason, Series};

/// `a save failed (the disk is full), 12 times in 55 s`
pub fn sentence(series: &Series, bursts: &[Burst]) -> String {
    let mut text = what(series, bursts);
    let count: u64 = bursts.iter().map(|burst| burst.count).sum();
    if let (2.., [first, ..], [.., last]) = (count, bursts, bursts) {
        let length = duration(last.last.seconds_since(first.first).max(1.0));
        text += &format!(", {} in {length}", counted(count as usize, "time"));
    }
    text
}

/// `a save failed (the disk is full)`
pub fn what(series: &Series, bursts: &[Burst]) -> String {
    let amount = bursts.iter().filter_map(|burst| burst.amount).max().map(|it| it as f64);
    let mut details = reasons(bursts).into_iter().take(2).map(of_reason).join("; also ");
    if let (Event::ClientDropped | Event::ReplicaDropped, Some(amount)) = (series.kind, amount) {
        details += &format!(", at {}", bytes(amount));
    }
    let text = of_event(series.kind, series.peer.as_deref(), amount.unwrap_or(0.0));
    if details.is_empty() { text } else { format!("{text} ({details})") }
}

pub fn why(bursts: &[Burst]) -> Option<&'static str> {
    reasons(bursts).first().copied().map(of_reason)
}

/// The commonest first.
pub fn reasons(bursts: &[Burst]) -> Vec<Reason> {
    let counts = bursts.iter().filter_map(|it| Some((it.why?, it.count))).into_grouping_map().sum();
    let ranked = counts.into_iter().sorted_by_key(|&(why, count)| (Reverse(count), why));
    ranked.map(|(why, _)| why).collect()
}

fn of_event(kind: Event, peer: Option<&str>, amount: f64) -> String {
    let named = |noun: &str, otherwise: &str| match peer {
        Some(peer) => format!("{noun} {peer}"),
        None => otherwise.to_owned(),
    };
    let (replica, primary) = (named("replica", "a replica"), named("primary", "the primary"));
    let node = named("node", "a node");
    match kind {
        Event::Started => "the server started".into(),
        Event::Ready => "the server was ready for clients".into(),
        Event::Stopped => "the server shut down".into(),
        Event::Crashed => "the server crashed".into(),
        Event::Died => "the server started again, with no shutdown or crash logged before".into(),
        Event::Exited => "the server exited on an error".into(),
        Event::AofTruncated => "an unfinished write was cut off the append-only file".into(),
        Event::OvercommitOff => "the server warned that vm.overcommit_memory is not 1".into(),
        Event::FewerClients => {
            format!("maxclients was lowered to {}, to fit the limit on open files", number(amount))
        }
        Event::AcceptFailed => "a connection could not be accepted".into(),
        Event::HttpRequest => "something sent HTTP to the server's port".into(),
        Event::Forked => "the server forked to save or sync".into(),
        Event::SavedInForeground => "the main thread wrote a snapshot".into(),
        Event::Saved => "a snapshot was saved".into(),
        Event::SaveFailed => "a snapshot could not be saved".into(),
        Event::RewriteFailed => "the append-only file could not be rewritten".into(),
        Event::Rewritten => "the append-only file was rewritten".into(),
        Event::AofWriteFailed => "the append-only file could not be written".into(),
        Event::AofWritable => "the append-only file could be written again".into(),
        Event::SlowFsync => "an fsync of the append-only file took over 2 s".into(),
        Event::BusyScript => format!("a script ran for over {}", duration(amount / 1000.0)),
        Event::ScriptKilled => "a script was killed".into(),
        Event::ClientDropped => format!("{} was dropped", named("a client on", "a client")),
        Event::FullSyncGiven => format!("a full sync to {replica} began"),
        Event::FullSyncTaken => format!("a full sync from {primary} began"),
        Event::Synced => format!("{} succeeded", named("the sync with", "the sync")),
        Event::SyncFailed => format!("{} failed", named("the sync with", "the sync")),
        Event::ReplicaDropped => format!("{replica} was dropped"),
        Event::ReplicaLost => format!("the link to {replica} closed"),
        Event::PrimaryLost => format!("the link to {primary} closed"),
        Event::PrimaryUnreachable => format!("the replica could not connect to {primary}"),
        Event::BecameReplica => format!("the server became {}", named("a replica of", "a replica")),
        Event::BecamePrimary => "the replica became a primary".into(),
        Event::NodeFailed => format!("{node} was marked as down"),
        Event::NodeBack => format!("{node} answered again"),
        Event::ClusterDown => "the cluster went down".into(),
        Event::ClusterUp => "the cluster was up".into(),
        Event::Election => "the replica stood for election".into(),
        Event::FailoverRequested => "somebody asked for a failover".into(),
        Event::FailoverBlocked => format!("no replica could take over from {primary}"),
        Event::PrimaryDown => format!("{primary} stopped answering this Sentinel"),
        Event::PrimaryAgreedDown => format!("the Sentinels agreed that {primary} was down"),
        Event::PrimaryBack => format!("{primary} answered again"),
        Event::FailedOver => format!("Sentinel failed over from {primary}"),
        Event::Promoted => format!("{node} became the primary"),
        Event::Tilt => "Sentinel stood still or its clock jumped, and it stopped acting".into(),
    }
}

fn of_reason(why: Reason) -> &'static str {
    match why {
        Reason::Signal => "on a signal",
        Reason::Command => "by a command",
        Reason::MemoryFault => "an invalid memory access",
        Reason::IllegalInstruction => "an illegal instruction",
        Reason::Assertion => "one of its own checks failed",
        Reason::NoMemory => "no memory was to be had",
        Reason::Killed => "its child was killed, as the kernel does when memory runs out",
        Reason::DiskFull => "the disk is full",
        Reason::ReadOnlyDisk => "the disk is read-only",
        Reason::NoPermission => "permission denied",
        Reason::BadPath => "the path is missing or cannot be replaced",
        Reason::Intrusion => "it was pointed at a system's file, as an intruder does",
        Reason::DiskError => "the disk gave an I/O error",
        Reason::NoDescriptors => "too many open files",
        Reason::PortTaken => "its port is taken",
        Reason::BadAof => "the append-only file is damaged",
        Reason::BadSnapshot => "the snapshot is damaged or too large to load",
        Reason::NewerFormat => "the snapshot is from a newer version",
        Reason::NoHistory => "it had nothing to resume from",
        Reason::OtherHistory => "its history is not the primary's",
        Reason::Backlog => "the backlog no longer held what it had missed",
        Reason::OutputBuffer => "its output buffer passed the limit",
        Reason::Timeout => "a timeout",
        Reason::Closed => "the other side closed the connection",
        Reason::Refused => "connection refused",
        Reason::NoRoute => "the host cannot be reached",
        Reason::Password => "the password is missing or wrong",
        Reason::NotReady => "the primary is loading, or has lost its own primary",
        Reason::Subscriber => "a subscriber whose output buffer passed the limit",
        Reason::Monitor => "a MONITOR whose output buffer passed the limit",
        Reason::Replies => "its unread replies passed the output buffer's limit",
        Reason::QueryBuffer => "its request passed the query buffer's limit",
        Reason::ClientMemory => "clients' buffers passed maxmemory-clients",
        Reason::Election => "by election",
        Reason::NoVotes => "too few votes",
        Reason::StaleReplica => "the replica's data is too old",
        Reason::NoReplica => "no replica is fit",
    }
}
