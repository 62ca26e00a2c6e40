//! Rates of counters and commands over a stretch of intervals.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;

use super::ratio;
use crate::analysis::history::interval::{CommandUse, Interval, Name};

/// Everything in it is per second, so the usages of several nodes add up.
#[derive(Clone, Debug, Default)]
pub struct Usage {
    /// How long was observed; for a sum of nodes, the longest.
    pub seconds: f64,
    counters: BTreeMap<Name, f64>,
    commands: BTreeMap<Name, CommandUse>,
    own_usec: f64,
}

#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct CommandRate {
    /// As `INFO commandstats` spells it: `get`, `cluster|nodes`.
    pub name: String,
    pub per_second: f64,
    /// The share of wall time spent in it, from 0 to 1 for each node.
    pub time_share: f64,
    pub mean_ms: f64,
    /// Refused before they ran, and so not among the calls.
    pub rejected_per_second: f64,
    pub failed_per_second: f64,
}

impl Usage {
    pub fn over<'a>(intervals: impl Iterator<Item = &'a Interval> + Clone) -> Self {
        let seconds = intervals.clone().fold(0.0, |sum, interval| sum + interval.seconds);
        let mut usage = Self { seconds, ..Self::default() };
        for interval in intervals {
            let changes = interval.changes.iter().map(|(name, change)| (name, change));
            let commands = interval.commands.iter().map(|(name, used)| (name, used));
            usage.add(changes, commands, 1.0 / seconds);
            usage.own_usec += interval.own_usec / seconds;
        }
        usage
    }

    pub fn sum<'a>(usages: impl Iterator<Item = &'a Self>) -> Self {
        let mut sum = Self::default();
        for usage in usages {
            sum.seconds = sum.seconds.max(usage.seconds);
            sum.add(usage.counters.iter(), usage.commands.iter(), 1.0);
            sum.own_usec += usage.own_usec;
        }
        sum
    }

    /// Without the commands that the servers send each other to replicate.
    pub fn callers_part(&self, is_on_replica: bool) -> Self {
        let mut part = self.clone();
        for (name, used) in &mut part.commands {
            *used = used.callers_part(name, is_on_replica);
        }
        part
    }

    /// Below zero for a gauge that fell.
    pub fn rate(&self, field: &str) -> f64 {
        self.counters.get(field).copied().unwrap_or(0.0)
    }

    /// Each INFO number that changed.
    pub fn rates(&self) -> impl Iterator<Item = (&str, f64)> {
        self.counters.iter().map(|(name, rate)| (&**name, *rate))
    }

    pub fn command(&self, name: &str) -> CommandRate {
        CommandRate::of(name, self.commands.get(name).copied().unwrap_or_default())
    }

    pub fn commands(&self) -> impl Iterator<Item = CommandRate> {
        let rates = self.commands.iter().map(|(name, used)| CommandRate::of(name, *used));
        rates.filter(|rate| rate.per_second > 0.0 || rate.rejected_per_second > 0.0)
    }

    pub fn calls_by_name(&self) -> impl Iterator<Item = (&str, f64)> {
        self.commands.iter().map(|(name, used)| (&**name, used.calls.max(0.0)))
    }

    /// Calls per second of the named commands together.
    pub fn calls(&self, names: &[&str]) -> f64 {
        let named = names.iter().filter_map(|name| self.commands.get(*name));
        named.fold(0.0, |sum, used| sum + used.calls.max(0.0))
    }

    /// All commands together.
    pub fn overall(&self) -> CommandRate {
        let mut sum = CommandUse::default();
        self.commands.values().for_each(|used| sum += *used);
        CommandRate::of("all", sum)
    }

    /// The share of wall time that rediag's own commands took.
    pub fn own_time_share(&self) -> f64 {
        self.own_usec / 1e6
    }

    fn add<'a>(
        &mut self,
        counters: impl Iterator<Item = (&'a Name, &'a f64)>,
        commands: impl Iterator<Item = (&'a Name, &'a CommandUse)>,
        factor: f64,
    ) {
        for (name, change) in counters {
            *self.counters.entry(name.clone()).or_default() += change * factor;
        }
        for (name, used) in commands {
            *self.commands.entry(name.clone()).or_default() += CommandUse {
                calls: used.calls * factor,
                usec: used.usec * factor,
                rejected: used.rejected * factor,
                failed: used.failed * factor,
            };
        }
    }
}

impl CommandRate {
    fn of(name: &str, per_second: CommandUse) -> Self {
        // What is left when our own calls cancel out is rounding, not traffic.
        let calls = if per_second.calls > 1e-6 { per_second.calls } else { 0.0 };
        Self {
            name: name.to_owned(),
            per_second: calls,
            time_share: per_second.usec.max(0.0) / 1e6,
            mean_ms: ratio(per_second.usec.max(0.0) / 1000.0, calls),
            rejected_per_second: per_second.rejected.max(0.0),
            failed_per_second: per_second.failed.max(0.0),
        }
    }
}
