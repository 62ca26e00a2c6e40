//! How each host that was named with `--on` stands.

use std::collections::BTreeMap;

use itertools::Itertools;

use crate::base::clock::Timestamp;
use crate::base::text::{counted, listed};
use crate::evidence::hosts::{HostState, HostStatus, host_and_pid};

#[derive(Clone, Default)]
pub struct Hosts(BTreeMap<String, Host>);

#[derive(Clone)]
pub struct Host {
    pub status: HostStatus,
    /// When it came into its present state.
    pub since: Timestamp,
    pub has_failed: bool,
}

impl Hosts {
    /// Returns what is worth a line on the timeline.
    pub fn ingest(&mut self, at: Timestamp, status: HostStatus) -> Option<String> {
        let (name, state) = (status.host.clone(), status.state);
        let first = || Host { status: HostStatus::default(), since: at, has_failed: false };
        let host = self.0.entry(name.clone()).or_insert_with(first);
        let before = std::mem::replace(&mut host.status, status).state;
        if before == state {
            return None;
        }
        host.since = at;
        host.has_failed |= state == HostState::Failed;
        match (before, state) {
            (_, HostState::Failed) => {
                Some(format!("{name} cannot be read: {}", host.why_unread()?))
            }
            (HostState::Failed, _) => Some(format!("{name} is being watched again")),
            _ => None,
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (&String, &Host)> + Clone {
        self.0.iter()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether the process of that source is on one of them.
    pub fn has(&self, source: &str) -> bool {
        host_and_pid(source).is_some_and(|(host, _)| self.0.contains_key(host))
    }

    /// Each with the reason.
    pub fn unread(&self) -> impl Iterator<Item = (&String, String)> {
        self.0.iter().filter_map(|(name, host)| Some((name, host.why_unread()?)))
    }

    /// Where a fault of the application could be without showing.
    pub fn blind_spot(&self) -> Option<String> {
        let lacking = self.0.iter().filter(|(_, host)| host.has_unread_processes());
        let names = lacking.map(|(name, _)| name).collect_vec();
        (!names.is_empty()).then(|| format!("processes on {} were not read", listed(&names, 3)))
    }

    /// Each is worded to stand in brackets after "Nothing was found".
    pub fn limits_of_sight(&self) -> Vec<String> {
        let (mut empty, mut partial) = (Vec::new(), Vec::new());
        for (name, host) in self.0.iter().filter(|(_, host)| host.why_unread().is_none()) {
            if host.status.survey.watched_processes == 0 {
                empty.push(name);
            } else if host.has_unread_processes() {
                partial.push(name);
            }
        }
        let limits = [("nothing connected on", empty), ("not every process read on", partial)];
        let limits = limits.into_iter().filter(|(_, names)| !names.is_empty());
        limits.map(|(words, names)| format!("{words} {}", listed(&names, 2))).collect()
    }
}

impl Host {
    /// None if something was read there, or if there is nothing to read.
    pub fn why_unread(&self) -> Option<String> {
        let survey = &self.status.survey;
        match self.status.state {
            HostState::Connecting => Some("it has not answered yet".to_owned()),
            HostState::Copying => Some("rediag is still being sent there".to_owned()),
            HostState::Failed => Some(self.status.complaint.clone().unwrap_or_default()),
            HostState::Watched if survey.watched_processes > 0 => None,
            HostState::Watched => self.hidden_connections().or_else(|| self.other_peers()),
        }
    }

    /// What there is to say of it besides its processes.
    pub fn remark(&self) -> Option<String> {
        let survey = &self.status.survey;
        let surplus = (survey.surplus_processes > 0).then(|| {
            format!("{} too many to watch", counted(survey.surplus_processes as usize, "process"))
        });
        let emptiness = (survey.watched_processes == 0)
            .then(|| "no process there is connected to the servers".to_owned());
        self.why_unread().or_else(|| self.hidden_connections()).or(surplus).or(emptiness)
    }

    fn has_unread_processes(&self) -> bool {
        let survey = &self.status.survey;
        self.why_unread().is_some() || survey.hidden_connections + survey.surplus_processes > 0
    }

    fn hidden_connections(&self) -> Option<String> {
        let count = Some(self.status.survey.hidden_connections).filter(|&count| count > 0)?;
        Some(format!(
            "other users or containers there have {} to the servers; reach it as the \
             application's user or as root, and in its container",
            counted(count as usize, "connection")
        ))
    }

    fn other_peers(&self) -> Option<String> {
        let peers = self.status.survey.other_peers.iter().map(|it| &it.peer).unique().collect_vec();
        (!peers.is_empty()).then(|| {
            format!(
                "its processes call {}, and no watched server lists them as clients; if that is a \
                 proxy, give rediag the proxy's address, or name the process with --agent",
                listed(&peers, 2)
            )
        })
    }
}
