//! Who serves each slot, as of one lookup.

use std::collections::HashMap;

use super::discovery::{Layout, Mode};
use super::node::Node;
use super::slot::SLOT_COUNT;

pub struct Routes {
    pub mode: Mode,
    /// Never empty.
    pub primaries: Vec<Node>,
    /// Connected only if they are asked for the topology.
    pub replicas: Vec<Node>,
    /// Indexes into `primaries`. A slot that nobody serves points at the first, which will answer
    /// with a redirect or with the reason.
    owners: Box<[u16; SLOT_COUNT]>,
}

impl Routes {
    pub(super) fn new(layout: &Layout, node_at: impl Fn(&str) -> Node) -> Self {
        let mut owners = Box::new([0; SLOT_COUNT]);
        let mut indexes = HashMap::new();
        let (mut primaries, mut replicas) = (Vec::new(), Vec::new());
        for range in &layout.ranges {
            let index = *indexes.entry(&range.primary).or_insert_with(|| {
                primaries.push(node_at(&range.primary));
                replicas.extend(range.replicas.iter().map(|replica| node_at(replica)));
                primaries.len() as u16 - 1
            });
            range.slots.clone().for_each(|slot| owners[usize::from(slot)] = index);
        }
        Self { mode: layout.mode, primaries, replicas, owners }
    }

    #[inline]
    pub fn owner(&self, slot: u16) -> usize {
        usize::from(self.owners[usize::from(slot) % SLOT_COUNT])
    }

    pub fn nodes(&self) -> impl Iterator<Item = &Node> {
        self.primaries.iter().chain(&self.replicas)
    }
}
