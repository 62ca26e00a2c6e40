//! Redisson. A caller waits for a future, so only the outer frames say what for.

use super::Client;
use crate::runtime::jvm::stack::{has_any_call, has_call, has_class};
use crate::runtime::stack::{Activity, Frame, LockStage, LockWait};

pub const ARTIFACT: &str = "redisson";
/// Calls that wait until another client has done something, however long that takes.
const BLOCKING_CALLS: [&str; 20] = [
    "BlockingQueue.take*",
    "BlockingQueue.poll*",
    "BlockingDeque.take*",
    "BlockingDeque.poll*",
    "BlockingDeque.move",
    "BoundedBlockingQueue.put",
    "BoundedBlockingQueue.offer",
    "TransferQueue.*",
    "ReliableQueue.poll*",
    "ScoredSortedSet.take*",
    "ScoredSortedSet.poll*",
    "RedissonStream.read*",
    "RedissonCountDownLatch.await",
    "RedissonSemaphore.acquire",
    "RedissonSemaphore.tryAcquire",
    "RedissonPermitExpirableSemaphore.acquire",
    "RedissonPermitExpirableSemaphore.tryAcquire",
    "RateLimiter.acquire",
    "RateLimiter.tryAcquire",
    "RemoteProxy$1.invoke",
];
const TAKING_A_LOCK: [&str; 3] = ["lock", "lockInterruptibly", "tryLock"];

pub struct Redisson;

impl Client for Redisson {
    fn name(&self) -> &'static str {
        "Redisson"
    }

    fn artifact(&self) -> &'static str {
        ARTIFACT
    }

    fn package(&self) -> &'static str {
        "org.redisson."
    }

    fn activity(&self, stack: &[Frame]) -> Option<Activity> {
        let is_listening = has_class(stack, self.package()) && has_any_call(stack, &BLOCKING_CALLS);
        // Its other calls use no connection of the pools whose holders are looked for.
        is_listening.then_some(Activity::Listening { is_subscribed: false })
    }

    fn lock_wait(&self, call: &[Frame]) -> Option<LockWait> {
        let innermost = call.iter().position(is_taking_a_lock)?;
        let inside = &call[..innermost];
        let stage = if has_call(inside, "Thread.sleep*") {
            LockStage::Polling
        } else if has_class(inside, "java.util.concurrent.Semaphore") {
            LockStage::Queued
        } else if is_awaiting_a_subscription(call, innermost) {
            LockStage::Subscribing
        } else {
            LockStage::Asking
        };
        let has_limit = call.iter().any(|it| is_taking_a_lock(it) && it.function == "tryLock");
        Some(LockWait { library: Some(self.name()), stage, has_limit })
    }

    fn names_event_loop(&self, thread: &str) -> bool {
        thread.starts_with("redisson-netty")
    }

    fn is_reading_replies(&self, stack: &[Frame]) -> bool {
        has_class(stack, "redisson.client.handler.")
    }
}

fn is_taking_a_lock(frame: &Frame) -> bool {
    frame.module.contains("org.redisson.")
        && frame.module.ends_with("Lock")
        && TAKING_A_LOCK.contains(&frame.function)
}

/// A lock asks the server through `RedissonObject.get`. The only future for which it waits by
/// itself is its subscription's.
fn is_awaiting_a_subscription(call: &[Frame], lock: usize) -> bool {
    let inside = &call[..lock];
    call[lock].short_module == "RedissonLock"
        && (has_class(inside, "Future") || has_class(inside, "Promise"))
        && !has_any_call(inside, &["RedissonObject.get", ".tryAcquire", ".acquireFailed"])
}
