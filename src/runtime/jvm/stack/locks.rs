//! Waits for Java's own monitors and locks, and threads that have nothing to do.

use super::frame::{has_any_call, has_call};
use crate::runtime::stack::{Author, Frame, LockStage, LockWait};

/// Where the workers of the usual thread pools wait for their next task.
const AWAITING_A_TASK: [&str; 6] = [
    "ThreadPoolExecutor.getTask",
    "ForkJoinPool.awaitWork",
    "QueuedThreadPool$Runner.idleJobPoll",
    "ReservedThread.reservedWait",
    "ReservedThread.waitForTask",
    "EnhancedQueueExecutor$PoolThreadNode.park",
];

pub fn java_lock_wait(state: &str, stack: &[Frame]) -> Option<LockWait> {
    let in_jdk = &stack[..stack.iter().take_while(|it| it.author == Author::Runtime).count()];
    let has_limit = has_call(in_jdk, "Lock.tryLock");
    let is_in_lock = has_limit || has_call(in_jdk, "Lock.lock*");
    let is_waiting = state == "BLOCKED" || is_in_lock && has_call(in_jdk, "LockSupport.park*");
    is_waiting.then_some(LockWait { library: None, stage: LockStage::Queued, has_limit })
}

pub fn is_idle(stack: &[Frame]) -> bool {
    has_any_call(stack, &AWAITING_A_TASK)
}
