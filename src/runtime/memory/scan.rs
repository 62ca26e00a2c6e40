//! Going through the pages that a process has in use. Reading any other would make the kernel
//! build page tables for it, or fetch it from swap, at the process's expense.

use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::time::Instant;

use super::Memory;

const CHUNK: u64 = 256 << 10;
const PAGES_AT_A_TIME: u64 = 4096;
const PRESENT: u64 = 1 << 63;
const SWAPPED: u64 = 1 << 62;

#[derive(Clone, Copy, Debug, Default)]
pub struct Coverage {
    /// The scan ended before its deadline.
    pub is_whole: bool,
    /// They were not read.
    pub swapped_pages: u64,
}

impl Memory {
    /// Gives `visit` each run of resident bytes with its address. What the process has unmapped
    /// meanwhile is passed over.
    pub fn scan(
        &self,
        ranges: &[Range<u64>],
        deadline: Instant,
        visit: &mut dyn FnMut(u64, &[u8]),
    ) -> io::Result<Coverage> {
        let mut coverage = Coverage::default();
        let mut buffer = vec![0; CHUNK as usize];
        for window in ranges.iter().flat_map(|range| pieces(range, PAGES_AT_A_TIME * page_size())) {
            if Instant::now() >= deadline {
                return Ok(coverage);
            }
            let runs = self.resident_runs(&window, &mut coverage)?;
            for chunk in runs.iter().flat_map(|run| pieces(run, CHUNK)) {
                let wanted = &mut buffer[..(chunk.end - chunk.start) as usize];
                if let Ok(length) = self.file.read_at(wanted, chunk.start) {
                    visit(chunk.start, &wanted[..length]);
                }
            }
        }
        Ok(Coverage { is_whole: true, ..coverage })
    }

    fn resident_runs(
        &self,
        window: &Range<u64>,
        coverage: &mut Coverage,
    ) -> io::Result<Vec<Range<u64>>> {
        let missing = || io::Error::other("the kernel does not say which pages are in use");
        let pagemap = self.pagemap.as_ref().ok_or_else(missing)?;
        let size = page_size();
        let pages = window.start / size..window.end.div_ceil(size);
        let mut entries = vec![0; (pages.end - pages.start) as usize * 8];
        pagemap.read_exact_at(&mut entries, pages.start * 8)?;

        let mut runs: Vec<Range<u64>> = Vec::new();
        for (page, entry) in pages.zip(entries.as_chunks::<8>().0) {
            let entry = u64::from_ne_bytes(*entry);
            coverage.swapped_pages += u64::from(entry & SWAPPED != 0);
            if entry & PRESENT == 0 {
                continue;
            }
            let bytes = (page * size).max(window.start)..((page + 1) * size).min(window.end);
            match runs.last_mut() {
                Some(run) if run.end == bytes.start => run.end = bytes.end,
                _ => runs.push(bytes),
            }
        }
        Ok(runs)
    }
}

fn page_size() -> u64 {
    rustix::param::page_size() as u64
}

fn pieces(range: &Range<u64>, size: u64) -> impl Iterator<Item = Range<u64>> + use<> {
    let end = range.end;
    range
        .clone()
        .step_by(size as usize)
        .map(move |start| start..start.saturating_add(size).min(end))
}
