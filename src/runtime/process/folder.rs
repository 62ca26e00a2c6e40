//! A folder for the files that a process is given or asked to write.

use std::fs::{self, DirBuilder};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::PathBuf;

use anyhow::{Context, Result};
use rustix::fs::{StatVfsMountFlags, statfs, statvfs};

use super::{Process, all_pids};
use crate::base::disk::has_room_for;

const PARENTS: [&str; 3] = ["/tmp", "/var/tmp", "/dev/shm"];

/// Only the process's user can enter it, no other user can swap it, and it goes when dropped.
pub struct PrivateFolder<'a> {
    process: &'a Process,
    /// As the process sees it.
    pub path: String,
}

impl<'a> PrivateFolder<'a> {
    /// On a file system from which a library can be loaded; at `preferred`, if that is free.
    pub fn for_code(process: &'a Process, preferred: Option<&str>) -> Result<Self> {
        let allows_code = |parent: &str| {
            let system = statvfs(process.path(parent));
            system.is_ok_and(|system| !system.f_flag.contains(StatVfsMountFlags::NOEXEC))
        };
        Self::create(process, preferred, allows_code)?.context(
            "none of /tmp, /var/tmp and /dev/shm is writable, safe from other users and mounted \
             without noexec",
        )
    }

    /// On a disk that `size` bytes would not fill, if there is one. A file in memory could get the
    /// process killed.
    pub fn for_large_file(process: &'a Process, size: u64) -> Result<Option<Self>> {
        const TMPFS: rustix::fs::FsWord = 0x0102_1994;
        let has_room = |parent: &str| {
            let is_disk = statfs(process.path(parent)).is_ok_and(|system| system.f_type != TMPFS);
            is_disk && statvfs(process.path(parent)).is_ok_and(|disk| has_room_for(&disk, size))
        };
        Self::create(process, None, has_room)
    }

    /// Our way to a file in it. Use it [`Process::as_owner`].
    pub fn file(&self, name: &str) -> PathBuf {
        self.process.path(&format!("{}/{name}", self.path))
    }

    pub fn empty_and_keep(self) {
        let _ = self.process.as_owner(|| {
            let mut files = fs::read_dir(self.process.path(&self.path))?;
            Ok(files.try_for_each(|file| fs::remove_file(file?.path()))?)
        });
        std::mem::forget(self);
    }

    fn create(
        process: &'a Process,
        preferred: Option<&str>,
        suits: impl Fn(&str) -> bool,
    ) -> Result<Option<Self>> {
        let fresh = PARENTS.map(|parent| format!("{parent}/.rediag-{:016x}", fastrand::u64(..)));
        for path in preferred.map(String::from).into_iter().chain(fresh) {
            let parent = path.rsplit_once('/').map_or("", |(parent, _)| parent);
            if !(PARENTS.contains(&parent) && suits(parent) && is_safe(process, parent)) {
                continue;
            }
            // This fails if anything is there already, even a link.
            let create = || Ok(DirBuilder::new().mode(0o700).create(process.path(&path)).is_ok());
            if process.as_owner(create)? {
                return Ok(Some(Self { process, path }));
            }
        }
        Ok(None)
    }
}

impl Drop for PrivateFolder<'_> {
    fn drop(&mut self) {
        let _ = self.process.as_owner(|| Ok(fs::remove_dir_all(self.process.path(&self.path))?));
    }
}

/// Without the sticky bit, whoever can write to a folder can rename what is in it. Kubernetes
/// mounts volumes so, which is harmless where the process has no other user for company.
fn is_safe(process: &Process, parent: &str) -> bool {
    let Ok(folder) = process.path(parent).symlink_metadata() else { return false };
    let is_trusted = |uid| uid == 0 || uid == process.uid;
    let is_guarded = folder.mode() & 0o1000 != 0 || folder.mode() & 0o022 == 0;
    let has_no_company = || {
        let mounts = process.read("mountinfo");
        let mut others = all_pids().filter_map(|pid| Process::open(pid).ok());
        others.all(|other| is_trusted(other.uid) || other.read("mountinfo") != mounts)
    };
    folder.is_dir() && (is_trusted(folder.uid()) && is_guarded || has_no_company())
}
