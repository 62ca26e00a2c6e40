//! Job queues, as their lengths show them over a few seconds. No job is read.

use serde::{Deserialize, Serialize};

use crate::evidence::is_default;
use crate::evidence::server::CallCounts;

pub const PUSHES: [&str; 4] = ["lpush", "rpush", "lpushx", "rpushx"];
#[rustfmt::skip]
pub const POPS: [&str; 10] = [
    "lpop", "rpop", "blpop", "brpop", "lmpop", "blmpop", "lmove", "blmove", "rpoplpush",
    "brpoplpush",
];
/// BullMQ sends one of these with each job that it finishes, if it is told to keep only some.
pub const PRUNINGS: [&str; 3] = ["zremrangebyrank", "zremrangebyscore", "zrevrangebyscore"];

/// The queues of one node.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Queues {
    /// From the first reading to the last.
    pub seconds: f64,
    /// What the node served meanwhile, on any key, of the commands that queues are worked with.
    pub calls: CallCounts,
    pub poppers: Option<Poppers>,
    pub followed: Vec<Queue>,
    /// Queues that were in use and too many to follow, or that the user may not read.
    #[serde(skip_serializing_if = "is_default")]
    pub left_out: u64,
}

/// The connections whose last command took from a list. The server does not say from which.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Poppers {
    pub count: u64,
    /// These wait on lists that are empty.
    pub blocked: u64,
    pub least_idle_s: Option<u64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Queue {
    pub database: u32,
    /// The list in which its jobs wait.
    pub key: String,
    /// As its library calls it; empty for a plain list.
    #[serde(skip_serializing_if = "is_default")]
    pub name: String,
    pub kind: QueueKind,
    pub before: Jobs,
    pub after: Jobs,
    pub movement: Movement,
    /// Of the list alone. Most libraries keep each job's data in a key of its own.
    pub bytes: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub has_ttl: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub is_paused: bool,
    /// Where the library registers them.
    pub consumers: Option<u64>,
    /// Celery's results that have no TTL, estimated from a sample of the database.
    #[serde(skip_serializing_if = "is_default")]
    pub lasting_results: u64,
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, strum::Display,
)]
#[serde(rename_all = "lowercase")]
pub enum QueueKind {
    Celery,
    Sidekiq,
    #[strum(to_string = "RQ")]
    Rq,
    #[strum(to_string = "BullMQ")]
    BullMq,
    #[strum(to_string = "asynq")]
    Asynq,
    #[default]
    #[strum(to_string = "list")]
    List,
}

/// None where the library keeps no such count for a queue.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Jobs {
    pub waiting: u64,
    /// Taken, and not yet finished. Celery counts those of all the database's queues together.
    pub in_hand: Option<u64>,
    pub scheduled: Option<u64>,
    /// Completed or failed, and still kept.
    pub finished: Option<u64>,
}

/// How the number of waiting jobs changed from each reading to the next.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Movement {
    pub steps: u64,
    /// A job that is taken during such a step can be hidden by those that come.
    pub rising_steps: u64,
    /// The sum of the falls.
    pub fallen: u64,
    /// The least that waited at any reading.
    pub least: u64,
}
