//! Threads, asyncio's tasks and greenlets: each with its name and its calls.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::Kind;
use super::frames::{Calls, Frame};
use super::heap::Heap;

const MOST_THREADS: usize = 50_000;
const TASK_CLASSES: [(&str, &str); 2] = [("_asyncio", "Task"), ("asyncio.tasks", "_PyTask")];
const GREENLET_CLASSES: [(&str, &str); 1] = [("greenlet", "greenlet")];

pub struct Unit {
    /// Of the thread's state, the task or the greenlet.
    pub address: u64,
    pub name: String,
    pub calls: Calls,
    /// The kernel's id of a thread, as the process sees it.
    pub thread_id: Option<u64>,
}

/// The classes whose instances run beside the threads.
#[derive(Default)]
pub struct UnitClasses {
    tasks: BTreeSet<u64>,
    greenlets: BTreeSet<u64>,
}

impl UnitClasses {
    pub fn of(heap: &Heap, interpreter: u64) -> Self {
        Self {
            tasks: heap.classes_under(interpreter, &TASK_CLASSES),
            greenlets: heap.classes_under(interpreter, &GREENLET_CLASSES),
        }
    }

    pub fn all(&self) -> BTreeSet<u64> {
        &self.tasks | &self.greenlets
    }
}

impl Heap<'_> {
    /// The newest first, so the main thread is last.
    pub fn threads(&self, interpreter: u64) -> Vec<Unit> {
        let names = self.thread_names(interpreter);
        let first = self.pointer(interpreter + self.layout.first_thread);
        let mut seen = HashSet::new();
        let states = std::iter::successors(first, |state| self.pointer(state + 8));
        let mut threads = Vec::new();
        for state in states.take(MOST_THREADS).take_while(|&state| seen.insert(state)) {
            let name = self.word(state + self.layout.thread_ident).and_then(|it| names.get(&it));
            let thread_id = self.word(state + self.layout.thread_ident + 8);
            threads.push(Unit {
                address: state,
                name: name.cloned().unwrap_or_else(|| format!("thread {}", thread_id.unwrap_or(0))),
                calls: self.calls_of_thread(state),
                thread_id,
            });
        }
        threads
    }

    pub fn calls_of_thread(&self, state: u64) -> Calls {
        let current = self.pointer(state + self.layout.current_frame);
        self.calls_from(match self.layout.frame_in_c_frame {
            Some(offset) => current.and_then(|c_frame| self.pointer(c_frame + offset)),
            None => current,
        })
    }

    /// The threads, and the tasks and greenlets among `objects` that have begun and not ended.
    /// A task that is running takes its calls from its thread.
    pub fn units(&self, interpreter: u64, classes: &UnitClasses, objects: &[u64]) -> Vec<Unit> {
        let mut threads = self.threads(interpreter);
        let names = self.thread_names(interpreter);
        let mut others = Vec::new();
        for &object in objects.iter().filter(|&&object| self.references(object).is_some()) {
            let Some(class) = self.pointer(object + 8) else { continue };
            if classes.tasks.contains(&class) {
                others.extend(self.task(object, &mut threads));
            } else if classes.greenlets.contains(&class) {
                others.extend(self.greenlet(object, &names));
            }
        }
        threads.extend(others);
        threads
    }

    /// By ident, which under gevent is the address of a greenlet.
    fn thread_names(&self, interpreter: u64) -> HashMap<u64, String> {
        let active =
            self.global(interpreter, "threading", "_active").and_then(|it| self.entries(it));
        let named = |(ident, thread): (u64, u64)| {
            Some((self.unsigned(ident)?, self.text(self.attribute(thread, "_name")?)?))
        };
        active.into_iter().flatten().filter_map(named).collect()
    }

    fn task(&self, task: u64, threads: &mut [Unit]) -> Option<Unit> {
        let (coroutine, name) = match self.attribute(task, "_coro") {
            Some(coroutine) => (coroutine, self.attribute(task, "_name")?),
            // In C, its loop comes first, and its name follows its coroutine.
            None => {
                let event_loop = self.kind(self.pointer(task + 16)?);
                event_loop.filter(|&kind| kind == Kind::Instance)?;
                let field = *self.fields_holding(task, &[Kind::Generator]).first()?;
                (self.pointer(field)?, self.pointer(field + 8)?)
            }
        };
        let name = self.text(name).or_else(|| Some(format!("Task-{}", self.unsigned(name)?)))?;
        let calls = match self.suspended_frame(coroutine) {
            Some(_) => self.calls_awaited_by(coroutine),
            None => take_calls(threads, coroutine + self.layout.generator_frame)?,
        };
        Some(Unit { address: task, name, calls, thread_id: None })
    }

    /// Its private part, in C++, points back to it, and to its top frame while it is suspended.
    fn greenlet(&self, greenlet: u64, names: &HashMap<u64, String>) -> Option<Unit> {
        let private = self.pointer(greenlet + 32)?;
        let fields = || (0..24).filter_map(|place| self.pointer(private + place * 8));
        fields().find(|&field| field == greenlet)?;
        let top = fields().find(|&field| self.kind(field) == Some(Kind::Frame))?;
        let own_name = self.attribute(greenlet, "name").and_then(|name| self.text(name));
        let name = own_name.or_else(|| names.get(&greenlet).cloned());
        Some(Unit {
            address: greenlet,
            name: name.unwrap_or_else(|| format!("greenlet {greenlet:#x}")),
            calls: self.calls_from(self.pointer(top + 24)),
            thread_id: None,
        })
    }
}

/// The calls from `outermost` inwards, out of whichever thread has them.
fn take_calls(threads: &mut [Unit], outermost: u64) -> Option<Calls> {
    threads.iter_mut().find_map(|thread| {
        let place = thread.calls.frames.iter().position(|frame| frame.address == outermost)?;
        let frames: Vec<Frame> = thread.calls.frames.drain(..=place).collect();
        Some(Calls { frames, is_torn: false })
    })
}
