//! The goroutines, their stacks, and the pointers that are live on each.

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use anyhow::{Context, Result, ensure};

use super::functions::{Functions, Site};
use super::module::{Module, Slice, find_words};
use super::pages::{Pages, Slot, WORD, words};
use super::types::Types;
use crate::runtime::go::stack;

// The values of `g.atomicstatus`, and the flag that is set while the collector reads the stack.
const IDLE: u64 = 0;
const RUNNING: u64 = 2;
const IN_SYSTEM_CALL: u64 = 3;
const WAITING: u64 = 4;
const DEAD: u64 = 6;
const DEAD_EXTRA: u64 = 11;
const BEING_SCANNED: u64 = 0x1000;

const MOST_FRAMES_SHOWN: usize = 200;
const MOST_DEFERRED: usize = 10_000;

/// Where `allgs` is, and the fields of `runtime.g`.
pub struct GoroutineList {
    address: u64,
    size: u64,
    id: Slot,
    status: Slot,
    stack_end: Slot,
    itself: Slot,
    /// The stack pointer and the program counter, when it is parked and in a system call.
    parked_at: [Slot; 2],
    calling_at: [Slot; 2],
    deferred: Slot,
    deferred_function: Slot,
    next_deferred: Slot,
}

pub struct Goroutine {
    pub address: u64,
    pub id: u64,
    pub is_parked: bool,
    /// None if it was running, since its stack is then changing and its registers are not known.
    pub stack: Option<Stack>,
}

pub struct Stack {
    /// Innermost first.
    pub counters: Vec<u64>,
    /// The live pointers that lead out of the stack.
    pub roots: Vec<u64>,
}

impl GoroutineList {
    pub fn find(module: &Module, types: &Types, pages: &Pages) -> Result<Self> {
        let g = types.of_runtime("runtime.g")?;
        let deferred = types.element(&types.field(&g, "_defer")?.1)?;
        let mut list = Self {
            address: 0,
            size: g.size,
            id: types.slot(&g, "goid")?,
            status: types.slot(&g, "atomicstatus")?,
            stack_end: types.slot(&g, "stack.hi")?,
            itself: types.slot(&g, "sched.g")?,
            parked_at: [types.slot(&g, "sched.sp")?, types.slot(&g, "sched.pc")?],
            calling_at: [types.slot(&g, "syscallsp")?, types.slot(&g, "syscallpc")?],
            deferred: types.slot(&g, "_defer")?,
            deferred_function: types.slot(&deferred, "fn")?,
            next_deferred: types.slot(&deferred, "link")?,
        };
        let found = find_words(pages, &module.zeroed, |[start, length, capacity]| {
            (2..=capacity).contains(&length)
                && capacity < 1 << 26
                && pages.word(start).is_ok_and(|first| list.is_main(first, pages))
        })?;
        list.address = found.context("the runtime's list of goroutines was not found")?;
        Ok(list)
    }

    fn is_main(&self, address: u64, pages: &Pages) -> bool {
        let g = pages.bytes(address, self.size);
        g.is_ok_and(|g| self.itself.of(&g) == address && self.id.of(&g) == 1)
    }

    pub fn read(&self, functions: &Functions, pages: &Pages) -> Result<Vec<Goroutine>> {
        let mut goroutines = Vec::new();
        for address in Slice::at(pages, self.address)?.pointers(pages)? {
            // It is read afresh, to be as near in time to its stack as can be.
            let g = pages.memory.bytes(address, self.size as usize)?;
            let status = self.status.of(&g) & !BEING_SCANNED;
            let stack = match status {
                IDLE | DEAD | DEAD_EXTRA => continue,
                RUNNING => None,
                IN_SYSTEM_CALL => self.stack(&g, self.calling_at, functions, pages).ok(),
                _ => self.stack(&g, self.parked_at, functions, pages).ok(),
            };
            let is_parked = status == WAITING;
            goroutines.push(Goroutine { address, id: self.id.of(&g), is_parked, stack });
        }
        Ok(goroutines)
    }

    fn stack(
        &self,
        g: &[u8],
        at: [Slot; 2],
        functions: &Functions,
        pages: &Pages,
    ) -> Result<Stack> {
        let [start, pc] = at.map(|slot| slot.of(g));
        let length = self.stack_end.of(g).checked_sub(start).context("its stack has moved")?;
        let words = words(&pages.memory.bytes(start, length as usize)?).collect();
        let copy = StackCopy { start, words };
        let frames = copy.unwind(pc, functions)?;
        let counters = frames.iter().map(|frame| frame.pc).collect();
        let deferred = self.deferred_calls(g, &copy, pages)?;
        Ok(Stack { counters, roots: copy.roots(&frames, deferred) })
    }

