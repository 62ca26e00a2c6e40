//! Which lines of a file were not understood.

use crate::base::text::{counted, listed};

const MOST_NAMED: usize = 5;

#[derive(Default)]
pub struct LineRanges {
    named: Vec<(u64, u64)>,
    /// Those in ranges that there was no room to name.
    others: usize,
    /// A line with this number or less would extend the last range.
    open_until: u64,
}

impl LineRanges {
    pub fn add(&mut self, line: u64) {
        let has_room = self.named.len() < MOST_NAMED;
        match self.named.last_mut() {
            Some((_, last)) if self.others == 0 && line <= self.open_until => {
                *last = line.max(*last)
            }
            _ if has_room => self.named.push((line, line)),
            _ => self.others += 1,
        }
        self.open_until = line + 1;
    }

    /// A blank line or the like, which neither starts a range nor ends one.
    pub fn pass(&mut self, line: u64) {
        if line == self.open_until {
            self.open_until += 1;
        }
    }

    /// If the first of these lines was added, those up to `next` do not end its range.
    pub fn pass_all(&mut self, first: u64, next: u64) {
        if self.open_until == first + 1 {
            self.open_until = next;
        }
    }

    /// `line 3`, or `lines 3 to 9, 12 and 40 later lines`.
    pub fn words(&self) -> Option<String> {
        let is_one = matches!(self.named[..], [(first, last)] if first == last);
        let mut parts = Vec::new();
        for &(first, last) in &self.named {
            let [from, to] = [first, last].map(|line| line.to_string());
            parts.push(if first == last { from } else { format!("{from} to {to}") });
        }
        parts.extend((self.others > 0).then(|| counted(self.others, "later line")));
        let noun = if is_one { "line" } else { "lines" };
        (!parts.is_empty()).then(|| format!("{noun} {}", listed(&parts, MOST_NAMED + 1)))
    }
}
