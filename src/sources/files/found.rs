//! What one file held, before it is matched with the other files.

use itertools::Itertools;

use crate::base::clock::Timestamp;
use crate::evidence::files::ImportedFile;
use crate::evidence::logs::LogErrors;
use crate::evidence::server::{ClientGroup, ClusterNode, SlowEntry};
use crate::evidence::server_logs::ServerLog;
use crate::evidence::server_output::info::Info;
use crate::evidence::verification::Verification;
use crate::runtime::dumps::{DumpedProcess, MemoryDump};

#[derive(Default)]
pub struct Found {
    pub name: String,
    /// When the file was last changed.
    pub file_time: Timestamp,
    pub kinds: Vec<&'static str>,
    pub contents: Vec<String>,
    pub problems: Vec<String>,
    /// Which lines were not understood.
    pub skipped: Vec<String>,
    /// What had to be guessed of its times, worded to follow its name.
    pub time_guess: Option<String>,
    pub memory_dump: Option<MemoryDump>,
    pub thread_dumps: Vec<(Option<Timestamp>, DumpedProcess)>,
    pub log_errors: Option<Vec<LogErrors>>,
    pub server_logs: Vec<ServerLog>,
    pub pastes: Vec<Paste>,
    pub verifications: Vec<Verification>,
}

/// One reply of a server.
pub struct Paste {
    /// The node that the prompt above it names.
    pub prompt: Option<String>,
    /// From the margin of its first line.
    pub time: Option<Timestamp>,
    pub reply: Reply,
    pub is_cut: bool,
}

pub enum Reply {
    Info { info: Info, has_error_counts: bool },
    SlowLog(Vec<SlowEntry>),
    Clients { groups: Vec<ClientGroup>, local_address: Option<String> },
    Cluster(Vec<ClusterNode>),
}

impl Found {
    pub fn recognise(&mut self, kind: &'static str, contents: String) {
        self.kinds.push(kind);
        self.contents.push(contents);
    }

    /// The first guess is the one that is told.
    pub fn guess_time(&mut self, words: Option<&str>) {
        self.time_guess = self.time_guess.take().or(words.map(str::to_owned));
    }

    pub fn summary(&self) -> ImportedFile {
        let some = |text: String| Some(text).filter(|text| !text.is_empty());
        ImportedFile {
            name: self.name.clone(),
            kind: some(self.kinds.join(", ")),
            contents: some(self.contents.join("; ")),
            problem: some(self.problems.iter().unique().join("; ")),
            skipped: some(self.skipped.join("; ")),
            time_guess: self.time_guess.clone(),
        }
    }
}
