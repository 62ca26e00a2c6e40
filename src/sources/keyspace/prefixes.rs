//! Which part of a key's name it shares with its kin: `user:` in `user:42:cart`.

use std::collections::{BTreeSet, HashSet};

use itertools::Itertools;

const DEEPEST: usize = 4;
/// More words than this in one place are names or slugs, not kinds of key.
const MOST_KINDS: usize = 32;
/// A part with digits, such as `v2:`, is no id if one key in this many has it.
const COMMON_ONE_IN: usize = 10;
const LEAST_KEYS_FOR_COMMON: usize = 8;
/// Past this many, the first parts of the names are ids after all.
const MOST_KNOWN: usize = 1000;

/// The prefixes that a scan has come across, so that later names are grouped as earlier ones were.
#[derive(Default)]
pub struct Known {
    prefixes: HashSet<Vec<u8>>,
    lengths: BTreeSet<usize>,
}

impl Known {
    pub fn learn(&mut self, names: &[&[u8]]) {
        for prefix in of(names).into_iter().filter(|prefix| !prefix.is_empty()).unique() {
            if self.prefixes.len() < MOST_KNOWN {
                self.lengths.insert(prefix.len());
                self.prefixes.insert(prefix.to_vec());
            }
        }
    }

    /// The longest that the name begins with.
    pub fn prefix_of<'a>(&self, name: &'a [u8]) -> Option<&'a [u8]> {
        let mut starts = self.lengths.iter().rev().filter_map(|&length| name.get(..length));
        starts.find(|start| self.prefixes.contains(*start))
    }
}

/// The prefix of each name, which is empty where it has none.
pub fn of<'a>(names: &[&'a [u8]]) -> Vec<&'a [u8]> {
    let mut lengths = vec![0; names.len()];
    extend(names, (0..names.len()).collect(), 0, &mut lengths);
    names.iter().zip(lengths).map(|(name, length)| &name[..length]).collect()
}

/// `members` are the names that share a prefix of `depth` parts.
fn extend(names: &[&[u8]], members: Vec<usize>, depth: usize, lengths: &mut [usize]) {
    let by_part = members
        .iter()
        .filter_map(|&member| Some((next_part(&names[member][lengths[member]..], depth)?, member)));
    let kinds = by_part.into_group_map();
    let is_word = |part: &[u8]| !part.iter().any(u8::is_ascii_digit);
    let has_few_words = kinds.keys().filter(|part| is_word(part)).count() <= MOST_KINDS;
    for (part, kin) in kinds {
        let is_common =
            kin.len() >= LEAST_KEYS_FOR_COMMON && kin.len() * COMMON_ONE_IN >= members.len();
        let is_kind = is_word(part)
            && if depth == 0 {
                has_few_words || kin.len() > 1
            } else {
                has_few_words && kin.len() > 1
            };
        if is_common || is_kind {
            kin.iter().for_each(|&member| lengths[member] += part.len());
            if depth + 1 < DEEPEST {
                extend(names, kin, depth + 1, lengths);
            }
        }
    }
}

/// Up to and with its separators. Dashes and the like count only in a name that has no better.
fn next_part(rest: &[u8], depth: usize) -> Option<&[u8]> {
    let through = |separators: &[u8]| {
        let first = rest.iter().position(|byte| separators.contains(byte))?;
        Some(first + rest[first..].iter().take_while(|byte| separators.contains(byte)).count())
    };
    let before_digits = || rest.iter().position(u8::is_ascii_digit).filter(|&letters| letters >= 4);
    let length = match through(b":|/#") {
        None if depth == 0 => through(b"_-.").or_else(before_digits),
        length => length,
    };
    Some(&rest[..length?])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn prefixes(shapes: &[&str]) -> Vec<String> {
        let named = |(shape, id): (&&str, u32)| {
            let slug: String = id.to_string().bytes().map(|digit| char::from(digit + 49)).collect();
            shape.replace("ID", &id.to_string()).replace("SLUG", &slug)
        };
        let names = shapes.iter().cartesian_product(100..200).map(named).collect_vec();
        let found = of(&names.iter().map(String::as_bytes).collect_vec());
        found.into_iter().unique().map(|prefix| String::from_utf8_lossy(prefix).into()).collect()
    }

    #[test]
    fn a_prefix_ends_where_the_ids_begin() {
        assert_eq!(
            prefixes(&["user:ID:cart", "user:ID:name", "api:v2:price:ID", "pages::SLUG:html"]),
            ["user:", "api:v2:price:", "pages::"]
        );
        assert_eq!(
            prefixes(&["page_ID", "productID", "{ID}:cart", "ID", ":1:view:SLUG"]),
            ["page_", "product", "", ":1:view:"]
        );
    }
}
