//! A node's number of keys, followed across restarts, to notice when it is emptied.

use super::Timed;
use crate::base::clock::Timestamp;
use crate::evidence::server_output::info::Info;

/// Fewer may be a scratch database, or chance.
const LEAST_KEYS_LOST: f64 = 100.0;
const FLUSHES: [&str; 2] = ["flushall", "flushdb"];

#[derive(Clone, Default)]
pub struct KeyCount {
    pub last_emptying: Option<Timed<Emptying>>,
    /// As of the last sample in which the node was not loading.
    settled: Option<Settled>,
}

#[derive(Clone)]
pub struct Emptying {
    /// `flushall` or `flushdb`; none for a restart.
    pub command: Option<&'static str>,
    pub keys_before: f64,
    pub keys_after: f64,
}

#[derive(Clone)]
struct Settled {
    keys: f64,
    run_id: Option<String>,
    flushes: [f64; 2],
}

impl KeyCount {
    pub fn follow(&mut self, at: Timestamp, info: &Info) {
        if info.get("loading") == Some("1") {
            return;
        }
        let now = Settled {
            keys: info.keyspace_total("keys"),
            run_id: info.get("run_id").map(str::to_owned),
            flushes: FLUSHES.map(|name| info.calls(name).unwrap_or(0.0)),
        };
        let emptying = self.settled.as_ref().and_then(|before| Emptying::between(before, &now));
        // A replica only follows its primary, and fills again after a restart.
        if let Some(value) = emptying.filter(|_| info.is_replica() == Some(false)) {
            self.last_emptying = Some(Timed { at, value });
        }
        self.settled = Some(now);
    }
}

impl Emptying {
    fn between(before: &Settled, now: &Settled) -> Option<Self> {
        let flush = (0..FLUSHES.len()).find(|&it| now.flushes[it] > before.flushes[it]);
        let command = if now.run_id == before.run_id { Some(FLUSHES[flush?]) } else { None };
        let emptying = Self { command, keys_before: before.keys, keys_after: now.keys };
        (before.keys - now.keys >= LEAST_KEYS_LOST).then_some(emptying)
    }
}
