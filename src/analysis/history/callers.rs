//! How each caller of a node looked when it was last at work. That outlasts the lists that are kept.

use std::collections::BTreeMap;

use crate::evidence::server::ClientGroup;

/// A worker that is starting is busy in one list too.
const LISTS_THAT_ARE_STEADY: u32 = 2;

#[derive(Clone, Default)]
pub struct Callers(BTreeMap<String, Work>);

#[derive(Clone, Copy, Default)]
struct Work {
    lists_in_a_row: u32,
    /// The fewest connections that it had during its latest stretch of work.
    fewest_connections: u64,
    was_steady: bool,
}

impl Callers {
    /// Callers that have left are forgotten.
    pub fn follow(&mut self, list: &[ClientGroup]) {
        let mut present = BTreeMap::<String, (u64, bool)>::new();
        for group in list.iter().filter(|group| !group.only_listens()) {
            let (connections, is_working) = present.entry(group.label()).or_default();
            *connections = connections.saturating_add(group.count);
            *is_working |=
                group.active > 0 && !group.flags.contains('b') && !group.has_only_greeted();
        }
        self.0.retain(|label, _| present.contains_key(label));
        for (label, (connections, is_working)) in present {
            self.0.entry(label).or_default().see(connections, is_working);
        }
    }

    pub fn connections_at_work(&self, group: &ClientGroup) -> Option<u64> {
        let work = self.0.get(&group.label()).filter(|work| work.was_steady)?;
        Some(work.fewest_connections)
    }
}

impl Work {
    fn see(&mut self, connections: u64, is_working: bool) {
        if !is_working {
            self.lists_in_a_row = 0;
            return;
        }
        if self.lists_in_a_row == 0 || connections < self.fewest_connections {
            self.fewest_connections = connections;
        }
        self.lists_in_a_row += 1;
        self.was_steady = self.lists_in_a_row >= LISTS_THAT_ARE_STEADY;
    }
}
