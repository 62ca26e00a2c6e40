//! Redisson.

use super::Client;
use crate::runtime::jvm::stack::has_class;
use crate::runtime::stack::Frame;

pub struct Redisson;

impl Client for Redisson {
    fn name(&self) -> &'static str {
        "Redisson"
    }

    fn artifact(&self) -> &'static str {
        "redisson"
    }

    fn package(&self) -> &'static str {
        "org.redisson."
    }

    fn names_event_loop(&self, thread: &str) -> bool {
        thread.starts_with("redisson-netty")
    }

    fn is_reading_replies(&self, stack: &[Frame]) -> bool {
        has_class(stack, "redisson.client.handler.")
    }
}
