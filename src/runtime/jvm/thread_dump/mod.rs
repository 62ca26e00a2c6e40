//! Thread dumps from jstack, `kill -3`, jcmd, JConsole, Arthas, Spring Boot's actuator and OpenJ9.

mod javacore;
mod json;
mod locks;
mod other_tools;
mod text;

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};

pub use javacore::JavacoreReader;
pub use json::read_json;
pub use text::TextReader;

use crate::evidence::process::{LockOwner, ThreadCpu, ThreadDump, ThreadGroup};

pub const LIFELONG_THREAD: &str = "Reference Handler";

/// Every dump in the text, in order. Anything around them is ignored.
pub fn parse(text: &str) -> Vec<ThreadDump> {
    let dumps = read_json(text).map(|dump| vec![dump]).unwrap_or_else(|| {
        let mut reader = TextReader::default();
        for line in text.lines() {
            reader.take(line);
        }
        reader.finish()
    });
    dumps.into_iter().map(|dump| dump.threads).collect()
}

/// A dump, with whatever it says of where it came from.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Dump {
    pub threads: ThreadDump,
    pub origin: Origin,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Origin {
    /// As the JSON of jcmd gives it.
    pub time: Option<String>,
    pub pid: Option<u32>,
    pub java_version: Option<String>,
    /// The native address of [`LIFELONG_THREAD`], which tells one run of a JVM from another.
    pub fingerprint: Option<u64>,
}

#[derive(Clone, Debug, Default)]
pub struct StackedThread {
    pub name: String,
    pub state: String,
    pub frames: Vec<String>,
    pub waiting_on: Option<String>,
    /// The thread that owns `waiting_on`, in the formats that say so.
    pub awaited_owner: Option<String>,
    /// The locks that it holds, named as `waiting_on` names them.
    pub holds: Vec<String>,
    pub cpu_ms: Option<f64>,
}

pub fn dump_of(threads: Vec<StackedThread>, truncated: bool) -> ThreadDump {
    let mut cpu = Vec::new();
    for thread in &threads {
        cpu.extend(thread.cpu_ms.map(|ms| ThreadCpu { thread: thread.name.clone(), ms }));
    }
    let owners = owners_of_awaited_locks(&threads);
    ThreadDump { groups: grouped(threads), truncated, cpu, owners, uptime_ms: None }
}

fn owners_of_awaited_locks(threads: &[StackedThread]) -> Vec<LockOwner> {
    let awaited: HashSet<&String> = threads.iter().flat_map(|it| &it.waiting_on).collect();
    let mut owners = BTreeMap::new();
    for thread in threads {
        owners.extend(thread.waiting_on.as_ref().zip(thread.awaited_owner.as_ref()));
        for lock in thread.holds.iter().filter(|lock| awaited.contains(lock)) {
            // A thread in `Object.wait` is still listed with the monitor that it has let go of.
            if thread.waiting_on.as_ref() != Some(lock) {
                owners.insert(lock, &thread.name);
            }
        }
    }
    let owners = owners.into_iter();
    owners.map(|(id, thread)| LockOwner { id: id.clone(), thread: thread.clone() }).collect()
}

/// The largest group comes first.
pub fn grouped(threads: impl IntoIterator<Item = StackedThread>) -> Vec<ThreadGroup> {
    let mut names = BTreeMap::<_, Vec<String>>::new();
    for StackedThread { name, state, frames, waiting_on, .. } in threads {
        names.entry((state, frames, waiting_on)).or_default().push(name);
    }
    let group =
        |((state, frames, waiting_on), threads)| ThreadGroup { threads, state, frames, waiting_on };
    let mut groups: Vec<_> = names.into_iter().map(group).collect();
    groups.sort_by_key(|group| Reverse(group.threads.len()));
    groups
}

/// A frame without the class loader and module, which each tool writes in a place of its own.
fn plain_frame(frame: &str) -> Option<String> {
    let (method, place) = frame.strip_suffix(')')?.split_once('(')?;
    // The slash in a hidden class, as in `Cache$$Lambda/0x1c8.run`, is followed by a digit.
    let ends_module = |&(at, _): &(usize, &str)| {
        !method[at + 1..].starts_with(|next: char| next.is_ascii_digit())
    };
    let start = method.rmatch_indices('/').find(ends_module).map_or(0, |(at, _)| at + 1);
    let (method, place) = (&method[start..], place.rsplit('/').next()?);
    (method.contains('.') && !method.contains(' ')).then(|| format!("{method}({place})"))
}

/// Virtual threads have no name unless they are given one.
pub fn name_or_id(name: &str, id: impl std::fmt::Display) -> String {
    if name.is_empty() { format!("#{id}") } else { name.to_owned() }
}

/// A JVM has such a thread once it has virtual ones, which jstack and `kill -3` leave out.
pub fn serves_virtual_threads(name: &str) -> bool {
    name.starts_with("VirtualThread-un")
}

/// For formats that give no state: what the innermost frames imply.
pub fn implied_state(frames: &[String]) -> &'static str {
    let is_in = |method: &str| frames.iter().take(6).any(|frame| frame.contains(method));
    if is_in(".parkNanos(") || is_in(".parkUntil(") || is_in("Thread.sleep") {
        "TIMED_WAITING"
    } else if is_in("LockSupport.park(") || is_in("Unsafe.park(") || is_in("Object.wait") {
        "WAITING"
    } else {
        "RUNNABLE"
    }
}

#[cfg(test)]
mod tests;
