//! The result of running a faulty pattern and its repair against a cluster.

use std::cmp::Reverse;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::server::CallCounts;
use crate::clock::Timestamp;
use crate::text::{duration, number};

const COMMANDS_SHOWN: usize = 8;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Verification {
    /// It stands first, since the importer knows a result by it.
    #[serde(rename = "verified_at_ms")]
    pub verified_at: Timestamp,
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

impl Verification {
    /// The two sides' figures, their command mix, and then the further comparisons.
    pub fn all_tables(&self) -> Vec<Table> {
        let row = |label: &str, cell: &dyn Fn(&Arm) -> String| {
            vec![label.to_owned(), cell(&self.before), cell(&self.after)]
        };
        let table = |title: &str, first_column: &str, rows| Table {
            title: title.to_owned(),
            columns: [first_column, "before", "after"].map(String::from).into(),
            rows,
        };
        let time = |ms: Option<f64>| ms.map_or("-".to_owned(), |ms| duration(ms / 1e3));
        let figures = vec![
            row("median", &|arm| time(arm.p50_ms)),
            row("99th percentile", &|arm| time(arm.p99_ms)),
            row("calls a second", &|arm| number(arm.per_second)),
            row("calls finished", &|arm| number(arm.calls as f64)),
            row("errors", &|arm| number(arm.errors as f64)),
            row("stuck callers", &|arm| number(arm.stuck as f64)),
        ];
        let counted = self.before.commands.iter().chain(&self.after.commands);
        let commonest = counted.sorted_by_key(|(_, calls)| Reverse(**calls)).map(|(name, _)| name);
        let calls = |name: &String| {
            row(name, &|arm| number(arm.commands.get(name).copied().unwrap_or(0) as f64))
        };
        let mix = commonest.unique().take(COMMANDS_SHOWN).map(calls).collect();
        let own = [
            table("Before and after", "", figures),
            table("What the servers counted, your own traffic included", "command", mix),
        ];
        own.into_iter().chain(self.tables.iter().cloned()).collect()
    }
}
