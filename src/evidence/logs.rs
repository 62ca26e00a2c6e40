//! The errors in an application's log. Nothing of a line is kept but kind, type, node and time.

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
