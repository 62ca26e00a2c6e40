//! What a run tells whoever started it.

use crate::evidence::verification::Verification;

#[derive(Debug)]
pub enum Progress {
    /// What is being done, and the share of the run that is over.
    Step(&'static str, f64),
    Round(RoundReport),
    /// The last message. The keys have been removed by now.
    Finished(Outcome),
}

pub type Outcome = Result<Box<Verification>, Halt>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Side {
    Before,
    After,
}

#[derive(Clone, Copy, Debug)]
pub struct RoundReport {
    pub side: Side,
    /// None when no call finished.
    pub p50_ms: Option<f64>,
    pub per_second: f64,
    pub errors: u64,
    pub stuck: u64,
}

/// Why a run has no verdict. One that was cut short shows nothing about the repair.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Halt {
    /// The request does not fit this deployment.
    #[error("{0}")]
    Unsuitable(String),
    #[error("did not start, because {0}")]
    Refused(String),
    #[error("stopped, because {0}")]
    Stopped(String),
    #[error("cancelled; {0}")]
    Cancelled(String),
}
