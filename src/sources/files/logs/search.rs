//! Finds every one of several hundred phrases in a line, overlapping ones too.
//!
//! An automaton must wait for each step before it takes the next, and was most of the time that a
//! log took. Here each position is looked up by itself, by the hash of its first four bytes.

use std::ops::Range;

pub const SHORTEST_PHRASE: usize = 4;
const HASH_BITS: u32 = 16;

pub struct Search<T> {
    /// By hash, the number of a group. The first group is empty.
    table: Box<[u16; 1 << HASH_BITS]>,
    groups: Vec<Vec<Phrase<T>>>,
}

struct Phrase<T> {
    text: &'static [u8],
    /// Its first eight bytes, and which of them it has.
    start: u64,
    mask: u64,
    meaning: T,
}

impl<T: Copy> Search<T> {
    /// Each phrase must have [`SHORTEST_PHRASE`] bytes or more.
    pub fn of(phrases: impl IntoIterator<Item = (&'static str, T)>) -> Self {
        let mut search = Self { table: Box::new([0; _]), groups: vec![Vec::new()] };
        for (text, meaning) in phrases {
            let (text, start) = (text.as_bytes(), first_eight(text.as_bytes()));
            let group = &mut search.table[hash(start as u32)];
            if *group == 0 {
                *group = search.groups.len() as u16;
                search.groups.push(Vec::new());
            }
            let mask = u64::MAX >> (8 * (8 - text.len().min(8)));
            search.groups[usize::from(*group)].push(Phrase { text, start, mask, meaning });
        }
        search
    }

    /// Calls `found` with the meaning and the place of each phrase, in the order of their starts.
    pub fn each(&self, line: &str, mut found: impl FnMut(T, Range<usize>)) {
        let bytes = line.as_bytes();
        let mut onward = 0;
        while let Some(position) = self.next_candidate(bytes, onward) {
            onward = position + 1;
            let (rest, start) = (&bytes[position..], first_eight(&bytes[position..]));
            let group = self.table[hash(start as u32)];
            for phrase in &self.groups[usize::from(group)] {
                if start & phrase.mask == phrase.start && phrase.goes_on_as(rest) {
                    found(phrase.meaning, position..position + phrase.text.len());
                }
            }
        }
    }

    /// By itself, this loop keeps all that it needs in registers.
    #[inline(never)]
    fn next_candidate(&self, bytes: &[u8], from: usize) -> Option<usize> {
        let mut windows = bytes[from..].array_windows();
        Some(from + windows.position(|four| self.table[hash(u32::from_le_bytes(*four))] != 0)?)
    }
}

impl<T> Phrase<T> {
    /// Given that its first eight bytes are the same.
    fn goes_on_as(&self, text: &[u8]) -> bool {
        let last = self.text.len() - 1;
        last < 8 && last < text.len()
            || text.get(last) == self.text.last() && text.starts_with(self.text)
    }
}

fn hash(four: u32) -> usize {
    (four.wrapping_mul(0x9e37_79b1) >> (u32::BITS - HASH_BITS)) as usize
}

fn first_eight(bytes: &[u8]) -> u64 {
    match bytes.first_chunk() {
        Some(eight) => u64::from_le_bytes(*eight),
        None => bytes.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte)),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::base::seeded::seeded;

    const PHRASES: [&str; 5] = ["abab", "ababa", "baab", "abababababb", "éab"];

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn it_finds_what_a_plain_search_does(line in "(a|b|ab|é){0,30}") {
            let mut found = Vec::new();
            let search = Search::of(PHRASES.map(|phrase| (phrase, phrase)));
            search.each(&line, |phrase, place| found.push((place.start, phrase)));
            let places = (0..line.len()).flat_map(|start| PHRASES.map(|phrase| (start, phrase)));
            let is_there = |(start, phrase): &(usize, &str)| {
                line.as_bytes()[*start..].starts_with(phrase.as_bytes())
            };
            prop_assert_eq!(found, places.filter(is_there).collect::<Vec<_>>());
        }
    }
}
