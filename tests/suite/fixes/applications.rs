//! The fixes that change an application: compiled against the library that they were offered for,
//! and run on real servers.

mod batches;
mod held_up;
mod pools;
pub mod scripted;
pub mod snippet;
mod topology;
mod verdicts;
