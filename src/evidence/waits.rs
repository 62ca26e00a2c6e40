//! What an application's threads hold and wait for, in any language: the `waits` and `resources`
//! messages. The released `holders` and `lettuce` messages convert to them and back.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::is_default;
use super::lettuce::{Batch, InFlight, NodeInFlight};
use super::process::{Holders, Pool, PoolHolders, Thread};

/// Who holds and who awaits each resource, at one instant.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct WaitGraph {
    pub resources: Vec<Resource>,
    pub holds: Vec<Hold>,
    pub waits: Vec<Wait>,
    /// Every unit that a hold or a wait mentions. Names need not be unique; ids are.
    pub units: Vec<Unit>,
    /// Each distinct stack once, innermost frame first.
    pub stacks: Vec<Vec<String>>,
    /// Why some of the evidence is missing. Nothing is proved from such a snapshot.
    pub incomplete: Option<String>,
    pub pause_ms: Option<f64>,
}

/// A thread, goroutine, task or greenlet: something that does nothing else while it waits.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Unit {
    pub id: u64,
    pub name: String,
    /// An index into [`WaitGraph::stacks`].
    pub stack: Option<usize>,
    /// For a task, the id of the resource that is its event loop.
    #[serde(skip_serializing_if = "is_default")]
    pub event_loop: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Resource {
    /// Unique in the process, and the same in every message.
    pub id: String,
    pub kind: ResourceKind,
    #[serde(skip_serializing_if = "is_default")]
    pub node: Option<String>,
    /// How many holds it allows at a time: 1 for a lock. None if there is no limit.
    #[serde(skip_serializing_if = "is_default")]
    pub capacity: Option<u64>,
    /// The units that wait for it or, on a shared connection, the commands that await a reply.
    pub queued: u64,
    /// It was taken or given back while the snapshot was made.
    #[serde(skip_serializing_if = "is_default")]
    pub moved: bool,
    /// The client library that keeps it; none for one of the runtime's own locks.
    #[serde(skip_serializing_if = "is_default")]
    pub library: Option<String>,
    /// For a lock that is kept in Redis.
    #[serde(skip_serializing_if = "is_default")]
    pub key: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub database: Option<u32>,
    /// An address by which every client knows the servers that have the key.
    #[serde(skip_serializing_if = "is_default")]
    pub deployment: Option<String>,
    /// A number that differs once a lock has changed hands, or a shared connection has another
    /// command at its head. None for a lock that this process does not hold.
    #[serde(skip_serializing_if = "is_default")]
    pub turn: Option<u64>,
    /// The name of the unit that holds the lock.
    #[serde(skip_serializing_if = "is_default")]
    pub holder: Option<String>,
    /// This process keeps renewing the lock's lease.
    #[serde(skip_serializing_if = "is_default")]
    pub is_renewed: bool,
    /// This process takes the lock with no lease, so it never expires.
    #[serde(skip_serializing_if = "is_default")]
    pub has_no_lease: bool,
    /// For how long, at least, nobody has left the lock's queue.
    #[serde(skip_serializing_if = "is_default")]
    pub unserved_ms: u64,
    /// The command at the head of a shared connection.
    #[serde(skip_serializing_if = "is_default")]
    pub command: Option<String>,
    /// Its holds and waits cannot be seen, so their absence says nothing.
    #[serde(skip_serializing_if = "is_default")]
    pub hides_holders: bool,
    /// A pool's counts and counters at that instant.
    #[serde(skip_serializing_if = "is_default")]
    pub pool: Option<Pool>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ResourceKind {
    Pool,
    Lock,
    SharedConnection,
    EventLoop,
    /// A kind that this version does not know. Nothing is proved from it.
    #[default]
    #[serde(other)]
    Other,
}

/// One connection of a pool that is in use, or one lock that is taken.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Hold {
    pub resource: String,
    /// The units that may have it: one is its holder, several are ambiguous, none is unheld.
    pub units: Vec<u64>,
    /// When it ends by itself, as a lease does that nothing renews.
    #[serde(skip_serializing_if = "is_default")]
    pub expires_in_ms: Option<u64>,
    /// The runtime shows that nothing but its pool refers to the connection.
    #[serde(skip_serializing_if = "is_default")]
    pub is_lost: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Wait {
    pub unit: u64,
    pub resource: String,
    /// None if it waits for ever.
    #[serde(skip_serializing_if = "is_default")]
    pub limit_ms: Option<u64>,
    /// Something else can end the wait, such as a cancellation or a limit of unknown length.
    #[serde(skip_serializing_if = "is_default")]
    pub has_alternatives: bool,
}

/// How busy the resources other than pools are, as read with no pause.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ResourceSample {
    pub resources: Vec<Resource>,
    /// The reads of many keys that were caught in flight.
    pub batches: Vec<Batch>,
    /// The stack of a unit that waits for one of them, innermost first. It is seldom read.
    pub caller: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub inherited: Vec<InheritedConnection>,
}

/// A connection that the process uses, though its parent opened it and still has it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct InheritedConnection {
    /// The kernel's number for the socket, which is the same in every process that has it.
    pub socket: u64,
    pub node: Option<String>,
    pub library: Option<String>,
}

