//! The recent past of one application process.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use super::Timed;
use crate::base::bounded::push_bounded;
use crate::base::clock::Timestamp;
use crate::evidence::process::{Identity, Library, Message, Pool, ThreadDump, Usage};
use crate::evidence::waits::{Resource, ResourceSample, WaitGraph};
use crate::runtime::stack::Language;

const SAMPLES_KEPT: usize = 120;
const DUMPS_KEPT: usize = 6;
/// Resources are sampled each second, unless the process is paused.
const SECONDS_FRESH: f64 = 15.0;

/// Each queue has its oldest entry first.
#[derive(Clone, Default)]
pub struct ProcessHistory {
    pub identity: Identity,
    /// The rules by which its stacks are read.
    pub language: Language,
    pub usage: VecDeque<Timed<Arc<Usage>>>,
    pub dumps: VecDeque<Timed<Arc<ThreadDump>>>,
    pub libraries: Option<Vec<Library>>,
    pub pools: VecDeque<Timed<Arc<Vec<Pool>>>>,
    pub holders: Option<Timed<Arc<WaitGraph>>>,
    pub resources: VecDeque<Timed<Arc<ResourceSample>>>,
    /// What could not be done, and why.
    pub unavailable: BTreeMap<String, String>,
    /// Why the agent is gone. Everything else here is then stale.
    pub lost: Option<String>,
    /// What the agent is busy with, if that is worth waiting for.
    pub working_on: Option<String>,
    /// An agent that sends a message in its newer form repeats it in the released one.
    sends_waits: bool,
    sends_resources: bool,
}

/// How long a lock has had its holder, or a shared connection the command at its head.
pub struct Turn {
    /// The first sample that shows it.
    pub since: Timestamp,
    pub seconds: f64,
}

impl ProcessHistory {
    /// Empty once the agent has stopped sampling them.
    pub fn latest_resources(&self) -> &[Resource] {
        let now = self.usage.back().map(|usage| usage.at);
        match self.resources.back() {
            Some(sample) if now.is_none_or(|now| now.seconds_since(sample.at) < SECONDS_FRESH) => {
                &sample.value.resources
            }
            _ => &[],
        }
    }

    /// `resource` is from the latest sample. None if it has no turn.
    pub fn turn_of(&self, resource: &Resource) -> Option<Turn> {
        resource.turn?;
        let is_same = |it: &Resource| it.id == resource.id && it.turn == resource.turn;
        let newest_first = self.resources.iter().rev();
        let since = newest_first.take_while(|it| it.value.resources.iter().any(is_same)).last()?.at;
        // A snapshot can show the turn before the samples list it.
        let snapshot = self.holders.as_ref().filter(|it| it.value.resources.iter().any(is_same));
        let since = snapshot.map_or(since, |snapshot| snapshot.at.min(since));
        Some(Turn { since, seconds: self.resources.back()?.at.seconds_since(since) })
    }

    /// Oldest first; all of them if there is no `since`.
    pub fn recent_dumps(&self, since: Option<Timestamp>) -> impl Iterator<Item = &ThreadDump> {
        self.dumps.iter().filter(move |dump| Some(dump.at) >= since).map(|dump| &*dump.value)
    }

    /// Returns what is worth a line on the timeline, worded to follow the process's name.
    pub fn ingest(&mut self, at: Timestamp, message: Message) -> Option<String> {
        // A silent agent is lost only until it speaks again.
        let is_back = !matches!(message, Message::Lost { .. }) && self.lost.take().is_some();
        match message {
            Message::Hello(identity) => self.identify(identity),
            Message::Lost { reason } => {
                let event = format!("was lost: {reason}");
                return self.lost.replace(reason).is_none().then_some(event);
            }
            Message::Left => return None,
            Message::Working { on } => {
                self.working_on = on;
                return self.working_on.as_ref().map(|on| format!("is {on}"));
            }
            Message::Usage(usage) => push_bounded(&mut self.usage, shared(at, usage), SAMPLES_KEPT),
            Message::Threads(dump) => {
                self.unavailable.remove("threads");
                self.language.learn_from(dump.groups.iter().flat_map(|group| &group.frames));
                push_bounded(&mut self.dumps, shared(at, dump), DUMPS_KEPT);
            }
            Message::Pools { pools } => {
                self.unavailable.remove("pools");
                push_bounded(&mut self.pools, shared(at, pools), SAMPLES_KEPT);
            }
            Message::Waits(graph) => {
                self.sends_waits = true;
                self.set_holders(at, graph);
            }
            Message::Resources(sample) => {
                self.sends_resources = true;
                self.add_resources(at, sample);
            }
            Message::Holders(_) if self.sends_waits => {}
            Message::Holders(released) => self.set_holders(at, released.into()),
            Message::Lettuce(_) if self.sends_resources => {}
            Message::Lettuce(released) => self.add_resources(at, released.into()),
            Message::Libraries { libraries } => self.libraries = Some(libraries),
            Message::Unavailable { what, reason } => _ = self.unavailable.insert(what, reason),
        }
        is_back.then(|| "is being watched again".to_owned())
    }

    fn identify(&mut self, identity: Identity) {
        if identity.pid != self.identity.pid {
            *self = Self::default();
        }
        if let Some(runtime) = &identity.runtime {
            self.language = Language::named(runtime);
        }
        self.identity = identity;
    }

    fn set_holders(&mut self, at: Timestamp, graph: WaitGraph) {
        self.unavailable.remove("holders");
        self.language.learn_from(graph.stacks.iter().flatten());
        self.holders = Some(shared(at, graph));
    }

    fn add_resources(&mut self, at: Timestamp, sample: ResourceSample) {
        self.unavailable.remove("resources");
        self.language.learn_from(sample.caller.iter());
        push_bounded(&mut self.resources, shared(at, sample), SAMPLES_KEPT);
    }
}

fn shared<T>(at: Timestamp, value: T) -> Timed<Arc<T>> {
    Timed { at, value: Arc::new(value) }
}
