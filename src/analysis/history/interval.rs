//! What changed on a node between two samples, with rediag's own traffic taken out.

use std::collections::HashSet;
use std::ops::AddAssign;
use std::sync::{Arc, LazyLock};

use super::readings::{Levels, Work};
use crate::base::clock::Timestamp;
use crate::evidence::server::{CallCounts, OwnTraffic};
use crate::evidence::server_output::info::{self, CommandTotals, Info};

/// Numbers that tell the time or the like, and whose change says nothing.
const CLOCKS: [&str; 4] = ["server_time_usec", "uptime_in_seconds", "uptime_in_days", "lru_clock"];

/// What a primary sends its replicas beside its writes.
const ALSO_REPLICATED: [&str; 5] = ["exec", "multi", "publish", "select", "spublish"];
/// What replicas send their primary.
const FROM_REPLICAS: [&str; 3] = ["psync", "replconf", "sync"];

pub type Name = Arc<str>;

/// Intervals share their names, of which there are few.
#[derive(Clone, Default)]
pub struct Names(HashSet<Name>);

#[derive(Clone, Debug, Default)]
pub struct Interval {
    /// When it ended.
    pub at: Timestamp,
    pub seconds: f64,
    /// Every INFO number that changed, and by how much. `errorstat_OOM` stands for its count, and
    /// `db0` for its keys.
    pub changes: Vec<(Name, f64)>,
    pub commands: Vec<(Name, CommandUse)>,
    /// Our round trip at its end, less any time in which rediag itself was held up.
    pub round_trip_ms: Option<f64>,
    /// The longest of that round trip and of the PINGs before it, in milliseconds, and its end.
    pub longest_wait: Option<(f64, Timestamp)>,
    /// The server time that rediag's own commands took.
    pub own_usec: f64,
    pub is_on_replica: bool,
    /// At its end.
    pub levels: Levels,
    pub work: Work,
}

/// A share that was ours can show up an interval late, so a single figure may be below zero.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct CommandUse {
    pub calls: f64,
    pub usec: f64,
    pub rejected: f64,
    pub failed: f64,
}

#[derive(Clone, Copy)]
pub struct Reading<'a> {
    pub at: Timestamp,
    pub info: &'a Info,
    pub own: &'a OwnTraffic,
}

/// Why two samples cannot be compared.
#[derive(Debug, PartialEq)]
pub enum Break {
    Restarted,
    CountersReset,
}

impl Interval {
    pub fn between(before: Reading, after: Reading, names: &mut Names) -> Result<Self, Break> {
        check_continuity(before.info, after.info)?;
        let mut interval = Self {
            at: after.at,
            seconds: seconds(before, after),
            is_on_replica: after.info.is_replica() == Some(true),
            levels: Levels::of(after.info),
            ..Self::default()
        };
        for (position, (name, value)) in after.info.fields().enumerate() {
            if name.starts_with(info::PERCENTILES) {
                continue;
            }
            let earlier = before.info.get_near(name, position);
            if earlier == Some(value) || CLOCKS.contains(&name) {
                continue;
            }
            if let Some(command) = name.strip_prefix("cmdstat_") {
                let grown = |is, was| own_calls(is, command) - own_calls(was, command);
                let own = CommandUse {
                    calls: grown(&after.own.calls, &before.own.calls),
                    rejected: grown(&after.own.refused, &before.own.refused),
                    ..CommandUse::default()
                };
                interval.add_command(
                    names.share(command),
                    earlier.unwrap_or_default(),
                    value,
                    own,
                )?;
            } else if let Some(change) = change(name, earlier, value) {
                let own = |traffic: &OwnTraffic| {
                    traffic.counters.get(name).map_or(0.0, |&own| own as f64)
                };
                let change = change - (own(after.own) - own(before.own));
                if change != 0.0 {
                    interval.changes.push((names.share(name), change));
                }
            }
        }
        interval.work = Work::of(&interval);
        interval.changes.shrink_to_fit();
        interval.commands.shrink_to_fit();
        Ok(interval)
    }

    pub fn change(&self, field: &str) -> f64 {
        self.changes.iter().find(|(name, _)| **name == *field).map_or(0.0, |(_, change)| *change)
    }

    pub fn command(&self, command: &str) -> CommandUse {
        let found = self.commands.iter().find(|(name, _)| **name == *command);
        found.map(|(_, used)| *used).unwrap_or_default()
    }

    /// As [`Self::command`], without what the servers send each other to replicate.
    pub fn command_from_callers(&self, command: &str) -> CommandUse {
        self.command(command).callers_part(command, self.is_on_replica)
    }

    fn add_command(
        &mut self,
        name: Name,
        before: &str,
        after: &str,
        own: CommandUse,
    ) -> Result<(), Break> {
        let (before, after) = (CommandTotals::parse(before), CommandTotals::parse(after));
        let (calls, usec) = (after.calls - before.calls, after.usec - before.usec);
        if calls < 0.0 {
            return Err(Break::CountersReset);
        }
        let own_usec = if calls > 0.0 { usec * (own.calls / calls).min(1.0) } else { 0.0 };
        self.own_usec += own_usec;
        let rejected = (after.rejected - before.rejected - own.rejected).max(0.0);
        let failed = after.failed - before.failed;
        let used = CommandUse { calls: calls - own.calls, usec: usec - own_usec, rejected, failed };
        if used != CommandUse::default() {
            self.commands.push((name, used));
        }
        Ok(())
    }
}

