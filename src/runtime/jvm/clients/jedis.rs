//! Jedis, and Valkey's fork of it. Each caller reads its own reply from its own connection.

use super::{Client, is_blocking_call};
use crate::runtime::jvm::stack::{has_any_call, has_call, has_class};
use crate::runtime::stack::{Activity, BatchRead, Frame};

const PACKAGES: [&str; 2] = ["redis.clients.", "io.valkey."];
const NETWORK_CALLS: [&str; 4] =
    ["Stream.ensureFill", "Stream.flushBuffer", "Socket.connect", "PipelineBase.sync*"];

pub struct Jedis;

impl Client for Jedis {
    fn name(&self) -> &'static str {
        "Jedis"
    }

    fn artifact(&self) -> &'static str {
        "jedis"
    }

    fn package(&self) -> &'static str {
        PACKAGES[0]
    }

    fn activity(&self, stack: &[Frame]) -> Option<Activity> {
        if !PACKAGES.iter().any(|package| has_class(stack, package)) {
            return None;
        }
        Some(if has_class(stack, "PubSub") {
            Activity::Listening { is_subscribed: true }
        } else if stack.iter().any(is_blocking_call) {
            Activity::Listening { is_subscribed: false }
        } else if has_any_call(stack, &NETWORK_CALLS) {
            Activity::OnNetwork
        } else {
            Activity::InClient
        })
    }

    fn describe_batch_read(&self, stack: &[Frame], read: &mut BatchRead) {
        if has_call(stack, "ClusterCommandExecutor.executeMultiShardCommand") {
            read.is_awaited |= has_call(stack, ".mget");
            read.is_sequential = true;
        }
    }
}
