//! What a server or a Sentinel wrote in its own log. Of a line, only the kind of event, its
//! reason, the other party and the time are kept.

use serde::{Deserialize, Serialize};

use super::is_default;
use crate::base::clock::Timestamp;

/// One node's log, over any number of restarts.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ServerLog {
    /// What the report calls it: the file's name, with what tells it from others of that name.
    pub source: String,
    pub port: Option<u16>,
    /// The times of its first line and its last.
    pub span: (Timestamp, Timestamp),
    pub series: Vec<Series>,
}

/// Events of one kind, about one other party.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Series {
    pub kind: Event,
    /// An address, a host, or the start of a cluster node's id.
    pub peer: Option<String>,
    /// Oldest first.
    pub bursts: Vec<Burst>,
}

/// One event, or several that had one reason and came within seconds of each other.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Burst {
    pub first: Timestamp,
    pub last: Timestamp,
    pub count: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub why: Option<Reason>,
    /// The largest figure that the lines give: a buffer's bytes, or a script's milliseconds.
    #[serde(default, skip_serializing_if = "is_default")]
    pub amount: Option<u64>,
    /// It stands for several older bursts, so the events may be anywhere in its time.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_blurred: bool,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, strum::Display,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Event {
    Started,
    Ready,
    Stopped,
    Crashed,
    /// It started again, and its previous run logged no end.
    Died,
    /// It gave up and exited, as when it cannot load its data.
    Exited,
    AofTruncated,
    OvercommitOff,
    FewerClients,
    AcceptFailed,
    HttpRequest,

    Forked,
    /// The main thread wrote a snapshot, other than at a shutdown.
    SavedInForeground,
    Saved,
    SaveFailed,
    RewriteFailed,
    Rewritten,
    AofWriteFailed,
    AofWritable,
    SlowFsync,
    BusyScript,
    ScriptKilled,
    ClientDropped,

    FullSyncGiven,
    FullSyncTaken,
    Synced,
    SyncFailed,
    ReplicaDropped,
    ReplicaLost,
    PrimaryLost,
    PrimaryUnreachable,
    BecameReplica,
    BecamePrimary,

    NodeFailed,
    NodeBack,
    ClusterDown,
    ClusterUp,
    Election,
    /// A Sentinel or an operator has asked for one.
    FailoverRequested,
    FailoverBlocked,
    PrimaryDown,
    PrimaryAgreedDown,
    PrimaryBack,
    FailedOver,
    Promoted,
    Tilt,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, strum::Display,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Reason {
    Signal,
    Command,
    MemoryFault,
    IllegalInstruction,
    Assertion,
    NoMemory,
    Killed,
    DiskFull,
    ReadOnlyDisk,
    NoPermission,
    BadPath,
    Intrusion,
    DiskError,
    NoDescriptors,
    PortTaken,
    BadAof,
    BadSnapshot,
    NewerFormat,

    NoHistory,
    OtherHistory,
    Backlog,
    OutputBuffer,
    Timeout,
    Closed,
    Refused,
    NoRoute,
    Password,
    NotReady,

    Subscriber,
    Monitor,
    Replies,
    QueryBuffer,
    ClientMemory,

    Election,
    NoVotes,
    StaleReplica,
    NoReplica,
}
