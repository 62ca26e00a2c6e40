//! Which sockets a process holds. Reading every descriptor's link is the dearest part of a
//! reading, so one whose socket is still open is seldom read again.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::fs;
use std::path::Path;

use super::Table;

/// A socket can outlive its descriptor, in a child that inherited it.
const READINGS_BETWEEN_WHOLE_READS: u32 = 30;

#[derive(Default)]
pub struct Descriptors {
    sockets: HashMap<OsString, u64>,
    readings: u32,
    /// Of every kind; none if they may not be listed.
    pub count: Option<u64>,
}

impl Descriptors {
    pub fn socket_inodes(&mut self, pid: u32, table: &Table) -> HashSet<u64> {
        let mut known = std::mem::take(&mut self.sockets);
        self.readings += 1;
        if self.readings.is_multiple_of(READINGS_BETWEEN_WHOLE_READS) {
            known.clear();
        }
        let entries = fs::read_dir(format!("/proc/{pid}/fd")).ok();
        self.count = entries.as_ref().map(|_| 0);
        for entry in entries.into_iter().flatten().flatten() {
            let number = entry.file_name();
            let still_open = known.remove(&number).filter(|it| table.sockets.contains_key(it));
            let inode = still_open.or_else(|| socket_inode(&fs::read_link(entry.path()).ok()?));
            self.sockets.extend(inode.map(|inode| (number, inode)));
            self.count = self.count.map(|count| count + 1);
        }
        self.sockets.values().copied().collect()
    }
}

pub fn socket_inode(link: &Path) -> Option<u64> {
    link.to_str()?.strip_prefix("socket:[")?.strip_suffix(']')?.parse().ok()
}
