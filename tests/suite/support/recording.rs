//! The text inside a recording, read and written by the format in `docs/recordings.md`.

#![allow(dead_code, reason = "only the quick tests and the recorder of cases use it")]

use std::collections::HashMap;
use std::path::Path;

use bytes::{Buf, BufMut};
use serde_json::Value;
use zstd::bulk::{Compressor, Decompressor};

const PREAMBLE_BYTES: usize = 16;
/// The marker, the flags and the two times, which rewriting leaves as they are.
const OPENING_BYTES: usize = 21;
const FLAGS_AT: usize = 4;
const DICTIONARY_FLAG: u8 = 1;
const LEVEL: i32 = 19;

pub struct Unpacked {
    preamble: Vec<u8>,
    frames: Vec<Frame>,
}

struct Frame {
    opening: Vec<u8>,
    dictionary: u32,
    text: String,
}

impl Frame {
    fn is_dictionary(&self) -> bool {
        self.opening[FLAGS_AT] & DICTIONARY_FLAG != 0
    }
}

impl Unpacked {
    pub fn read(path: &Path) -> Self {
        let file = std::fs::read(path).unwrap();
        let (preamble, mut rest) = file.split_at(PREAMBLE_BYTES);
        let mut dictionaries = HashMap::<u32, String>::new();
        let mut frames = Vec::new();
        while !rest.is_empty() {
            let opening = rest.copy_to_bytes(OPENING_BYTES).to_vec();
            let mut frame = Frame { opening, dictionary: rest.get_u32_le(), text: String::new() };
            let plain_bytes = rest.get_u32_le() as usize;
            let packed_bytes = rest.get_u32_le() as usize;
            let _checksums = rest.get_u64();
            let packed = rest.copy_to_bytes(packed_bytes);
            let against = if frame.is_dictionary() { "" } else { &dictionaries[&frame.dictionary] };
            let mut decompressor = Decompressor::with_dictionary(against.as_bytes()).unwrap();
            let plain = decompressor.decompress(&packed, plain_bytes).unwrap();
            frame.text = String::from_utf8(plain).unwrap();
            if frame.is_dictionary() {
                dictionaries.insert(frame.dictionary, frame.text.clone());
            }
            frames.push(frame);
        }
        Self { preamble: preamble.to_vec(), frames }
    }

    /// All that can be read from the file, its dictionaries included.
    pub fn text(&self) -> String {
        self.frames.iter().map(|frame| frame.text.as_str()).collect()
    }

    pub fn records(&self) -> Vec<Value> {
        let frames = self.frames.iter().filter(|frame| !frame.is_dictionary());
        let lines = frames.flat_map(|frame| frame.text.lines());
        lines.map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// The file again, frame for frame, with each text edited.
    pub fn rewritten(&self, edit: impl Fn(&str) -> String) -> Vec<u8> {
        let mut file = self.preamble.clone();
        let mut dictionaries = HashMap::new();
        for frame in &self.frames {
            let text = edit(&frame.text);
            if frame.is_dictionary() {
                dictionaries.insert(frame.dictionary, text.clone());
            }
            let dictionary = dictionaries[&frame.dictionary].as_bytes();
            let against = if frame.is_dictionary() { &[] } else { dictionary };
            let mut compressor = Compressor::with_dictionary(LEVEL, against).unwrap();
            let packed = compressor.compress(text.as_bytes()).unwrap();

            let mut header = frame.opening.clone();
            header.put_u32_le(crc32fast::hash(dictionary));
            header.put_u32_le(text.len() as u32);
            header.put_u32_le(packed.len() as u32);
            header.put_u32_le(crc32fast::hash(&packed));
            header.put_u32_le(crc32fast::hash(&header));
            file.extend(header);
            file.extend(packed);
        }
        file
    }
}
