//! What a process uses of its host, from one reading to the next.

use std::path::Path;

use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System};

use super::sockets::{Network, SocketWatch};
use super::threads::ThreadWatch;
use super::{Process, cgroup};
use crate::evidence::process::Usage;
use crate::evidence::sockets::{Glances, WaitKind};

/// Glances go on for this many readings after a sign of a holdup, and at the start.
const READINGS_OF_SUSPICION: u32 = 6;
/// A thread that has run or queued for this long since the last reading is such a sign.
const BUSY_MS: u64 = 100;

#[derive(Default)]
pub struct UsageWatch {
    pub sockets: SocketWatch,
    threads: ThreadWatch,
    glances: Option<Glances>,
    calm_readings: u32,
}

impl UsageWatch {
    pub fn read(&mut self, process: &Process, network: &Network, servers: &[String]) -> Usage {
        let mut usage = read_totals(process);
        self.sockets.add_to(&mut usage, process.pid, &network.table, servers);
        usage.thread_times = self.threads.times(process, usage.threads);
        usage.socket_problem = network.table.limited_by.clone();
        usage.glances = self.glances.take();
        self.calm_readings =
            if may_be_held_up(&usage) { 0 } else { self.calm_readings.saturating_add(1) };
        if !self.wants_glances() {
            self.threads.look_away();
        }
        usage
    }

    pub fn wants_glances(&self) -> bool {
        self.calm_readings < READINGS_OF_SUSPICION
    }

    pub fn glance(&mut self, process: &Process, network: &Network) {
        let glances = self.glances.get_or_insert_default();
        glances.count += 1;
        glances.unread_ms.extend(self.sockets.glance(network).filter(|&ms| ms > 0));
        glances.computing_ms.extend(self.threads.glance(process));
    }
}

fn may_be_held_up(usage: &Usage) -> bool {
    let mut waits = usage.sockets.iter().flat_map(|sockets| &sockets.waits);
    waits.any(|wait| wait.kind == WaitKind::Unread)
        || usage.glances.as_ref().is_some_and(|it| !it.unread_ms.is_empty())
        || usage.thread_times.iter().any(|it| it.running_ms + it.queued_ms >= BUSY_MS)
}

fn read_totals(process: &Process) -> Usage {
    let pid = Pid::from_u32(process.pid);
    let wanted = ProcessRefreshKind::nothing().without_tasks().with_cpu().with_memory();
    let mut system = System::new().ok();
    let seen = system.as_mut().and_then(|system| {
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), true, wanted);
        system.process(pid)
    });
    let status = process.read("status");
    Usage {
        cpu_ms: seen.map(sysinfo::Process::accumulated_cpu_time),
        resident_bytes: seen.map(sysinfo::Process::memory),
        threads: super::field(&status, "Threads").and_then(|count| count.parse().ok()),
        cpus: super::field(&status, "Cpus_allowed").map(bits_set),
        throttled_ms: cgroup::throttled_ms(&process.read("cgroup"), Path::new("/sys/fs/cgroup")),
        stopped: super::field(&status, "State").is_some_and(|it| it.starts_with(['T', 't'])),
        ..Usage::default()
    }
}

fn bits_set(mask: &str) -> u64 {
    mask.chars().filter_map(|digit| digit.to_digit(16)).map(|it| u64::from(it.count_ones())).sum()
}
