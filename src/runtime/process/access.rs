//! Acting in a process's own files, as its own user, whatever namespaces it is in.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use rustix::fs::OFlags;
use rustix::net::{AddressFamily, SocketAddrUnix, SocketType, connect, socket};
use rustix::process::{getegid, geteuid};

use super::Process;

impl Process {
    /// Fails with the cure if this user may not look inside the process.
    pub fn check_access(&self) -> Result<()> {
        if self.root.is_some() {
            return Ok(());
        }
        let (pid, uid) = (self.pid, self.uid);
        bail!(
            "this user may not look inside process {pid}, which belongs to user {uid}; run rediag \
             as that user or as root (in a container, root needs CAP_SYS_PTRACE)"
        )
    }

    /// Our way to what the process calls `path`.
    pub fn path(&self, path: &str) -> PathBuf {
        let root = self.root.as_ref().map_or(-1, File::as_raw_fd);
        PathBuf::from(format!("/proc/self/fd/{root}{path}"))
    }

    pub fn has_file(&self, path: &str) -> bool {
        self.path(path).symlink_metadata().is_ok()
    }

    /// Some runtimes refuse other users, even root; and a link planted by the process's user then
    /// leads only where that user could go anyway.
    pub fn as_owner<T: Send>(&self, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
        self.check_access()?;
        let is_owner = (geteuid().as_raw(), getegid().as_raw()) == (self.uid, self.gid);
        if is_owner || !geteuid().is_root() {
            return work();
        }
        let as_owner = || {
            become_user(self.uid, self.gid).with_context(|| {
                format!("could not act as user {}; run rediag as that user", self.uid)
            })?;
            work()
        };
        let outcome = std::thread::scope(|scope| scope.spawn(as_owner).join());
        outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }

    pub fn open_file(&self, path: &str) -> Result<File> {
        // A pipe in the file's place must not block us.
        let flags = OFlags::NONBLOCK.bits() as i32;
        self.as_owner(|| {
            Ok(File::options().read(true).custom_flags(flags).open(self.path(path))?)
        })
    }

    /// None if nothing listens there.
    pub fn connect(&self, path: &str) -> Result<Option<UnixStream>> {
        let stream = match self.as_owner(|| Ok(connect_at_once(&self.path(path))))? {
            Ok(stream) => stream,
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                bail!("the process has stopped accepting connections on {path}; it may be frozen")
            }
            Err(_) => return Ok(None),
        };
        // Containers that share /tmp often have the same pid too.
        if peer_pid(&stream).ok() != Some(self.pid) {
            bail!("{path} belongs to some other process than {}, so it was left alone", self.pid);
        }
        Ok(Some(stream))
    }
}

/// An ordinary connect would wait for ever on a frozen process whose queue is full.
fn connect_at_once(path: &Path) -> io::Result<UnixStream> {
    let stream = UnixStream::from(socket(AddressFamily::UNIX, SocketType::STREAM, None)?);
    stream.set_nonblocking(true)?;
    connect(&stream, &SocketAddrUnix::new(path)?)?;
    stream.set_nonblocking(false)?;
    Ok(stream)
}

/// Changes this thread only.
#[cfg(target_os = "linux")]
fn become_user(uid: u32, gid: u32) -> io::Result<()> {
    use rustix::thread::{Gid, Uid, set_thread_groups, set_thread_res_gid, set_thread_res_uid};
    set_thread_groups(&[])?;
    set_thread_res_gid(None, Gid::from_raw(gid), None)?;
    Ok(set_thread_res_uid(None, Uid::from_raw(uid), None)?)
}

#[cfg(target_os = "linux")]
fn peer_pid(stream: &UnixStream) -> io::Result<u32> {
    Ok(rustix::net::sockopt::socket_peercred(stream)?.pid.as_raw_pid() as u32)
}

#[cfg(not(target_os = "linux"))]
fn become_user(_: u32, _: u32) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

#[cfg(not(target_os = "linux"))]
fn peer_pid(_: &UnixStream) -> io::Result<u32> {
    Err(io::ErrorKind::Unsupported.into())
}
