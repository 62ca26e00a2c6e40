//! How a process's threads spend their time, as the scheduler counts it.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::fs;
use std::time::Instant;

use super::Process;
use crate::evidence::sockets::ThreadTime;

/// Each costs a read. An interpreter's lock or event loop shows in processes with fewer.
const MOST_THREADS_READ: u64 = 128;
const MOST_THREADS_REPORTED: usize = 12;
const LEAST_REPORTED_MS: u64 = 5;
/// In hundredths of a second. A thread that is only queued for a CPU gains none.
const LEAST_TICKS_OF_COMPUTING: u64 = 2;

#[derive(Default)]
pub struct ThreadWatch {
    totals: HashMap<u32, ThreadTime>,
    stretch: Option<Stretch>,
}

/// A run of glances that found the main thread runnable, with no read or write between them.
#[derive(Clone, Copy)]
struct Stretch {
    since: Instant,
    ticks: u64,
    reads_and_writes: u64,
}

impl ThreadWatch {
    /// What the busiest threads have done since the last call.
    pub fn times(&mut self, process: &Process, threads: Option<u64>) -> Vec<ThreadTime> {
        let before = std::mem::take(&mut self.totals);
        if threads.is_none_or(|count| count > MOST_THREADS_READ) {
            return Vec::new();
        }
        let tasks = fs::read_dir(format!("/proc/{}/task", process.pid)).into_iter().flatten();
        let ids = tasks.flatten().filter_map(|task| task.file_name().to_str()?.parse().ok());
        self.totals = ids.filter_map(|id| Some((id, total_time(process, id)?))).collect();
        let mut times = Vec::new();
        for (id, now) in &self.totals {
            let Some(then) = before.get(id) else { continue };
            times.push(ThreadTime {
                running_ms: now.running_ms.saturating_sub(then.running_ms),
                queued_ms: now.queued_ms.saturating_sub(then.queued_ms),
            });
        }
        times.retain(|time| time.running_ms >= LEAST_REPORTED_MS);
        times.sort_by_key(|time| Reverse(time.running_ms));
        times.truncate(MOST_THREADS_REPORTED);
        times
    }

    /// For how long the main thread has been computing without reading or writing anything.
    pub fn glance(&mut self, process: &Process) -> Option<u64> {
        let former = self.stretch.take();
        let now = main_thread_if_runnable(process)?;
        let same = former.filter(|former| former.reads_and_writes == now.reads_and_writes);
        let stretch = self.stretch.insert(same.unwrap_or(now));
        let has_computed = now.ticks >= stretch.ticks + LEAST_TICKS_OF_COMPUTING;
        has_computed.then(|| (now.since - stretch.since).as_millis() as u64)
    }

    /// For when the glances stop, since the thread may sleep unseen before the next.
    pub fn look_away(&mut self) {
        self.stretch = None;
    }
}

fn total_time(process: &Process, thread: u32) -> Option<ThreadTime> {
    let text = process.read(&format!("task/{thread}/schedstat"));
    let mut milliseconds = text.split(' ').map(|it| Some(it.parse::<u64>().ok()? / 1_000_000));
    Some(ThreadTime { running_ms: milliseconds.next()??, queued_ms: milliseconds.next()?? })
}

fn main_thread_if_runnable(process: &Process) -> Option<Stretch> {
    let stat = process.read(&format!("task/{}/stat", process.pid));
    let fields: Vec<&str> = stat.rsplit_once(") ")?.1.split(' ').collect();
    if fields[0] != "R" {
        return None;
    }
    let io = process.read(&format!("task/{}/io", process.pid));
    let calls = |name| super::field(&io, name)?.parse::<u64>().ok();
    Some(Stretch {
        since: Instant::now(),
        ticks: fields.get(11..13)?.iter().filter_map(|ticks| ticks.parse::<u64>().ok()).sum(),
        reads_and_writes: calls("syscr")? + calls("syscw")?,
    })
}
