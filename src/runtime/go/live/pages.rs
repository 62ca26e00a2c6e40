//! The program's memory, read a page at a time and kept, since small reads lie close together.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::rc::Rc;

use anyhow::{Context, Result, bail, ensure};

use crate::runtime::memory::Memory;

pub const WORD: u64 = 8;

const PAGE: u64 = 4096;
/// rediag runs beside the program, and must not take the memory that it needs.
const MOST_PAGES: usize = (32 << 20) / PAGE as usize;
const LONGEST_READ: u64 = 16 << 20;
const LONGEST_NAME: u64 = 4096;
/// No program has an address above this, so an offset can be added to one that was read.
pub const HIGHEST_ADDRESS: u64 = 1 << 56;

pub struct Pages {
    pub memory: Rc<Memory>,
    kept: RefCell<BTreeMap<u64, Vec<u8>>>,
}

impl Pages {
    pub fn new(memory: &Rc<Memory>) -> Self {
        Self { memory: Rc::clone(memory), kept: RefCell::default() }
    }

    pub fn forget(&self) {
        self.kept.take();
    }

    pub fn bytes(&self, address: u64, length: u64) -> Result<Vec<u8>> {
        ensure!(length <= LONGEST_READ, "a length in its memory is out of bounds");
        let mut bytes = vec![0; length as usize];
        self.fill(address, &mut bytes)?;
        Ok(bytes)
    }

    /// An unsigned number of up to eight bytes.
    pub fn number(&self, address: u64, size: u64) -> Result<u64> {
        let mut bytes = [0; 8];
        self.fill(address, bytes.get_mut(..size as usize).context("a field is not a number")?)?;
        Ok(u64::from_le_bytes(bytes))
    }

    /// An address or a length.
    pub fn word(&self, address: u64) -> Result<u64> {
        let word = self.number(address, WORD)?;
        ensure!(word < HIGHEST_ADDRESS, "an address in its memory is out of bounds");
        Ok(word)
    }

    pub fn u32(&self, address: u64) -> Result<u64> {
        self.number(address, 4)
    }

    pub fn i32(&self, address: u64) -> Result<i64> {
        Ok(i64::from(self.number(address, 4)? as i32))
    }

    /// A number in groups of seven bits. The address moves past it.
    pub fn varint(&self, address: &mut u64) -> Result<u64> {
        let mut number = 0;
        for shift in [0, 7, 14, 21, 28] {
            let byte = self.number(*address, 1)?;
            *address += 1;
            number |= (byte & 0x7f) << shift;
            if byte & 0x80 == 0 {
                return Ok(number);
            }
        }
        bail!("a number in its tables is too long")
    }

    pub fn text(&self, address: u64, length: u64) -> Result<String> {
        let bytes = self.bytes(address, length.min(LONGEST_NAME))?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    pub fn text_before_nul(&self, address: u64) -> Result<String> {
        let mut length = 0;
        while length < LONGEST_NAME && self.number(address + length, 1)? != 0 {
            length += 1;
        }
        self.text(address, length)
    }

    fn fill(&self, mut address: u64, mut rest: &mut [u8]) -> Result<()> {
        let mut kept = self.kept.borrow_mut();
        if kept.len() > MOST_PAGES {
            kept.clear();
        }
        while !rest.is_empty() {
            let offset = address % PAGE;
            let page = match kept.entry(address - offset) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => {
                    let page = self.memory.bytes(address - offset, PAGE as usize);
                    new.insert(page.context("a part of its memory could not be read")?)
                }
            };
            let length = rest.len().min((PAGE - offset) as usize);
            let (part, after) = rest.split_at_mut(length);
            part.copy_from_slice(&page[offset as usize..][..length]);
            rest = after;
            address += length as u64;
        }
        Ok(())
    }
}

pub fn words(bytes: &[u8]) -> impl Iterator<Item = u64> {
    bytes.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word))
}

/// Where a number lies in a structure that is read too often to look its fields up by name.
#[derive(Clone, Copy)]
pub struct Slot {
    pub offset: u64,
    pub size: u64,
}

impl Slot {
    /// `structure` must be whole.
    pub fn of(self, structure: &[u8]) -> u64 {
        let mut bytes = [0; 8];
        let size = self.size as usize;
        bytes[..size].copy_from_slice(&structure[self.offset as usize..][..size]);
        u64::from_le_bytes(bytes)
    }
}
