//! The shape of a node's evictions: whether they come evenly, or in bursts.

use super::median;
use crate::analysis::history::interval::Interval;
use crate::analysis::history::memory_pressure::MemoryPressure;
use crate::base::clock::Timestamp;
use crate::evidence::server_output::info::is_database;

/// A burst can fall across two samples that are a second apart.
const BURST_SECONDS: f64 = 2.5;
/// Fewer evictions than this between two samples cannot stall a node.
const LEAST_IN_A_STALL: f64 = 1000.0;

/// What eviction did between two samples.
pub struct Step<'a> {
    pub interval: &'a Interval,
    /// Without those that made room for rediag.
    pub evicted: f64,
    /// In the number of keys. In a calm cache each evicted key makes room for a new one.
    fall: f64,
}

impl<'a> Step<'a> {
    pub fn of(interval: &'a Interval, pressure: &MemoryPressure) -> Self {
        let correction = pressure.correction_of(interval);
        let evicted = interval.change("evicted_keys") - correction.own_evicted;
        let databases = interval.changes.iter().filter(|(name, _)| is_database(name));
        let fewer: f64 = databases.map(|(_, change)| -change).sum();
        Self { interval, evicted, fall: (fewer + correction.vanished_keys).min(evicted) }
    }
}

/// The largest fall in the number of keys, however long it took.
pub fn keys_lost(steps: &[Step]) -> f64 {
    let mut fall = 0.0_f64;
    let mut largest = 0.0_f64;
    for step in steps {
        fall = (fall + step.fall).max(0.0);
        largest = largest.max(fall);
    }
    largest
}

/// When the count last fell by a tenth of its largest step or more. Steps are newest first.
pub fn last_loss(steps: &[Step]) -> Option<Timestamp> {
    let largest = steps.iter().map(|step| step.fall).fold(0.0, f64::max);
    let last = steps.iter().find(|step| step.fall > largest / 10.0)?;
    Some(last.interval.at)
}

/// The largest fall within a moment, beyond the usual pace. Small keys that steadily give way to
/// large ones lower the count too.
pub fn keys_lost_at_once(steps: &[Step]) -> f64 {
    let paces = steps.iter().map(|step| step.fall / step.interval.seconds);
    let usual_pace = median(paces).unwrap_or(0.0).max(0.0);
    let mut largest = 0.0_f64;
    for first in 0..steps.len() {
        let mut seconds = 0.0;
        let mut fall = 0.0;
        for step in &steps[first..] {
            if seconds > 0.0 && seconds + step.interval.seconds > BURST_SECONDS {
                break;
            }
            seconds += step.interval.seconds;
            fall += step.fall;
            if fall > usual_pace * seconds * 2.0 {
                largest = largest.max(fall);
            }
        }
    }
    largest
}

pub fn round_trip_after_a_burst(steps: &[Step]) -> f64 {
    let usual = median(steps.iter().map(|step| step.evicted)).unwrap_or(0.0);
    let bursts = steps.iter().filter(|step| step.evicted > (3.0 * usual).max(LEAST_IN_A_STALL));
    bursts.filter_map(|step| step.interval.round_trip_ms).fold(0.0, f64::max)
}

/// A counter's largest rise per second while keys were being evicted.
pub fn peak_while_evicting(steps: &[Step], rise: impl Fn(&Interval) -> f64) -> f64 {
    let evicting = steps.iter().filter(|step| step.evicted > 0.0);
    evicting.map(|step| rise(step.interval) / step.interval.seconds).fold(0.0, f64::max)
}
