//! The runtime's `moduledata`, which says where all its other tables are.
//!
//! The type descriptors are found through it, so its own fields must be known by their position.
//! They are counted here in words, as `runtime/symtab.go` declares them.

use std::fs;
use std::ops::{Range, RangeInclusive};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use super::pages::{HIGHEST_ADDRESS, Pages, WORD, words};
use crate::runtime::go::executable::Executable;
use crate::runtime::process::Process;

const KNOWN_RELEASES: RangeInclusive<u32> = 22..=27;
const FUNCTION_TABLE_MAGIC: u64 = 0xffff_fff1;
const AT_ENTRY: u64 = 9;
const LONGEST_SEARCH: Duration = Duration::from_secs(10);

pub struct Module {
    pub release: u32,
    pub function_names: u64,
    pub compilation_units: u64,
    pub file_names: u64,
    pub pc_tables: u64,
    pub functions: u64,
    pub function_index: Slice,
    pub code: Range<u64>,
    pub function_data: u64,
    /// The variables that can hold pointers.
    pub globals: [Range<u64>; 2],
    /// The variables that start as zero, among which are the runtime's own.
    pub zeroed: [Range<u64>; 2],
    pub types: Range<u64>,
    /// None from Go 1.27 on, where `types` has nothing but descriptors.
    pub type_lists: Option<TypeLists>,
}

/// The lists from which every type descriptor can be reached.
pub struct TypeLists {
    pub links: Slice,
    pub interface_tables: Slice,
}

#[derive(Clone, Copy)]
pub struct Slice {
    pub start: u64,
    pub length: u64,
}

impl Slice {
    pub fn at(pages: &Pages, address: u64) -> Result<Self> {
        Ok(Self { start: pages.word(address)?, length: pages.word(address + WORD)? })
    }

    pub fn pointers(self, pages: &Pages) -> Result<Vec<u64>> {
        Ok(words(&pages.bytes(self.start, self.length * WORD)?).collect())
    }
}

/// Its release of Go, or why its tables cannot be read.
fn known_release(executable: &Executable) -> Result<u32> {
    ensure!(executable.is_x86_64, "rediag reads Go programs only on x86-64");
    executable.release().filter(|it| KNOWN_RELEASES.contains(it)).with_context(|| {
        let (oldest, newest) = KNOWN_RELEASES.into_inner();
        let version = &executable.version;
        format!("it was built by Go {version}, and rediag knows only 1.{oldest} to 1.{newest}")
    })
}

impl Module {
    pub fn find(process: &Process, executable: &Executable, pages: &Pages) -> Result<Self> {
        let release = known_release(executable)?;
        let shift = entry_in_memory(process)?.wrapping_sub(executable.entry);
        let mut data = Vec::new();
        for range in &executable.data {
            data.push(range.start.wrapping_add(shift)..range.end.wrapping_add(shift));
        }
        // It begins with the function table's header and the names, which follow that header.
        let found = find_words(pages, &data, |[header, names, length]| {
            (64..=256).contains(&names.wrapping_sub(header))
                && length > 0
                && pages.u32(header).is_ok_and(|magic| magic == FUNCTION_TABLE_MAGIC)
        })?;
        Self::at(found.context("the runtime's table of functions was not found")?, release, pages)
    }

    fn at(address: u64, release: u32, pages: &Pages) -> Result<Self> {
        let field = pages.bytes(address, 52 * WORD).map(|it| words(&it).collect::<Vec<_>>())?;
        // Go 1.26 put `epclntab` before the lists. Go 1.27 has lengths among `types` instead of them.
        let (types_end, function_data, links) = match release {
            ..26 => (38, 40, Some(44)),
            26 => (38, 40, Some(45)),
            _ => (39, 43, None),
        };
        let slice = |place: usize| Slice { start: field[place], length: field[place + 1] };
        let module = Self {
            release,
            function_names: field[1],
            compilation_units: field[4],
            file_names: field[7],
            pc_tables: field[10],
            functions: field[13],
            function_index: slice(16),
            code: field[22]..field[23],
            function_data: field[function_data],
            globals: [field[26]..field[27], field[28]..field[29]],
            zeroed: [field[28]..field[29], field[30]..field[31]],
            types: field[37]..field[types_end],
            type_lists: links
                .map(|place| TypeLists { links: slice(place), interface_tables: slice(place + 3) }),
        };
        let is_sound = !module.code.is_empty()
            && !module.types.is_empty()
            && field[..=function_data].iter().all(|&word| word < HIGHEST_ADDRESS)
            && module.type_lists.as_ref().is_none_or(|lists| {
                (1..1 << 22).contains(&lists.links.length)
                    && lists.interface_tables.length < 1 << 22
            });
        ensure!(is_sound, "the runtime's tables are not laid out as its release of Go has them");
        Ok(module)
    }
}

/// The address of the first three words in a row that are wanted. A slice is three words.
pub fn find_words(
    pages: &Pages,
    ranges: &[Range<u64>],
    is_wanted: impl Fn([u64; 3]) -> bool,
) -> Result<Option<u64>> {
    let mut found = None;
    let mut window = [0; 3];
    pages.memory.scan(ranges, Instant::now() + LONGEST_SEARCH, &mut |start, bytes| {
        for (index, word) in (0..).zip(words(bytes)) {
            window = [window[1], window[2], word];
            if window[0] != 0 && found.is_none() && is_wanted(window) {
                found = Some(start + index * WORD - 2 * WORD);
            }
        }
    })?;
    Ok(found)
}

/// A position-independent program is loaded at another address than its file gives.
fn entry_in_memory(process: &Process) -> Result<u64> {
    let vector: Vec<u64> = words(&fs::read(format!("/proc/{}/auxv", process.pid))?).collect();
    let entry = vector.chunks_exact(2).find(|pair| pair[0] == AT_ENTRY);
    Ok(entry.context("the kernel does not say where it is loaded")?[1])
}
