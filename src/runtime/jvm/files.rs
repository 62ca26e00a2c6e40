//! The JVM's thread dumps and heap dumps, as files.

use std::collections::HashSet;

use anyhow::{Context, Result, ensure};

use super::launcher::LAUNCHER;
use super::thread_dump::{Dump, JavacoreReader, TextReader, read_json, serves_virtual_threads};
use super::{NAME, heap_dump};
use crate::base::text::bytes;
use crate::evidence::process::{Identity, ThreadDump};
use crate::runtime::dumps::{
    DumpedProcess, MemoryDump, MemoryDumpFormat, StackDump, TextDumpReader,
};

/// Room for the JSON of some 50,000 threads.
const LARGEST_JSON: usize = 256 << 20;
const JCMD: &str = "{\"threadDump\"";

#[derive(Default)]
pub struct TextDumps(TextReader);

impl TextDumpReader for TextDumps {
    fn take(&mut self, line: &str) -> bool {
        self.0.take(line)
    }

    /// The JVM's own time stands alone on the line before, and a collector's must not replace it.
    fn accepts_time_of(&self, line: &str) -> bool {
        !line.starts_with("Full thread dump")
    }

    fn begun(&self) -> usize {
        self.0.begun()
    }

    fn finish(self: Box<Self>) -> Vec<StackDump> {
        self.0.finish().into_iter().map(described).collect()
    }
}

#[derive(Default)]
pub struct Javacores(JavacoreReader);

impl TextDumpReader for Javacores {
    fn take(&mut self, line: &str) -> bool {
        self.0.take(line)
    }

    fn begun(&self) -> usize {
        self.0.begun()
    }

    fn finish(self: Box<Self>) -> Vec<StackDump> {
        self.0.finish().into_iter().map(described).collect()
    }
}

#[derive(Default)]
pub struct JsonDumps {
    /// The document that is being read.
    document: Option<String>,
    dumps: Vec<Dump>,
}

impl TextDumpReader for JsonDumps {
    fn take(&mut self, line: &str) -> bool {
        let first_key = line.strip_prefix('{').unwrap_or(line).trim_start();
        // Inside jcmd's document, `threads` is the key of each container's list.
        let is_in_jcmd = self.document.as_ref().is_some_and(|text| text.starts_with(JCMD));
        let starts_list = first_key.starts_with("\"threads\"") && !is_in_jcmd;
        if starts_list || first_key.starts_with(&JCMD[1..]) {
            self.close();
            self.document = Some(format!("{{{first_key}"));
            return true;
        }
        // Every line of such a document starts with one of these.
        let is_json = line.is_empty() || line.starts_with(['"', '{', '}', ']']);
        match &mut self.document {
            Some(document) if is_json && document.len() < LARGEST_JSON => document.push_str(line),
            _ => self.close(),
        }
        self.document.is_some()
    }

    /// These documents carry their own time, if they have any.
    fn accepts_time_of(&self, _: &str) -> bool {
        false
    }

    fn begun(&self) -> usize {
        self.dumps.len() + usize::from(self.document.is_some())
    }

    fn finish(mut self: Box<Self>) -> Vec<StackDump> {
        self.close();
        self.dumps.into_iter().map(described).collect()
    }
}

impl JsonDumps {
    fn close(&mut self) {
        if let Some(document) = self.document.take() {
            self.dumps.extend(read_json(&document));
        }
    }
}

fn described(Dump { threads, origin }: Dump) -> StackDump {
    let identity = Identity {
        pid: origin.pid,
        runtime: origin.java_version.map(|version| format!("{NAME} {version}")),
        name: LAUNCHER.to_owned(),
        ..Identity::default()
    };
    StackDump {
        written_time: origin.time,
        problem: threads.truncated.then(|| what_is_missing(&threads).to_owned()),
        of: dumped_process(identity, origin.fingerprint, threads),
    }
}

fn what_is_missing(dump: &ThreadDump) -> &'static str {
    let mut names = dump.groups.iter().flat_map(|group| &group.threads);
    if names.any(|name| serves_virtual_threads(name)) {
        "it may lack virtual threads; `jcmd PID Thread.dump_to_file FILE` gives them all"
    } else {
        "the thread dump is cut short, or has only some of the threads"
    }
}

fn dumped_process(
    identity: Identity,
    fingerprint: Option<u64>,
    threads: ThreadDump,
) -> DumpedProcess {
    let is_named = identity.name != LAUNCHER;
    DumpedProcess { identity, is_named, fingerprint, landmarks: hashed_locks(&threads), threads }
}

/// Locks named by their hash code, which unlike an address survives a garbage collection.
fn hashed_locks(dump: &ThreadDump) -> HashSet<String> {
    let locks = dump.groups.iter().filter_map(|group| group.waiting_on.clone());
    locks.filter(|lock| lock.contains('@')).collect()
}

pub struct Hprof;

impl MemoryDumpFormat for Hprof {
    fn name(&self) -> &'static str {
        "heap dump"
    }

    fn recognises(&self, head: &[u8]) -> bool {
        head.starts_with(heap_dump::MAGIC)
    }

    fn read(&self, file: &[u8], progress: &dyn Fn(u64)) -> Result<MemoryDump> {
        ensure!((file.len() as u64) < heap_dump::LARGEST_DUMP, "it is a heap dump of over 1 TB");
        let dump = heap_dump::read(file, progress)
            .context("it starts as a heap dump does, but its header is cut short or damaged")?;
        let problem = match dump.broken_at {
            Some(at) => Some(format!("it is cut short or damaged after {}", bytes(at as f64))),
            None => dump.holders.incomplete.clone(),
        };
        Ok(MemoryDump {
            of: dumped_process(dump.identity.clone(), dump.fingerprint, dump.threads.clone()),
            taken_at: dump.taken_at,
            pools: dump.holders.pools.len(),
            problem,
            messages: dump.into_messages(),
        })
    }
}
