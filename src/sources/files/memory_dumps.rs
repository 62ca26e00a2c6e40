//! Dumps of a process's memory. Objects refer to each other in any order, so the file is mapped.

use std::fs::File;
use std::io::{self, BufWriter, Read};

use anyhow::{Context, Result, ensure};
use memmap2::Mmap;

use super::found::Found;
use super::input::Input;
use crate::base::disk::has_room_for;
use crate::base::text::counted;
use crate::runtime::RUNTIMES;
use crate::runtime::dumps::MemoryDumpFormat;

const COPIED_AT_ONCE: u64 = 64 << 20;

pub fn format_of(head: &[u8]) -> Option<&'static dyn MemoryDumpFormat> {
    let mut formats = RUNTIMES.iter().filter_map(|runtime| runtime.memory_dump_format());
    formats.find(|format| format.recognises(head))
}

pub fn read(format: &dyn MemoryDumpFormat, mut input: Input, found: &mut Found) -> Result<()> {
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
    input.progress.set_length(file.metadata()?.len());
    // SAFETY: the bytes are only read, and every read is checked against the length of the map.
    let map = unsafe { Mmap::map(&file) }?;
    let dump = format.read(&map, &|done| input.progress.set_position(done))?;

    let threads = counted(dump.of.threads.count(), "thread");
    found.recognise(format.name(), format!("{threads}, {}", counted(dump.pools, "Redis pool")));
    found.problems.extend(dump.problem.clone());
    found.memory_dump = Some(dump);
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