impl Names {
    fn share(&mut self, name: &str) -> Name {
        self.0.get(name).cloned().unwrap_or_else(|| {
            let name = Name::from(name);
            self.0.insert(name.clone());
            name
        })
    }
}

impl CommandUse {
    /// A write that a replica runs came from its primary, and one that it refuses from a caller.
    pub fn callers_part(self, command: &str, is_on_replica: bool) -> Self {
        static WRITES: LazyLock<HashSet<&str>> = LazyLock::new(|| {
            let writes = include_str!("../../../assets/write-commands.txt").lines();
            writes.chain(ALSO_REPLICATED).collect()
        });
        if FROM_REPLICAS.contains(&command) || (is_on_replica && WRITES.contains(command)) {
            return Self { rejected: self.rejected, ..Self::default() };
        }
        self
    }
}

impl AddAssign for CommandUse {
    fn add_assign(&mut self, other: Self) {
        self.calls += other.calls;
        self.usec += other.usec;
        self.rejected += other.rejected;
        self.failed += other.failed;
    }
}

fn check_continuity(before: &Info, after: &Info) -> Result<(), Break> {
    let fell = |field| matches!((before.number(field), after.number(field)), (Some(was), Some(is)) if is < was);
    let commands = |info: &Info| info.fields_starting("cmdstat_").count();
    if matches!((before.get("run_id"), after.get("run_id")), (Some(was), Some(is)) if was != is) {
        return Err(Break::Restarted);
    }
    let has_lost_commands = (1..commands(before)).contains(&commands(after));
    if fell("total_commands_processed") || fell("total_connections_received") || has_lost_commands {
        return Err(Break::CountersReset);
    }
    Ok(())
}

/// The server's clock is free of the network's jitter; ours shows when the server's was stepped.
fn seconds(before: Reading, after: Reading) -> f64 {
    let ours = after.at.seconds_since(before.at);
    let server_clock = |reading: Reading| reading.info.number("server_time_usec");
    let theirs = server_clock(after).zip(server_clock(before)).map(|(is, was)| (is - was) / 1e6);
    theirs.filter(|theirs| (theirs - ours).abs() < ours / 2.0).unwrap_or(ours).max(0.001)
}

fn change(name: &str, before: Option<&str>, after: &str) -> Option<f64> {
    if name.starts_with("errorstat_") {
        let count = |value| info::part_number(value, "count");
        return Some(count(after)? - before.and_then(count).unwrap_or(0.0));
    }
    if info::is_database(name) {
        return Some(info::part_number(after, "keys")? - info::part_number(before?, "keys")?);
    }
    Some(info::number(after)? - info::number(before?)?)
}

/// Before 7.0 a server counts `cluster|nodes` under `cluster`.
fn own_calls(own: &CallCounts, command: &str) -> f64 {
    let counts_as = |name: &str| name == command || name.split('|').next() == Some(command);
    own.iter().filter(|(name, _)| counts_as(name)).map(|(_, &calls)| calls).sum::<u64>() as f64
}

#[cfg(test)]
mod tests {
    use super::*;

    fn between(before: &str, after: &str, own_lookups: u64) -> Result<Interval, Break> {
        let (before, after) = (Info::parse(before.into()), Info::parse(after.into()));
        let own = OwnTraffic {
            calls: [("cluster|nodes".into(), own_lookups)].into(),
            ..OwnTraffic::default()
        };
        Interval::between(
            Reading { at: Timestamp(0), info: &before, own: &OwnTraffic::default() },
            Reading { at: Timestamp(2000), info: &after, own: &own },
            &mut Names::default(),
        )
    }

    #[test]
    fn our_own_calls_are_left_out_under_either_name() {
        for name in ["cluster|nodes", "cluster"] {
            let line = |calls, usec| format!("cmdstat_{name}:calls={calls},usec={usec}");
            let interval = between(&line(5, 50), &line(15, 150), 1).unwrap();
            let used = interval.command(name);
            assert_eq!((used.calls, used.usec, interval.own_usec), (9.0, 90.0, 10.0));
        }
    }

    #[test]
    fn a_first_error_counts_from_zero_and_a_new_gauge_does_not() {
        let interval = between("a:1", "errorstat_OOM:count=4\nnew_field:900\na:3", 0).unwrap();
        assert_eq!(interval.changes, [("errorstat_OOM".into(), 4.0), ("a".into(), 2.0)]);
    }

    #[test]
    fn a_restart_or_a_reset_is_a_gap() {
        assert_eq!(between("run_id:a", "run_id:b", 0).unwrap_err(), Break::Restarted);
        let reset = between("cmdstat_get:calls=9", "cmdstat_get:calls=2", 0);
        assert_eq!(reset.unwrap_err(), Break::CountersReset);
    }

    #[test]
    fn a_stepped_server_clock_does_not_stretch_the_interval() {
        let seconds = |usec: u64| {
            between("server_time_usec:0", &format!("server_time_usec:{usec}"), 0).unwrap().seconds
        };
        assert_eq!((seconds(2_100_000), seconds(3_600_000_000)), (2.1, 2.0));
    }
}
