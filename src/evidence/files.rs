//! What became of a file that the user gave.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ImportedFile {
    pub name: String,
    /// What it was taken for, such as `heap dump`; none if it was not understood.
    pub kind: Option<String>,
    /// What was in it, such as `412 threads, 12 pools`.
    pub contents: Option<String>,
    /// Why it was not understood, or what limits its use, such as having been cut short.
    pub problem: Option<String>,
    /// The lines that were not understood, in a file that otherwise was.
    pub skipped: Option<String>,
    /// What had to be guessed of its times, worded to follow its name.
    pub time_guess: Option<String>,
}
