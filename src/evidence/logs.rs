//! The errors in an application's log. Nothing of a line is kept but kind, type, node, time and the
//! client's own measurements.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::base::clock::Timestamp;

/// Errors of one kind, from one library, about one node.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LogErrors {
    pub kind: ErrorKind,
    pub library: Option<String>,
    /// The exception's class, the error's code or both, for an error that no rule knows.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub class: Option<String>,
    pub node: Option<String>,
    pub count: u64,
    /// The first and the last, if the log gives times.
    pub span: Option<(Timestamp, Timestamp)>,
    /// Counts by the start of equal intervals, leaving out the empty ones.
    pub over_time: Vec<(Timestamp, u64)>,
    /// One of [`interval_lengths`].
    pub interval_seconds: i64,
    /// Its kind if `node` is a Redis server, which its own words do not show. Other files may.
    #[serde(skip)]
    pub kind_if_redis: Option<ErrorKind>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub guess: Option<TimeGuess>,
    /// By name, the measurements that the library wrote into some of these errors.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub figures: BTreeMap<String, Vec<f64>>,
}

/// What the log did not say of its times. The later ones can be further out.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum TimeGuess {
    Zone,
    Year,
    DayAndMonth,
    Date,
}

/// In seconds. Each divides the next, so counts can be moved into longer intervals exactly.
pub fn interval_lengths() -> impl Iterator<Item = i64> {
    let up_to_a_day = [1, 5, 10, 30, 60, 300, 600, 1800, 3600, 10_800, 21_600, 43_200];
    up_to_a_day.into_iter().chain((0..24).map(|doublings| 86_400 << doublings))
}

/// An error that shows several kinds is of the first, since that is nearest to its cause.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, strum::Display,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum ErrorKind {
    OutOfMemory,
    FailedSave,
    BusyScript,
    MaxClients,
    Loading,
    ReadOnly,
    ClusterDown,
    NoReplicas,
    SlotMoving,
    ProtectedMode,
    Denied,
    NoScript,
    WrongType,
    CrossSlot,
    Redirected,
    /// A cluster client was sent to a node that is not in its view of the cluster.
    UnknownNode,
    /// What answered spoke HTTP.
    NotRedis,
    /// The two sides did not agree on TLS, or on a certificate.
    Tls,
    /// The server lacks the command, or has it turned off.
    UnknownCommand,
    /// An ordinary command was sent on a connection that had subscribed.
    Subscribed,
    /// The application used a client or a pool after closing it, or before connecting.
    ClientClosed,
    /// The application's host had no port or file descriptor left for a connection.
    OutOfSockets,
    /// A reply did not fit its command, or began in the middle of another.
    OutOfStep,
    BlockedEventLoop,
    SubscriptionsFull,
    PoolWait,
    QueueFull,
    ConnectFailed,
    Timeout,
    /// A client's own measurement, and not a failure.
    SlowRoundTrips,
    ConnectionLost,
    /// A timeout or a lost connection; the client does not say which.
    ReadFailed,
    /// A client used up its attempts, and does not say on what.
    GaveUp,
    /// A pool gave no connection, and the log does not say whether it was full or could not connect.
    NoConnection,
    /// A worker did not renew its claim on a job in time.
    LostJob,
    /// A queue's own warning that the server may evict its jobs, and not a failure.
    EvictableJobs,
    /// It is about Redis, but no rule knows it.
    Unrecognised,
    /// Nothing shows that it is about Redis.
    Other,
}

impl ErrorKind {
    /// Whether a rule knows what it means.
    pub fn is_known(self) -> bool {
        !matches!(self, Self::Unrecognised | Self::Other)
    }
}
