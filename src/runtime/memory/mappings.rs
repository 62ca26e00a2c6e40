//! What is mapped where in a process. This needs no consent, but it holds up the process's
//! allocations for a moment, so it is read seldom.

use std::io;
use std::ops::Range;

use crate::runtime::process::Process;

#[derive(Clone, Debug, PartialEq)]
pub struct Mapping {
    pub range: Range<u64>,
    /// In the file.
    pub offset: u64,
    pub is_writable: bool,
    pub is_executable: bool,
    pub is_shared: bool,
    /// As the process sees it. It is empty, or a name such as `[heap]`, where there is no file.
    pub path: String,
}

/// In the order of their addresses.
pub fn mappings(process: &Process) -> io::Result<Vec<Mapping>> {
    let bytes = std::fs::read(format!("/proc/{}/maps", process.pid))?;
    Ok(String::from_utf8_lossy(&bytes).lines().filter_map(Mapping::parse).collect())
}

impl Mapping {
    /// Private, writable and from no file: where a program keeps its objects.
    pub fn is_heap(&self) -> bool {
        self.is_writable && !self.is_shared && !self.path.starts_with('/')
    }

    fn parse(line: &str) -> Option<Self> {
        let mut fields = line.splitn(6, ' ');
        let (start, end) = fields.next()?.split_once('-')?;
        let permissions = fields.next()?;
        let offset = hexadecimal(fields.next()?)?;
        let path = fields.nth(2).unwrap_or_default().trim_start();
        Some(Self {
            range: hexadecimal(start)?..hexadecimal(end)?,
            offset,
            is_writable: permissions.contains('w'),
            is_executable: permissions.contains('x'),
            is_shared: permissions.contains('s'),
            path: path.trim_end_matches(" (deleted)").to_owned(),
        })
    }
}

fn hexadecimal(text: &str) -> Option<u64> {
    u64::from_str_radix(text, 16).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_may_have_spaces_or_be_gone() {
        let file = Mapping::parse("1000-3000 r-xp 00002000 fe:01 77    /my app (deleted)").unwrap();
        assert_eq!((&*file.path, file.offset, file.is_heap()), ("/my app", 0x2000, false));
        assert!(Mapping::parse("1000-3000 rw-p 00000000 00:00 0 ").unwrap().is_heap());
    }
}
