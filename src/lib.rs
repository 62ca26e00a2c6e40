//! rediag is a terminal console for Redis and Valkey incidents. Most of this crate is that program.
//!
//! Two parts are for applications to depend on: [`client`], a cluster client made for batches, and
//! [`reporter`], with which an application shows its connection pools to the console.

mod agent;
mod bounded;
mod cli;
pub mod client;
mod clock;
mod connect;
mod consent;
mod console;
mod diagnosis;
mod disk;
mod evidence;
mod gate;
mod history;
mod import;
#[cfg(feature = "benchmarks")]
pub mod internals;
mod jvm;
mod lab;
mod playbook;
mod probe;
mod recording;
mod redact;
mod replay;
mod replies;
mod report;
pub mod reporter;
#[cfg(test)]
mod seeded;
mod session;
mod signals;
mod text;
mod verify;
mod watch;

#[doc(hidden)]
pub use cli::main;
