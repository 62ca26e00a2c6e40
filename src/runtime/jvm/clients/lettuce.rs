//! Lettuce. Callers share a connection, and wait for an event loop to read their replies.

use super::{Client, is_blocking_call};
use crate::runtime::jvm::stack::{has_any_call, has_call, has_class};
use crate::runtime::stack::{Activity, BatchRead, Frame};

pub const ARTIFACT: &str = "lettuce-core";
const SYNCHRONOUS_API: &str = "FutureSyncInvocationHandler";

pub struct Lettuce;

impl Client for Lettuce {
    fn name(&self) -> &'static str {
        "Lettuce"
    }

    fn artifact(&self) -> &'static str {
        ARTIFACT
    }

    fn package(&self) -> &'static str {
        "io.lettuce.core."
    }

    fn activity(&self, stack: &[Frame]) -> Option<Activity> {
        let is_awaiting = self.awaits_event_loop(stack) && has_class(stack, self.package());
        if !is_awaiting && !has_class(stack, "io.lettuce.core.support.") {
            return None;
        }
        Some(if has_class(stack, "PubSub") {
            Activity::Listening { is_subscribed: true }
        } else if stack.iter().any(is_blocking_call) {
            Activity::Listening { is_subscribed: false }
        } else if is_awaiting {
            Activity::OnNetwork
        } else {
            Activity::InClient
        })
    }

    fn names_event_loop(&self, thread: &str) -> bool {
        thread.starts_with("lettuce-") && thread.contains("EventLoop")
    }

    fn is_reading_replies(&self, stack: &[Frame]) -> bool {
        has_call(stack, "protocol.CommandHandler.channelRead")
    }

    fn awaits_event_loop(&self, stack: &[Frame]) -> bool {
        has_class(stack, SYNCHRONOUS_API)
            || has_any_call(stack, &["Futures.awaitOrCancel", "Futures.awaitAll"])
    }

    fn describe_batch_read(&self, stack: &[Frame], read: &mut BatchRead) {
        read.is_synchronous |= has_class(stack, SYNCHRONOUS_API);
        read.is_awaited |= has_class(stack, "ClusterFutureSyncInvocationHandler")
            && has_any_call(stack, &[".mget", ".mGet"]);
    }
}
