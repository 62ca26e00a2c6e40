//! The nodes added together.

use std::sync::Arc;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::Serialize;

use super::lookup::Lookup;
use super::node::Node;
use super::usage::{CommandRate, Usage};
use crate::analysis::history::History;
use crate::analysis::history::node::Role;

#[derive(Serialize, JsonSchema)]
pub struct Totals {
    /// `cluster`, `standalone`, `sentinel` or `unknown`.
    pub kind: String,
    /// False for evidence from files.
    pub is_live: bool,
    /// What the files were taken for, such as `application log`, `CLIENT LIST` or `thread dump`.
    pub file_kinds: Vec<String>,
    /// Whether rediag was let in without a password; none where that is not known.
    pub is_open: Option<bool>,
    /// Answering or not.
    pub node_count: usize,
    pub answering_count: usize,
    /// The callers' commands on all nodes together. A replicated write counts once.
    pub all_commands: CommandRate,
    /// By command, on primaries only, so that no write is counted twice.
    pub commands: Lookup<CommandRate>,
    /// Any INFO number's change per second, summed over all nodes.
    pub rate: Lookup<f64>,
    #[serde(skip)]
    pub on_all_nodes: Arc<Usage>,
    #[serde(skip)]
    pub on_primaries: Arc<Usage>,
}

pub fn of(history: &History, nodes: &[Node]) -> Totals {
    let primaries = nodes.iter().filter(|node| node.role != Some(Role::Replica));
    let on_primaries = Arc::new(Usage::sum(primaries.map(|node| &*node.callers_usage)));
    let on_all_nodes = Arc::new(Usage::sum(nodes.iter().map(|node| &*node.callers_usage)));
    let (for_commands, for_rates) = (on_primaries.clone(), on_all_nodes.clone());
    Totals {
        kind: history.kind.to_string(),
        is_live: history.is_watched(),
        file_kinds: file_kinds(history),
        is_open: (!history.sent.is_empty()).then(|| !history.sent.contains_key("auth")),
        node_count: history.nodes.len(),
        answering_count: history.nodes.values().filter(|node| node.is_answering()).count(),
        all_commands: on_all_nodes.overall(),
        commands: Lookup::new(move |name| for_commands.command(name)),
        rate: Lookup::new(move |field| for_rates.rate(field)),
        on_all_nodes,
        on_primaries,
    }
}

fn file_kinds(history: &History) -> Vec<String> {
    let kinds = history.files.iter().filter_map(|file| file.kind.as_deref());
    kinds.flat_map(|kinds| kinds.split(", ")).unique().map(str::to_owned).collect()
}
