//! Writing a unit's calls as text, which `stack` reads again.

use std::collections::HashMap;
use std::fs;

use super::cpython::frames::Frame;
use super::cpython::units::Unit;
use super::stack::Note;
use crate::runtime::process::Process;

const MOST_FRAMES: usize = 200;

/// Innermost first. A deep stack loses its middle, since both of its ends tell something.
pub fn stack(unit: &Unit, note: Option<Note>) -> Vec<String> {
    let frames = &unit.calls.frames;
    let middle = MOST_FRAMES / 2..frames.len().saturating_sub(MOST_FRAMES / 2);
    let kept = frames.iter().enumerate().filter(|(place, _)| !middle.contains(place));
    let note = note.map(|note| note.text().to_owned());
    note.into_iter().chain(kept.map(|(_, frame)| text(frame))).collect()
}

/// Such as `shop.cart:Cart.add (/srv/shop/cart.py:88)`.
fn text(frame: &Frame) -> String {
    let code = &frame.code;
    let module = match &*code.module {
        "__main__" | "" => code.file.rsplit('/').next().unwrap_or_default().trim_end_matches(".py"),
        module => module,
    };
    let function = code.function.replace("<locals>.", "");
    format!("{module}:{function} ({}:{})", code.file, code.line(frame.instruction).unwrap_or(0))
}

/// A function that is written in C has no frame, but the kernel knows what a thread waits in.
pub struct Kernel<'a> {
    process: &'a Process,
    /// In a container, our id of each thread by the process's own.
    ids: HashMap<u64, u64>,
}

impl<'a> Kernel<'a> {
    pub fn of(process: &'a Process) -> Self {
        let mut ids = HashMap::new();
        if process.pid != process.own_pid {
            let threads = fs::read_dir(format!("/proc/{}/task", process.pid));
            let threads = threads.into_iter().flatten().flatten();
            let statuses = threads.flat_map(|it| fs::read_to_string(it.path().join("status")));
            ids.extend(statuses.filter_map(|status| own_and_our_id(&status)));
        }
        Self { process, ids }
    }

    /// None for a task, and for a thread that is running.
    pub fn note(&self, unit: &Unit) -> Option<Note> {
        let call = self.read(unit, "syscall")?;
        let mut words = call.split(' ');
        let number = words.next()?.parse().ok()?;
        system_call(number, words.nth(3)? != "0x0")
    }

    /// A thread's CPU time so far.
    pub fn cpu_ms(&self, unit: &Unit) -> Option<f64> {
        let nanoseconds: f64 = self.read(unit, "schedstat")?.split(' ').next()?.parse().ok()?;
        // A kernel that keeps no such figures shows zero.
        (nanoseconds > 0.0).then_some(nanoseconds / 1e6)
    }

    fn read(&self, unit: &Unit, file: &str) -> Option<String> {
        let own_id = unit.thread_id?;
        let id = self.ids.get(&own_id).unwrap_or(&own_id);
        Some(self.process.read(&format!("task/{id}/{file}")))
    }
}

fn own_and_our_id(status: &str) -> Option<(u64, u64)> {
    let ids = status.lines().find_map(|line| line.strip_prefix("NSpid:"))?;
    let mut ids = ids.split_whitespace().flat_map(str::parse);
    ids.next_back().zip(ids.next())
}

/// A thread that waits for the interpreter's lock has a timeout, so it is never taken for stuck.
#[cfg(target_os = "linux")]
fn system_call(number: libc::c_long, has_timeout: bool) -> Option<Note> {
    Some(match number {
        ..0 => return None,
        libc::SYS_futex if has_timeout => Note::ParkedWithLimit,
        libc::SYS_futex => Note::Parked,
        libc::SYS_clock_nanosleep | libc::SYS_nanosleep => Note::Sleeping,
        _ => Note::InSystemCall,
    })
}

#[cfg(not(target_os = "linux"))]
fn system_call(_: libc::c_long, _: bool) -> Option<Note> {
    None
}
