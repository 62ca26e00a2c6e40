//! Lets a Rust application show its connection pools to `rediag --pid`.
//!
//! Tell the [`Reporter`] of each pool, and of each wait and loan. The console then shows the pools
//! live, and can prove a deadlock or find a leak, as it does in a JVM.
//!
//! ```
//! use rediag::reporter::Reporter;
//!
//! let reporter = Reporter::start()?;
//! let pool = reporter.pool("10.0.0.1:6379", Some(20), None);
//!
//! let caller = reporter.caller("worker-1");
//! let wait = pool.wait(&caller);
//! // Take a connection from the real pool here.
//! let loan = wait.borrowed();
//! // Use the connection. End the loan just before giving the connection back.
//! drop(loan);
//! # Ok::<(), std::io::Error>(())
//! ```

mod listener;
mod registry;

use std::io;
use std::panic::Location;
use std::sync::Arc;
use std::time::Duration;

use crate::evidence::process;
use listener::Listener;
use registry::{Entry, SharedRegistry};

/// Answers agents for as long as it lives. A process can have one.
///
/// It listens on a Unix socket in `/tmp` that only the process's user and root can open, and does
/// no work unless it is asked.
pub struct Reporter {
    registry: SharedRegistry,
    _listener: Listener,
}

impl Reporter {
    /// Fails if `/tmp` is not writable, or if the process already has a reporter.
    pub fn start() -> io::Result<Self> {
        let registry = SharedRegistry::default();
        Ok(Self { _listener: Listener::start(registry.clone())?, registry })
    }

    /// Names a client library, so that fixes can speak of the version in use.
    pub fn library(&self, name: &str, version: &str) {
        let library = process::Library { name: name.to_owned(), version: Some(version.to_owned()) };
        self.registry.lock().libraries.push(library);
    }

    /// Adds a pool of at most `max` connections to `node` (`host:port`), whose callers give up
    /// after `wait_limit`. `None` means no limit.
    pub fn pool(&self, node: &str, max: Option<u64>, wait_limit: Option<Duration>) -> Pool {
        let key = self.registry.lock().add_pool(node, max, wait_limit);
        Pool { registry: self.registry.clone(), key }
    }

    /// Names a thread or a task: something that can do nothing else while it waits for a
    /// connection. A proof of deadlock rests on that.
    pub fn caller(&self, name: &str) -> Caller {
        Caller { id: self.registry.lock().next_key(), name: name.into() }
    }
}

/// A thread or a task that borrows connections.
#[derive(Clone, Debug)]
pub struct Caller {
    id: u64,
    name: Arc<str>,
}

/// One pool. It is reported until it is dropped.
pub struct Pool {
    registry: SharedRegistry,
    key: u64,
}

impl Pool {
    /// Call it just before asking the real pool. The place of the call is shown as the call site.
    #[track_caller]
    pub fn wait(&self, caller: &Caller) -> Wait {
        let (caller, place) = (Some((caller.id, Arc::clone(&caller.name))), Location::caller());
        let key =
            self.registry.lock().open(Entry { pool: self.key, caller, place, is_loan: false });
        Wait(Ticket { registry: self.registry.clone(), key })
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        self.registry.lock().remove_pool(self.key);
    }
}

/// A caller's wait for a connection. Dropping it means that the caller gave up.
#[must_use]
pub struct Wait(Ticket);

impl Wait {
    /// The caller has its connection.
    pub fn borrowed(self) -> Loan {
        self.0.registry.lock().lend(self.0.key);
        Loan(self.0)
    }
}

/// A connection that a caller holds. Dropping it means that the connection was returned.
#[must_use]
pub struct Loan(Ticket);

impl Loan {
    /// The caller has let go of the connection without returning it, so it stays in use for good.
    pub fn abandon(mut self) {
        let key = std::mem::take(&mut self.0.key);
        self.0.registry.lock().abandon(key);
    }
}

struct Ticket {
    registry: SharedRegistry,
    /// No entry has the key 0.
    key: u64,
}

impl Drop for Ticket {
    fn drop(&mut self) {
        self.registry.lock().close(self.key);
    }
}
