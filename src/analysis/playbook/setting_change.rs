//! A fix that changes a setting. Its command and its undo come from the value that was read.

use itertools::Itertools;
use minijinja::value::ValueKind;
use minijinja::{Error, Value};

use super::filters::{address_of, cli, quoted};
use super::format::{Direction, SettingChange};
use super::outcome::{Fix, FixEffect};
use super::scope::{Scope, fault};
use crate::analysis::history::node::NodeHistory;
use crate::analysis::signals::command_line;
use crate::base::text::{listed, printable};
use crate::evidence::server::Question;

pub const MAKING_IT_LAST: &str = "CONFIG SET changes one node until it restarts: repeat it on the \
    replicas, and put it in the configuration file or run CONFIG REWRITE. Where CONFIG is denied, \
    as on a managed service, change that parameter in the service's own settings.";
pub const UNDO_BY_HAND: &str = "Set it back to the value that it has now.";

/// What is to be done on one node.
enum Plan {
    Change {
        cli: String,
        from: String,
        to: String,
    },
    /// The setting is already as it should be, or better.
    Leave,
    /// Why no command can be given.
    Withhold(String),
}

/// Gives the fix its text to copy and its undo. None if no node needs the change.
pub fn complete<'a>(mut fix: Fix, change: &'a SettingChange, scope: &mut Scope<'a>) -> Option<Fix> {
    let name = change.name.get_ref();
    let nodes = match scope.value(&change.on, None).and_then(nodes_in) {
        Ok(nodes) => nodes,
        Err(error) => {
            fix.add_text(&format!("({})", fault(&change.on, error)));
            return Some(Fix { undo: UNDO_BY_HAND.to_owned(), ..fix });
        }
    };
    let mut commands = Vec::new();
    let mut undos = Vec::new();
    let mut read = Vec::new();
    let mut withheld = Vec::new();
    for node in nodes.iter().unique_by(|node| address_of(node)) {
        match plan(change, node, scope) {
            Plan::Change { cli, from, to } => {
                commands.push(format!("{cli} CONFIG SET {name} {}", quoted(&to)));
                undos.push(format!("{cli} CONFIG SET {name} {}", quoted(&from)));
                read.push((address_of(node), from));
            }
            Plan::Leave => {}
            Plan::Withhold(reason) => withheld.push((reason, address_of(node))),
        }
    }
    if commands.is_empty() && withheld.is_empty() {
        return None;
    }
    for (reason, addresses) in withheld.into_iter().into_group_map().into_iter().sorted() {
        let nodes = listed(&addresses, 3);
        fix.add_text(&printable(&format!("There is no command for {nodes}: {reason}.")));
    }
    fix.add_text(MAKING_IT_LAST);
    if commands.is_empty() {
        return Some(Fix { undo: UNDO_BY_HAND.to_owned(), ..fix });
    }
    Some(Fix {
        copy: Some(commands.join("\n")),
        undo: undos.join("\n"),
        effect: FixEffect::Setting { name: name.clone(), read },
        ..fix
    })
}

fn nodes_in(value: Value) -> Result<Vec<Value>, Error> {
    Ok(match value.kind() {
        ValueKind::Seq | ValueKind::Iterable => value.try_iter()?.collect(),
        ValueKind::None | ValueKind::Undefined => Vec::new(),
        _ => vec![value],
    })
}

fn plan<'a>(change: &'a SettingChange, node: &Value, scope: &mut Scope<'a>) -> Plan {
    let name = change.name.get_ref();
    let Some((direction, target)) = change.targets().next() else { return Plan::Leave };
    let to = match scope.value(target, Some(node)) {
        Ok(value) if value.is_none() => {
            return Plan::Withhold(format!("no value of {name} is known to be safe there"));
        }
        Ok(value) => as_setting(&value),
        Err(error) => return Plan::Withhold(fault(target, error)),
    };
    let address = address_of(node);
    let known = scope.history.nodes.get(&address);
    let Some((known, from)) = known.and_then(|known| Some((known, known.setting(name)?))) else {
        return Plan::Withhold(format!(
            "{name} could not be read. Look at it first, and see whether {to} would be better"
        ));
    };
    if !is_a_step(direction, from, &to) {
        return Plan::Leave;
    }
    if is_config_denied(known) {
        return Plan::Withhold(format!("CONFIG is denied. Change {name} from {from} to {to}"));
    }
    let cli = cli::start(&command_line::to_node(&address, known));
    Plan::Change { cli, from: from.to_owned(), to }
}

/// Signals are often fractional numbers, and settings never are.
fn as_setting(value: &Value) -> String {
    match f64::try_from(value.clone()) {
        Ok(number) if value.kind() == ValueKind::Number => format!("{number:.0}"),
        _ => value.to_string(),
    }
}

fn is_config_denied(node: &NodeHistory) -> bool {
    // On a full node rediag itself holds the question back.
    let reason = node.unanswered.get(&Question::Settings);
    reason.is_some_and(|reason| !reason.contains("could evict keys"))
}

/// Whether going from one value to the other is a change, and in the direction that is meant.
fn is_a_step(direction: Direction, from: &str, to: &str) -> bool {
    let limits = as_limit(from).zip(as_limit(to));
    match direction {
        Direction::Any => from != to,
        Direction::Up => limits.is_some_and(|(from, to)| to > from),
        Direction::Down => limits.is_some_and(|(from, to)| to < from),
    }
}

/// In a server's limits, 0 means that there is none.
fn as_limit(value: &str) -> Option<u64> {
    value.parse().ok().map(|limit| if limit == 0 { u64::MAX } else { limit })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_limit_moves_only_in_the_direction_that_is_meant() {
        assert!(is_a_step(Direction::Up, "60", "600"));
        assert!(!is_a_step(Direction::Up, "3600", "600"));
        assert!(!is_a_step(Direction::Up, "0", "600"), "0 is no limit, which nothing raises");
        assert!(is_a_step(Direction::Down, "0", "300"));
        assert!(!is_a_step(Direction::Down, "60", "300"));
        assert!(!is_a_step(Direction::Any, "yes", "yes"));
        assert!(!is_a_step(Direction::Up, "10%", "600"));
    }
}
