//! What the tests share.

#[path = "../../../src/experiments/lab/servers/mod.rs"]
pub mod servers;

pub mod agent;
pub mod apps;
pub mod built;
pub mod inside;
pub mod java;
pub mod network;
pub mod pool_answers;
pub mod pool_app;
pub mod program;
pub mod pty;
pub mod recording;
pub mod relay;
pub mod sandbox;
pub mod traffic;
pub mod versions;
pub mod visits;
