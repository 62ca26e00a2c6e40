//! The program: its command line, its console, and the sessions and replays behind them.

mod cases;
pub mod cli;
mod console;
#[cfg(feature = "benchmarks")]
pub mod internals;
mod replay;
mod session;
