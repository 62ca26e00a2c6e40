//! How the files that a runtime writes about itself are read.

use std::collections::HashSet;

use anyhow::Result;

use crate::evidence::process::{Identity, Message, ThreadDump};

/// Finds dumps of stacks in text. It is given a line at a time, since one can be in a long log.
pub trait TextDumpReader {
    /// Says whether the line was part of a dump.
    fn take(&mut self, line: &str) -> bool;

    /// Whether the time in a log's margin, in front of this line, may date the next dump.
    fn accepts_time_of(&self, _line: &str) -> bool {
        true
    }

    /// How many dumps have begun, so that each can be given the time that was written before it.
    fn begun(&self) -> usize;

    fn finish(self: Box<Self>) -> Vec<StackDump>;
}

pub trait MemoryDumpFormat {
    /// What users call such a file, such as `heap dump`.
    fn name(&self) -> &'static str;

    fn recognises(&self, head: &[u8]) -> bool;

    /// `progress` is told now and then how many bytes are done.
    fn read(&self, bytes: &[u8], progress: &dyn Fn(u64)) -> Result<MemoryDump>;
}

pub struct StackDump {
    pub of: DumpedProcess,
    /// The time as the dump itself writes it.
    pub written_time: Option<String>,
    /// What it lacks, and how to get that.
    pub problem: Option<String>,
}

pub struct MemoryDump {
    pub of: DumpedProcess,
    pub taken_at: crate::base::clock::Timestamp,
    /// What a live agent would have sent.
    pub messages: Vec<Message>,
    pub pools: usize,
    pub problem: Option<String>,
}

/// What a dump tells of the process that wrote it, by which its dumps are matched.
pub struct DumpedProcess {
    pub identity: Identity,
    /// The name is the program's own, and not only that of its launcher.
    pub is_named: bool,
    /// The same in all dumps of one run, and different in those of any other.
    pub fingerprint: Option<u64>,
    /// Names of objects that another run would not have, and that last from one dump to the next.
    pub landmarks: HashSet<String>,
    pub threads: ThreadDump,
}
