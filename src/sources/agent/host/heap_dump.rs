//! A heap dump, for a JVM into which the agent cannot or may not be loaded.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use memmap2::Mmap;

use super::output::Output;
use crate::base::text::{bytes, duration};
use crate::evidence::process::{Message, ThreadDump};
use crate::runtime::jvm::attach::Jvm;
use crate::runtime::jvm::heap_dump::{self, HeapDump};
use crate::runtime::process::folder::PrivateFolder;
use crate::runtime::process::usage;

const PAUSE_SECONDS_PER_GB: f64 = 4.0;
/// A dump writes as 8 bytes the references that the heap keeps in 4.
const FILE_TO_MEMORY: u64 = 2;
const TIME_TO_DUMP: Duration = Duration::from_secs(900);

/// The pause is long, so there must be a sign that it can be of use.
pub fn is_called_for(threads: &ThreadDump) -> bool {
    let mut frames = threads.groups.iter().flat_map(|group| &group.frames);
    threads.truncated || frames.any(|frame| frame.contains("GenericObjectPool.borrowObject("))
}

pub fn report(jvm: &mut Jvm, output: &mut Output) {
    match take(jvm, output) {
        Ok(dump) => {
            output.withdraw("pools");
            let is_news =
                |message: &Message| !matches!(message, Message::Hello(_) | Message::Threads(_));
            dump.into_messages().into_iter().filter(is_news).for_each(|it| output.send(&it));
        }
        Err(error) => {
            output.unavailable("pools", format!("no heap dump could be taken: {error:#}"))
        }
    }
    output.send(&Message::Working { on: None });
}

fn take(jvm: &mut Jvm, output: &mut Output) -> Result<HeapDump> {
    let process = Arc::clone(&jvm.process);
    let memory = usage::read(&process).resident_bytes.context("the JVM's size is not known")?;
    let room = memory * FILE_TO_MEMORY;
    let folder = PrivateFolder::for_large_file(&process, room)?;
    let pause = duration((memory as f64 / 1e9 * PAUSE_SECONDS_PER_GB).ceil());
    let size = bytes(room as f64);
    let on =
        format!("taking a heap dump, which may pause the JVM for {pause} and write {size} to disk");
    output.send(&Message::Working { on: Some(on) });

    let (path, started) = (format!("{}/heap.hprof", folder.path), Instant::now());
    let reply = jvm.run("dumpheap", &[&path, "-live"], TIME_TO_DUMP)?;
    let pause_ms = started.elapsed().as_secs_f64() * 1000.0;
    let file =
        process.open_file(&path).with_context(|| format!("the JVM said: {}", reply.trim()))?;
    drop(folder);
    // SAFETY: the file no longer has a name, and its bytes are only read.
    let map = unsafe { Mmap::map(&file) }?;
    let mut dump = heap_dump::read(&map, &|_| {}).context("the JVM wrote something else")?;
    dump.holders.pause_ms = Some(pause_ms);
    Ok(dump)
}
