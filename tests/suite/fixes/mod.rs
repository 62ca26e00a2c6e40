//! Advice is tested like code: each test stages an incident and runs the very text that is offered.

mod applications;
mod keyspace;
mod logs;
pub mod offered;
mod servers;
mod settings;
mod waits;
