//! The result of running a faulty pattern and its repair against a cluster.

use serde::{Deserialize, Serialize};

use super::server::CallCounts;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Verification {
    pub playbook: String,
    pub verdict: Verdict,
    /// The verdict and its grounds, in a sentence.
    pub summary: String,
    pub before: Arm,
    pub after: Arm,
    /// The load that was run, and what a reproduction cannot show.
    pub notes: Vec<String>,
    /// Further comparisons, such as each cure at each batch size.
    pub tables: Vec<Table>,
    pub commands_sent: CallCounts,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Verdict {
    Fixed,
    NoChange,
    Worse,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Arm {
    pub pattern: String,
    /// None when no call finished.
    pub p50_ms: Option<f64>,
    pub p99_ms: Option<f64>,
    /// Calls that finished in each second of running. The rests that hold the caps are left out.
    pub per_second: f64,
    pub calls: u64,
    pub errors: u64,
    /// Callers that never finished, in the worst round.
    pub stuck: u64,
    /// What the servers counted while this arm ran.
    pub commands: CallCounts,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Table {
    pub title: String,
    pub columns: Vec<String>,
    pub rows: Vec<Vec<String>>,
}
