//! One look at all that a process's memory shows, with no schedule. It is for the fuzzer.

use std::sync::Arc;

use super::readers::Readers;
use crate::base::consent::Consent;
use crate::evidence::process::Message;
use crate::runtime::process::Process;
use crate::runtime::reader::Topic;

/// Returns whether it gave holders.
pub fn take(pid: u32) -> bool {
    let Ok(process) = Process::open(pid).map(Arc::new) else { return false };
    let mut readers = Readers::new([Consent::Memory].into());
    readers.look_for_more(&process);
    let topics = [Topic::Entry, Topic::Libraries, Topic::Pools, Topic::Threads, Topic::Holders];
    let messages: Vec<Message> =
        topics.into_iter().flat_map(|topic| readers.read(topic).unwrap_or_default()).collect();
    messages.iter().any(|message| matches!(message, Message::Holders(_) | Message::Waits(_)))
}
