//! Hosts for `--via`: each is a pid and a mount namespace, in which an agent sees only what the
//! test has put there. No privilege is needed.

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};

use tempfile::TempDir;

use super::servers::{OwnedChild, wait_until};

const NAMESPACES: [&str; 4] = ["--pid", "--fork", "--mount-proc", "--kill-child"];
const ENTER: &str = "--pid --mount --preserve-credentials";

/// The names of some sandboxes.
pub struct Sandboxes(TempDir);

/// Everything in it ends when it is dropped.
pub struct Sandbox {
    _holder: OwnedChild,
    /// Of its first process, as seen from outside.
    pid: u32,
}

impl Sandboxes {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// For `--via`.
    pub fn via(&self) -> String {
        format!("{} --user", self.via_as_their_user())
    }

    /// For a rediag that is in their user namespace already.
    pub fn via_as_their_user(&self) -> String {
        format!("nsenter --target \"$(cat {}/{{}})\" {ENTER}", self.0.path().display())
    }

    /// On this host's network.
    pub fn add(&self, name: &str) -> Sandbox {
        self.add_under(name, |command| {
            let mut outer = Command::new("unshare");
            outer.args(["--user", "--map-root-user"]).args(command.get_args());
            outer
        })
    }

    /// `place` puts the command that makes it into a user namespace.
    pub fn add_under(&self, name: &str, place: impl Fn(&Command) -> Command) -> Sandbox {
        // They share /tmp, where applications name their sockets after their pids.
        static FIRST_PID: AtomicU32 = AtomicU32::new(1000);
        let first_pid = FIRST_PID.fetch_add(1000, Ordering::Relaxed);
        let script = format!("echo {first_pid} >/proc/sys/kernel/ns_last_pid; exec cat");
        let mut command =
            place(Command::new("unshare").args(NAMESPACES).args(["sh", "-c", &script]));
        command.stdin(Stdio::piped());
        let holder = OwnedChild::spawn(command).unwrap();
        let is_ready = |pid: &u32| proc_file(*pid, "comm") == "cat\n";
        wait_until("the sandbox is made", || Ok(child_of(holder.id()).filter(is_ready).is_some()))
            .unwrap();
        let pid = child_of(holder.id()).unwrap();
        let file = self.0.path().join(name);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, pid.to_string()).unwrap();
        Sandbox { _holder: holder, pid }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }
}

impl Sandbox {
    /// The same program with the same arguments, in here. It runs as the command's child.
    pub fn inside(&self, command: &Command) -> Command {
        let mut inside = Command::new("nsenter");
        inside.args(["--target", &self.pid.to_string(), "--user"]).args(ENTER.split(' '));
        let network = |pid: &str| fs::read_link(format!("/proc/{pid}/ns/net")).unwrap();
        inside.args((network(&self.pid.to_string()) != network("self")).then_some("--net"));
        inside.arg(command.get_program()).args(command.get_args());
        inside
    }
}

pub fn child_of(pid: u32) -> Option<u32> {
    proc_file(pid, &format!("task/{pid}/children")).split(' ').next()?.parse().ok()
}

/// Empty once the process has ended.
pub fn proc_file(pid: u32, name: &str) -> String {
    fs::read_to_string(format!("/proc/{pid}/{name}")).unwrap_or_default()
}
