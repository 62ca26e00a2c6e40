//! Recordings: evidence in an append-only file. `docs/recordings.md` states the format.
//!
//! Cut at any byte, a recording opens with all that came before the cut, and a damaged frame costs
//! only its own second.

#![cfg(feature = "cli")]

pub mod automatic;
mod encoder;
mod frame;
mod parts;
mod reader;
mod recorder;

use crate::evidence::process::Message;
use crate::evidence::{Evidence, Record};

#[cfg(any(test, feature = "benchmarks"))]
pub use encoder::Encoder;
pub use encoder::Line;
pub use frame::MAGIC;
pub use reader::{Damage, Recording, Records, is_recording};
pub use recorder::{Destination, Recorder, Status};

/// For how long a record still matters to a reader that starts in the middle.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Lifetime {
    /// Its source says it again within a minute.
    Brief,
    /// Until the next of its kind from the same process.
    UntilReplaced(String, std::mem::Discriminant<Message>),
    Lasting,
}

impl Lifetime {
    fn of(record: &Record) -> Self {
        match &record.evidence {
            Evidence::Node(_) | Evidence::Deployment(_) | Evidence::Host(_) | Evidence::Sent(_) => {
                Self::Brief
            }
            Evidence::Process { source, message } => match message {
                Message::Unavailable { .. } => Self::Lasting,
                Message::Hello(_)
                | Message::Libraries { .. }
                | Message::Holders(_)
                | Message::Lost { .. } => {
                    Self::UntilReplaced(source.clone(), std::mem::discriminant(message))
                }
                _ => Self::Brief,
            },
            _ => Self::Lasting,
        }
    }
}

#[cfg(test)]
mod tests;
