//! The allocator's spans, which say where each object on the heap begins and ends.

use std::ops::Range;

use anyhow::{Context, Result};

use super::module::{Module, Slice, find_words};
use super::pages::{Pages, Slot, WORD};
use super::types::Types;

const IN_USE: u64 = 1;
const SPAN_ALIGNMENT: u64 = 8192;
/// A larger object that has pointers starts with a word that gives its type.
const LARGEST_WITHOUT_HEADER: u64 = 512;

/// Where `mheap.allspans` is, and the fields of `runtime.mspan`.
pub struct SpanList {
    address: u64,
    size: u64,
    start: Slot,
    count: Slot,
    object_size: Slot,
    state: Slot,
    class: Slot,
    first_free: Slot,
    allocated: Slot,
}

/// The spans whose objects can hold pointers, in the order of their addresses.
pub struct Heap(Vec<Span>);

pub struct Span {
    pub start: u64,
    count: u64,
    pub object_size: u64,
    first_free: u64,
    /// A bit for each object that outlived the last collection.
    allocated: u64,
}

impl SpanList {
    pub fn find(module: &Module, types: &Types, pages: &Pages) -> Result<Self> {
        let span = types.of_runtime("runtime.mspan")?;
        let mut list = Self {
            address: 0,
            size: span.size,
            start: types.slot(&span, "startAddr")?,
            count: types.slot(&span, "nelems")?,
            object_size: types.slot(&span, "elemsize")?,
            state: types.slot(&span, "state")?,
            class: types.slot(&span, "spanclass")?,
            first_free: types.slot(&span, "freeindex")?,
            allocated: types.slot(&span, "allocBits")?,
        };
        let found = find_words(pages, &module.zeroed, |[start, length, capacity]| {
            // The runtime makes room for 64 KB of them at the least.
            (16..=capacity).contains(&length)
                && (8192..1 << 28).contains(&capacity)
                && list.has_spans(Slice { start, length: length.min(256) }, pages)
        })?;
        list.address = found.context("the runtime's list of its heap was not found")?;
        Ok(list)
    }

    /// Some of them are dead, or hold stacks.
    fn has_spans(&self, list: Slice, pages: &Pages) -> bool {
        let Ok(addresses) = list.pointers(pages) else { return false };
        let spans: Result<Vec<_>> = addresses.iter().map(|&it| self.span_at(it, pages)).collect();
        spans.is_ok_and(|spans| spans.iter().flatten().count() >= 4)
    }

    pub fn read(&self, pages: &Pages) -> Result<Heap> {
        let list = Slice::at(pages, self.address)?;
        let mut spans = Vec::new();
        for index in 0..list.length {
            spans.extend(self.span_at(pages.word(list.start + index * WORD)?, pages)?);
        }
        spans.sort_unstable_by_key(|span| span.start);
        Ok(Heap(spans))
    }

    fn span_at(&self, address: u64, pages: &Pages) -> Result<Option<Span>> {
        let bytes = pages.bytes(address, self.size)?;
        let span = Span {
            start: self.start.of(&bytes),
            count: self.count.of(&bytes),
            object_size: self.object_size.of(&bytes),
            first_free: self.first_free.of(&bytes),
            allocated: self.allocated.of(&bytes),
        };
        let has_pointers = self.class.of(&bytes) & 1 == 0;
        let is_sound = (1..1 << 56).contains(&span.start)
            && span.start.is_multiple_of(SPAN_ALIGNMENT)
            && (1..=1024).contains(&span.count)
            && (WORD..1 << 40).contains(&span.object_size);
        Ok((self.state.of(&bytes) == IN_USE && has_pointers && is_sound).then_some(span))
    }
}

impl Heap {
    /// None also for an object without pointers, since it leads nowhere.
    pub fn object_at(&self, pointer: u64) -> Option<Range<u64>> {
        let span = self.0[..self.0.partition_point(|span| span.start <= pointer)].last()?;
        let index = (pointer - span.start) / span.object_size;
        let start = span.start + index * span.object_size;
        (index < span.count).then(|| start..start + span.object_size)
    }

    /// The spans in which a structure of that size would be put.
    pub fn spans_for(&self, size: u64) -> impl Iterator<Item = &Span> {
        let needed = size + header_for(size);
        // No size class wastes more than this.
        let fitting = needed..=needed + needed / 5 + 16;
        self.0.iter().filter(move |span| fitting.contains(&span.object_size))
    }
}

impl Span {
    pub fn length(&self) -> u64 {
        self.count * self.object_size
    }

    /// The offset in the span of each structure that has not been collected.
    pub fn offsets(&self, size: u64, pages: &Pages) -> Result<Vec<u64>> {
        let bits = pages.bytes(self.allocated, self.count.div_ceil(8))?;
        let allocated = (0..self.count).filter(|&index| {
            index < self.first_free || bits[(index / 8) as usize] >> (index % 8) & 1 == 1
        });
        Ok(allocated.map(|index| index * self.object_size + header_for(size)).collect())
    }
}

fn header_for(size: u64) -> u64 {
    if size > LARGEST_WITHOUT_HEADER { WORD } else { 0 }
}
