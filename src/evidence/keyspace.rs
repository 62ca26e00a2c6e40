//! What sampling found in the keyspace and in the traffic, folded into groups as it was read.
//!
//! Key names stand only in fields called `key` and `prefix`, with `\xNN` for every byte that is
//! unprintable, a backslash or a double quote. No value is here, only classes and salted hashes.

pub mod queues;

use serde::{Deserialize, Serialize};

use super::clients::HeardClient;
use super::is_default;
use super::server::Shortage;
use crate::base::consent::{Consent, Consents};
use queues::Queues;

/// The method of a [`Traffic`] that a scan has worked out from OBJECT FREQ.
pub const LFU_COUNTERS: &str = "LFU counters";

/// When several are wanted they run in this order, so that each can look at the hot keys.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "lowercase")]
pub enum Probe {
    /// The keys of locks that a watched process waits for.
    Locks,
    Queues,
    #[strum(to_string = "hot keys")]
    HotKeys,
    /// Who sends which commands.
    Callers,
    Values,
    Streams,
    Keys,
}

/// One run of one probe.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sample {
    pub probe: Probe,
    pub nodes: Vec<NodeContents>,
}

/// Only the parts that belong to the probe are filled.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct NodeContents {
    pub address: String,
    /// Why nothing could be read.
    #[serde(skip_serializing_if = "is_default")]
    pub problem: Option<String>,
    /// The two are equal only if no key was left out. For values it is the names that are counted.
    pub keys_seen: u64,
    pub keys_in_all: u64,
    /// Until a scan that goes on will have seen every key.
    #[serde(skip_serializing_if = "is_default")]
    pub seconds_left: Option<f64>,
    /// Since the scan ended. Until the next is due, only its largest keys are measured again.
    #[serde(skip_serializing_if = "is_default")]
    pub seconds_old: u64,
    /// Why the node was read more slowly than usual.
    #[serde(skip_serializing_if = "is_default")]
    pub shortage: Option<Shortage>,
    /// Streams and consumer groups that were found, and were too many to read.
    #[serde(skip_serializing_if = "is_default")]
    pub streams_unread: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub groups_unread: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub key_groups: Vec<KeyGroup>,
    #[serde(skip_serializing_if = "is_default")]
    pub largest: Vec<LargeKey>,
    #[serde(skip_serializing_if = "is_default")]
    pub value_groups: Vec<ValueGroup>,
    #[serde(skip_serializing_if = "is_default")]
    pub streams: Vec<Stream>,
    #[serde(skip_serializing_if = "is_default")]
    pub traffic: Option<Traffic>,
    #[serde(skip_serializing_if = "is_default")]
    pub queues: Option<Queues>,
    #[serde(skip_serializing_if = "is_default")]
    pub leases: Vec<Lease>,
}

/// The key of a lock.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Lease {
    pub database: u32,
    pub key: String,
    /// None if it never expires.
    pub left_ms: Option<u64>,
    /// For how long it was seen to be neither renewed nor taken anew.
    pub untouched_ms: u64,
}

/// Sampled keys that agree in prefix, in type and in having a TTL.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct KeyGroup {
    pub prefix: String,
    pub kind: String,
    pub has_ttl: bool,
    pub count: u64,
    pub bytes: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub longest_ttl_ms: Option<u64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct LargeKey {
    pub database: u32,
    pub key: String,
    pub kind: String,
    pub bytes: u64,
    /// None for a string, and for a module's type.
    pub elements: Option<u64>,
    pub ttl_ms: Option<u64>,
    /// None under an LFU policy.
    pub idle_s: Option<u64>,
}

/// Sampled values that agree in database, prefix, type and class.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ValueGroup {
    pub database: u32,
    pub prefix: String,
    /// The name says that errors are kept there on purpose, as in a log.
    pub is_named_for_errors: bool,
    pub is_hash: bool,
    pub class: ValueClass,
    pub count: u64,
    /// How many of the names that were seen each value stands for, since a prefix has a quota.
    pub weight: f64,
    /// How many are among the hot keys.
    pub hot: u64,
    /// One of them.
    pub key: String,
    pub least_bytes: u64,
    pub most_bytes: u64,
    pub total_bytes: u64,
    /// Salted afresh by each run of rediag, so that no short value can be guessed from it.
    pub commonest_hash: u32,
    pub commonest_count: u64,
    pub without_ttl: u64,
    pub median_ttl_ms: Option<u64>,
    pub longest_ttl_ms: Option<u64>,
    /// Which of rediag's own few words for an error all of them have, and which any has.
    #[serde(skip_serializing_if = "is_default")]
    pub marks: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub marks_in_any: Vec<String>,
}

