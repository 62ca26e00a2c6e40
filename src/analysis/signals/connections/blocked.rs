//! Callers with several connections in a blocking command, whatever their others do.

use schemars::JsonSchema;
use serde::Serialize;

use super::caller::{Caller, Who};
use crate::base::text::command_name;

const SEVERAL: u64 = 2;

#[derive(Serialize, JsonSchema)]
pub struct Blocked {
    #[serde(flatten)]
    pub who: Who,
    /// Those in a blocking command.
    pub connections: u64,
    /// The commonest such command, as typed.
    pub command: String,
    /// Its other connections, without those that subscribe.
    pub others: u64,
}

pub fn of(caller: &Caller) -> Option<Blocked> {
    let callable = caller.parts.iter().filter(|part| !part.group.only_listens());
    let (blocked, others): (Vec<_>, Vec<_>) =
        callable.partition(|part| part.group.is_in_blocking_command());
    let connections = blocked.iter().map(|part| part.count).sum();
    let largest =
        blocked.iter().max_by_key(|part| part.count).filter(|_| connections >= SEVERAL)?;
    Some(Blocked {
        who: caller.who.clone(),
        connections,
        command: command_name(&largest.group.last_command),
        others: others.iter().map(|part| part.count).sum(),
    })
}
