//! Whether a process is free to read its replies as they come.

use schemars::JsonSchema;
use serde::Serialize;

use super::{Reading, seconds_of};
use crate::analysis::signals::ratio;

/// Hundreds of times what a nearby server takes, and more than the kernel keeps a thread queued.
const LATE_MS: u64 = 50;
/// An event loop that is only busy reads or writes far more often than this.
const SPIN_MS: u64 = 100;
/// As a share of the process's CPU time.
const BUSY_THREAD_SHARE: f64 = 0.1;

#[derive(Serialize, JsonSchema)]
pub struct Pace {
    /// The cores that it used.
    pub cpu_share: f64,
    /// The cores that it would have used, had its threads never had to queue for one.
    pub wanted_cpu_share: f64,
    /// The most threads that each did a tenth or more of its work, between two readings.
    pub busy_threads: usize,
    /// The share of the time for which a reply had been lying unread for 50 ms or more.
    pub late_share: f64,
    pub worst_late_ms: u64,
    /// The share of the time that its main thread spent in stretches of 100 ms or more in which it
    /// computed, and neither read nor wrote anything.
    pub spin_share: f64,
    pub longest_spin_ms: u64,
}

pub fn of(readings: &[&Reading]) -> Pace {
    let seconds = seconds_of(readings);
    // What a reading counts happened since the one before it.
    let counted = &readings[1..];
    let threads = counted.iter().flat_map(|it| &it.value.thread_times);
    let queued_ms: f64 = threads.map(|thread| thread.queued_ms as f64).sum();
    let cpu_ms = counted
        .last()
        .and_then(|last| Some(last.value.cpu_ms?.saturating_sub(readings[0].value.cpu_ms?) as f64));
    let cpu_share = ratio(cpu_ms.unwrap_or(0.0) / 1000.0, seconds);
    let mut pace = Pace {
        cpu_share,
        wanted_cpu_share: cpu_share + ratio(queued_ms / 1000.0, seconds),
        busy_threads: counted.iter().map(|it| busy_threads(it)).max().unwrap_or(0),
        late_share: 0.0,
        worst_late_ms: 0,
        spin_share: ratio(spinning_ms(counted) / 1000.0, seconds).min(1.0),
        longest_spin_ms: 0,
    };
    for glances in counted.iter().filter_map(|it| it.value.glances.as_ref()) {
        let all = glances.count as f64 * counted.len() as f64;
        pace.late_share += ratio(count_from(&glances.unread_ms, LATE_MS), all);

        pace.worst_late_ms = glances.unread_ms.iter().copied().fold(pace.worst_late_ms, u64::max);
        pace.longest_spin_ms =
            glances.computing_ms.iter().copied().fold(pace.longest_spin_ms, u64::max);
    }
    pace
}

/// Each glance gives the length of its stretch so far, so a shorter one is of a new stretch.
fn spinning_ms(readings: &[&Reading]) -> f64 {
    let glances = readings.iter().filter_map(|it| it.value.glances.as_ref());
    let lengths: Vec<u64> = glances.flat_map(|it| it.computing_ms.iter().copied()).collect();
    let stretches = lengths.chunk_by(|earlier, later| earlier < later).filter_map(<[u64]>::last);
    stretches.filter(|&&ms| ms >= SPIN_MS).map(|&ms| ms as f64).sum()
}

fn busy_threads(reading: &Reading) -> usize {
    let times = reading.value.thread_times.iter().map(|thread| thread.running_ms as f64);
    let total: f64 = times.clone().sum();
    times.filter(|&running| running > 0.0 && running >= BUSY_THREAD_SHARE * total).count()
}

fn count_from(times_ms: &[u64], least: u64) -> f64 {
    times_ms.iter().filter(|&&ms| ms >= least).count() as f64
}
