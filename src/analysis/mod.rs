//! From evidence to findings: `history` remembers, `signals` measure, each `playbook` judges, and
//! `diagnosis` follows the findings over time. None of it touches a server or a process.

pub mod callers;
pub mod diagnosis;
pub mod history;
pub mod instances;
mod median;
pub mod playbook;
pub mod signals;
pub mod vitals;
