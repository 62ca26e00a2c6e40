//! A function's code: its names, and the tables that say what goes with each instruction.

use std::rc::Rc;

use super::Kind;
use super::heap::{Heap, cached};

const MOST_SLOTS: u64 = 4096;

pub struct Code {
    /// With its class, such as `Cart.add`.
    pub function: String,
    pub file: String,
    pub module: String,
    /// How many slots its variables take.
    pub locals: u64,
    /// The tuple of their names.
    pub local_names: u64,
    first_line: i64,
    lines: Vec<u8>,
    handlers: Vec<u8>,
}

impl Heap<'_> {
    pub(super) fn code(&self, code: u64, globals: u64) -> Option<Rc<Code>> {
        cached(&self.codes, code, || {
            self.kind(code).filter(|&kind| kind == Kind::Code)?;
            let locals = u64::try_from(self.int(code + self.layout.code_locals)?).ok();
            let module = self.lookup(globals, "__name__").and_then(|name| self.text(name));
            Some(Code {
                function: self.text(self.pointer(code + 128)?)?,
                file: self.text(self.pointer(code + 112)?)?,
                module: module.unwrap_or_default(),
                locals: locals.filter(|&count| count <= MOST_SLOTS)?,
                local_names: self.pointer(code + 96)?,
                first_line: self.int(code + self.layout.code_first_line)?.into(),
                lines: self.byte_string(self.pointer(code + 136)?)?,
                handlers: self.byte_string(self.pointer(code + 40)?)?,
            })
        })
    }
}

impl Code {
    /// Each entry of the table covers some instructions, and moves the line by some amount.
    pub fn line(&self, instruction: u64) -> Option<u32> {
        let mut line = self.first_line;
        let mut end = 0;
        for (place, &head) in self.lines.iter().enumerate().filter(|(_, byte)| **byte >= 128) {
            line += match (head >> 3) & 15 {
                form @ 10..=12 => i64::from(form - 10),
                13 | 14 => signed_number(&self.lines[place + 1..]),
                _ => 0,
            };
            end += u64::from(head & 7) + 1;
            if instruction < end {
                break;
            }
        }
        line.try_into().ok()
    }

    /// How many values an exception at this instruction would leave on the stack. Those are
    /// certain to be valid, and they include the managers of all open `with` blocks.
    pub fn safe_depth(&self, instruction: u64) -> u64 {
        let numbers = self.handlers.split_inclusive(|byte| byte & 64 == 0);
        let numbers: Vec<u64> = numbers.map(|bytes| joined(bytes.iter().take(5))).collect();
        let entries = numbers.as_chunks().0.iter();
        let mut covering =
            entries.filter(|[start, length, _, _]| (*start..start + length).contains(&instruction));
        covering.next().map_or(0, |[_, _, _, depth]| (depth >> 1).min(MOST_SLOTS))
    }
}

/// Six bits to a byte, the lowest first, with the sign in the lowest bit.
fn signed_number(bytes: &[u8]) -> i64 {
    let own = bytes.split_inclusive(|byte| byte & 64 == 0).next().unwrap_or_default();
    let number = joined(own.iter().take(5).rev()).cast_signed();
    if number & 1 == 1 { -(number >> 1) } else { number >> 1 }
}

fn joined<'a>(highest_first: impl Iterator<Item = &'a u8>) -> u64 {
    highest_first.fold(0, |number, byte| number << 6 | u64::from(byte & 63))
}
