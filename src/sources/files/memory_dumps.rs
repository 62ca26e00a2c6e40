//! Dumps of a process's memory. Objects refer to each other in any order, so the file is mapped.

use anyhow::Result;
use indicatif::ProgressBar;
use memmap2::Mmap;

use super::found::Found;
use super::input::Input;
use crate::base::text::counted;
use crate::runtime::RUNTIMES;
use crate::runtime::dumps::MemoryDumpFormat;

pub fn format_of(head: &[u8]) -> Option<&'static dyn MemoryDumpFormat> {
    let mut formats = RUNTIMES.iter().filter_map(|runtime| runtime.memory_dump_format());
    formats.find(|format| format.recognises(head))
}

pub fn read(format: &dyn MemoryDumpFormat, input: Input, found: &mut Found) -> Result<()> {
    // Inside an archive, the bar goes on showing the archive.
    let progress = (input.origin.depth == 0).then(|| input.origin.progress.clone());
    let progress = progress.unwrap_or_else(ProgressBar::hidden);
    let (file, problem) = input.into_file()?;
    found.problems.extend(problem.map(|problem| problem.to_string()));
    progress.set_length(file.metadata()?.len());
    // SAFETY: the bytes are only read, and every read is checked against the length of the map.
    let map = unsafe { Mmap::map(&file) }?;
    let dump = format.read(&map, &|done| progress.set_position(done))?;

    let threads = counted(dump.of.threads.count(), "thread");
    found.recognise(format.name(), format!("{threads}, {}", counted(dump.pools, "Redis pool")));
    found.problems.extend(dump.problem.clone());
    found.memory_dump = Some(dump);
    Ok(())
}
