//! The rules for Java's stacks. What belongs to one client library is in `clients`.

mod event_loop;
mod frame;
#[cfg(test)]
mod tests;

pub use frame::{frame, has_any_call, has_call, has_class, is_call};

use super::clients::{CLIENTS, commons_pool};
use crate::runtime::stack::{Activity, BatchRead, Distraction, Frame, Parked, StackRules};

pub struct JavaRules;

impl StackRules for JavaRules {
    fn name(&self) -> &'static str {
        super::NAME
    }

    fn recognises(&self, text: &str) -> bool {
        frame::is_java(text)
    }

    fn frame<'a>(&self, text: &'a str) -> Frame<'a> {
        frame(text)
    }

    fn activity(&self, stack: &[Frame]) -> Activity {
        if stack.iter().all(|frame| frame.module.is_empty()) {
            return Activity::Unknown;
        }
        let in_client = || CLIENTS.iter().find_map(|client| client.activity(stack));
        commons_pool::wait(stack).or_else(in_client).unwrap_or(Activity::Elsewhere)
    }

    fn parked(&self, stack: &[Frame]) -> Option<Parked> {
        parked(stack)
    }

    fn event_loop_of(&self, thread: &str, stack: &[Frame]) -> Option<&'static str> {
        let by_name = CLIENTS.iter().find(|client| client.names_event_loop(thread));
        // A loop that the application has named itself is known by the handler in its stack.
        let client = by_name.or_else(|| CLIENTS.iter().find(|it| it.is_reading_replies(stack)))?;
        Some(client.name())
    }

    fn distraction(&self, state: &str, stack: &[Frame]) -> Option<Distraction> {
        event_loop::distraction(state, stack)
    }

    fn libraries(&self, stack: &[Frame]) -> Vec<&'static str> {
        let in_stack = CLIENTS.iter().filter(|client| has_class(stack, client.package()));
        in_stack.map(|client| client.artifact()).collect()
    }

    fn batch_read(&self, stack: &[Frame]) -> BatchRead {
        let mut read = BatchRead::default();
        for client in CLIENTS {
            client.describe_batch_read(stack, &mut read);
        }
        read
    }
}

pub fn parked(stack: &[Frame]) -> Option<Parked> {
    // A timed wait on a condition parks with no limit while it takes its lock back.
    if has_any_call(stack, &[".awaitNanos", "LockSupport.parkNanos", "LockSupport.parkUntil"]) {
        return Some(Parked::WithLimit);
    }
    has_call(stack, "LockSupport.park").then_some(Parked::ForEver)
}
