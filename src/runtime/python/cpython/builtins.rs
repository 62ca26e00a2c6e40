//! Text, numbers and containers. Each reader checks the object's class first.

use std::rc::Rc;

use super::Kind;
use super::heap::{Heap, as_pointer, cached};

const LONGEST_TEXT: u64 = 1024;
const MOST_ITEMS: u64 = 200_000;
const DEQUE_BLOCK: u64 = 64;

impl Heap<'_> {
    pub fn text(&self, object: u64) -> Option<String> {
        self.check(object, Kind::Text)?;
        let length = self.count(object + 16, LONGEST_TEXT)?;
        let state = self.byte(object + 32)?;
        let width = (state >> 2) & 7;
        let (is_compact, is_ascii) = (state & 32 != 0, state & 64 != 0);
        if !is_compact || !matches!(width, 1 | 2 | 4) {
            return None;
        }
        let start = if is_ascii { self.layout.ascii_text } else { self.layout.compact_text };
        let bytes = self.bytes(object + start, length * u64::from(width))?;
        Some(bytes.chunks(width.into()).map(character).collect())
    }

    /// Text that many objects share, such as the name of an attribute.
    pub(super) fn name(&self, object: u64) -> Option<Rc<String>> {
        cached(&self.names, object, || self.text(object))
    }

    pub(super) fn c_text(&self, address: u64) -> Option<String> {
        let mut bytes = Vec::new();
        for offset in 0..200 {
            match self.byte(address + offset)? {
                0 => return String::from_utf8(bytes).ok(),
                byte => bytes.push(byte),
            }
        }
        None
    }

    pub fn byte_string(&self, object: u64) -> Option<Vec<u8>> {
        self.check(object, Kind::Bytes)?;
        self.bytes(object + 32, self.word(object + 16)?)
    }

    /// None if it is negative. One that is too large gives the largest there is.
    pub fn unsigned(&self, object: u64) -> Option<u64> {
        self.check(object, Kind::Integer)?;
        let header = self.word(object + 16)?;
        let (digits, is_negative) = match self.layout.minor {
            11 => (header, header.cast_signed() < 0),
            _ => (header >> 3, header & 3 == 2),
        };
        if is_negative {
            return None;
        }
        if digits > 2 {
            return Some(u64::MAX);
        }
        let mut value = 0;
        for digit in (0..digits).rev() {
            value = value << 30 | u64::from(self.int(object + 24 + digit * 4)?.cast_unsigned());
        }
        Some(value)
    }

    pub fn number(&self, object: u64) -> Option<f64> {
        match self.kind(object)? {
            Kind::Float => self.word(object + 16).map(f64::from_bits),
            _ => self.unsigned(object).map(|number| number as f64),
        }
    }

    pub fn is_none(&self, object: u64) -> bool {
        self.kind(object) == Some(Kind::None)
    }

    /// Of a list, tuple, set or deque.
    pub fn items(&self, object: u64) -> Option<Vec<u64>> {
        let words = match self.kind(object)? {
            Kind::Set => self.set_items(object)?,
            Kind::Deque => self.deque_items(object)?,
            Kind::Tuple => self.words(object + self.layout.tuple_items, self.length(object)?)?,
            Kind::List => self.words(self.word(object + 24)?.max(4096), self.length(object)?)?,
            _ => return None,
        };
        Some(words.into_iter().filter_map(as_pointer).collect())
    }

    /// Of a list, tuple or deque.
    pub fn length(&self, object: u64) -> Option<u64> {
        self.count(object + 16, MOST_ITEMS)
    }

    /// A dictionary's keys and values.
    pub fn entries(&self, object: u64) -> Option<Vec<(u64, u64)>> {
        self.check(object, Kind::Dictionary)?;
        self.entries_of(self.pointer(object + 32)?, self.pointer(object + 40))
    }

    /// The value under a key that is text.
    pub fn lookup(&self, dictionary: u64, key: &str) -> Option<u64> {
        self.value_named(&self.entries(dictionary)?, key)
    }

    pub(super) fn value_named(&self, entries: &[(u64, u64)], name: &str) -> Option<u64> {
        let is_named = |key: u64| {
            self.word(key + 16) == Some(name.len() as u64)
                && self.name(key).is_some_and(|it| *it == name)
        };
        entries.iter().find(|(key, _)| is_named(*key)).map(|(_, value)| *value)
    }

    /// Instances of one class share their keys, and then the values lie apart from them.
    pub(super) fn entries_of(&self, keys: u64, values: Option<u64>) -> Option<Vec<(u64, u64)>> {
        let count = self.count(keys + 24, MOST_ITEMS)?;
        let index_bytes = 1 << self.byte(keys + 9).filter(|&power| power < 32)?;
        let has_hashes = self.byte(keys + 10)? == 0;
        let width = if has_hashes { 3 } else { 2 };
        let table = self.words(keys + 32 + index_bytes, count * width as u64)?;
        let apart = match values {
            Some(values) => Some(self.words(values + self.layout.values, count)?),
            None => None,
        };
        let mut entries = Vec::new();
        for (place, entry) in table.chunks(width).enumerate() {
            let value = apart.as_ref().map_or(entry[width - 1], |values| values[place]);
            entries.extend(as_pointer(entry[width - 2]).zip(as_pointer(value)));
        }
        Some(entries)
    }

    fn set_items(&self, set: u64) -> Option<Vec<u64>> {
        const REMOVED: u64 = u64::MAX;
        let size = self.count(set + 32, MOST_ITEMS)? + 1;
        let table = self.words(self.pointer(set + 40)?, size * 2)?;
        Some(table.chunks(2).filter(|entry| entry[1] != REMOVED).map(|entry| entry[0]).collect())
    }

    fn deque_items(&self, deque: u64) -> Option<Vec<u64>> {
        let mut left = self.length(deque)?;
        let mut block = self.pointer(deque + 24)?;
        let mut first = self.count(deque + 40, DEQUE_BLOCK - 1)?;
        let mut items = Vec::new();
        loop {
            let count = left.min(DEQUE_BLOCK - first);
            items.extend(self.words(block + 8 + first * 8, count)?);
            left -= count;
            if left == 0 {
                return Some(items);
            }
            block = self.pointer(block + 8 + DEQUE_BLOCK * 8)?;
            first = 0;
        }
    }

    fn check(&self, object: u64, kind: Kind) -> Option<()> {
        (self.kind(object)? == kind).then_some(())
    }
}

fn character(bytes: &[u8]) -> char {
    let code = bytes.iter().rev().fold(0, |code, &byte| code << 8 | u32::from(byte));
    char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER)
}