/// Each is shown as a plural.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    strum::Display,
)]
#[serde(rename_all = "snake_case")]
pub enum ValueClass {
    #[strum(to_string = "HTTP error responses")]
    HttpError,
    #[strum(to_string = "error pages")]
    ErrorPage,
    #[strum(to_string = "JSON errors")]
    ErrorJson,
    #[strum(to_string = "stack traces")]
    StackTrace,
    #[strum(to_string = "serialised exceptions")]
    Exception,
    #[strum(to_string = "error messages")]
    ErrorText,
    #[strum(to_string = "markers for something absent")]
    Negative,
    #[strum(to_string = "flags or numbers")]
    Flag,
    #[strum(to_string = "JSON documents")]
    Json,
    #[strum(to_string = "pages")]
    Markup,
    #[strum(to_string = "texts")]
    Text,
    #[default]
    #[strum(to_string = "binary values")]
    Binary,
}

/// A stream, read twice so that its direction shows.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Stream {
    pub database: u32,
    pub key: String,
    pub bytes: u64,
    pub seconds_apart: f64,
    pub before: StreamReading,
    pub after: StreamReading,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct StreamReading {
    pub length: u64,
    pub groups: Vec<ConsumerGroup>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ConsumerGroup {
    pub name: String,
    pub pending: u64,
    pub last_delivered: String,
    /// None before 7.0, and after entries have been deleted from the middle.
    pub lag: Option<u64>,
    pub entries_read: Option<u64>,
    /// Since the first pending entry was last delivered.
    pub oldest_pending_ms: Option<u64>,
    pub consumer_count: u64,
    /// None where there are too many consumers to list.
    pub least_idle_ms: Option<u64>,
    /// The consumer with the most pending entries.
    pub holder: Option<Consumer>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Consumer {
    pub name: String,
    pub pending: u64,
    pub idle_ms: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Traffic {
    /// `MONITOR`, `HOTKEYS`, `CLUSTER SLOT-STATS` or [`LFU_COUNTERS`].
    pub method: String,
    pub seconds: f64,
    /// How many commands with a key MONITOR showed. The next two measure CPU time.
    pub commands: Option<u64>,
    /// Busiest first.
    pub hot_keys: Vec<HotKey>,
    pub hottest_slot: Option<HotSlot>,
    /// Who sent what, busiest first. Only MONITOR shows it.
    #[serde(skip_serializing_if = "is_default")]
    pub clients: Vec<HeardClient>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct HotKey {
    pub database: u32,
    pub key: String,
    pub share: f64,
    /// Its commonest command, and the host that most often sends one.
    pub command: Option<String>,
    pub host: Option<String>,
    /// What OBJECT FREQ gave.
    #[serde(skip_serializing_if = "is_default")]
    pub counter: Option<u64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct HotSlot {
    pub slot: u16,
    pub share: f64,
    pub key_count: u64,
    /// One of its keys.
    pub key: String,
}

impl Probe {
    /// The permission that makes it work on every server.
    pub fn consent(self) -> Consent {
        match self {
            Self::HotKeys | Self::Callers => Consent::Monitor,
            Self::Values => Consent::Values,
            Self::Locks | Self::Queues | Self::Streams | Self::Keys => Consent::Scan,
        }
    }

    /// Newer servers can name their hot keys without MONITOR.
    pub fn is_allowed_by(self, consents: &Consents) -> bool {
        consents.contains(&self.consent())
            || (self == Self::HotKeys && consents.contains(&Consent::Scan))
    }
}

impl ValueClass {
    pub fn is_error(self) -> bool {
        self < Self::Negative
    }
}
