//! What sampling found in the keyspace and in the traffic, folded into groups as it was read.
//!
//! Key names stand only in fields called `key` and `prefix`, with `\xNN` for every byte that is
//! unprintable, a backslash or a double quote. No value is here, only classes and salted hashes.

use serde::{Deserialize, Serialize};

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "lowercase")]
pub enum Probe {
    #[strum(to_string = "hot keys")]
    HotKeys,
    Values,
    Streams,
    Keys,
}
