//! One look at the memory. It reads each page once, and only so much in all.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;

use super::classes::Class;
use super::code::Code;
use super::layout::Layout;
use crate::runtime::memory::Memory;

const PAGE: usize = 4096;
const MOST_PAGES: usize = 32_768;
const MOST_READS: u32 = 30_000_000;
const LONGEST_READ: u64 = 4 << 20;
/// No process has memory beyond this, so a small offset from a checked address cannot overflow.
const ADDRESS_LIMIT: u64 = 1 << 56;

pub trait Source {
    fn fill(&self, address: u64, buffer: &mut [u8]) -> bool;
}

impl Source for Memory {
    fn fill(&self, address: u64, buffer: &mut [u8]) -> bool {
        self.read_into(address, buffer).is_ok()
    }
}

pub(super) type Cache<T> = RefCell<HashMap<u64, Option<Rc<T>>>>;

pub struct Heap<'a> {
    pub layout: Layout,
    source: &'a dyn Source,
    pages: RefCell<HashMap<u64, Option<Vec<u8>>>>,
    reads_left: Cell<u32>,
    pub(super) classes: Cache<Class>,
    pub(super) codes: Cache<Code>,
    pub(super) names: Cache<String>,
}

impl<'a> Heap<'a> {
    pub fn new(source: &'a dyn Source, layout: Layout) -> Self {
        Self {
            layout,
            source,
            pages: RefCell::default(),
            reads_left: Cell::new(MOST_READS),
            classes: Cache::default(),
            codes: Cache::default(),
            names: Cache::default(),
        }
    }

    /// It has read all that it may, and every further read fails.
    pub fn is_spent(&self) -> bool {
        self.reads_left.get() == 0
    }

    pub fn word(&self, address: u64) -> Option<u64> {
        self.array(address).map(u64::from_le_bytes)
    }

    pub fn int(&self, address: u64) -> Option<i32> {
        self.array(address).map(i32::from_le_bytes)
    }

    pub fn byte(&self, address: u64) -> Option<u8> {
        self.array(address).map(u8::from_le_bytes)
    }

    /// None for null, and for what cannot be an address.
    pub fn pointer(&self, address: u64) -> Option<u64> {
        as_pointer(self.word(address)?)
    }

    /// A length or an offset, if it is no more than `most`.
    pub fn count(&self, address: u64, most: u64) -> Option<u64> {
        self.word(address).filter(|&count| count <= most)
    }

    pub fn bytes(&self, address: u64, length: u64) -> Option<Vec<u8>> {
        if length > LONGEST_READ {
            return None;
        }
        self.spend(length as u32 / 64)?;
        let mut buffer = vec![0; length as usize];
        self.fill(address, &mut buffer)?;
        Some(buffer)
    }

    pub fn words(&self, address: u64, count: u64) -> Option<Vec<u64>> {
        let bytes = self.bytes(address, count.checked_mul(8)?)?;
        Some(bytes.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word)).collect())
    }

    fn array<const N: usize>(&self, address: u64) -> Option<[u8; N]> {
        let mut buffer = [0; N];
        self.fill(address, &mut buffer)?;
        Some(buffer)
    }

    fn spend(&self, reads: u32) -> Option<()> {
        self.reads_left.set(self.reads_left.get().saturating_sub(reads));
        (!self.is_spent()).then_some(())
    }

    fn fill(&self, mut address: u64, mut buffer: &mut [u8]) -> Option<()> {
        self.spend(1)?;
        as_pointer(address)?;
        let mut pages = self.pages.borrow_mut();
        while !buffer.is_empty() {
            if pages.len() >= MOST_PAGES {
                self.reads_left.set(0);
                return None;
            }
            let offset = address as usize % PAGE;
            let start = address - offset as u64;
            let page = pages.entry(start).or_insert_with(|| self.page(start)).as_ref()?;
            let length = buffer.len().min(PAGE - offset);
            buffer[..length].copy_from_slice(&page[offset..offset + length]);
            buffer = &mut buffer[length..];
            address += length as u64;
        }
        Some(())
    }

    fn page(&self, start: u64) -> Option<Vec<u8>> {
        let mut page = vec![0; PAGE];
        self.source.fill(start, &mut page).then_some(page)
    }
}

pub fn as_pointer(word: u64) -> Option<u64> {
    (PAGE as u64..ADDRESS_LIMIT).contains(&word).then_some(word)
}

pub(super) fn cached<T>(
    cache: &Cache<T>,
    address: u64,
    read: impl FnOnce() -> Option<T>,
) -> Option<Rc<T>> {
    if let Some(known) = cache.borrow().get(&address) {
        return known.clone();
    }
    let value = read().map(Rc::new);
    cache.borrow_mut().insert(address, value.clone());
    value
}
