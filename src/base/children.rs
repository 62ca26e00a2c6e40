//! Programs that rediag starts: what they may not inherit, and how they are ended.

use std::time::{Duration, Instant};

use rustix::process::{Signal, kill_process};
use sysinfo::{Pid, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System};

/// The variables from which rediag reads passwords.
pub const PASSWORD_VARIABLES: [&str; 3] =
    ["REDISCLI_AUTH", "VALKEYCLI_AUTH", "REDIAG_SENTINEL_AUTH"];

const TIME_TO_TIDY_UP: Duration = Duration::from_secs(2);
const BETWEEN_LOOKS: Duration = Duration::from_millis(10);

/// Does not wait.
pub fn ask_to_end(pid: u32) {
    send(pid, Signal::TERM);
    // A stopped process takes no notice until it runs again.
    send(pid, Signal::CONT);
}

/// Asks a child and all that it has started to end, and kills those that do not.
///
/// A process group would be simpler, but `ssh` and `sudo` can only prompt from the terminal's own.
pub fn end_with_descendants(pid: u32) {
    let Ok(mut system) = System::new() else { return ask_to_end(pid) };
    refresh(&mut system, ProcessesToUpdate::All);
    let mut family = family_of(Pid::from_u32(pid), &system);
    for member in &family {
        ask_to_end(member.as_u32());
    }
    let deadline = Instant::now() + TIME_TO_TIDY_UP;
    while !family.is_empty() && Instant::now() < deadline {
        std::thread::sleep(BETWEEN_LOOKS);
        refresh(&mut system, ProcessesToUpdate::Some(&family));
        family.retain(|&member| is_running(member, &system));
    }
    for member in family {
        send(member.as_u32(), Signal::KILL);
    }
}

/// Parents come before their children, so that none lives to start a child anew.
fn family_of(eldest: Pid, system: &System) -> Vec<Pid> {
    let mut family = vec![eldest];
    let mut searched = 0;
    while let Some(&parent) = family.get(searched) {
        for (pid, process) in system.processes() {
            if process.parent() == Some(parent) && !family.contains(pid) {
                family.push(*pid);
            }
        }
        searched += 1;
    }
    family
}

fn refresh(system: &mut System, which: ProcessesToUpdate) {
    system.refresh_processes_specifics(which, true, ProcessRefreshKind::nothing().without_tasks());
}

fn is_running(pid: Pid, system: &System) -> bool {
    system.process(pid).is_some_and(|process| process.status() != ProcessStatus::Zombie)
}

fn send(pid: u32, signal: Signal) {
    if let Some(pid) = rustix::process::Pid::from_raw(pid as i32) {
        let _ = kill_process(pid, signal);
    }
}
