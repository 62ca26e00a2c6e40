//! Connections that a process has from before its fork, and goes on using.
//!
//! A pool notices a fork and starts afresh. A PubSub, a pipeline and a client with a single
//! connection do not. Most children inherit some socket that they never touch, so only one that is
//! seen in use is reported.

use std::collections::BTreeSet;
use std::fs;
use std::time::Duration;

use super::{LIBRARY, PACKAGES, is_in_client, pools};
use crate::evidence::waits::InheritedConnection;
use crate::runtime::process::sockets::socket_inode;
use crate::runtime::python::cpython::heap::Heap;
use crate::runtime::python::cpython::search::Interpreter;

const MOST_WATCHED: usize = 64;
/// A command takes a fraction of a millisecond, so only many quick readings can catch one.
const READINGS: usize = 200;
const READING_GAP: Duration = Duration::from_millis(1);
const EAGER_SAMPLES: u32 = 10;
const ONE_SAMPLE_IN: u32 = 30;
/// Closing an inherited connection touches it once.
const TOUCHES_THAT_ARE_USE: u32 = 3;
const TALKING: [&str; 3] = [".read_response", ".can_read", ".send_packed_command"];

#[derive(Default)]
pub struct Inherited {
    suspects: Vec<Suspect>,
    samples: u32,
}

struct Suspect {
    address: u64,
    description: InheritedConnection,
    /// How often it was seen to gain a reference, as it does during a call.
    touches: u32,
}

pub fn classes(heap: &Heap, interpreter: u64) -> BTreeSet<u64> {
    let modules = PACKAGES.map(|package| format!("{package}.connection"));
    let named = modules.each_ref().map(|module| (module.as_str(), "AbstractConnection"));
    heap.classes_under(interpreter, &named)
}

impl Inherited {
    /// `connections` may be connections, as a scan finds them.
    pub fn add(&mut self, interpreter: &Interpreter, connections: impl Iterator<Item = u64>) {
        let heap = interpreter.look();
        for address in connections {
            let is_known = self.suspects.iter().any(|suspect| suspect.address == address);
            if !is_known
                && self.suspects.len() < MOST_WATCHED
                && let Some(description) = describe(interpreter, &heap, address)
            {
                self.suspects.push(Suspect { address, description, touches: 0 });
            }
        }
    }

    /// Those that have been seen in use, and are still shared.
    pub fn sample(&mut self, interpreter: &Interpreter) -> Vec<InheritedConnection> {
        let is_due = self.samples < EAGER_SAMPLES || self.samples.is_multiple_of(ONE_SAMPLE_IN);
        self.samples += 1;
        if is_due && !self.suspects.iter().all(Suspect::is_used) {
            self.look_at_stacks(interpreter);
            self.watch_references(interpreter);
        }
        let heap = interpreter.look();
        self.suspects.retain(|suspect| {
            describe(interpreter, &heap, suspect.address).as_ref() == Some(&suspect.description)
        });
        let used = self.suspects.iter().filter(|suspect| suspect.is_used());
        used.map(|suspect| suspect.description.clone()).collect()
    }

    /// A caller whose reply another process took may wait for ever, and no count then moves.
    fn look_at_stacks(&mut self, interpreter: &Interpreter) {
        let heap = interpreter.look();
        let threads = heap.threads(interpreter.state);
        let frames = threads.iter().flat_map(|thread| &thread.calls.frames);
        for frame in frames.filter(|frame| is_in_client(frame)) {
            let is_talking = TALKING.iter().any(|ending| frame.code.function.ends_with(ending));
            let connection = heap.local(frame, "self").filter(|_| is_talking);
            for suspect in self.suspects.iter_mut().filter(|it| Some(it.address) == connection) {
                suspect.touches = TOUCHES_THAT_ARE_USE;
            }
        }
    }

    fn watch_references(&mut self, interpreter: &Interpreter) {
        let mut counts = vec![u64::MAX; self.suspects.len()];
        for _ in 0..READINGS {
            if self.suspects.iter().all(Suspect::is_used) {
                return;
            }
            for (suspect, before) in self.suspects.iter_mut().zip(&mut counts) {
                let Ok(now) = interpreter.memory.u64(suspect.address) else { continue };
                suspect.touches += u32::from(now > *before);
                *before = now;
            }
            std::thread::sleep(READING_GAP);
        }
    }
}

impl Suspect {
    fn is_used(&self) -> bool {
        self.touches >= TOUCHES_THAT_ARE_USE
    }
}

/// None unless another process made it, and its parent has the very same socket open.
fn describe(interpreter: &Interpreter, heap: &Heap, object: u64) -> Option<InheritedConnection> {
    let process = &interpreter.process;
    heap.references(object)?;
    heap.unsigned(heap.attribute(object, "pid")?)
        .filter(|&pid| pid != u64::from(process.own_pid))?;
    let socket = heap.attribute(object, "_sock").filter(|&socket| !heap.is_none(socket))?;
    // gevent wraps the socket.
    let descriptor = heap.int(heap.attribute(socket, "_sock").unwrap_or(socket) + 16)?;
    let socket = socket_behind(process.pid, descriptor)?;
    let parent = process.status("PPid")?.parse().ok()?;
    (socket_behind(parent, descriptor)? == socket).then(|| InheritedConnection {
        socket,
        node: pools::node_of_connection(heap, object),
        library: Some(LIBRARY.to_owned()),
    })
}

fn socket_behind(pid: u32, descriptor: i32) -> Option<u64> {
    socket_inode(&fs::read_link(format!("/proc/{pid}/fd/{descriptor}")).ok()?)
}
