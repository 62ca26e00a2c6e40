//! A child process that cannot outlive its owner.

use std::io;
use std::ops::{Deref, DerefMut};
use std::process::{Child, Command};
use std::sync::LazyLock;
use std::sync::mpsc::{Sender, channel};

use rustix::process::{Pid, Signal, kill_process};

/// Killed when dropped and, on Linux, when this process dies, even by `kill -9`.
pub struct OwnedChild(Child);

type SpawnRequest = (Command, Sender<io::Result<Child>>);

/// The kernel sends the death signal when the spawning *thread* ends, so this one never does.
static SPAWNER: LazyLock<Sender<SpawnRequest>> = LazyLock::new(|| {
    let (requests, queue) = channel::<SpawnRequest>();
    std::thread::spawn(move || {
        for (mut command, reply) in queue {
            let _ = reply.send(command.spawn());
        }
    });
    requests
});

impl OwnedChild {
    pub fn spawn(mut command: Command) -> io::Result<Self> {
        die_with_parent(&mut command);
        let (reply, spawned) = channel();
        SPAWNER.send((command, reply)).map_err(io::Error::other)?;
        spawned.recv().map_err(io::Error::other)?.map(Self)
    }

    pub fn signal(&self, signal: Signal) -> io::Result<()> {
        Ok(kill_process(Pid::from_child(&self.0), signal)?)
    }
}

#[cfg(target_os = "linux")]
fn die_with_parent(command: &mut Command) {
    use std::os::unix::process::CommandExt;
    let arm = || Ok(rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?);
    // SAFETY: the closure makes one system call and allocates nothing.
    unsafe { command.pre_exec(arm) };
}

#[cfg(not(target_os = "linux"))]
fn die_with_parent(_: &mut Command) {}

impl Deref for OwnedChild {
    type Target = Child;

    fn deref(&self) -> &Child {
        &self.0
    }
}

impl DerefMut for OwnedChild {
    fn deref_mut(&mut self) -> &mut Child {
        &mut self.0
    }
}

impl Drop for OwnedChild {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
