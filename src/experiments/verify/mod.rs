//! Verification: a faulty pattern and its repair, run in turns against the user's own cluster.
//!
//! A [`Plan`] states its load without touching the network. A [`Run`] carries it out, reports
//! [`Progress`], and removes its keys however it ends.

mod cure_table;
mod diagnosed;
mod experiments;
mod gated_traffic;
mod guard;
mod health;
mod judge;
mod keys;
mod pace;
mod plan;
mod pools;
mod progress;
mod round;
mod round_runner;
mod run;
mod shape;
mod slowdown;

pub use plan::{Limits, Plan, playbooks};
pub use progress::{Halt, Progress, RoundReport};
pub use run::{Run, Servers};
pub use shape::{Figures, MOST_KEYS_PER_CALL};