impl Resource {
    /// Whether the two, which may be of different processes, are one key of one deployment. An
    /// agent that may not name a key gives it the same id in every process.
    pub fn is_same_lock_as(&self, other: &Self) -> bool {
        let is_same_key = match (&self.key, &other.key) {
            (Some(own), Some(others)) => own == others,
            _ => self.id == other.id,
        };
        is_same_key
            && self.deployment.is_some()
            && (&self.deployment, self.database) == (&other.deployment, other.database)
    }

    pub fn of_pool(pool: Pool, moved: bool) -> Self {
        Self {
            id: pool.id.clone(),
            kind: ResourceKind::Pool,
            node: pool.node.clone(),
            capacity: pool.max,
            queued: pool.waiters,
            moved,
            pool: Some(pool),
            ..Self::default()
        }
    }
}

impl WaitGraph {
    /// Each pool's reading, and whether it moved during the snapshot.
    pub fn pools(&self) -> impl Iterator<Item = (&Pool, bool)> {
        self.resources.iter().filter_map(|it| Some((it.pool.as_ref()?, it.moved)))
    }
}

impl ResourceSample {
    /// The commands in flight on each node's shared connections together.
    pub fn in_flight_by_node(&self) -> BTreeMap<&String, u64> {
        let mut totals = BTreeMap::<_, u64>::new();
        for resource in &self.resources {
            if let (ResourceKind::SharedConnection, Some(node)) = (resource.kind, &resource.node) {
                let total = totals.entry(node).or_default();
                *total = total.saturating_add(resource.queued);
            }
        }
        totals
    }
}

impl From<Holders> for WaitGraph {
    fn from(Holders { pools, threads, stacks, incomplete, pause_ms }: Holders) -> Self {
        let mut graph = Self { stacks, incomplete, pause_ms, ..Self::default() };
        for Thread { id, name, stack } in threads {
            graph.units.push(Unit { id, name, stack, ..Unit::default() });
        }
        for PoolHolders { pool, connections, waiting, moved } in pools {
            for units in connections {
                graph.holds.push(Hold { resource: pool.id.clone(), units, ..Hold::default() });
            }
            for unit in waiting {
                let resource = pool.id.clone();
                let limit_ms = pool.wait_limit_ms;
                graph.waits.push(Wait { unit, resource, limit_ms, ..Wait::default() });
            }
            graph.resources.push(Resource::of_pool(pool, moved));
        }
        graph
    }
}

impl From<&WaitGraph> for Holders {
    fn from(graph: &WaitGraph) -> Self {
        let mut holders = Self {
            stacks: graph.stacks.clone(),
            incomplete: graph.incomplete.clone(),
            pause_ms: graph.pause_ms,
            ..Self::default()
        };
        for Unit { id, name, stack, .. } in graph.units.iter().cloned() {
            holders.threads.push(Thread { id, name, stack });
        }
        for resource in graph.resources.iter().filter(|resource| !resource.hides_holders) {
            let Some(pool) = &resource.pool else { continue };
            let holds = graph.holds.iter().filter(|hold| hold.resource == pool.id);
            let waits = graph.waits.iter().filter(|wait| wait.resource == pool.id);
            holders.pools.push(PoolHolders {
                pool: pool.clone(),
                connections: holds.map(|hold| hold.units.clone()).collect(),
                waiting: waits.map(|wait| wait.unit).collect(),
                moved: resource.moved,
            });
        }
        holders
    }
}

impl From<InFlight> for ResourceSample {
    fn from(InFlight { nodes, batches, caller }: InFlight) -> Self {
        let resources = nodes.into_iter().map(|NodeInFlight { node, in_flight }| Resource {
            id: node.clone(),
            kind: ResourceKind::SharedConnection,
            node: Some(node),
            queued: in_flight,
            ..Resource::default()
        });
        Self { resources: resources.collect(), batches, caller, inherited: Vec::new() }
    }
}

impl From<&ResourceSample> for InFlight {
    fn from(sample: &ResourceSample) -> Self {
        let totals = sample.in_flight_by_node().into_iter();
        let nodes = totals.map(|(node, in_flight)| NodeInFlight { node: node.clone(), in_flight });
        Self {
            nodes: nodes.collect(),
            batches: sample.batches.clone(),
            caller: sample.caller.clone(),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_released_messages_come_back_whole() {
        let holders: Holders = serde_json::from_value(json!({
            "pools": [
                {"pool": {"id": "a", "max": 3}, "connections": [[1], [1, 2], []], "waiting": [2]},
                {"pool": {"id": "b", "wait_limit_ms": 50}, "waiting": [1], "moved": true},
            ],
            "threads": [{"id": 1, "name": "rpc-1", "stack": 0}, {"id": 2, "name": "rpc-2"}],
            "stacks": [["cache.py:88"]], "incomplete": "cut", "pause_ms": 4.0,
        }))
        .unwrap();
        let graph = WaitGraph::from(holders.clone());
        assert_eq!(graph.waits[1].limit_ms, Some(50));
        assert_eq!(Holders::from(&graph), holders);

        let look = json!({"nodes": [{"node": "db:1", "in_flight": 7}], "batches": [{"keys": 40}]});
        let look: InFlight = serde_json::from_value(look).unwrap();
        assert_eq!(InFlight::from(&ResourceSample::from(look.clone())), look);
    }

    #[test]
    fn a_kind_of_resource_from_a_later_version_loses_nothing_else() {
        let resource = json!({"id": "s", "kind": "semaphore", "queued": 3});
        let resource: Resource = serde_json::from_value(resource).unwrap();
        assert_eq!((resource.kind, resource.queued), (ResourceKind::Other, 3));
    }
}
