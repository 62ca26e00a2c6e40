//! A variable in the program, with its type, so that its fields can be read by name.

use std::collections::HashSet;
use std::rc::Rc;

use anyhow::{Context, Result, bail, ensure};

use super::module::Slice;
use super::pages::{Pages, WORD};
use super::program::Program;
use super::types::{Kind, Type};

const MOST_INDIRECTIONS: usize = 4;
const MOST_GROUPS: u64 = 1 << 16;
/// Both kinds of map keep their entries in groups of eight, after a byte of state for each.
const GROUP: u64 = 8;
const FIRST_RELEASE_WITH_SWISS_MAPS: u32 = 24;

#[derive(Clone)]
pub struct Value<'a> {
    pub program: &'a Program,
    pub pages: &'a Pages,
    pub address: u64,
    pub of: Rc<Type>,
}

impl Value<'_> {
    /// Follows a path such as `cfg.PoolSize`, through pointers and interfaces.
    pub fn get(&self, path: &str) -> Result<Self> {
        let mut value = self.clone();
        for name in path.split('.') {
            value = value.target()?;
            let (offset, of) = self.program.types.field(&value.of, name)?;
            value = self.other(value.address + offset, of);
        }
        Ok(value)
    }

    pub fn number(&self, path: &str) -> Result<u64> {
        let field = self.get(path)?;
        self.pages.number(field.address, field.of.size)
    }

    pub fn text(&self, path: &str) -> Result<String> {
        let text = Slice::at(self.pages, self.get(path)?.address)?;
        self.pages.text(text.start, text.length)
    }

    pub fn other(&self, address: u64, of: Rc<Type>) -> Self {
        Self { program: self.program, pages: self.pages, address, of }
    }

    /// What it points to, or itself if it is no pointer.
    pub fn target(&self) -> Result<Self> {
        let types = &self.program.types;
        let mut value = self.clone();
        for _ in 0..MOST_INDIRECTIONS {
            if !matches!(value.of.kind, Kind::Pointer | Kind::Interface) {
                break;
            }
            let first = self.pages.word(value.address)?;
            ensure!(first != 0, "a pointer is nil");
            if value.of.kind == Kind::Pointer {
                value = self.other(first, types.element(&value.of)?);
                continue;
            }
            let descriptor =
                if value.of.has_methods { self.pages.word(first + WORD)? } else { first };
            let held = types.at(descriptor)?;
            let data = value.address + WORD;
            // An interface holds a pointer itself, and anything larger through one.
            let address = if held.size == WORD { data } else { self.pages.word(data)? };
            value = self.other(address, held);
        }
        Ok(value)
    }

    /// The pointers in a slice, or those in a map whose keys are one word long.
    pub fn pointers(&self) -> Result<Vec<u64>> {
        match self.of.kind {
            Kind::Sequence => Slice::at(self.pages, self.address)?.pointers(self.pages),
            Kind::Map => {
                let map = self.pages.word(self.address)?;
                let values = match map {
                    0 => return Ok(Vec::new()),
                    _ if self.program.module.release < FIRST_RELEASE_WITH_SWISS_MAPS => {
                        bucket_map_values(self.pages, map)?
                    }
                    _ => swiss_map_values(self.pages, map)?,
                };
                let is_whole = values.len() as u64 == self.pages.word(map)?;
                is_whole.then_some(values).context("a map changed while it was read")
            }
            _ => bail!("a field is neither a slice nor a map"),
        }
    }
}

/// As `internal/runtime/maps` lays them out.
pub fn swiss_map_values(pages: &Pages, map: u64) -> Result<Vec<u64>> {
    const GROUP_SIZE: u64 = WORD + GROUP * 2 * WORD;
    let directory = Slice::at(pages, map + 2 * WORD)?;
    let mut groups = Vec::new();
    if directory.length == 0 && directory.start != 0 {
        groups.push(directory.start);
    }
    for table in directory.pointers(pages)?.into_iter().collect::<HashSet<_>>() {
        let first = pages.word(table.saturating_add(2 * WORD))?;
        let last_index = pages.word(table + 3 * WORD)?;
        ensure!(groups.len() as u64 + last_index < MOST_GROUPS, "a map is too large");
        groups.extend((0..=last_index).map(|index| first + index * GROUP_SIZE));
    }
    let mut values = Vec::new();
    for group in groups {
        for (slot, state) in (0..).zip(pages.bytes(group, GROUP)?) {
            if state & 0x80 == 0 {
                values.push(pages.word(group + (2 + 2 * slot) * WORD)?);
            }
        }
    }
    Ok(values)
}

/// As `runtime/map.go` laid them out. While a map grows, it has its old buckets too.
pub fn bucket_map_values(pages: &Pages, map: u64) -> Result<Vec<u64>> {
    const VALUES: u64 = WORD + GROUP * WORD;
    const OVERFLOW: u64 = VALUES + GROUP * WORD;
    const LOWEST_FILLED_STATE: u8 = 5;
    const KEEPS_ITS_SIZE: u64 = 8;
    let count = 1 << pages.number(map + 9, 1)?.min(17);
    let old_count = if pages.number(map + 8, 1)? & KEEPS_ITS_SIZE == 0 { count / 2 } else { count };
    let mut buckets = Vec::new();
    for (field, count) in [(2, count), (3, old_count)] {
        let first = pages.word(map + field * WORD)?;
        if first != 0 {
            buckets.extend((0..count).map(|index| first + index * (OVERFLOW + WORD)));
        }
    }
    let mut values = Vec::new();
    for _ in 0..MOST_GROUPS {
        let Some(bucket) = buckets.pop() else { return Ok(values) };
        for (slot, state) in (0..).zip(pages.bytes(bucket, GROUP)?) {
            if state >= LOWEST_FILLED_STATE {
                values.push(pages.word(bucket + VALUES + slot * WORD)?);
            }
        }
        buckets.extend(Some(pages.word(bucket + OVERFLOW)?).filter(|&next| next != 0));
    }
    bail!("a map is too large")
}
