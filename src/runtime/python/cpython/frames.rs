//! The calls that are in progress, and the objects that each has at hand.

use std::rc::Rc;

use super::Kind;
use super::code::Code;
use super::heap::{Heap, as_pointer};

const DEEPEST: usize = 1200;
const OWNED_BY_A_GENERATOR: u8 = 1;
/// Frames with this owner or a later one are the interpreter's own, and run no function.
const OWNED_BY_THE_INTERPRETER: u8 = 3;
const INSTRUCTION: u64 = 56;
const STACK_TOP: u64 = 64;

#[derive(Clone)]
pub struct Frame {
    pub address: u64,
    pub code: Rc<Code>,
    pub instruction: u64,
    pub is_of_a_generator: bool,
}

/// Innermost first.
#[derive(Default)]
pub struct Calls {
    pub frames: Vec<Frame>,
    /// Some of them could not be read.
    pub is_torn: bool,
}

impl Frame {
    /// Whether it is in that package, or in a module of it.
    pub fn is_in(&self, package: &str) -> bool {
        let rest = self.code.module.strip_prefix(package);
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    }
}

impl Heap<'_> {
    /// A frame and its callers.
    pub fn calls_from(&self, innermost: Option<u64>) -> Calls {
        let mut calls = Calls::default();
        let callers = |frame: &u64| self.pointer(frame + self.layout.frame_previous);
        for (depth, address) in std::iter::successors(innermost, callers).enumerate() {
            if self.byte(address + self.layout.frame_owner) >= Some(OWNED_BY_THE_INTERPRETER)
                && depth < DEEPEST
            {
                continue;
            }
            let Some(frame) = self.frame(address).filter(|_| depth < DEEPEST) else {
                calls.is_torn = true;
                break;
            };
            calls.frames.push(frame);
        }
        calls
    }

    /// A suspended coroutine, and those that it awaits.
    pub fn calls_awaited_by(&self, coroutine: u64) -> Calls {
        let mut calls = Calls::default();
        let mut next = Some(coroutine);
        while let Some(generator) = next {
            let frame = self.suspended_frame(generator).filter(|_| calls.frames.len() < DEEPEST);
            let Some(frame) = frame else {
                calls.is_torn = true;
                break;
            };
            next = self.awaited_by(&frame);
            calls.frames.push(frame);
        }
        calls.frames.reverse();
        calls
    }

    /// None unless it has begun, and is now waiting to go on.
    pub fn suspended_frame(&self, generator: u64) -> Option<Frame> {
        let state = self.byte(generator + self.layout.generator_state)?.cast_signed();
        if state <= self.layout.generator_created || state >= 0 {
            return None;
        }
        self.frame(generator + self.layout.generator_frame)
    }

    /// The values of its variables, and the managers of its `with` blocks.
    pub fn objects_in(&self, frame: &Frame) -> Vec<u64> {
        self.slots(frame, 0, frame.code.locals + frame.code.safe_depth(frame.instruction))
    }

    /// What its open `with` blocks and its loops keep.
    pub fn managers_in(&self, frame: &Frame) -> Vec<u64> {
        self.slots(frame, frame.code.locals, frame.code.safe_depth(frame.instruction))
    }

    /// None if the variable has no value yet.
    pub fn local(&self, frame: &Frame, name: &str) -> Option<u64> {
        let names = self.items(frame.code.local_names)?;
        let place = names.iter().position(|&it| self.name(it).is_some_and(|it| *it == name))?;
        self.slots(frame, place as u64, 1).pop()
    }

    /// A cell stands for its content, and a bound method for its object.
    fn slots(&self, frame: &Frame, first: u64, count: u64) -> Vec<u64> {
        let words = self.words(frame.address + self.layout.frame_slots + first * 8, count);
        let unwrapped = |object: u64| match self.kind(object)? {
            Kind::Cell => self.pointer(object + 16),
            Kind::Method => self.pointer(object + 24),
            _ => Some(object),
        };
        words.into_iter().flatten().filter_map(untagged).filter_map(unwrapped).collect()
    }

    fn frame(&self, address: u64) -> Option<Frame> {
        let code = untagged(self.word(address + self.layout.frame_code)?)?;
        let globals = self.pointer(address + self.layout.frame_globals)?;
        let position = self.pointer(address + INSTRUCTION)?;
        Some(Frame {
            address,
            code: self.code(code, globals)?,
            instruction: position.saturating_sub(code + self.layout.code_instructions) / 2,
            is_of_a_generator: self.byte(address + self.layout.frame_owner)?
                == OWNED_BY_A_GENERATOR,
        })
    }

    /// The future or task that a suspended coroutine awaits, if that is no other coroutine.
    pub fn future_awaited_by(&self, frame: &Frame) -> Option<u64> {
        let iterator = self.top_value(frame)?;
        self.class_of(iterator).filter(|class| class.name.ends_with("FutureIter"))?;
        self.pointer(iterator + 16)
    }

    fn awaited_by(&self, frame: &Frame) -> Option<u64> {
        let object = self.top_value(frame)?;
        match self.kind(object)? {
            Kind::Generator => Some(object),
            Kind::GeneratorWrapper => self.pointer(object + 16),
            _ => None,
        }
    }

    /// What a coroutine awaits lies on top of its stack of values.
    fn top_value(&self, frame: &Frame) -> Option<u64> {
        let top = match self.layout.minor {
            ..14 => {
                let depth = u64::try_from(self.int(frame.address + STACK_TOP)?).ok()?;
                frame.address + self.layout.frame_slots + depth * 8
            }
            _ => self.pointer(frame.address + STACK_TOP)?,
        };
        untagged(self.word(top - 8)?)
    }
}

/// From 3.14 on, the lowest bit marks a borrowed reference, and the next one a small number.
fn untagged(word: u64) -> Option<u64> {
    as_pointer(word & !1).filter(|pointer| pointer % 8 == 0)
}
