//! Sampling keys, values and traffic: what rediag reads only with consent.

use crate::evidence::keyspace::Probe;

/// How far the running probe has come.
#[derive(Clone, Debug, PartialEq)]
pub struct Progress {
    /// Reads well after "Sampling".
    pub what: Probe,
    /// The nodes that are being read now.
    pub nodes: Vec<String>,
    /// In keys or, for hot keys, in nodes. A probe that runs out of time ends short of the total.
    pub done: u64,
    pub total: u64,
}

#[derive(Default)]
pub struct Prober {
    running: Option<Progress>,
}

impl Prober {
    pub fn request(&mut self, what: Probe) {
        self.running = Some(Progress { what, nodes: Vec::new(), done: 0, total: 0 });
    }

    pub fn progress(&self) -> Option<Progress> {
        self.running.clone()
    }

    pub fn stop(&mut self) {
        self.running = None;
    }
}
