//! What a process uses of its host.

use std::path::Path;

use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System};

use super::sockets::Table;
use super::{Process, cgroup};
use crate::evidence::process::Usage;

pub fn read(process: &Process) -> Usage {
    let pid = Pid::from_u32(process.pid);
    let wanted = ProcessRefreshKind::nothing().without_tasks().with_cpu().with_memory();
    let mut system = System::new().ok();
    let seen = system.as_mut().and_then(|system| {
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), true, wanted);
        system.process(pid)
    });
    let descriptors = process.descriptors();
    Usage {
        cpu_ms: seen.map(sysinfo::Process::accumulated_cpu_time),
        resident_bytes: seen.map(sysinfo::Process::memory),
        threads: process.status("Threads").and_then(|count| count.parse().ok()),
        descriptors: descriptors.as_ref().map(|open| open.len() as u64),
        throttled_ms: cgroup::throttled_ms(&process.read("cgroup"), Path::new("/sys/fs/cgroup")),
        gc_ms: None,
        stopped: process.status("State").is_some_and(|state| state.starts_with(['T', 't'])),
        connections: Table::read(process.pid).outgoing(&descriptors.unwrap_or_default()),
    }
}
