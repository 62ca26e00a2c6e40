//! Another process's memory, opened only for reading. Nothing here signals or stops the process,
//! so what is read can change underfoot, and every caller must bound its lengths and loops.

pub mod crowd;
mod mappings;
mod scan;

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use anyhow::{Result, anyhow, ensure};

use super::process::Process;
pub use mappings::{Mapping, mappings};

const LONGEST_READ: usize = 16 << 20;

pub struct Memory {
    file: File,
    pagemap: Option<File>,
}

impl Memory {
    /// The error says why the kernel refuses, and what would cure that.
    pub fn open(process: &Process) -> Result<Self> {
        super::ensure_tried_on_this_processor("reading a process's memory")?;
        let pid = process.pid;
        let file = File::open(format!("/proc/{pid}/mem")).map_err(|error| refusal(pid, &error))?;
        let pagemap = File::open(format!("/proc/{pid}/pagemap")).ok();
        // The files stay with the process that they were opened on, even if its pid is used again.
        ensure!(process.is_alive(), "process {pid} has ended");
        Ok(Self { file, pagemap })
    }

    pub fn read_into(&self, address: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.file.read_exact_at(buffer, address)
    }

    /// A length that is beyond belief is an error, since it may itself have been misread.
    pub fn bytes(&self, address: u64, length: usize) -> io::Result<Vec<u8>> {
        if length > LONGEST_READ {
            return Err(io::Error::other(format!("{length} bytes are too many for one read")));
        }
        let mut buffer = vec![0; length];
        self.read_into(address, &mut buffer)?;
        Ok(buffer)
    }

    pub fn u64(&self, address: u64) -> io::Result<u64> {
        let mut word = [0; 8];
        self.read_into(address, &mut word)?;
        Ok(u64::from_ne_bytes(word))
    }

    pub fn u32(&self, address: u64) -> io::Result<u32> {
        let mut word = [0; 4];
        self.read_into(address, &mut word)?;
        Ok(u32::from_ne_bytes(word))
    }
}

fn refusal(pid: u32, error: &io::Error) -> anyhow::Error {
    if error.kind() != io::ErrorKind::PermissionDenied {
        return anyhow!("the memory of process {pid} could not be opened: {error}");
    }
    let scope = std::fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope").unwrap_or_default();
    let cure = match scope.trim() {
        "3" => "kernel.yama.ptrace_scope is 3, which forbids it to everyone until the next boot",
        "1" | "2" => {
            "kernel.yama.ptrace_scope leaves that to root, so run rediag with sudo (in a \
             container, add the SYS_PTRACE capability)"
        }
        _ => "run rediag as root (in a container, add the SYS_PTRACE capability)",
    };
    anyhow!("the kernel refuses to show the memory of process {pid}; {cure}")
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::time::{Duration, Instant};

    use super::*;

    fn own() -> (Process, Memory) {
        let process = Process::open(std::process::id()).unwrap();
        let memory = Memory::open(&process).unwrap();
        (process, memory)
    }

    #[test]
    fn a_bad_address_or_length_is_an_error() {
        let (process, memory) = own();
        let word = std::hint::black_box(Box::new(0x1122_3344_u64));
        let address = &raw const *word as u64;
        assert_eq!(memory.u64(address).unwrap(), *word);
        assert!(mappings(&process).unwrap().iter().any(|it| it.range.contains(&address)));
        assert!(memory.u32(8).is_err());
        assert!(memory.u64(u64::MAX - 3).is_err());
        assert!(memory.bytes(address, usize::MAX).is_err());
    }

    #[test]
    fn a_scan_reads_only_pages_that_are_in_use_and_keeps_to_its_deadline() {
        let (_, memory) = own();
        let mut block = vec![0_u8; 256 << 20];
        block[100 << 20] = 7;
        let start = std::hint::black_box(block.as_ptr()) as u64;
        let range = start..start + block.len() as u64;
        let ranges = std::slice::from_ref(&range);
        let (mut length, mut found) = (0, None);
        let mut visit = |address: u64, bytes: &[u8]| {
            length += bytes.len();
            found = found.or(memchr::memchr(7, bytes).map(|at| address + at as u64));
        };
        let later = Instant::now() + Duration::from_secs(600);
        assert!(memory.scan(ranges, later, &mut visit).unwrap().is_whole);
        assert!(!memory.scan(ranges, Instant::now(), &mut visit).unwrap().is_whole);
        assert_eq!(found, Some(start + (100 << 20)));
        assert!(length < 16 << 20, "{length}");
    }
}
