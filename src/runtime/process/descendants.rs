//! The children of a process, and theirs.

use std::collections::{BTreeSet, HashMap};

use super::{all_pids, read};

/// Each process's parent is read once, so that a look costs little on a crowded host. A worker
/// thus stays in the family when the shell that started it has ended.
pub struct Descendants {
    root: u32,
    is_descendant: HashMap<u32, bool>,
}

impl Descendants {
    pub fn of(root: u32) -> Self {
        Self { root, is_descendant: HashMap::new() }
    }

    /// Without this process, which is a descendant of the user's shell.
    pub fn now(&mut self) -> BTreeSet<u32> {
        let present: BTreeSet<u32> = all_pids().collect();
        self.is_descendant.retain(|pid, _| present.contains(pid));
        present.into_iter().filter(|&pid| pid != self.root && self.includes(pid)).collect()
    }

    fn includes(&mut self, pid: u32) -> bool {
        if let Some(&known) = self.is_descendant.get(&pid) {
            return known;
        }
        // Entered first, so that pids which were reused cannot lead round in a circle.
        self.is_descendant.insert(pid, false);
        let parent = parent_of(pid).filter(|_| pid != std::process::id());
        let includes = parent.is_some_and(|parent| parent == self.root || self.includes(parent));
        self.is_descendant.insert(pid, includes);
        includes
    }
}

fn parent_of(pid: u32) -> Option<u32> {
    read(pid, "stat")?.rsplit_once(") ")?.1.split(' ').nth(1)?.parse().ok()
}
