//! Apache Commons Pool 2, in which Jedis and Lettuce keep their connections.

use crate::runtime::jvm::stack::{has_call, is_call, parked};
use crate::runtime::stack::{Activity, Frame, Parked};

const REDIS_WORDS: [&str; 4] = ["redis", "jedis", "valkey", "lettuce"];

pub fn is_borrowing(frame: &Frame) -> bool {
    is_call(frame, "GenericObjectPool.borrowObject")
}

/// None unless the stack is in the queue of a pool of Redis connections.
pub fn wait(stack: &[Frame]) -> Option<Activity> {
    // Database pools wait in the same method, so what counts is who called it.
    let mut callers = stack.iter().skip_while(|frame| !is_borrowing(frame));
    let borrower = callers.find(|frame| !frame.module.contains("pool2.impl."))?;
    let borrower = borrower.long().to_lowercase();
    if !REDIS_WORDS.iter().any(|word| borrower.contains(word)) {
        return None;
    }
    if has_call(stack, "Deque.takeFirst") {
        return Some(Activity::Waiting { has_limit: false });
    }
    // A single call can have a wait limit although its pool has none.
    let has_limit = has_call(stack, "Deque.pollFirst") && parked(stack) == Some(Parked::WithLimit);
    // People shorten a stack before they paste it, and it then does not show which wait it is.
    let is_shortened = stack.get(1).is_some_and(is_borrowing) && is_call(&stack[0], "Unsafe.park");
    (has_limit || is_shortened).then_some(Activity::Waiting { has_limit: true })
}
