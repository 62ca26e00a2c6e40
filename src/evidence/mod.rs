//! Raw evidence: what was read, when, and what could not be read.
//!
//! Live sources, recordings and imported files all yield [`Record`]s. These types are also the
//! recording's format, so fields may be added (with a default) but never renamed or removed.
//! Passwords and values are dropped before they get here.

pub mod clients;
pub mod files;
pub mod hosts;
pub mod keyspace;
pub mod lettuce;
pub mod logs;
pub mod process;
pub mod protocol;
pub mod recording;
pub mod redact;
pub mod server;
pub mod server_logs;
pub mod server_output;
pub mod sockets;
pub mod verification;
pub mod waits;

use serde::{Deserialize, Serialize};

use crate::base::clock::Timestamp;
use crate::base::consent::Consent;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub at: Timestamp,
    #[serde(rename = "is")]
    pub evidence: Evidence,
}

impl Record {
    pub fn now(evidence: Evidence) -> Self {
        let at = Timestamp::now();
        Self { at, evidence }
    }
}

/// Where a live source puts what it reads. It is bounded, so a stuck reader slows the sources.
pub type Sink = tokio::sync::mpsc::Sender<Record>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(clippy::large_enum_variant, reason = "a record is taken apart as soon as it arrives")]
pub enum Evidence {
    Started(Start),
    Deployment(server::Deployment),
    Node(Box<server::NodeSample>),
    /// Every command that rediag has sent so far, counted by name.
    Sent(server::CallCounts),
    Process {
        /// Tells processes apart, since two hosts can use one pid: `pid 4242`, `agent 1`.
        source: String,
        message: process::Message,
    },
    Host(hosts::HostStatus),
    File(files::ImportedFile),
    /// The errors in one log.
    Log(Vec<logs::LogErrors>),
    ServerLog(server_logs::ServerLog),
    Sampled(keyspace::Sample),
    Verification(Box<verification::Verification>),
    Mark(Mark),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Start {
    pub version: String,
    /// The seed addresses, without credentials.
    pub target: String,
    pub interval_ms: u64,
}

/// Something that the user, or rediag itself, put on the timeline.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mark {
    Note(String),
    FixDeployed,
    Allowed(Consent),
    Answered {
        question: String,
        answer: String,
    },
    /// Trouble of rediag's own, such as a stepped clock.
    Notice(String),
}

/// Keeps empty fields out of recordings and protocol lines.
pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
