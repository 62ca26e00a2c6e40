//! The processes that one agent speaks of, and the source under which each is known.

use std::collections::BTreeSet;
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::AgentSpec;
use crate::evidence::hosts::source_on;
use crate::evidence::process::Message;
use crate::evidence::protocol::Request;

/// A child's pid, or none for the process that was named.
type Subject = Option<u32>;

pub struct Roll {
    spec: AgentSpec,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    has_spoken: bool,
    children: BTreeSet<u32>,
    /// The named process has left, or the agent began with its children.
    is_root_absent: bool,
}

impl Roll {
    pub fn new(spec: AgentSpec) -> Self {
        Self { spec, state: Mutex::default() }
    }

    /// The source of the message. None for one that was still on its way when its process left.
    pub fn note(&self, subject: Subject, message: &Message) -> Option<String> {
        let mut state = self.state();
        if !std::mem::replace(&mut state.has_spoken, true) {
            state.is_root_absent = subject.is_some();
        }
        let was_present =
            subject.map_or(!state.is_root_absent, |pid| state.children.contains(&pid));
        let is_present = match message {
            Message::Hello(_) | Message::Lost { .. } => true,
            Message::Left => false,
            _ => was_present,
        };
        match subject {
            None => state.is_root_absent = !is_present,
            Some(pid) if is_present => _ = state.children.insert(pid),
            Some(pid) => _ = state.children.remove(&pid),
        }
        (was_present || is_present).then(|| self.source(subject))
    }

    pub fn children(&self) -> Vec<u32> {
        self.state().children.iter().copied().collect()
    }

    /// The named process stands for the agent if there is no other.
    pub fn present(&self) -> Vec<Subject> {
        let state = self.state();
        let root = (!state.is_root_absent || state.children.is_empty()).then_some(None);
        state.children.iter().copied().map(Some).chain(root).collect()
    }

    pub fn snapshot_request(&self, source: &str) -> Option<Request> {
        let subject = self.present().into_iter().find(|&it| self.source(it) == source)?;
        Some(subject.map_or(Request::Snapshot, |pid| Request::SnapshotOfChild { pid }))
    }

    pub fn source_if_silent(&self) -> Option<String> {
        // A host's silence is evidence already.
        let is_silent = !self.state().has_spoken && !matches!(self.spec, AgentSpec::Host(_));
        is_silent.then(|| self.spec.source())
    }

    fn source(&self, subject: Subject) -> String {
        match (subject, &self.spec) {
            (None, spec) => spec.source(),
            (Some(pid), AgentSpec::Pid(_)) => AgentSpec::Pid(pid).source(),
            (Some(pid), spec) => source_on(&spec.source(), pid),
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
