//! What is asked of an agent and of an application. The answers are the messages in `evidence::process`.

use serde::{Deserialize, Serialize};

use crate::base::consent::Consents;

/// Raised only by a change that an older reader would misread.
pub const VERSION: u32 = 1;
pub const LONGEST_LINE: u64 = 32 << 20;

/// From the console to an agent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Request {
    /// Everything that the user has allowed so far.
    Allow { consents: Consents },
    /// Look at the threads and the holders now.
    Snapshot,
}

/// From an agent to the application. Each is answered with the one message of that type.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Question {
    Libraries,
    Pools,
    Holders,
    /// Only a JVM that has loaded Lettuce is asked.
    Lettuce,
}

/// Where an application listens, as it sees its own files and its own pid.
pub fn reporter_socket(pid: u32) -> String {
    format!("/tmp/.rediag_pid{pid}")
}

pub fn line(value: &impl Serialize) -> Vec<u8> {
    let mut line = serde_json::to_vec(value).expect("messages have only text keys");
    line.push(b'\n');
    line
}
