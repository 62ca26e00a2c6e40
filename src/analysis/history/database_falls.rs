//! Each database's number of keys, followed to notice when it falls steeply, whatever the cause.

use std::collections::{BTreeMap, VecDeque};

use super::{RECENT, Timed};
use crate::base::bounded::push_bounded;
use crate::base::clock::Timestamp;
use crate::evidence::server_output::info::{Info, part_number};

/// A fall is measured over this many samples at most.
const READINGS_KEPT: usize = 12;
/// The commands that can take many keys out of a database.
const REMOVING: [&str; 8] =
    ["flushall", "flushdb", "swapdb", "replicaof", "slaveof", "migrate", "del", "unlink"];

#[derive(Clone, Default)]
pub struct DatabaseFalls {
    /// By database, such as `db0`: the latest time that it lost half of its keys or more.
    pub latest: BTreeMap<String, Timed<Fall>>,
    /// Oldest first. Samples in which the node was loading are left out.
    readings: VecDeque<Reading>,
}

#[derive(Clone)]
pub struct Fall {
    pub before: Keys,
    pub after: Keys,
    pub seconds: f64,
    /// Meanwhile, in all of the node's databases.
    pub expired: f64,
    pub evicted: f64,
    pub commands: Vec<&'static str>,
}

#[derive(Clone, Copy, Default)]
pub struct Keys {
    pub count: f64,
    pub with_ttl: f64,
}

#[derive(Clone)]
struct Reading {
    at: Timestamp,
    run_id: Option<String>,
    is_replica: bool,
    databases: BTreeMap<String, Keys>,
    expired: f64,
    evicted: f64,
    calls: [f64; REMOVING.len()],
}

impl DatabaseFalls {
    pub fn follow(&mut self, at: Timestamp, info: &Info) {
        if info.get("loading") == Some("1") {
            return;
        }
        let now = Reading::of(at, info);
        self.readings.retain(|earlier| earlier.run_id == now.run_id);
        self.latest.retain(|_, fall| fall.at >= at - RECENT);
        // A replica only follows its primary, so a fall counts if it began on a primary.
        for earlier in self.readings.iter().filter(|earlier| !earlier.is_replica) {
            for (database, &before) in &earlier.databases {
                let after = now.databases.get(database).copied().unwrap_or_default();
                let known = self.latest.get(database).map_or(0.0, |fall| fall.value.keys_gone());
                if after.count <= before.count / 2.0 && before.count - after.count > known {
                    let value = Fall::between(earlier, &now, before, after);
                    self.latest.insert(database.clone(), Timed { at, value });
                }
            }
        }
        push_bounded(&mut self.readings, now, READINGS_KEPT);
    }
}

impl Fall {
    fn keys_gone(&self) -> f64 {
        self.before.count - self.after.count
    }

    fn between(earlier: &Reading, now: &Reading, before: Keys, after: Keys) -> Self {
        let ran = (0..REMOVING.len()).filter(|&it| now.calls[it] > earlier.calls[it]);
        Self {
            before,
            after,
            seconds: now.at.seconds_since(earlier.at),
            expired: (now.expired - earlier.expired).max(0.0),
            evicted: (now.evicted - earlier.evicted).max(0.0),
            commands: ran.map(|it| REMOVING[it]).collect(),
        }
    }
}

impl Reading {
    fn of(at: Timestamp, info: &Info) -> Self {
        let mut databases = BTreeMap::new();
        for (name, line) in info.databases() {
            let count = part_number(line, "keys").unwrap_or(0.0);
            let with_ttl = part_number(line, "expires").unwrap_or(0.0);
            databases.insert(name.to_owned(), Keys { count, with_ttl });
        }
        Self {
            at,
            run_id: info.get("run_id").map(str::to_owned),
            is_replica: info.is_replica() == Some(true),
            databases,
            expired: info.number("expired_keys").unwrap_or(0.0),
            evicted: info.number("evicted_keys").unwrap_or(0.0),
            calls: REMOVING.map(|name| info.calls(name).unwrap_or(0.0)),
        }
    }
}
