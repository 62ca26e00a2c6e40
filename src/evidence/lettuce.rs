//! The released `lettuce` message: the commands in flight on shared connections at one moment.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct InFlight {
    pub nodes: Vec<NodeInFlight>,
    /// The calls of `mget` behind each connection's oldest command.
    pub batches: Vec<Batch>,
    /// The stack of a thread that waits for one of them, innermost first. It is seldom read.
    pub caller: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct NodeInFlight {
    pub node: String,
    /// Commands that are queued to be written, or that await their reply.
    pub in_flight: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Batch {
    /// How many keys the application passed.
    pub keys: u64,
    /// How many of them the command that was caught has.
    pub keys_in_command: u64,
    pub reactive: bool,
    /// Each part is sent only when the one before has been answered.
    pub sequential: bool,
    /// The application's class whose lambda gets the result.
    pub callback: Option<String>,
}
