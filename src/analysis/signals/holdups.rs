//! The times at which a process stood still: stopped, collecting, spinning or leaving replies unread.

use std::time::Duration;

use itertools::Itertools;

use super::stalls::{LEAST_STALL_MS, Stall};
use crate::analysis::history::process::ProcessHistory;
use crate::base::clock::Timestamp;
use crate::evidence::sockets::Glances;

/// They may overlap, and are in no order.
pub fn of(process: &ProcessHistory) -> Vec<Stall> {
    let mut all = glanced(process, |glances| &glances.computing_ms);
    all.extend(glanced(process, |glances| &glances.unread_ms));
    for (before, reading) in process.usage.iter().tuple_windows() {
        let collected = reading.value.gc_ms.zip(before.value.gc_ms);
        let collecting_ms = collected.map_or(0, |(now, before)| now.saturating_sub(before));
        let from = match reading.value.stopped {
            true => before.at,
            false => reading.at - Duration::from_millis(collecting_ms),
        };
        all.push(Stall { from, to: reading.at });
    }
    all.retain(|stall| stall.to.seconds_since(stall.from) * 1000.0 >= LEAST_STALL_MS);
    all
}

/// Whether one of them lasted into the time of the latest reading, and so may not be over.
pub fn is_going_on(process: &ProcessHistory) -> bool {
    let before_latest = process.usage.iter().rev().nth(1).map(|reading| reading.at);
    of(process).iter().any(|stall| Some(stall.to) > before_latest)
}

/// Each glance gives the length of its stretch so far, so a shorter one is of a new stretch. A glance
/// has no time of its own, so a stretch is dated by the first reading that has it.
fn glanced(process: &ProcessHistory, lengths: fn(&Glances) -> &Vec<u64>) -> Vec<Stall> {
    let mut glances: Vec<(Timestamp, Duration)> = Vec::new();
    for reading in &process.usage {
        let own = reading.value.glances.iter().flat_map(lengths);
        glances.extend(own.map(|&ms| (reading.at, Duration::from_millis(ms))));
    }
    let mut stalls = Vec::new();
    for stretch in glances.chunk_by(|&(at, length), &(next_at, longer)| {
        length < longer && next_at.seconds_since(at) <= longer.as_secs_f64() + 1.0
    }) {
        let (first_read, last) = (stretch[0].0, stretch[stretch.len() - 1].1);
        let by_then = stretch.iter().rfind(|(at, _)| *at == first_read).map_or(last, |it| it.1);
        stalls.push(Stall { from: first_read - by_then, to: first_read - by_then + last });
    }
    stalls
}
