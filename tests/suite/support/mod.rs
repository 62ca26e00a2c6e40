//! What the tests share.

#[path = "../../../src/lab/servers/mod.rs"]
pub mod servers;

pub mod java;
pub mod pool_app;
pub mod program;
