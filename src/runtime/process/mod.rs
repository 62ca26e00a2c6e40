//! A process on this host, in any language, as /proc shows it.

mod access;
mod cgroup;
pub mod descendants;
pub mod folder;
pub mod script;
pub mod sockets;
mod threads;
pub mod usage;

use std::fs::{self, File};
use std::path::PathBuf;

use anyhow::{Result, anyhow, bail};

use crate::evidence::protocol;

pub struct Process {
    pub pid: u32,
    /// The pid that it knows itself by, which differs in a container.
    pub own_pid: u32,
    uid: u32,
    gid: u32,
    /// Tells it from a later process with the same pid.
    start_time: String,
    /// Its root folder, if we may enter it.
    root: Option<File>,
}

pub fn all_pids() -> impl Iterator<Item = u32> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

pub fn command_name(pid: u32) -> String {
    read(pid, "comm").unwrap_or_default().trim_end().to_owned()
}

/// None if this user may not look inside the process.
pub fn namespace_of(pid: u32, kind: &str) -> Option<PathBuf> {
    fs::read_link(format!("/proc/{pid}/ns/{kind}")).ok()
}

impl Process {
    pub fn open(pid: u32) -> Result<Self> {
        if !cfg!(target_os = "linux") {
            bail!("a process can be watched only on Linux; run the agent there, with --agent");
        }
        let missing = || anyhow!("there is no process {pid} on this host");
        let status = read(pid, "status").ok_or_else(missing)?;
        let numbers = |name| -> Vec<u32> {
            field(&status, name)
                .unwrap_or_default()
                .split_whitespace()
                .flat_map(str::parse)
                .collect()
        };
        if let Some(owner) = numbers("Tgid").first().filter(|&&owner| owner != pid) {
            bail!("{pid} is a thread of process {owner}; use --pid {owner}");
        }
        let effective = |name| numbers(name).get(1).copied().ok_or_else(missing);
        Ok(Self {
            pid,
            own_pid: numbers("NSpid").last().copied().unwrap_or(pid),
            uid: effective("Uid")?,
            gid: effective("Gid")?,
            start_time: start_time(pid).ok_or_else(missing)?,
            root: File::open(format!("/proc/{pid}/root")).ok(),
        })
    }

    pub fn is_alive(&self) -> bool {
        start_time(self.pid).is_some_and(|time| time == self.start_time)
    }

    /// One of its files in /proc, or nothing if that may not be read.
    pub fn read(&self, name: &str) -> String {
        read(self.pid, name).unwrap_or_default()
    }

    pub fn status(&self, name: &str) -> Option<String> {
        field(&self.read("status"), name).map(str::to_owned)
    }

    pub fn mapped_file(&self, is_wanted: impl Fn(&str) -> bool) -> Option<String> {
        let maps = self.read("maps");
        let paths = maps.lines().filter_map(|line| Some(&line[line.find('/')?..]));
        paths
            .map(|path| path.trim_end_matches(" (deleted)"))
            .find(|path| is_wanted(path))
            .map(String::from)
    }

    /// What each descriptor is open on, such as `socket:[4711]`.
    pub fn descriptors(&self) -> Option<Vec<PathBuf>> {
        let entries = fs::read_dir(format!("/proc/{}/fd", self.pid)).ok()?;
        Some(entries.flatten().flat_map(|entry| fs::read_link(entry.path())).collect())
    }

    pub fn thread_names(&self) -> Vec<String> {
        let tasks =
            fs::read_dir(format!("/proc/{}/task", self.pid)).into_iter().flatten().flatten();
        tasks.flat_map(|task| fs::read_to_string(task.path().join("comm"))).collect()
    }

    pub fn namespace(&self, kind: &str) -> Option<PathBuf> {
        namespace_of(self.pid, kind)
    }

    pub fn parent(&self) -> Option<Self> {
        Self::open(self.status("PPid")?.parse().ok()?).ok()
    }

    pub fn reporter_socket(&self) -> String {
        protocol::reporter_socket(self.own_pid)
    }
}

fn read(pid: u32, name: &str) -> Option<String> {
    let bytes = fs::read(format!("/proc/{pid}/{name}")).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

fn field<'a>(status: &'a str, name: &str) -> Option<&'a str> {
    status.lines().find_map(|line| Some(line.strip_prefix(name)?.strip_prefix(':')?.trim()))
}

/// None once it has exited, even if it has not been waited for.
fn start_time(pid: u32) -> Option<String> {
    let stat = read(pid, "stat")?;
    let fields: Vec<&str> = stat.rsplit_once(") ")?.1.split(' ').collect();
    fields.get(19).filter(|_| fields[0] != "Z").map(|time| (*time).to_owned())
}
