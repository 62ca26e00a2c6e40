//! What each Java client library's stacks mean: one file for each, and a line in [`CLIENTS`].

pub mod commons_pool;
mod jedis;
mod lettuce;
mod redisson;
mod spring;

use crate::evidence::process::Library;
use crate::runtime::stack::{Activity, Author, BatchRead, Frame, LockWait};

/// A library comes before those that are built on it.
pub const CLIENTS: &[&dyn Client] =
    &[&jedis::Jedis, &lettuce::Lettuce, &redisson::Redisson, &spring::Spring];

/// How the methods begin for the commands that wait until there is something to take.
const BLOCKING_METHODS: [&str; 7] =
    ["blpop", "brpop", "blmove", "blmpop", "bzpop", "bzmpop", "xread"];

pub trait Client: Sync {
    /// As its users write it.
    fn name(&self) -> &'static str;

    /// Its Maven artifact id.
    fn artifact(&self) -> &'static str;

    /// How the names of its classes begin.
    fn package(&self) -> &'static str;

    /// None if the stack is not in this library.
    fn activity(&self, _stack: &[Frame]) -> Option<Activity> {
        None
    }

    /// None unless `call`, the frames inside the application's own, is taking one of its locks.
    fn lock_wait(&self, _call: &[Frame]) -> Option<LockWait> {
        None
    }

    /// Whether it gives that name to its event loops.
    fn names_event_loop(&self, _thread: &str) -> bool {
        false
    }

    /// Whether the stack is that of an event loop that has a reply in hand.
    fn is_reading_replies(&self, _stack: &[Frame]) -> bool {
        false
    }

    /// Whether the stack waits for a reply that one of its event loops must read.
    fn awaits_event_loop(&self, _stack: &[Frame]) -> bool {
        false
    }

    fn describe_batch_read(&self, _stack: &[Frame], _read: &mut BatchRead) {}
}

/// Whether any of them has shared connections or locks that the agent can read.
pub fn have_resources(libraries: &[Library]) -> bool {
    libraries
        .iter()
        .any(|library| [lettuce::ARTIFACT, redisson::ARTIFACT].contains(&&*library.name))
}

/// Spring writes `bLPop` where the others write `blpop`.
fn is_blocking_call(frame: &Frame) -> bool {
    let begins_with = |start: &&str| {
        frame.function.get(..start.len()).is_some_and(|own| own.eq_ignore_ascii_case(start))
    };
    frame.author != Author::Application && BLOCKING_METHODS.iter().any(begins_with)
}
