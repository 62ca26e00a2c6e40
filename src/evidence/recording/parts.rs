//! The files of one recording, read as if each one's frames followed those of the one before.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use super::frame::PREAMBLE_BYTES;

/// Never empty. A frame lies within one part, so a read never has to span two.
#[derive(Clone)]
pub struct Parts(Vec<Part>);

#[derive(Clone)]
struct Part {
    file: Arc<File>,
    /// What is added to an offset in the file to give the offset in the whole.
    shift: u64,
}

impl Parts {
    pub fn of(file: File) -> Self {
        Self(vec![Part { file: Arc::new(file), shift: 0 }])
    }

    /// The first frame of `next` will be at `end`.
    pub fn append(&mut self, end: u64, next: Self) {
        for Part { file, shift } in next.0 {
            self.0.push(Part { file, shift: shift + end - PREAMBLE_BYTES as u64 });
        }
    }

    pub fn len(&self) -> u64 {
        let last = self.part_at(u64::MAX);
        last.shift + last.file.metadata().map_or(0, |metadata| metadata.len())
    }

    pub fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let part = self.part_at(offset);
        part.file.read_at(buffer, offset - part.shift)
    }

    pub fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        let part = self.part_at(offset);
        part.file.read_exact_at(buffer, offset - part.shift)
    }

    fn part_at(&self, offset: u64) -> &Part {
        let has_begun = |part: &&Part| part.shift + PREAMBLE_BYTES as u64 <= offset;
        self.0.iter().rfind(has_begun).unwrap_or(&self.0[0])
    }
}
