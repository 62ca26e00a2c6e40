//! What a Go program's file says of itself. The build information survives stripping.

use std::fs::File;
use std::ops::Range;

use object::elf::{EM_X86_64, FileHeader64, PF_W, PT_LOAD};
use object::read::elf::{FileHeader, ProgramHeader, SectionHeader};
use object::{Endianness, ReadCache};

use super::stack;
use crate::evidence::process::Library;
use crate::runtime::process::Process;

const MAGIC: &[u8] = b"\xff Go buildinf:";
const HEADER_SIZE: usize = 32;
const LARGEST_BUILD_INFORMATION: u64 = 4 << 20;

pub struct Executable {
    /// Such as `1.24.3`.
    pub version: String,
    /// The Redis clients among its modules.
    pub libraries: Vec<Library>,
    pub is_x86_64: bool,
    /// Its first instruction and its initialised variables, at the addresses that the file gives.
    pub entry: u64,
    pub data: Vec<Range<u64>>,
}

impl Executable {
    /// None unless it is a 64-bit Go program.
    pub fn of(process: &Process) -> Option<Self> {
        let file = &open(process)?;
        let header = FileHeader64::<Endianness>::parse(file).ok()?;
        let endian = header.endian().ok()?;
        let sections = header.sections(endian, file).ok()?;
        let (_, section) = sections.section_by_name(endian, b".go.buildinfo")?;
        if section.sh_size(endian) > LARGEST_BUILD_INFORMATION {
            return None;
        }
        let (version, modules) = build_information(section.data(endian, file).ok()?)?;

        let mut data = Vec::new();
        for segment in header.program_headers(endian, file).ok()? {
            if segment.p_type(endian) == PT_LOAD && segment.p_flags(endian) & PF_W == PF_W {
                let start = segment.p_vaddr(endian);
                data.push(start..start.checked_add(segment.p_filesz(endian))?);
            }
        }
        Some(Self {
            version,
            libraries: clients_among(&modules),
            is_x86_64: header.e_machine(endian) == EM_X86_64,
            entry: header.e_entry(endian),
            data,
        })
    }

    /// The 24 of `1.24.3` or `1.24rc1`.
    pub fn release(&self) -> Option<u32> {
        let rest = self.version.strip_prefix("1.")?;
        rest.split(|character: char| !character.is_ascii_digit()).next()?.parse().ok()
    }
}

/// A packer leaves no section headers, and no compiler makes a program without them.
pub fn is_packed(process: &Process) -> bool {
    let Some(file) = open(process) else { return false };
    let Ok(header) = FileHeader64::<Endianness>::parse(&file) else { return false };
    header.endian().is_ok_and(|endian| header.e_shoff(endian) == 0)
}

fn open(process: &Process) -> Option<ReadCache<File>> {
    File::open(format!("/proc/{}/exe", process.pid)).ok().map(ReadCache::new)
}

/// Go's version, and the list of modules.
fn build_information(section: &[u8]) -> Option<(String, String)> {
    let flags = section.strip_prefix(MAGIC)?.get(1)?;
    let has_inline_text = flags & 2 != 0;
    if !has_inline_text {
        return Some(("before 1.18".to_owned(), String::new()));
    }
    let mut rest = section.get(HEADER_SIZE..)?;
    let version = take_text(&mut rest)?;
    let number = version.split(' ').next()?.trim_start_matches("go");
    Some((number.to_owned(), take_text(&mut rest)?))
}

/// Text with its length in front, in groups of seven bits.
fn take_text(rest: &mut &[u8]) -> Option<String> {
    let last = rest.iter().take(4).position(|byte| byte & 0x80 == 0)?;
    let groups = rest[..=last].iter().rev();
    let length = groups.fold(0, |length, byte| length << 7 | usize::from(byte & 0x7f));
    let (text, after) = rest[last + 1..].split_at_checked(length)?;
    *rest = after;
    Some(String::from_utf8_lossy(text).into_owned())
}

/// Nothing else is kept, since the build's flags are here too and may hold a secret.
fn clients_among(modules: &str) -> Vec<Library> {
    let mut libraries = Vec::new();
    let mut lines = modules.lines().peekable();
    while let Some(line) = lines.next() {
        let fields: Vec<&str> = line.split('\t').collect();
        let ["dep", path, version, ..] = fields[..] else { continue };
        let Some(name) = stack::client(path).filter(|_| !path.contains("/extra/")) else {
            continue;
        };
        let is_replaced = lines.peek().is_some_and(|next| next.starts_with("=>"));
        let version = version.trim_start_matches('v').trim_end_matches("+incompatible");
        let version = (!is_replaced).then(|| version.to_owned());
        libraries.push(Library { name: name.to_owned(), version });
    }
    libraries
}
