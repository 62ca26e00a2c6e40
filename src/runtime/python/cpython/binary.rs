//! Which Python a process runs and where its runtime lies, from its files alone.

use std::fs::{self, File};

use anyhow::{Context, Result, bail, ensure};
use object::read::ReadCache;
use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSection, ObjectSegment, ObjectSymbol};

use super::layout::{Layout, SUPPORTED};
use crate::runtime::memory::{Mapping, mappings};
use crate::runtime::process::Process;

/// Programs that may have the interpreter linked in.
const PROGRAMS: [&str; 3] = ["python", "pypy", "uwsgi"];
const FINAL_RELEASE: u32 = 0xf;

/// The file that has the interpreter in it.
pub struct Binary {
    mapping: Mapping,
    is_program: bool,
}

#[derive(Clone, Copy)]
pub struct Symbols {
    pub runtime: u64,
    pub version_address: u64,
    /// As `sys.hexversion` has it.
    pub version: u32,
}

impl Binary {
    pub fn find(process: &Process) -> Option<Self> {
        let program = fs::read_link(format!("/proc/{}/exe", process.pid)).ok()?;
        let program = program.to_str()?.trim_end_matches(" (deleted)");
        let mut starts = mappings(process).ok()?;
        starts.retain(|mapping| mapping.offset == 0);
        let is_library = |name: &str| {
            ["libpython2.", "libpython3.", "libpypy"].iter().any(|it| name.starts_with(it))
                && name != "libpython3.so"
        };
        if let Some(mapping) = starts.iter().find(|it| is_library(file_name(&it.path))) {
            return Some(Self { mapping: mapping.clone(), is_program: false });
        }
        PROGRAMS.iter().find(|name| file_name(program).starts_with(*name))?;
        let mapping = starts.into_iter().find(|mapping| mapping.path == program)?;
        Some(Self { mapping, is_program: true })
    }

    /// The error says why this Python cannot be read.
    pub fn symbols(&self, process: &Process) -> Result<Symbols> {
        let name = file_name(&self.mapping.path);
        ensure!(!name.contains("pypy"), "it runs on PyPy, and rediag reads only {SUPPORTED}");
        let file = self.open(process).with_context(|| format!("{name} could not be opened"))?;
        let cache = ReadCache::new(file);
        let elf = ElfFile64::<Endianness, _>::parse(&cache).ok().filter(Object::is_little_endian);
        let elf = elf.with_context(|| format!("{name} is not a 64-bit, little-endian program"))?;
        let address_of = |wanted: &str| {
            let mut defined = elf.dynamic_symbols().filter(|symbol| !symbol.is_undefined());
            defined.find(|symbol| symbol.name() == Ok(wanted)).map(|symbol| symbol.address())
        };
        let Some((runtime, version_address)) =
            address_of("_PyRuntime").zip(address_of("Py_Version"))
        else {
            bail!("{name} is too old or does not export its runtime; rediag reads {SUPPORTED}");
        };
        for (symbol, build) in
            [("_Py_DecRefShared", "free-threaded"), ("_Py_NegativeRefcount", "debug")]
        {
            let is_ordinary = address_of(symbol).is_none();
            ensure!(is_ordinary, "it is a {build} build; rediag reads only ordinary {SUPPORTED}");
        }
        let mut sections = elf.sections().filter(|section| section.address() != 0);
        let version = sections.find_map(|it| it.data_range(version_address, 4).ok().flatten());
        let version = version.and_then(|bytes| bytes.try_into().ok()).map(u32::from_le_bytes);
        let linked_at = elf.segments().map(|segment| segment.address()).min().unwrap_or(0);
        let shift = self.mapping.range.start.wrapping_sub(linked_at);
        Ok(Symbols {
            runtime: runtime.wrapping_add(shift),
            version_address: version_address.wrapping_add(shift),
            version: version.with_context(|| format!("{name} does not give its version"))?,
        })
    }

    /// The kernel's links reach a file even after an upgrade has replaced it, but only root may
    /// follow those of libraries.
    fn open(&self, process: &Process) -> Result<File> {
        let (pid, range) = (process.pid, &self.mapping.range);
        if self.is_program {
            return Ok(File::open(format!("/proc/{pid}/exe"))?);
        }
        File::open(format!("/proc/{pid}/map_files/{:x}-{:x}", range.start, range.end))
            .or_else(|_| process.open_file(&self.mapping.path))
    }
}

impl Symbols {
    pub fn version_text(&self) -> String {
        let [major, minor, patch, _] = self.version.to_be_bytes();
        format!("{major}.{minor}.{patch}")
    }

    pub fn layout(&self) -> Result<Layout> {
        let [major, minor, ..] = self.version.to_be_bytes();
        let is_final = (self.version >> 4) & 0xf == FINAL_RELEASE;
        Layout::of(minor).filter(|_| major == 3 && is_final).with_context(|| {
            let kind = if is_final { "" } else { "a pre-release of " };
            format!("it runs {kind}Python {}, and rediag reads {SUPPORTED}", self.version_text())
        })
    }
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}
