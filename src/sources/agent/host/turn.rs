//! One process's leave to be paused, where the console hands that out in turns.

use std::collections::BTreeSet;

use super::output::write_line;
use crate::evidence::protocol::{HostLine, Purpose};

pub struct Turn {
    pid: u32,
    /// Otherwise the consent is enough.
    is_needed: bool,
    granted: Option<Purpose>,
    wanted: BTreeSet<Purpose>,
}

impl Turn {
    pub fn new(pid: u32, is_needed: bool) -> Self {
        Self { pid, is_needed, granted: None, wanted: BTreeSet::new() }
    }

    /// If it does not, a turn is asked for. Any turn is good for a look.
    pub fn allows(&mut self, purpose: Purpose) -> bool {
        let is_granted = self.granted.is_some_and(|it| it == purpose || purpose == Purpose::Look);
        if self.is_needed && !is_granted {
            self.wanted.insert(purpose);
        }
        !self.is_needed || is_granted
    }

    pub fn begin(&mut self, purpose: Purpose) {
        self.granted = Some(purpose);
    }

    /// Gives back the turn that it has, and asks for those that it lacked.
    pub fn settle(&mut self) {
        let pid = self.pid;
        if self.granted.take().is_some() {
            write_line(&HostLine::TurnOver { pid });
        }
        for purpose in std::mem::take(&mut self.wanted) {
            write_line(&HostLine::WantsTurn { pid, purpose });
        }
    }
}
