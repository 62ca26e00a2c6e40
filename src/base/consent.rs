//! What rediag may do beyond reading counters, and what each permission costs.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, strum::Display,
)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Consent {
    /// Load the agent into a JVM, and pause it briefly to read its stack roots
    Attach,
    /// Take a heap dump: seconds of pause, and a large file that holds secrets
    HeapDump,
    /// Sample key names, types, sizes and TTLs, throttled
    Scan,
    /// Read the first bytes of sampled values; only their class and a hash are kept
    Values,
    /// Run MONITOR, capped in time and bytes, on one node at a time
    Monitor,
    /// Let `verify` write its own prefixed, expiring keys, and remove them
    Write,
    /// Read the memory of a Python or Go process, with no pause
    Memory,
}

pub type Consents = BTreeSet<Consent>;

impl Consent {
    /// Shown before the user is asked.
    pub fn cost(self) -> &'static str {
        match self {
            Self::Attach => {
                "Loads a small agent into the JVM, where it stays, idle, until the JVM exits. \
                 Finding who holds each connection pauses the JVM for about 0.1 s. JDK 21 and \
                 later print a warning to the application's output. The keys of Redisson's locks \
                 are read, and no other key or value."
            }
            Self::HeapDump => {
                "Pauses the JVM for 3 to 4 s per GB of heap and writes a file of about the \
                 heap's size, which holds the application's secrets. The file is private, and is \
                 removed once it has been read."
            }
            Self::Scan => {
                "Reads the names, types, sizes and TTLs of all keys, in small throttled batches \
                 that take at most a fifth of a node's time. Key names go into the recording; \
                 values are not read."
            }
            Self::Values => {
                "Samples keys in small throttled batches and reads the first bytes of their \
                 values. Only a class and a hash of each are kept. Before Redis 7.2, reading a \
                 key resets its idle time."
            }
            Self::Monitor => {
                "Runs MONITOR on one node at a time, capped in time and bytes. While it runs, a \
                 saturated node can lose half of its throughput. No value is kept."
            }
            Self::Write => {
                "Puts a capped load on the cluster and writes its own prefixed, expiring keys, \
                 which it removes afterwards. It stops if any node gets worse."
            }
            Self::Memory => {
                "Reads the process's memory from outside. The process is not paused, signalled or \
                 changed. Its pools, stacks and the names of its threads are kept, and no key, \
                 value or password. With `scan` too, the keys of redis-py's locks are kept."
            }
        }
    }
}
