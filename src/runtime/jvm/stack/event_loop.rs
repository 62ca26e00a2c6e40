//! What a Netty event loop is doing.

use super::{has_any_call, has_call};
use crate::runtime::jvm::clients::CLIENTS;
use crate::runtime::stack::{Author, Distraction, Frame};

/// An idle loop has frames of these alone, whatever its transport.
const PLUMBING: [&str; 4] = ["java.", "jdk.", "sun.", "io.netty."];
const NAME_LOOKUP: &str = ".lookupAllHostAddr";
/// Calls in which a thread blocks while the JVM shows it as RUNNABLE.
const BLOCKING_CALLS: [&str; 7] = [
    "SocketInputStream.*",
    "SocketOutputStream.*",
    "NioSocketImpl.*",
    "Socket.connect",
    NAME_LOOKUP,
    "FileDescriptor.sync*",
    "SelectorImpl.lockAndDoSelect",
];

pub fn distraction(state: &str, stack: &[Frame]) -> Option<Distraction> {
    let innermost = &stack[..stack.iter().take_while(|frame| is_plumbing(frame)).count()];
    if innermost.len() == stack.len() {
        return has_call(innermost, NAME_LOOKUP).then_some(Distraction::Io);
    }
    let is_parked = state.ends_with("WAITING");
    if has_any_call(innermost, &BLOCKING_CALLS) {
        Some(Distraction::Io)
    } else if state == "BLOCKED" || is_parked && has_call(innermost, "Lock.lock*") {
        Some(Distraction::Lock)
    } else if has_call(innermost, "Thread.sleep*") {
        Some(Distraction::Sleep)
    } else if is_parked && CLIENTS.iter().any(|client| client.awaits_event_loop(stack)) {
        Some(Distraction::Redis)
    } else if is_parked {
        Some(Distraction::Wait)
    } else {
        let is_in_application = stack.iter().any(|frame| frame.author == Author::Application);
        is_in_application.then_some(Distraction::Compute)
    }
}

fn is_plumbing(frame: &Frame) -> bool {
    let is_shaded_netty = frame.module.contains(".io.netty.");
    is_shaded_netty || PLUMBING.iter().any(|package| frame.module.starts_with(package))
}
