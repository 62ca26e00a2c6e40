//! Whether a node has so little memory or CPU to spare that it should be asked less.

use std::time::Duration;

use tokio::time::Instant;

use crate::evidence::server::Shortage;
use crate::evidence::server_output::info::Info;

/// The share of maxmemory that is free, below which a node is short of memory.
const LEAST_FREE_SHARE: f64 = 0.02;
/// The share of a core above which the thread that runs the commands is short of CPU.
const MOST_CPU_SHARE: f64 = 0.85;
/// A shortage is taken to last this long, so that a node at the edge does not flicker.
const LINGERS: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Strain {
    /// The CPU time that the node had used at the sample before.
    cpu_before: Option<(Instant, f64)>,
    last_seen: Option<(Instant, Shortage)>,
}

impl Strain {
    /// Call with each sample.
    pub fn follow(&mut self, info: &Info, now: Instant) {
        let before = std::mem::replace(&mut self.cpu_before, cpu_seconds(info).map(|it| (now, it)));
        let is_busy = before.zip(self.cpu_before).is_some_and(|((then, was), (_, is))| {
            is - was > MOST_CPU_SHARE * (now - then).as_secs_f64()
        });
        let limit = info.number("maxmemory").unwrap_or(0.0);
        if is_busy {
            self.last_seen = Some((now, Shortage::Cpu));
        } else if info.headroom().is_some_and(|room| room < LEAST_FREE_SHARE * limit) {
            self.last_seen = Some((now, Shortage::Memory));
        } else {
            self.last_seen.take_if(|(at, _)| now - *at > LINGERS);
        }
    }

    pub fn shortage(&self) -> Option<Shortage> {
        self.last_seen.map(|(_, shortage)| shortage)
    }
}

/// Of the main thread, where the server tells that apart.
fn cpu_seconds(info: &Info) -> Option<f64> {
    let of = |thread: &str| {
        let part = |mode: &str| info.number(&format!("used_cpu_{mode}{thread}"));
        Some(part("user")? + part("sys")?)
    };
    of("_main_thread").or_else(|| of(""))
}
