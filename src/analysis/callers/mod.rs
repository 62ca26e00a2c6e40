//! Who sends the load: each caller's calls, bytes and commands, on all nodes together.

mod connections;
mod heaviest;
mod on_node;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use itertools::Itertools;
use serde::Serialize;

use crate::analysis::history::History;
use crate::evidence::clients::ClientGroup;
pub use connections::{Connection, Sender};
pub use heaviest::heaviest_of;
use on_node::{NodeLoad, Part};

/// A figure is an estimate once this share of it is.
const LEAST_ESTIMATED_SHARE: f64 = 0.1;
/// Below this many calls a second, the connections that no list shows get no row.
const LEAST_UNLISTED_PER_SECOND: f64 = 1.0;

/// What tells callers apart, as far as a server can. All of it is empty for the connections that
/// no list shows, and a part is empty where the client gave none or the grouping leaves it out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Identity<'a> {
    pub host: &'a str,
    pub name: &'a str,
    /// With its version.
    pub library: &'a str,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Grouping {
    #[default]
    Caller,
    /// By name and library, on whatever host. Those that give neither are still told by host.
    Application,
    Host,
}

/// The surest first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Basis {
    /// Each connection's own counters, in two lists.
    #[default]
    Counters,
    /// The shares in a moment of MONITOR, of the node's present rates.
    Monitor,
    Estimate,
}

#[derive(Default)]
pub struct Caller<'a> {
    pub identity: Identity<'a>,
    /// Its connections, each group with its node.
    pub groups: Vec<(&'a str, &'a ClientGroup)>,
    pub per_second: Option<f64>,
    /// Of all the callers' commands.
    pub share: Option<f64>,
    /// Per second, to the servers and from them.
    pub bytes_in: Option<f64>,
    pub bytes_out: Option<f64>,
    pub basis: Basis,
    /// Calls a second of the commands that it was seen to send.
    commands: BTreeMap<String, f64>,
    /// In the order of [`Basis`]; none where no node has that basis.
    calls_by_basis: [Option<f64>; 3],
    /// The calls whose commands MONITOR did not show.
    unheard_per_second: f64,
}

/// Heaviest first.
pub fn of(history: &History, grouping: Grouping) -> Vec<Caller<'_>> {
    let mut callers: BTreeMap<Identity, Caller> = BTreeMap::new();
    for (address, node) in history.nodes.iter().filter(|(_, node)| node.is_answering()) {
        let load = NodeLoad::of(node, history);
        for part in
            load.parts.iter().filter(|it| !it.groups.is_empty() || it.per_second > Some(0.0))
        {
            let identity = part.identity.within(grouping);
            let caller =
                callers.entry(identity).or_insert_with(|| Caller { identity, ..Caller::default() });
            caller.add(address, part, &load);
        }
    }
    let mut callers = callers.into_values().filter(Caller::is_worth_a_row).collect_vec();
    let total: f64 = callers.iter().filter_map(|caller| caller.per_second).sum();
    for caller in &mut callers {
        caller.share = caller.per_second.filter(|_| total > 0.0).map(|calls| calls / total);
        caller.basis = caller.least_sure_basis();
    }
    callers.sort_by(|left, right| {
        right.calls().total_cmp(&left.calls()).then(right.connections().cmp(&left.connections()))
    });
    callers
}

/// Whether any caller's load can be more than an estimate. It takes far less time than [`of`].
pub fn has_measurements(history: &History) -> bool {
    history.answering().any(|(_, node)| {
        let mut listed = node.client_lists.back().into_iter().flat_map(|list| list.value.iter());
        node.heard.is_some() || listed.any(|group| group.pace.is_some())
    })
}

impl Identity<'_> {
    /// Whether it stands for the connections that no list shows.
    pub fn is_unlisted(self) -> bool {
        self == Self::default()
    }

    /// `web on 10.0.0.7`, with the library where there is no name.
    pub fn label(self) -> String {
        let application = if self.name.is_empty() { self.library } else { self.name };
        match (application, self.host) {
            ("", "") => "connections that are not listed".to_owned(),
            (only, "") | ("", only) => only.to_owned(),
            (application, host) => format!("{application} on {host}"),
        }
    }

    fn within(self, grouping: Grouping) -> Self {
        match grouping {
            Grouping::Application if !self.name.is_empty() || !self.library.is_empty() => {
                Self { host: "", ..self }
            }
            Grouping::Host => Self { host: self.host, ..Self::default() },
            _ => self,
        }
    }
}

impl<'a> Caller<'a> {
    pub fn connections(&self) -> u64 {
        self.groups.iter().map(|(_, group)| group.count).fold(0, u64::saturating_add)
    }

    /// Its commands with their calls a second, the commonest first.
    pub fn mix(&self) -> Vec<(&str, f64)> {
        let commands = self.commands.iter().map(|(name, calls)| (name.as_str(), *calls));
        commands.sorted_by(|left, right| right.1.total_cmp(&left.1)).collect()
    }

    /// Only MONITOR shows which commands a caller sends.
    pub fn is_mix_estimated(&self) -> bool {
        self.basis == Basis::Estimate
            || self.unheard_per_second > LEAST_ESTIMATED_SHARE * self.calls()
    }

    fn calls(&self) -> f64 {
        self.per_second.unwrap_or(0.0)
    }

    /// Of those that carry a notable part of its calls.
    fn least_sure_basis(&self) -> Basis {
        let is_notable = |basis: &Basis| {
            let calls = self.calls_by_basis[*basis as usize];
            calls.is_some_and(|calls| calls >= LEAST_ESTIMATED_SHARE * self.calls())
        };
        [Basis::Estimate, Basis::Monitor].into_iter().find(is_notable).unwrap_or(Basis::Counters)
    }

    fn is_worth_a_row(&self) -> bool {
        !self.groups.is_empty() || self.calls() >= LEAST_UNLISTED_PER_SECOND
    }

    fn add(&mut self, address: &'a str, part: &Part<'a>, load: &NodeLoad) {
        let calls = part.per_second.unwrap_or(0.0);
        *self.calls_by_basis[load.basis as usize].get_or_insert(0.0) += calls;
        self.groups.extend(part.groups.iter().map(|group| (address, *group)));
        let sum =
            |own: Option<f64>, more: Option<f64>| own.into_iter().chain(more).reduce(|a, b| a + b);
        self.per_second = sum(self.per_second, part.per_second);
        self.bytes_in = sum(self.bytes_in, part.bytes_in);
        self.bytes_out = sum(self.bytes_out, part.bytes_out);
        for (column, (name, _, is_heard)) in load.commands.iter().enumerate() {
            let calls = part.calls[column];
            self.unheard_per_second += if *is_heard { 0.0 } else { calls };
            if calls > 0.0 && (part.was_seen[column] || load.is_only_sender(part, column)) {
                *self.commands.entry(name.clone()).or_default() += calls;
            }
        }
    }
}
