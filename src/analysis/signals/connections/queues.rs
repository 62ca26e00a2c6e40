//! Commands that wait behind a blocking one on the same connection.

use schemars::JsonSchema;
use serde::Serialize;

use super::caller::{Caller, Who};
use crate::analysis::history::History;
use crate::base::text::command_name;
use crate::evidence::server::ClientGroup;

#[derive(Serialize, JsonSchema)]
pub struct Queue {
    #[serde(flatten)]
    pub who: Who,
    /// The blocking command, as typed.
    pub command: String,
    /// The caller's connections that are held up in this way.
    pub connections: u64,
    /// The unread commands behind them.
    pub bytes: u64,
    /// The same in the list before; none if there is only one list.
    pub former_bytes: Option<u64>,
    /// As CLIENT UNBLOCK takes it, of the connection with most behind it; none in old recordings.
    pub id: Option<u64>,
    /// How long the quietest of them has sent nothing, and so has at least been blocked.
    pub idle_seconds: u64,
    pub list_age_seconds: f64,
}

pub fn of(caller: &Caller, history: &History) -> Option<Queue> {
    let mut lists = caller.node.client_lists.iter().rev();
    let (list, former) = (lists.next()?, lists.next());
    let held_up = held_up(caller, &list.value);
    let worst = held_up.iter().max_by_key(|group| group.query_bytes)?;
    Some(Queue {
        who: caller.who.clone(),
        command: command_name(&worst.last_command),
        connections: held_up.iter().map(|group| group.queued.map_or(1, |it| it.connections)).sum(),
        bytes: queued_bytes(caller, &list.value),
        former_bytes: former.map(|former| queued_bytes(caller, &former.value)),
        id: worst.queued.map(|it| it.largest_id),
        idle_seconds: worst.queued.map_or(worst.least_idle_s, |it| it.most_idle_s),
        list_age_seconds: history.now.seconds_since(list.at),
    })
}

fn held_up<'a>(caller: &Caller, list: &'a [ClientGroup]) -> Vec<&'a ClientGroup> {
    let own = list.iter().filter(|group| caller.has(group));
    own.filter(|group| group.is_in_blocking_command() && group.query_bytes > 0).collect()
}

fn queued_bytes(caller: &Caller, list: &[ClientGroup]) -> u64 {
    held_up(caller, list).iter().fold(0, |sum, group| group.query_bytes.saturating_add(sum))
}
