//! CPython's objects and frames, as they lie in memory. It knows nothing of Redis.
//!
//! Any read can fail or be torn, so nearly everything here gives an `Option`.

pub mod binary;
mod builtins;
mod classes;
mod code;
pub mod frames;
pub mod heap;
pub mod layout;
pub mod search;
#[cfg(test)]
mod tests;
pub mod units;

pub use classes::Kind;
