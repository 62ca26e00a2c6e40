//! The rules for Java's stacks. What belongs to one client library is in `clients`.

mod event_loop;
mod frame;
mod locks;
#[cfg(test)]
mod tests;

pub use frame::{frame, has_any_call, has_call, has_class, is_call};

use super::clients::{CLIENTS, commons_pool};
use crate::runtime::stack::{
    Activity, Author, BatchRead, ClientCall, Distraction, Frame, LockWait, Parked, StackRules,
};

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

    fn client_call(&self, stack: &[Frame]) -> Option<ClientCall> {
        let call = innermost_call(stack);
        let client = CLIENTS.iter().find(|client| has_class(call, client.package()))?;
        let entry = call.iter().rposition(is_in_a_client)?;
        // A synchronous API may be a proxy, whose own frame is the one that names the command.
        let method = match call.get(entry + 1) {
            Some(proxy) if proxy.short_module.starts_with("$Proxy") => proxy.function.to_owned(),
            _ => format!("{}.{}", call[entry].short_module, call[entry].function),
        };
        Some(ClientCall { library: client.name(), method })
    }

    fn knows_locks(&self) -> bool {
        true
    }

    fn lock_wait(&self, state: &str, stack: &[Frame]) -> Option<LockWait> {
        let call = innermost_call(stack);
        let in_redis = CLIENTS.iter().find_map(|client| client.lock_wait(call));
        in_redis.or_else(|| locks::java_lock_wait(state, stack))
    }

    fn is_idle(&self, stack: &[Frame]) -> bool {
        locks::is_idle(stack)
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

/// The frames inside the application's innermost one. A callback that a client runs is not in it.
fn innermost_call<'s, 'f>(stack: &'s [Frame<'f>]) -> &'s [Frame<'f>] {
    &stack[..stack.iter().take_while(|frame| frame.author != Author::Application).count()]
}

fn is_in_a_client(frame: &Frame) -> bool {
    CLIENTS.iter().any(|client| frame.module.contains(client.package()))
}

pub fn parked(stack: &[Frame]) -> Option<Parked> {
    // A timed wait on a condition parks with no limit while it takes its lock back.
    if has_any_call(stack, &[".awaitNanos", "LockSupport.parkNanos", "LockSupport.parkUntil"]) {
        return Some(Parked::WithLimit);
    }
    has_call(stack, "LockSupport.park").then_some(Parked::ForEver)
}
