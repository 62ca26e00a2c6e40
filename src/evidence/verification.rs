//! The result of running a faulty pattern and its repair against a cluster.

use std::cmp::Reverse;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::server::CallCounts;
use crate::base::clock::Timestamp;
use crate::base::text::{duration, number};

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

impl Verdict {
    /// For people. A verification changes nothing in the application, so nothing is "fixed" yet.
    pub fn words(self) -> &'static str {
        match self {
            Self::Fixed => "the repair would help",
            Self::NoChange => "the repair showed no gain",
            Self::Worse => "the repair would do harm",
        }
    }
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
    /// What the servers counted while this arm ran, whoever sent it.
    pub commands: CallCounts,
    /// The run's own share of `commands`.
    pub own_commands: CallCounts,
    /// The primaries' reads from sockets in the same time. Pipelined commands share one.
    pub socket_reads: u64,
    /// The time that `commands` covers, rests included.
    pub counted_seconds: f64,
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
        [self.figures(), self.command_mix()].into_iter().chain(self.tables.clone()).collect()
    }

    fn figures(&self) -> Table {
        let time = |ms: Option<f64>| ms.map_or("-".to_owned(), |ms| duration(ms / 1e3));
        Table {
            title: "Before and after".to_owned(),
            columns: ["", "before", "after"].map(String::from).into(),
            rows: vec![
                self.row("median", |arm| time(arm.p50_ms)),
                self.row("99th percentile", |arm| time(arm.p99_ms)),
                self.row("calls/s between pauses", |arm| number(arm.per_second)),
                self.row("calls finished", |arm| number(arm.calls as f64)),
                self.row("errors", |arm| number(arm.errors as f64)),
                self.row("stuck callers", |arm| number(arm.stuck as f64)),
            ],
        }
    }

    /// Other clients' commands stand apart, or the slower side would seem to have caused more.
    fn command_mix(&self) -> Table {
        let arms = [&self.before, &self.after];
        let calls = |counts: &CallCounts, name: &str| counts.get(name).map_or(0.0, |&n| n as f64);
        let seconds = self.before.counted_seconds + self.after.counted_seconds;
        let row = |name: &String| {
            let others =
                arms.map(|arm| calls(&arm.commands, name) - calls(&arm.own_commands, name));
            let mut row = self.row(name, |arm| number(calls(&arm.own_commands, name)));
            row.push(number((others[0] + others[1]).max(0.0) / seconds));
            row
        };
        let own = arms.iter().flat_map(|arm| arm.own_commands.keys());
        let counted = arms.iter().flat_map(|arm| &arm.commands);
        let commonest = counted.sorted_by_key(|(_, calls)| Reverse(**calls)).map(|(name, _)| name);
        Table {
            title: "The servers' command mix".to_owned(),
            columns: ["command", "before", "after", "other clients, a second"]
                .map(String::from)
                .into(),
            rows: own.chain(commonest).unique().take(COMMANDS_SHOWN).map(row).collect(),
        }
    }

    fn row(&self, label: &str, cell: impl Fn(&Arm) -> String) -> Vec<String> {
        vec![label.to_owned(), cell(&self.before), cell(&self.after)]
    }
}
