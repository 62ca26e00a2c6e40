//! Real servers that live as long as their value does.
//!
//! The test suite and the benchmarks compile this folder too, so it uses nothing else of the crate.

mod child;
mod fleet;
mod server;

use std::time::{Duration, Instant};

use anyhow::{Result, bail};

pub use child::OwnedChild;
pub use fleet::Fleet;
pub use server::Server;
#[allow(unused_imports, reason = "the tests compile this file too, and do not need it")]
pub use server::server_program;

/// Generous, because it only matters when something is broken.
pub const PATIENCE: Duration = Duration::from_secs(90);

pub fn wait_until(what: &str, mut condition: impl FnMut() -> Result<bool>) -> Result<()> {
    let deadline = Instant::now() + PATIENCE;
    while !condition()? {
        if Instant::now() > deadline {
            bail!("gave up waiting until {what}");
        }
        std::thread::sleep(Duration::from_millis(20));
    }
    Ok(())
}
