//! The bytes of a recording: a preamble, and then frames that each check themselves.

use bytes::{Buf, BufMut};

use crate::base::clock::Timestamp;

pub const MAGIC: &[u8; 12] = b"\x89rediag\r\n\x1a\n\0";
pub const VERSION: u32 = 1;
pub const PREAMBLE_BYTES: usize = MAGIC.len() + 4;

/// A reader that has lost its place looks for this.
pub const MARKER: &[u8; 4] = b"\xf5RDF";
pub const HEADER_BYTES: usize = 41;
/// Neither a frame nor what it unpacks to may be larger.
pub const LARGEST_FRAME: usize = 128 << 20;

/// It holds text that other frames are compressed against, and no records of its own.
pub const DICTIONARY: u8 = 1;
/// It holds a record that will not be said again.
pub const LASTING: u8 = 2;
/// The live diagnosis put something on its timeline here.
pub const EVENTFUL: u8 = 4;

#[derive(Clone, Copy, Debug, Default)]
pub struct Header {
    pub flags: u8,
    pub first: Timestamp,
    pub last: Timestamp,
    /// The checksum of the dictionary's text.
    pub dictionary: u32,
    pub plain_bytes: u32,
    pub packed_bytes: u32,
    pub checksum: u32,
}

pub fn preamble() -> Vec<u8> {
    [&MAGIC[..], &VERSION.to_le_bytes()].concat()
}

impl Header {
    pub fn has(&self, flag: u8) -> bool {
        self.flags & flag != 0
    }

    /// The whole frame, with its sizes and checksums filled in.
    pub fn frame(&self, plain_bytes: usize, packed: &[u8]) -> Vec<u8> {
        let mut frame = Vec::with_capacity(HEADER_BYTES + packed.len());
        frame.put_slice(MARKER);
        frame.put_u8(self.flags);
        frame.put_i64_le(self.first.0);
        frame.put_i64_le(self.last.0);
        frame.put_u32_le(self.dictionary);
        frame.put_u32_le(plain_bytes as u32);
        frame.put_u32_le(packed.len() as u32);
        frame.put_u32_le(crc32fast::hash(packed));
        frame.put_u32_le(crc32fast::hash(&frame));
        frame.put_slice(packed);
        frame
    }

    pub fn parse(bytes: &[u8; HEADER_BYTES]) -> Option<Self> {
        let mut rest = bytes.strip_prefix(MARKER)?;
        let header = Self {
            flags: rest.get_u8(),
            first: Timestamp(rest.get_i64_le()),
            last: Timestamp(rest.get_i64_le()),
            dictionary: rest.get_u32_le(),
            plain_bytes: rest.get_u32_le(),
            packed_bytes: rest.get_u32_le(),
            checksum: rest.get_u32_le(),
        };
        let is_intact = rest.get_u32_le() == crc32fast::hash(&bytes[..HEADER_BYTES - 4]);
        let fits = header.plain_bytes.max(header.packed_bytes) as usize <= LARGEST_FRAME;
        (is_intact && fits).then_some(header)
    }
}
