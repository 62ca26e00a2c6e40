//! Spring Data Redis, which works through Lettuce or Jedis, and Spring Integration's locks.

use super::Client;
use crate::runtime::jvm::stack::{has_any_call, has_call, has_class};
use crate::runtime::stack::{BatchRead, Frame, LockStage, LockWait};

/// The method is `executeMuliKeyCommand` in old versions.
const SPLIT_BY_KEY: &str = "redis.connection.ClusterCommandExecutor.executeMul*";

const LOCK: &str = "RedisLockRegistry$RedisLock";

pub struct Spring;

impl Client for Spring {
    fn name(&self) -> &'static str {
        "Spring Data Redis"
    }

    fn artifact(&self) -> &'static str {
        "spring-data-redis"
    }

    fn package(&self) -> &'static str {
        "org.springframework.data.redis."
    }

    /// In each process one caller tries for the key, and the others queue on a Java lock behind it.
    fn lock_wait(&self, call: &[Frame]) -> Option<LockWait> {
        let taking = call.iter().find(|frame| {
            frame.short_module == LOCK
                && ["lock", "lockInterruptibly", "tryLock"].contains(&frame.function)
        })?;
        let stage = if has_class(call, self.package()) {
            LockStage::Asking
        } else if has_class(call, "ReentrantLock") {
            LockStage::Queued
        } else {
            LockStage::Polling
        };
        let has_limit = taking.function == "tryLock";
        Some(LockWait { library: Some("RedisLockRegistry"), stage, has_limit })
    }

    fn describe_batch_read(&self, stack: &[Frame], read: &mut BatchRead) {
        let is_split_by_key = has_call(stack, SPLIT_BY_KEY);
        let is_on_cluster = is_split_by_key || has_class(stack, "LettuceCluster");
        read.is_awaited |= is_on_cluster && has_any_call(stack, &[".mget", ".mGet"]);
        read.sends_gets |= is_split_by_key && has_class(stack, "redis.connection.jedis.");
    }
}
