//! The application's side: its pools, who waits for whom, and the threads behind that.

mod chooser;
mod groups;
mod occupancy;
mod resources;
mod threads;
mod waits;

pub use occupancy::Pools;
pub use waits::Waits;

#[cfg(test)]
mod tests;
