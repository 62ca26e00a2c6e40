//! Who sent the load, at the end of the report's span.

use itertools::Itertools;
use serde::Serialize;

use crate::analysis::callers::{self, Basis, Caller, Grouping, Sender};
use crate::analysis::history::History;

/// `host` is none only for the load of connections that no list shows.
#[derive(Serialize)]
pub struct ReportedCaller {
    pub host: Option<String>,
    pub name: Option<String>,
    pub library: Option<String>,
    pub library_version: Option<String>,
    pub connections: u64,
    pub per_second: Option<f64>,
    pub share: Option<f64>,
    pub bytes_in_per_second: Option<f64>,
    pub bytes_out_per_second: Option<f64>,
    pub basis: Basis,
    /// The commonest first.
    pub commands: Vec<CallersCommand>,
    pub are_commands_estimated: bool,
    pub nodes: Vec<String>,
    /// The watched processes that own its connections.
    pub processes: Vec<Sender>,
    #[serde(skip)]
    pub label: String,
}

#[derive(Serialize)]
pub struct CallersCommand {
    pub name: String,
    pub per_second: f64,
}

pub fn of(history: &History) -> Vec<ReportedCaller> {
    callers::of(history, Grouping::Caller)
        .iter()
        .map(|it| ReportedCaller::of(it, history))
        .collect()
}

impl ReportedCaller {
    fn of<'a>(caller: &Caller<'a>, history: &'a History) -> Self {
        let given = |text: &str| (!text.is_empty()).then(|| text.to_owned());
        let identity = caller.identity;
        let (library, version) = identity.library.split_once(' ').unwrap_or((identity.library, ""));
        let command =
            |(name, per_second): (&str, f64)| CallersCommand { name: name.to_owned(), per_second };
        Self {
            host: given(identity.host),
            name: given(identity.name),
            library: given(library),
            library_version: given(version),
            connections: caller.connections(),
            per_second: caller.per_second,
            share: caller.share,
            bytes_in_per_second: caller.bytes_in,
            bytes_out_per_second: caller.bytes_out,
            basis: caller.basis,
            commands: caller.mix().into_iter().map(command).collect(),
            are_commands_estimated: caller.is_mix_estimated(),
            nodes: caller.groups.iter().map(|(node, _)| (*node).to_owned()).dedup().collect(),
            processes: caller.processes(history),
            label: identity.label(),
        }
    }
}
