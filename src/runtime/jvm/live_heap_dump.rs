//! A heap dump, for a JVM into which the agent cannot or may not be loaded.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use memmap2::Mmap;

use super::attach::Attachment;
use super::clients::commons_pool;
use super::{heap_dump, stack};
use crate::base::text::{bytes, duration};
use crate::evidence::process::{Message, ThreadDump};
use crate::runtime::process::Process;
use crate::runtime::process::folder::PrivateFolder;

const PAUSE_SECONDS_PER_GB: f64 = 4.0;
/// A dump writes as 8 bytes the references that the heap keeps in 4.
const FILE_TO_MEMORY: u64 = 2;
const TIME_TO_DUMP: Duration = Duration::from_secs(900);

/// The pause is long, so there must be a sign that it can be of use.
pub fn is_called_for(threads: &ThreadDump) -> bool {
    let mut frames = threads.groups.iter().flat_map(|group| &group.frames);
    threads.truncated || frames.any(|text| commons_pool::is_borrowing(&stack::frame(text)))
}

pub fn cost(process: &Process) -> String {
    let memory = resident_bytes(process).unwrap_or_default();
    let pause = duration((memory as f64 / 1e9 * PAUSE_SECONDS_PER_GB).ceil());
    let size = bytes((memory * FILE_TO_MEMORY) as f64);
    format!("taking a heap dump, which may pause the JVM for {pause} and write {size} to disk")
}

/// Gives only what a thread dump cannot: the libraries, the pools and their holders.
pub fn read(attachment: &mut Attachment) -> Result<Vec<Message>> {
    let process = Arc::clone(&attachment.process);
    let room = resident_bytes(&process).context("the JVM's size is not known")? * FILE_TO_MEMORY;
    let folder = PrivateFolder::for_large_file(&process, room)?.with_context(|| {
        format!(
            "neither /tmp nor /var/tmp is a writable disk with {} to spare; run `jcmd {} \
             GC.heap_dump FILE` where there is room, and then `rediag report FILE`",
            bytes(room as f64),
            process.own_pid
        )
    })?;

    let path = format!("{}/heap.hprof", folder.path);
    let started = Instant::now();
    let reply = attachment.run("dumpheap", &[&path, "-live"], TIME_TO_DUMP)?;
    let pause_ms = started.elapsed().as_secs_f64() * 1000.0;
    let file =
        process.open_file(&path).with_context(|| format!("the JVM said: {}", reply.trim()))?;
    drop(folder);
    // SAFETY: the file no longer has a name, and its bytes are only read.
    let map = unsafe { Mmap::map(&file) }?;
    let mut dump = heap_dump::read(&map, &|_| {}).context("the JVM wrote something else")?;
    dump.holders.pause_ms = Some(pause_ms);
    let mut messages = dump.into_messages();
    messages.retain(|message| !matches!(message, Message::Hello(_) | Message::Threads(_)));
    Ok(messages)
}

fn resident_bytes(process: &Process) -> Option<u64> {
    let kibibytes: u64 = process.status("VmRSS")?.strip_suffix(" kB")?.parse().ok()?;
    Some(kibibytes * 1024)
}
