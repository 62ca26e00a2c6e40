//! What is known of an application. These are also the messages of the agent protocol.

use serde::{Deserialize, Serialize};

use super::is_default;
use super::lettuce::InFlight;
use super::sockets::{Glances, PeerSockets, ThreadTime};
use super::waits::{ResourceSample, WaitGraph};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Message {
    Hello(Identity),
    Usage(Usage),
    Threads(ThreadDump),
    Libraries {
        libraries: Vec<Library>,
    },
    Pools {
        pools: Vec<Pool>,
    },
    Waits(WaitGraph),
    Resources(ResourceSample),
    /// The released form of `waits`, which has only pools.
    Holders(Holders),
    /// The released form of `resources`.
    Lettuce(InFlight),
    /// Something could not be done; `reason` says why, and how to get it another way.
    Unavailable {
        what: String,
        reason: String,
    },
    Lost {
        reason: String,
    },
    /// The process is no longer part of the application, in the ordinary way: a worker has ended,
    /// or a parent has turned out only to start the workers.
    Left,
    /// Something slow, and worth waiting for, has begun; or, with none, has ended.
    Working {
        on: Option<String>,
    },
}

impl Message {
    /// Itself or, if it has a released form too, both forms, so that any console can read one.
    /// The newer comes first, after which a console that knows it passes over the older.
    pub fn in_both_forms(self) -> Vec<Self> {
        match self {
            Self::Holders(holders) => Self::Waits(holders.into()).in_both_forms(),
            Self::Lettuce(look) => Self::Resources(look.into()).in_both_forms(),
            Self::Waits(graph) => {
                let released = Self::Holders((&graph).into());
                vec![Self::Waits(graph), released]
            }
            Self::Resources(sample) => {
                let released = Self::Lettuce((&sample).into());
                vec![Self::Resources(sample), released]
            }
            other => vec![other],
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Identity {
    pub protocol: u32,
    pub pid: Option<u32>,
    pub host: Option<String>,
    /// The program or main class, never its arguments.
    pub name: String,
    /// Such as `JVM 17.0.9`. Its first word selects the rules by which stacks are read.
    pub runtime: Option<String>,
    /// Such as `node` or `ruby`, whether or not rediag can look inside it.
    #[serde(skip_serializing_if = "is_default")]
    pub interpreter: Option<String>,
    /// The Redis clients that are installed beside its script, and that it may have loaded.
    #[serde(skip_serializing_if = "is_default")]
    pub packages: Vec<String>,
}

/// Counters are totals since the process began.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    pub cpu_ms: Option<u64>,
    pub resident_bytes: Option<u64>,
    pub threads: Option<u64>,
    pub descriptors: Option<u64>,
    pub throttled_ms: Option<u64>,
    pub gc_ms: Option<u64>,
    /// By a signal or a debugger, at this reading.
    pub stopped: bool,
    pub connections: Vec<PeerConnections>,
    /// More about the connections to each peer that may be a server.
    #[serde(skip_serializing_if = "is_default")]
    pub sockets: Vec<PeerSockets>,
    /// How many CPUs it may run on.
    #[serde(skip_serializing_if = "is_default")]
    pub cpus: Option<u64>,
    /// Its own callers that wait to be accepted, or have waited for seconds for a first answer.
    /// None from an agent that does not describe sockets.
    #[serde(skip_serializing_if = "is_default")]
    pub waiting_callers: Option<u64>,
    /// Why its sockets have no counters.
    #[serde(skip_serializing_if = "is_default")]
    pub socket_problem: Option<String>,
    /// Of its busiest threads, since the reading before.
    #[serde(skip_serializing_if = "is_default")]
    pub thread_times: Vec<ThreadTime>,
    #[serde(skip_serializing_if = "is_default")]
    pub glances: Option<Glances>,
    /// The named process's descendants that are left out: too many, or another user's.
    #[serde(skip_serializing_if = "is_default")]
    pub unwatched_children: u64,
}

impl Usage {
    pub fn has_sockets(&self) -> bool {
        self.waiting_callers.is_some()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct PeerConnections {
    pub peer: String,
    pub count: u64,
    pub unread_bytes: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ThreadDump {
    pub groups: Vec<ThreadGroup>,
    /// Threads may be missing: the dump was cut short, or its tool leaves out virtual threads.
    pub truncated: bool,
    /// The CPU time of each thread so far, where the dump gives it.
    #[serde(skip_serializing_if = "is_default")]
    pub cpu: Vec<ThreadCpu>,
    /// The owners of the locks that are awaited, where the dump gives them.
    #[serde(skip_serializing_if = "is_default")]
    pub owners: Vec<LockOwner>,
    /// For how long the process had run, which dates the dumps of one process among themselves.
    #[serde(skip_serializing_if = "is_default")]
    pub uptime_ms: Option<u64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ThreadCpu {
    pub thread: String,
    pub ms: f64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct LockOwner {
    /// As `waiting_on` names the lock.
    pub id: String,
    pub thread: String,
}

impl ThreadDump {
    /// None unless exactly one thread has that name.
    pub fn group_of(&self, name: &str) -> Option<&ThreadGroup> {
        let mut namesakes = self.groups.iter().flat_map(|group| {
            group.threads.iter().filter(move |own| *own == name).map(move |_| group)
        });
        namesakes.next().filter(|_| namesakes.next().is_none())
    }

    pub fn count(&self) -> usize {
        self.groups.iter().map(|group| group.threads.len()).sum()
    }
}

/// Threads with one state, one stack and one thing that they wait for.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ThreadGroup {
    pub threads: Vec<String>,
    /// `RUNNABLE`, `BLOCKED` (on a lock), `WAITING` or `TIMED_WAITING`.
    pub state: String,
    /// Innermost first, as the runtime writes them.
    pub frames: Vec<String>,
    /// The address of the lock or condition that they wait for.
    pub waiting_on: Option<String>,
}

impl ThreadGroup {
    /// They wait, with no limit, for a lock or another thread.
    pub fn waits_for_ever(&self) -> bool {
        matches!(self.state.as_str(), "BLOCKED" | "WAITING")
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Library {
    /// The Maven artifact id or the like: `jedis`, `spring-data-redis`, `lettuce-core`.
    pub name: String,
    pub version: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Pool {
    /// Unique in the process, and the same in every message.
    pub id: String,
    pub node: Option<String>,
    /// The client library, where its pools are of a kind of their own.
    #[serde(skip_serializing_if = "is_default")]
    pub library: Option<String>,
    /// `subscriptions` for a pool that serves only those.
    #[serde(skip_serializing_if = "is_default")]
    pub purpose: Option<String>,
    /// None if the pool has no size limit.
    pub max: Option<u64>,
    pub in_use: u64,
    pub idle: u64,
    /// None if callers wait for ever.
    pub wait_limit_ms: Option<u64>,
    pub borrowed_total: Option<u64>,
    pub returned_total: Option<u64>,
    /// How many threads wait for a connection.
    pub waiters: u64,
    /// How many more pools to the same node there are, which are too many to list.
    #[serde(skip_serializing_if = "is_default")]
    pub unlisted_alike: u64,
    /// It has lent all of its connections at once, if only for a moment, since the sample before.
    #[serde(skip_serializing_if = "is_default")]
    pub was_full: bool,
}

impl Pool {
    /// With no wait allowed there is never a queue: callers of a full pool fail at once.
    pub fn turns_callers_away(&self) -> bool {
        self.waiters > 0
            || self.wait_limit_ms == Some(0) && self.max.is_some_and(|max| self.in_use >= max)
    }

    /// Nothing was borrowed or returned between this reading and the other, as far as they tell.
    pub fn has_not_moved(&self, other: &Self) -> bool {
        let state = |pool: &Self| (pool.in_use, pool.borrowed_total, pool.returned_total);
        self.id == other.id && state(self) == state(other)
    }
}

/// Who holds and who awaits each pool's connections, at one instant.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Holders {
    pub pools: Vec<PoolHolders>,
    /// Every thread that `pools` mentions. Names need not be unique; ids are.
    pub threads: Vec<Thread>,
    /// Each distinct stack once, innermost frame first.
    pub stacks: Vec<Vec<String>>,
    /// Why some of the evidence is missing. Nothing is proved from such a snapshot.
    pub incomplete: Option<String>,
    pub pause_ms: Option<f64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct PoolHolders {
    pub pool: Pool,
    /// For each connection that was in use throughout, the ids of the threads that reach it: one
    /// is its holder, several are ambiguous, none is unheld.
    pub connections: Vec<Vec<u64>>,
    pub waiting: Vec<u64>,
    /// A connection was borrowed or returned while the snapshot was taken.
    pub moved: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Thread {
    pub id: u64,
    pub name: String,
    /// An index into [`Holders::stacks`].
    pub stack: Option<usize>,
}
