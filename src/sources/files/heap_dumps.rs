//! Heap dump files. Objects refer to each other in any order, so the file is mapped, not streamed.

use std::fs::File;
use std::io::{self, BufWriter, Read};

use anyhow::{Context, Result, ensure};
use memmap2::Mmap;

use super::found::Found;
use super::input::Input;
use crate::base::disk::has_room_for;
use crate::base::text::{bytes, counted};
use crate::runtime::jvm::heap_dump;

const COPIED_AT_ONCE: u64 = 64 << 20;

pub fn read(mut input: Input, found: &mut Found) -> Result<()> {
    let file = match input.plain_file {
        Some(file) => file,
        None => {
            // It has no name, so nobody else can open it and nothing is left behind.
            let copy = tempfile::tempfile().context("no temporary file can be made; set TMPDIR")?;
            let problem = fill(&copy, &mut input.content).err();
            found.problems.extend(problem.map(|problem| problem.to_string()));
            copy
        }
    };
    let size = file.metadata()?.len();
    ensure!(size < heap_dump::LARGEST_DUMP, "it is a heap dump of over 1 TB");
    input.progress.set_length(size);
    // SAFETY: the bytes are only read, and every read is checked against the length of the map.
    let map = unsafe { Mmap::map(&file) }?;
    let dump = heap_dump::read(&map, &|done| input.progress.set_position(done))
        .context("it starts as a heap dump does, but its header is cut short or damaged")?;

    let threads = dump.threads.groups.iter().map(|group| group.threads.len()).sum();
    let pools = counted(dump.holders.pools.len(), "Redis pool");
    found.recognise("heap dump", format!("{}, {pools}", counted(threads, "thread")));
    found.problems.extend(match dump.broken_at {
        Some(at) => Some(format!("it is cut short or damaged after {}", bytes(at as f64))),
        None => dump.holders.incomplete.clone(),
    });
    found.heap_dump = Some(dump);
    Ok(())
}

fn fill(copy: &File, content: &mut impl Read) -> Result<()> {
    let mut output = BufWriter::with_capacity(1 << 20, copy);
    loop {
        ensure!(
            has_room_for(&rustix::fs::fstatvfs(copy)?, COPIED_AT_ONCE),
            "there is no room to unpack it; set TMPDIR to a folder on a larger disk"
        );
        if io::copy(&mut content.take(COPIED_AT_ONCE), &mut output)? == 0 {
            return Ok(io::Write::flush(&mut output)?);
        }
    }
}
