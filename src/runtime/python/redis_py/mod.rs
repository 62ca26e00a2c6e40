//! redis-py's pools, and who holds and who awaits their connections. valkey-py has the same classes.

pub mod bursts;
pub mod holders;
pub mod inherited;
pub mod locks;
mod lost;
pub mod pools;
mod reach;
pub mod waits;

use super::cpython::frames::Frame;

pub const LIBRARY: &str = "redis-py";
pub const PACKAGES: [&str; 2] = ["redis", "valkey"];

fn is_in_client(frame: &Frame) -> bool {
    PACKAGES.iter().any(|package| frame.is_in(package))
}
