//! rediag is a terminal console for Redis and Valkey incidents. Most of this crate is that program.
//!
//! Two parts are for applications to depend on: [`client`], a cluster client made for batches, and
//! [`reporter`], with which an application shows its connection pools to the console. With
//! `default-features = false` the crate is only those two.

#[cfg(feature = "cli")]
mod analysis;
#[cfg(feature = "cli")]
mod app;
#[cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports))]
mod base;
#[cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports))]
pub mod client;
#[cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports))]
mod evidence;
#[cfg(feature = "cli")]
mod experiments;
#[cfg(feature = "cli")]
mod report;
pub mod reporter;
#[cfg(feature = "cli")]
mod runtime;
#[cfg(feature = "cli")]
mod sources;

#[cfg(feature = "cli")]
#[doc(hidden)]
pub use app::cli::main;
#[cfg(feature = "benchmarks")]
pub use app::internals;
