//! What MONITOR last showed of a node's callers, and whether that still holds.

use std::collections::BTreeSet;

use super::WINDOW;
use super::node::NodeHistory;
use crate::base::clock::Timestamp;
use crate::evidence::clients::{ClientGroup, HeardClient};

/// The load is another one once it has grown or shrunk by this factor, and by this many calls a second.
const CHANGE_FACTOR: f64 = 1.5;
const LEAST_CHANGE: f64 = 20.0;

pub struct Heard {
    pub at: Timestamp,
    pub clients: Vec<HeardClient>,
    per_second_then: f64,
    /// The labels of the callers that were at work. None if the clients had not been listed.
    active_then: Option<BTreeSet<String>>,
}

impl Heard {
    pub fn of(at: Timestamp, clients: Vec<HeardClient>, node: &NodeHistory) -> Self {
        Self { at, clients, per_second_then: load(node, at), active_then: active_callers(node) }
    }

    pub fn has_load_changed(&self, node: &NodeHistory, now: Timestamp) -> bool {
        let (then, present) = (self.per_second_then, load(node, now));
        then.max(present) > then.min(present) * CHANGE_FACTOR + LEAST_CHANGE
    }

    /// Whether a caller is at work that was not then, and of which MONITOR therefore says nothing.
    pub fn has_newcomer(&self, node: &NodeHistory) -> bool {
        let (Some(then), Some(list)) = (&self.active_then, node.client_lists.back()) else {
            return false;
        };
        let mut active = list.value.iter().filter(|group| is_at_work(group));
        active.any(|group| !then.contains(&group.label()) && !self.has_heard(group))
    }

    /// One connection's calls a second, if it was among the busiest.
    pub fn per_second_of(&self, host: &str, port: u16) -> Option<f64> {
        let all: f64 =
            self.clients.iter().flat_map(|it| it.calls.values()).map(|it| *it as f64).sum();
        let mut ports = self.clients.iter().filter(|it| it.host == host).flat_map(|it| &it.ports);
        let (_, calls) = ports.find(|(own, _)| *own == port)?;
        Some(self.per_second_then * *calls as f64 / all.max(1.0))
    }

    fn has_heard(&self, group: &ClientGroup) -> bool {
        self.clients.iter().any(|it| (&*it.host, &*it.name, &*it.library) == group.caller())
    }
}

fn is_at_work(group: &ClientGroup) -> bool {
    group.active > 0 && !group.is_servers_own_link() && !group.has_only_greeted()
}

fn active_callers(node: &NodeHistory) -> Option<BTreeSet<String>> {
    let groups = node.client_lists.iter().flat_map(|list| list.value.iter());
    let active = groups.filter(|group| is_at_work(group)).map(ClientGroup::label);
    (!node.client_lists.is_empty()).then(|| active.collect())
}

fn load(node: &NodeHistory, now: Timestamp) -> f64 {
    let intervals = node.within(WINDOW, now);
    let calls: f64 = intervals.clone().map(|it| it.change("total_commands_processed")).sum();
    calls / intervals.map(|it| it.seconds).sum::<f64>().max(0.001)
}
