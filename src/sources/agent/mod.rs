//! The client's side. `docs/agent.md` says what it does, and `docs/protocol.md` how it speaks.
//!
//! The console [`watch`]es a command that speaks the protocol. That is usually `rediag agent`,
//! which [`serve`]s one process, or all that are connected, from the application's host.

mod candidates;
mod host;
mod remote;
mod roll;
mod supervisor;

pub use candidates::{Candidate, connected_processes, likely_servers};
pub use host::serve;
#[cfg(feature = "benchmarks")]
pub use host::whole_look;
pub use remote::{Concern, Rank, RemoteHost, Turns};
pub use supervisor::{AgentHandle, AgentSpec, Briefing, watch};
