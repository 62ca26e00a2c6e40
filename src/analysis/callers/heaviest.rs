//! Who sends most of one command, in a sentence that says how sure that is.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::on_node::NodeLoad;
use super::{Basis, Identity};
use crate::analysis::history::History;
use crate::base::text::{command_name, listed, percent};

/// Above this share, a caller's rivals are not worth naming.
const NEARLY_ALL: f64 = 0.95;

/// `command` is as typed or as counted. With no `nodes`, all are meant. None if nobody was seen
/// to send it.
pub fn heaviest_of(command: &str, nodes: &[String], history: &History) -> Option<String> {
    let counted_as = command.trim().to_lowercase().replace(' ', "|");
    let mut senders: BTreeMap<Identity, f64> = BTreeMap::new();
    let (mut all, mut heard, mut counted) = (0.0, 0.0, 0.0);
    let mut has_churn = false;
    let is_meant = |address: &String| nodes.is_empty() || nodes.contains(address);
    for (_, node) in history.answering().filter(|(address, _)| is_meant(address)) {
        let load = NodeLoad::of(node, history);
        let Some(column) = load.column(&counted_as) else { continue };
        let calls: f64 = load.parts.iter().map(|part| part.calls[column]).sum();
        all += calls;
        has_churn |= load.has_churn && load.basis != Basis::Counters;
        heard += if load.commands[column].2 { calls } else { 0.0 };
        counted += if load.basis == Basis::Counters { calls } else { 0.0 };
        for part in load.parts.iter().filter(|part| !part.identity.is_unlisted()) {
            if part.was_seen[column] || load.is_only_sender(part, column) {
                *senders.entry(part.identity).or_default() += part.calls[column];
            }
        }
    }
    let senders = senders.into_iter().filter(|(_, calls)| *calls > 0.0);
    let senders = senders.sorted_by(|left, right| right.1.total_cmp(&left.1)).collect_vec();
    let (heaviest, calls) = senders.first()?;
    let (label, share, command) = (heaviest.label(), calls / all, command_name(&counted_as));
    Some(if heard > all / 2.0 {
        format!("{label}: {} of the {command} calls, by MONITOR.", percent(share))
    } else if share > NEARLY_ALL && !has_churn {
        format!("Probably {label}: no other caller was seen to send much {command}.")
    } else if counted > all / 2.0 {
        format!(
            "Probably {label}: about {} of the {command} calls, by CLIENT LIST.",
            percent(share)
        )
    } else {
        let labels = senders.iter().map(|(identity, _)| identity.label()).collect_vec();
        format!("{}, at least. Who sends most is not known without MONITOR.", listed(&labels, 3))
    })
}
