//! How the agent reads one live process. A reader says what it can read and at what cost; the
//! agent's scheduler decides when, and checks the consent.

use anyhow::Result;

use crate::base::consent::Consent;
use crate::evidence::process::Message;

pub trait Reader {
    /// What it could read now. This is asked again after every read, so the answer may change.
    fn offers(&self) -> Vec<Offer>;

    /// Only a topic that is on offer is read. An error says why it failed, and how else to get it.
    fn read(&mut self, topic: Topic) -> Result<Vec<Message>>;
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Topic {
    /// Every stack, as `threads`.
    Threads,
    /// A way into the process, after which more is on offer. It gives no message, and after a
    /// failure it is tried again only when the user asks.
    Entry,
    /// Pools and holders from a copy of the memory, for want of a way in. It is read only once.
    MemoryDump,
    /// `libraries`. It is also the cue to look for new pools.
    Libraries,
    /// How busy the shared connections and locks are, as `resources`.
    Resources,
    /// `pools`.
    Pools,
    /// Who holds and who awaits what, as `waits`.
    Holders,
}

#[derive(Clone, Debug)]
pub struct Offer {
    pub topic: Topic,
    pub consent: Option<Consent>,
    pub pause: Pause,
}

/// What a read does to the application.
#[derive(Clone, Debug, PartialEq)]
pub enum Pause {
    None,
    /// A fraction of a second. The gaps between such reads grow.
    Brief,
    /// Seconds or more. The user is told first, in these words, which follow "the process is".
    Long(String),
}

impl Offer {
    pub fn new(topic: Topic, consent: Option<Consent>, pause: Pause) -> Self {
        Self { topic, consent, pause }
    }
}
