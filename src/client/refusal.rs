//! Tells a node's refusal to run a command from an error that the command itself produced.
//!
//! A script can write and then return an error with any code, such as a rate limiter's TRYAGAIN.
//! Sending it again would repeat its writes, so for a script the code alone is not enough.

use super::command::Command;
use super::discovery::Mode;
use super::error::Error;
use super::slot::slot_of;

const SLOT_IS_MOVING: &str = "TRYAGAIN Multiple keys request during rehashing of slot";

/// The servers' own words, in full.
const NODE_IS_NOT_READY: [&str; 8] = [
    "CLUSTERDOWN The cluster is down",
    "CLUSTERDOWN The cluster is down and only accepts read commands",
    "CLUSTERDOWN Hash slot not served",
    "LOADING Redis is loading the dataset in memory",
    "LOADING Valkey is loading the dataset in memory",
    "MASTERDOWN Link with MASTER is down and replica-serve-stale-data is set to 'no'.",
    "READONLY You can't write against a read only replica.",
    "READONLY You can't write against a read only slave.",
];

/// Whether the command was turned away unrun, for a reason that another try may outlast.
pub fn came_before_running(error: &Error, command: &Command, mode: Mode) -> bool {
    let text = error.to_string();
    let is_cluster = mode == Mode::Cluster;
    match error.code() {
        "TRYAGAIN" => is_cluster && text == SLOT_IS_MOVING,
        "MOVED" | "ASK" => !command.is_script() || (is_cluster && names_own_slot(&text, command)),
        "CLUSTERDOWN" | "LOADING" | "MASTERDOWN" | "READONLY" => {
            !command.is_script() || NODE_IS_NOT_READY.contains(&text.as_str())
        }
        _ => false,
    }
}

/// `MOVED 3999 10.0.0.7:6381`. A caller who passed its keys as plain arguments gave no slot.
fn names_own_slot(redirect: &str, command: &Command) -> bool {
    let words: Vec<&str> = redirect.split(' ').collect();
    let [_code, slot, _address] = words[..] else { return false };
    let Ok(slot) = slot.parse::<u16>() else { return false };
    command.keys().next().is_none_or(|key| slot_of(key) == slot)
}
