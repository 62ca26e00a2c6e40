//! What applications wait for: pools, locks, shared connections and calls. Who waits, who holds,
//! and whether any of them can go on.
//!
//! The same signals come from a live agent, from a heap dump and, as far as they can, from thread
//! dumps alone.

mod application;
pub mod calls;
mod crowds;
mod deadlock;
pub mod dumps;
mod forks;
mod graph;
pub mod groups;
mod idle;
pub mod locks;
mod pool;
pub mod shared;

use std::cmp::Reverse;

use schemars::JsonSchema;
use serde::Serialize;

use crate::analysis::history::History;
pub use application::Application;
pub use pool::{Pool, PoolState};

#[derive(Serialize, JsonSchema)]
pub struct Pools {
    /// The watched processes, those with the most waiting threads first. None that is lost.
    pub applications: Vec<Application>,
    /// Client hosts with many connections, all of which the servers see idle.
    pub idle_hosts: Vec<idle::IdleHost>,
    /// The processes that have more than two pools to one node, the most first.
    pub crowds: Vec<crowds::Crowd>,
    /// The connections that forked processes are seen to use, though their parent opened them.
    pub forked: Vec<forks::ForkedConnection>,
}

pub fn of(history: &History) -> Pools {
    let live = history.processes.iter().filter(|(_, process)| process.lost.is_none());
    let mut applications: Vec<_> =
        live.map(|(source, process)| Application::of(history, source, process)).collect();
    locks::cycle::mark(&mut applications);
    applications.sort_by_key(|application| Reverse((application.waiting, application.held_up())));
    Pools {
        applications,
        idle_hosts: idle::hosts(history),
        crowds: crowds::of(history),
        forked: forks::of(history),
    }
}
