//! What a stack says that its thread is doing, in any language. Nothing here does I/O.
//!
//! Recordings keep frames as text, so better rules also serve old recordings.

use itertools::Itertools;
use schemars::JsonSchema;
use serde::Serialize;

use super::RUNTIMES;
use crate::base::consent::Consent;

/// One runtime's knowledge of its own stacks. Frames are innermost first.
pub trait StackRules: Sync {
    /// As `hello`'s `runtime` begins.
    fn name(&self) -> &'static str;

    /// What the user must allow before its pools can be read.
    fn consent(&self) -> Consent {
        Consent::Attach
    }

    /// The word for a unit with that stack, which may be empty.
    fn unit(&self, _stack: &[Frame]) -> &'static str {
        "thread"
    }

    /// Whether only this runtime would write such a frame. It decides where `hello` does not.
    fn recognises(&self, frame: &str) -> bool;

    fn frame<'a>(&self, text: &'a str) -> Frame<'a>;

    fn activity(&self, stack: &[Frame]) -> Activity;

    /// None unless the stack shows that it waits for another thread.
    fn parked(&self, _stack: &[Frame]) -> Option<Parked> {
        None
    }

    /// None unless the thread is in a call to a Redis client.
    fn client_call(&self, _stack: &[Frame]) -> Option<ClientCall> {
        None
    }

    /// Whether [`Self::lock_wait`] knows every wait for a lock, so that its none means something.
    fn knows_locks(&self) -> bool {
        false
    }

    /// `state` is as in a thread dump, or empty.
    fn lock_wait(&self, _state: &str, _stack: &[Frame]) -> Option<LockWait> {
        None
    }

    /// Whether it waits, inside a client, for a lock that the same stack has already taken.
    fn waits_for_itself(&self, _stack: &[Frame]) -> bool {
        false
    }

    /// Whether it is a worker of a thread pool that has no task.
    fn is_idle(&self, _stack: &[Frame]) -> bool {
        false
    }

    /// The client library whose replies this thread reads, if it is an event loop.
    fn event_loop_of(&self, _thread: &str, _stack: &[Frame]) -> Option<&'static str> {
        None
    }

    /// What an event loop in that state does, if it is not serving its sockets.
    fn distraction(&self, _state: &str, _stack: &[Frame]) -> Option<Distraction> {
        None
    }

    /// Whether the stack itself shows that it keeps a connection, as inside a transaction's callback.
    fn keeps_connection(&self, _stack: &[Frame]) -> bool {
        false
    }

    /// The client libraries that the stack runs through, by the names that an agent reports.
    fn libraries(&self, _stack: &[Frame]) -> Vec<&'static str> {
        Vec::new()
    }

    fn batch_read(&self, _stack: &[Frame]) -> BatchRead {
        BatchRead::default()
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Frame<'a> {
    /// The class, module or package in full, such as `com.shop.Cache$Loader`. It may be empty.
    pub module: &'a str,
    /// The end of `module` that is enough for a person: `Cache$Loader`.
    pub short_module: &'a str,
    /// The file or outermost class. A call site names each of these only once.
    pub component: &'a str,
    pub function: &'a str,
    pub line: Option<u32>,
    pub author: Author,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Author {
    #[default]
    Application,
    Library,
    /// The runtime or its standard library.
    Runtime,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Activity {
    /// Queued for a connection of a Redis pool.
    Waiting {
        has_limit: bool,
    },
    /// Waiting for a node's reply, or for a new connection to it.
    OnNetwork,
    /// Waiting for something to arrive, as in BLPOP or SUBSCRIBE, which says nothing of the node.
    Listening {
        is_subscribed: bool,
    },
    /// Elsewhere in a Redis client.
    InClient,
    Elsewhere,
    /// There are no rules for such a stack.
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Parked {
    WithLimit,
    ForEver,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Distraction {
    /// Waiting for a reply that an event loop must read.
    Redis,
    Sleep,
    /// For a future, a latch, a queue or a pool.
    Wait,
    /// A blocking socket, a DNS lookup or a disk flush.
    Io,
    /// Entering a lock or a monitor, which healthy loops also do for a moment.
    Lock,
    /// Running the application's code, which healthy loops also do for a moment.
    Compute,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ClientCall {
    /// The library that has the connection, as its users write it.
    pub library: &'static str,
    /// The method that the application called, such as `Jedis.get`.
    pub method: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LockWait {
    /// The library that keeps the lock in Redis; none for one of the runtime's own locks.
    pub library: Option<&'static str>,
    pub stage: LockStage,
    pub has_limit: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LockStage {
    /// It awaits the server's answer to one try.
    Asking,
    /// It awaits a subscription, through which it would hear that the lock is free.
    Subscribing,
    /// It is parked until the lock is free, on an object that the lock's waiters share.
    Queued,
    /// It rests between two tries.
    Polling,
}

/// What a stack shows of a read of many keys.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct BatchRead {
    /// It waits for such a read from a cluster.
    pub is_awaited: bool,
    /// It came through a client's synchronous API.
    pub is_synchronous: bool,
    /// The parts go out one after another.
    pub is_sequential: bool,
    /// The client sends a GET for each key.
    pub sends_gets: bool,
}

/// The rules for one process's stacks.
#[derive(Clone, Copy, Default)]
pub enum Language {
    /// Nothing has told yet.
    #[default]
    Undecided,
    Known(&'static dyn StackRules),
    /// The process runs on something for which there are no rules.
    Other,
}

impl Language {
    /// `runtime` is as `hello` gives it.
    pub fn named(runtime: &str) -> Self {
        let rules = all_rules().find(|rules| runtime.starts_with(rules.name()));
        rules.map_or(Self::Other, Self::Known)
    }

    /// Goes by the shape of the frames, unless the language is settled.
    pub fn learn_from<'a>(&mut self, mut frames: impl Iterator<Item = &'a String>) {
        if matches!(self, Self::Undecided)
            && let Some(rules) =
                frames.find_map(|frame| all_rules().find(|it| it.recognises(frame)))
        {
            *self = Self::Known(rules);
        }
    }

    pub fn name(self) -> Option<&'static str> {
        match self {
            Self::Known(rules) => Some(rules.name()),
            Self::Undecided | Self::Other => None,
        }
    }

    /// What would let rediag look inside; none if nothing would.
    pub fn consent(self) -> Option<Consent> {
        match self {
            Self::Known(rules) => Some(rules.consent()),
            Self::Undecided | Self::Other => None,
        }
    }

    pub fn knows_locks(self) -> bool {
        matches!(self, Self::Known(rules) if rules.knows_locks())
    }

    pub fn read(self, frames: &[String]) -> Stack<'_> {
        let rules = match self {
            Self::Known(rules) => rules,
            Self::Undecided | Self::Other => &NoRules,
        };
        Stack { frames: frames.iter().map(|text| rules.frame(text)).collect(), rules }
    }

    /// The call site that most threads have, given each stack with its number of threads.
    pub fn commonest_call_site<'a>(
        self,
        stacks: impl Iterator<Item = (&'a [String], usize)>,
    ) -> Option<String> {
        let by_stack = stacks.into_grouping_map().sum();
        let sites = by_stack
            .into_iter()
            .filter_map(|(frames, threads)| Some((self.read(frames).call_site()?, threads)));
        let totals = sites.into_grouping_map().sum();
        totals.into_iter().map(|(site, threads)| (threads, site)).max().map(|(_, site)| site)
    }
}

fn all_rules() -> impl Iterator<Item = &'static dyn StackRules> {
    RUNTIMES.iter().filter_map(|runtime| runtime.stack_rules())
}

/// Frames with the rules that explain them. Its questions are those of [`StackRules`].
pub struct Stack<'a> {
    pub frames: Vec<Frame<'a>>,
    rules: &'static dyn StackRules,
}

impl Stack<'_> {
    pub fn unit(&self) -> &'static str {
        self.rules.unit(&self.frames)
    }

    pub fn activity(&self) -> Activity {
        self.rules.activity(&self.frames)
    }

    pub fn parked(&self) -> Option<Parked> {
        self.rules.parked(&self.frames)
    }

    pub fn client_call(&self) -> Option<ClientCall> {
        self.rules.client_call(&self.frames)
    }

    pub fn lock_wait(&self, state: &str) -> Option<LockWait> {
        self.rules.lock_wait(state, &self.frames)
    }

    pub fn waits_for_itself(&self) -> bool {
        self.rules.waits_for_itself(&self.frames)
    }

    pub fn is_idle(&self) -> bool {
        self.rules.is_idle(&self.frames)
    }

    pub fn event_loop_of(&self, thread: &str) -> Option<&'static str> {
        self.rules.event_loop_of(thread, &self.frames)
    }

    pub fn distraction(&self, state: &str) -> Option<Distraction> {
        self.rules.distraction(state, &self.frames)
    }

    pub fn keeps_connection(&self) -> bool {
        self.rules.keeps_connection(&self.frames)
    }

    pub fn libraries(&self) -> Vec<&'static str> {
        self.rules.libraries(&self.frames)
    }

    pub fn batch_read(&self) -> BatchRead {
        self.rules.batch_read(&self.frames)
    }

    /// The application's innermost call, and its caller in another class or file, since the first
    /// is so often a helper: `Pipelines.get:27 from GameCache.batchGet:88`.
    pub fn call_site(&self) -> Option<String> {
        let own = self.frames.iter().filter(|frame| frame.author == Author::Application);
        let site = own.unique_by(|frame| frame.component).take(2).map(Frame::short).join(" from ");
        Some(site).filter(|site| !site.is_empty())
    }
}

impl<'a> Frame<'a> {
    /// For text that cannot be taken apart.
    pub fn plain(text: &'a str) -> Self {
        let component = text.split(':').next().unwrap_or(text);
        Self { function: text, component, ..Self::default() }
    }

    /// Such as `Cache.get:88`.
    pub fn short(&self) -> String {
        self.written_after(self.short_module)
    }

    /// Such as `com.shop.Cache.get:88`.
    pub fn long(&self) -> String {
        self.written_after(self.module)
    }

    fn written_after(&self, module: &str) -> String {
        let dot = if module.is_empty() { "" } else { "." };
        let line = self.line.map(|line| format!(":{line}")).unwrap_or_default();
        format!("{module}{dot}{}{line}", self.function)
    }
}

struct NoRules;

impl StackRules for NoRules {
    fn name(&self) -> &'static str {
        ""
    }

    fn recognises(&self, _: &str) -> bool {
        false
    }

    fn frame<'a>(&self, text: &'a str) -> Frame<'a> {
        Frame::plain(text)
    }

    fn activity(&self, _: &[Frame]) -> Activity {
        Activity::Unknown
    }
}
