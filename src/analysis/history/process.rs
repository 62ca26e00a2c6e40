//! The recent past of one application process.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use super::Timed;
use crate::base::bounded::push_bounded;
use crate::base::clock::Timestamp;
use crate::evidence::lettuce::InFlight;
use crate::evidence::process::{Holders, Identity, Library, Message, Pool, ThreadDump, Usage};

const SAMPLES_KEPT: usize = 120;
const DUMPS_KEPT: usize = 6;

/// Each queue has its oldest entry first.
#[derive(Clone, Default)]
pub struct ProcessHistory {
    pub identity: Identity,
    pub usage: VecDeque<Timed<Arc<Usage>>>,
    pub dumps: VecDeque<Timed<Arc<ThreadDump>>>,
    pub libraries: Option<Vec<Library>>,
    pub pools: VecDeque<Timed<Arc<Vec<Pool>>>>,
    pub holders: Option<Timed<Arc<Holders>>>,
    pub lettuce: VecDeque<Timed<Arc<InFlight>>>,
    /// What could not be done, and why.
    pub unavailable: BTreeMap<String, String>,
    /// Why the agent is gone. Everything else here is then stale.
    pub lost: Option<String>,
    /// What the agent is busy with, if that is worth waiting for.
    pub working_on: Option<String>,
}

impl ProcessHistory {
    /// Oldest first; all of them if there is no `since`.
    pub fn recent_dumps(&self, since: Option<Timestamp>) -> impl Iterator<Item = &ThreadDump> {
        self.dumps.iter().filter(move |dump| Some(dump.at) >= since).map(|dump| &*dump.value)
    }

    /// Returns what is worth a line on the timeline, worded to follow the process's name.
    pub fn ingest(&mut self, at: Timestamp, message: Message) -> Option<String> {
        // A silent agent is lost only until it speaks again.
        let is_back = !matches!(message, Message::Lost { .. }) && self.lost.take().is_some();
        match message {
            Message::Threads(_) => _ = self.unavailable.remove("threads"),
            Message::Pools { .. } => _ = self.unavailable.remove("pools"),
            Message::Holders(_) => _ = self.unavailable.remove("holders"),
            _ => {}
        }
        match message {
            Message::Hello(identity) => {
                if identity.pid != self.identity.pid {
                    *self = Self::default();
                }
                self.identity = identity;
            }
            Message::Lost { reason } => {
                let event = format!("was lost: {reason}");
                return self.lost.replace(reason).is_none().then_some(event);
            }
            Message::Working { on } => {
                self.working_on = on;
                return self.working_on.as_ref().map(|on| format!("is {on}"));
            }
            Message::Usage(usage) => push_bounded(&mut self.usage, shared(at, usage), SAMPLES_KEPT),
            Message::Threads(dump) => push_bounded(&mut self.dumps, shared(at, dump), DUMPS_KEPT),
            Message::Pools { pools } => {
                push_bounded(&mut self.pools, shared(at, pools), SAMPLES_KEPT)
            }
            Message::Holders(holders) => self.holders = Some(shared(at, holders)),
            Message::Lettuce(look) => {
                push_bounded(&mut self.lettuce, shared(at, look), SAMPLES_KEPT)
            }
            Message::Libraries { libraries } => self.libraries = Some(libraries),
            Message::Unavailable { what, reason } => _ = self.unavailable.insert(what, reason),
        }
        is_back.then(|| "is being watched again".to_owned())
    }
}

fn shared<T>(at: Timestamp, value: T) -> Timed<Arc<T>> {
    Timed { at, value: Arc::new(value) }
}
