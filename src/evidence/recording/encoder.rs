//! Records into frames.

use std::io::{self, Write};

use zstd::bulk::Compressor;

use super::Lifetime;
use super::frame::{self, DICTIONARY, EVENTFUL, Header, LARGEST_FRAME, LASTING};
use crate::base::clock::Timestamp;
use crate::evidence::Record;

const LEVEL: i32 = 3;
const FRAMES_PER_DICTIONARY: u64 = 60;
/// A dictionary is this many frames, since not every question is asked in every round.
const FRAMES_IN_DICTIONARY: u64 = 3;
const LARGEST_DICTIONARY: usize = 1 << 20;
const FULL_FRAME: usize = 4 << 20;

/// A record, ready to be written.
pub struct Line {
    at: Timestamp,
    flags: u8,
    json: Vec<u8>,
}

pub struct Encoder<W> {
    output: W,
    pub bytes_written: u64,
    frames_written: u64,
    header: Option<Header>,
    plain: Vec<u8>,
    compressor: Compressor<'static>,
    dictionary: u32,
    dictionary_bytes: usize,
    next_dictionary: Vec<u8>,
}

impl Line {
    pub fn of(record: &Record) -> Self {
        let flags = if Lifetime::of(record) == Lifetime::Brief { 0 } else { LASTING };
        Self { at: record.at, flags, json: serde_json::to_vec(record).unwrap_or_default() }
    }

    pub fn mark_eventful(&mut self) {
        self.flags |= EVENTFUL;
    }
}

impl<W: Write> Encoder<W> {
    pub fn new(output: W) -> io::Result<Self> {
        let mut encoder = Self {
            output,
            bytes_written: 0,
            frames_written: 0,
            header: None,
            plain: Vec::new(),
            compressor: Compressor::new(LEVEL)?,
            dictionary: 0,
            dictionary_bytes: 0,
            next_dictionary: Vec::new(),
        };
        encoder.write(&frame::preamble())?;
        Ok(encoder)
    }

    pub fn add(&mut self, Line { at, flags, json }: Line) -> io::Result<()> {
        if self.plain.len() + json.len() >= FULL_FRAME {
            self.end_frame()?;
        }
        if json.len() >= LARGEST_FRAME {
            return Err(io::Error::other("a record is over 128 MB"));
        }
        let header = self.header.get_or_insert(Header { first: at, last: at, ..Header::default() });
        (header.first, header.last) = (header.first.min(at), header.last.max(at));
        header.flags |= flags;
        self.plain.extend(json);
        self.plain.push(b'\n');
        Ok(())
    }

    /// Writes what has been added since the last frame.
    pub fn end_frame(&mut self) -> io::Result<()> {
        let Some(header) = self.header.take() else { return Ok(()) };
        let renewal = self.renew_dictionary(header)?;
        let packed = self.compressor.compress(&self.plain)?;
        let frame =
            Header { dictionary: self.dictionary, ..header }.frame(self.plain.len(), &packed);
        // A minute of frames depends on the dictionary, so it stands on both sides of the first.
        self.write(&[&renewal[..], &frame, &renewal].concat())?;
        self.plain.clear();
        self.frames_written += 1;
        Ok(())
    }

    /// The frame of a new dictionary, or nothing while the present one will do.
    fn renew_dictionary(&mut self, header: Header) -> io::Result<Vec<u8>> {
        let frames_left =
            self.frames_written.next_multiple_of(FRAMES_PER_DICTIONARY) - self.frames_written;
        // As happens at the start, when the first nodes answer.
        let is_outgrown = self.plain.len().min(LARGEST_DICTIONARY) > 2 * self.dictionary_bytes;
        if is_outgrown || frames_left < FRAMES_IN_DICTIONARY {
            let room = LARGEST_DICTIONARY - self.next_dictionary.len();
            self.next_dictionary.extend(&self.plain[..room.min(self.plain.len())]);
        }
        if !is_outgrown && frames_left > 0 {
            return Ok(Vec::new());
        }
        let text = std::mem::take(&mut self.next_dictionary);
        (self.dictionary, self.dictionary_bytes) = (crc32fast::hash(&text), text.len());
        self.compressor.set_dictionary(LEVEL, &text)?;
        let header = Header { flags: DICTIONARY, dictionary: self.dictionary, ..header };
        Ok(header.frame(text.len(), &zstd::bulk::compress(&text, LEVEL)?))
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.bytes_written += bytes.len() as u64;
        self.output.write_all(bytes)
    }
}
