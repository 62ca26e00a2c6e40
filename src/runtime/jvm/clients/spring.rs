//! Spring Data Redis, which works through Lettuce or Jedis.

use super::Client;
use crate::runtime::jvm::stack::{has_any_call, has_call, has_class};
use crate::runtime::stack::{BatchRead, Frame};

/// The method is `executeMuliKeyCommand` in old versions.
const SPLIT_BY_KEY: &str = "redis.connection.ClusterCommandExecutor.executeMul*";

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

    fn describe_batch_read(&self, stack: &[Frame], read: &mut BatchRead) {
        let is_split_by_key = has_call(stack, SPLIT_BY_KEY);
        let is_on_cluster = is_split_by_key || has_class(stack, "LettuceCluster");
        read.is_awaited |= is_on_cluster && has_any_call(stack, &[".mget", ".mGet"]);
        read.sends_gets |= is_split_by_key && has_class(stack, "redis.connection.jedis.");
    }
}
