//! The thread dump, in which a blocked event loop shows.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Result, ensure};

use super::cpython::frames::{Calls, Frame};
use super::cpython::heap::Heap;
use super::cpython::search::Interpreter;
use super::cpython::units::{Unit, UnitClasses};
use super::describe::{self, Kernel};
use super::redis_py::waits;
use super::stack::{GEVENT_LOOP, Note, STALLED, runs_a_loop};
use crate::evidence::process::{ThreadCpu, ThreadDump, ThreadGroup};

/// A healthy loop is in some task at any moment. It has stalled only if all these find the same.
const READINGS: usize = 10;
const READING_GAP: Duration = Duration::from_millis(10);

pub fn dump(interpreter: &Interpreter) -> Result<ThreadDump> {
    let heap = interpreter.look();
    let threads = heap.threads(interpreter.state);
    ensure!(!threads.is_empty(), "the list of its threads could not be read");
    let kernel = Kernel::of(&interpreter.process);
    let mut pools = Vec::new();
    let notes: Vec<_> = (threads.iter())
        .map(|thread| waits::note(&heap, thread, &mut pools).or_else(|| kernel.note(thread)))
        .collect();
    let hub_thread =
        threads.last().map(|main| main.address).filter(|_| has_hub(&heap, interpreter));

    let mut groups = BTreeMap::<_, Vec<String>>::new();
    let mut cpu = Vec::new();
    for (thread, note) in threads.iter().zip(notes) {
        let has_hub = hub_thread == Some(thread.address);
        let mut frames = describe::stack(thread, note);
        frames.extend(has_hub.then(|| GEVENT_LOOP.to_owned()));
        let (state, name) = match stalling_task(interpreter, thread, has_hub)? {
            Some(task) => (STALLED, format!("{} ({task})", thread.name)),
            None => (state(note), thread.name.clone()),
        };
        cpu.extend(kernel.cpu_ms(thread).map(|ms| ThreadCpu { thread: name.clone(), ms }));
        groups.entry((state, frames)).or_default().push(name);
    }
    let groups = groups.into_iter().map(|((state, frames), threads)| ThreadGroup {
        threads,
        state: state.to_owned(),
        frames,
        waiting_on: None,
    });
    Ok(ThreadDump {
        groups: groups.collect(),
        cpu,
        truncated: heap.is_spent(),
        ..ThreadDump::default()
    })
}

fn state(note: Option<Note>) -> &'static str {
    match note {
        Some(Note::Queued | Note::Parked) => "WAITING",
        Some(Note::QueuedWithLimit | Note::ParkedWithLimit | Note::Sleeping) => "TIMED_WAITING",
        _ => "RUNNABLE",
    }
}

/// Whether gevent has patched the standard library, so that the main thread runs its hub.
fn has_hub(heap: &Heap, interpreter: &Interpreter) -> bool {
    let patched = heap.global(interpreter.state, "gevent.monkey", "saved");
    patched.and_then(|patched| heap.lookup(patched, "socket")).is_some()
}

/// What keeps this thread's loop from the others, if it has a loop and there are others.
fn stalling_task(
    interpreter: &Interpreter,
    thread: &Unit,
    has_hub: bool,
) -> Result<Option<String>> {
    let Some(step) = current_step(&thread.calls, has_hub) else { return Ok(None) };
    for _ in 0..READINGS {
        std::thread::sleep(READING_GAP);
        let calls = interpreter.look().calls_of_thread(thread.address);
        if !calls.is_torn && current_step(&calls, has_hub) != Some(step) {
            return Ok(None);
        }
    }
    let classes = UnitClasses::of(&interpreter.look(), interpreter.state);
    let found = interpreter.instances_of(&classes.all())?;
    let mut tasks = interpreter.look().units(interpreter.state, &classes, &found.objects);
    tasks.retain(|unit| unit.thread_id.is_none());
    if tasks.len() < 2 {
        return Ok(None);
    }
    let is_it = |task: &&Unit| task.calls.frames.iter().any(|frame| frame.address == step);
    Ok(Some(match tasks.iter().find(is_it) {
        Some(task) => format!("task {}", task.name),
        None if has_hub => "one greenlet".to_owned(),
        None => "one callback".to_owned(),
    }))
}

/// The outermost frame of the task, greenlet or callback that a loop is running.
fn current_step(calls: &Calls, has_hub: bool) -> Option<u64> {
    let frames = &calls.frames;
    if has_hub {
        return frames.last().filter(|frame| !frame.is_in("gevent.hub")).map(|frame| frame.address);
    }
    let runner = frames.iter().position(|it| runs_a_loop(&it.code.module, &it.code.function))?;
    let is_plumbing = |frame: &&Frame| {
        !frame.is_of_a_generator && (frame.is_in("asyncio") || frame.is_in("selectors"))
    };
    let outermost = frames[..runner].iter().rev().find(|frame| !is_plumbing(frame))?;
    Some(outermost.address)
}