    /// A deferred `Close` may be all that still refers to a connection.
    fn deferred_calls(&self, g: &[u8], copy: &StackCopy, pages: &Pages) -> Result<Vec<u64>> {
        let mut closures = Vec::new();
        let mut record = self.deferred.of(g);
        while record != 0 && closures.len() < MOST_DEFERRED {
            let [closure, next] = [self.deferred_function, self.next_deferred].map(|slot| {
                let address = record.saturating_add(slot.offset);
                copy.word(address).map_or_else(|| pages.word(address), Ok)
            });
            closures.push(closure?);
            record = next?;
        }
        Ok(closures)
    }
}

impl Goroutine {
    pub fn name(&self) -> String {
        format!("goroutine {}", self.id)
    }

    /// Goroutines with the same key have the same frames and the same state.
    pub fn key(&self) -> (&[u64], bool) {
        (self.stack.as_ref().map_or(&[], |stack| &stack.counters), self.is_parked)
    }

    pub fn frames(&self, functions: &Functions) -> Vec<String> {
        let sites = self.key().0.iter().flat_map(|&pc| functions.site(pc));
        sites.flat_map(|site| site.frames.clone()).take(MOST_FRAMES_SHOWN).collect()
    }

    pub fn state(&self, frames: &[String]) -> &'static str {
        if self.is_parked && !frames.is_empty() { stack::state_of(frames) } else { "RUNNABLE" }
    }
}

/// Those whose own stacks show them waiting for a pool.
pub fn waiting_for_pools<'a>(all: &'a [Goroutine], functions: &Functions) -> Vec<&'a Goroutine> {
    let mut verdicts = HashMap::new();
    let mut waiters = Vec::new();
    for goroutine in all {
        let is_waiting = verdicts.entry(goroutine.key()).or_insert_with(|| {
            goroutine.is_parked && stack::is_waiting_for_a_pool(&goroutine.frames(functions))
        });
        if *is_waiting {
            waiters.push(goroutine);
        }
    }
    waiters
}

struct StackCopy {
    start: u64,
    words: Vec<u64>,
}

struct Frame {
    pc: u64,
    sp: u64,
    site: Rc<Site>,
}

impl StackCopy {
    fn word(&self, address: u64) -> Option<u64> {
        self.words.get((address.checked_sub(self.start)? / WORD) as usize).copied()
    }

    fn words_in(&self, start: u64, length: u64) -> impl Iterator<Item = u64> {
        (0..length / WORD).map_while(move |index| self.word(start + index * WORD))
    }

    /// It fails if the goroutine ran on while it was copied.
    fn unwind(&self, mut pc: u64, functions: &Functions) -> Result<Vec<Frame>> {
        let mut frames = Vec::new();
        let mut sp = self.start;
        loop {
            let site = functions.site(pc)?;
            if site.function == "runtime.goexit" {
                ensure!(!frames.is_empty(), "it is ending");
                return Ok(frames);
            }
            let return_address = sp + site.frame_size;
            frames.push(Frame { pc, sp, site });
            pc = self.word(return_address).context("its stack has no end")?;
            sp = return_address + WORD;
        }
    }

    /// Dead words must be left out: they would give a leaked connection a holder.
    fn roots(&self, frames: &[Frame], mut pending: Vec<u64>) -> Vec<u64> {
        let mut objects = BTreeMap::new();
        let mut was_interrupted = false;
        for Frame { sp, site, .. } in frames {
            // There is no map for a function that a signal stopped, nor for its saved registers.
            let is_interruption = site.function == "runtime.asyncPreempt";
            if is_interruption || was_interrupted {
                pending.extend(self.words_in(*sp, site.frame_size));
            }
            was_interrupted = is_interruption;
            pending.extend(site.live_pointers.iter().filter_map(|offset| self.word(sp + offset)));
            objects.extend(site.objects.iter().map(|object| (sp + object.offset, object.size)));
        }
        let mut roots = Vec::new();
        while let Some(pointer) = pending.pop() {
            if self.word(pointer).is_none() {
                roots.push(pointer);
            } else if let Some((&start, &size)) = objects.range(..=pointer).next_back()
                && pointer < start + size
            {
                objects.remove(&start);
                pending.extend(self.words_in(start, size));
            }
        }
        roots.sort_unstable();
        roots.dedup();
        roots
    }
}
