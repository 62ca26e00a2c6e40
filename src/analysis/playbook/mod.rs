//! Playbooks: the judgement. Each is a TOML file of steps over signals; this module reads, checks
//! and walks them, and does no I/O beyond loading the files.

pub mod blind_spots;
mod built_in;
mod check;
mod conclusion;
mod dependencies;
mod filters;
mod fixes;
pub mod format;
mod formula;
mod names;
mod narrowing;
pub mod need;
pub mod outcome;
mod scope;
mod set;
mod setting_change;
pub mod vocabulary;
mod walk;

pub use filters::cli::start as redis_cli;
pub use format::Playbook;
pub use set::{Mistake, PlaybookSet};
pub use walk::Walker;

#[cfg(test)]
mod held_up_tests;
#[cfg(test)]
mod pool_tests;
