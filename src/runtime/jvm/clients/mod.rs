//! What each Java client library's stacks mean: one file for each, and a line in [`CLIENTS`].

pub mod commons_pool;
mod jedis;
mod lettuce;
mod redisson;
mod spring;

use crate::evidence::process::Library;
use crate::runtime::stack::{Activity, BatchRead, Frame};

/// A library comes before those that are built on it.
pub const CLIENTS: &[&dyn Client] =
    &[&jedis::Jedis, &lettuce::Lettuce, &redisson::Redisson, &spring::Spring];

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

/// Whether any of them sends many callers' commands over one connection.
pub fn share_connections(libraries: &[Library]) -> bool {
    libraries.iter().any(|library| library.name == lettuce::ARTIFACT)
}
