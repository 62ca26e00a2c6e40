//! Tables that are garbage must give no panic and no endless loop.

use std::rc::Rc;

use super::functions::Functions;
use super::module::{Module, Slice, TypeLists};
use super::pages::{Pages, WORD};
use super::types::Types;
use super::value::{bucket_map_values, swiss_map_values};
use crate::runtime::memory::Memory;
use crate::runtime::process::Process;

const WORDS: u64 = 512;
/// Each takes seconds. The fuzzing benchmark tries far more.
const SEEDS: u64 = 2;

/// Mostly small numbers and pointers into itself, so that much of it passes for tables.
fn garbage(seed: u64) -> Vec<u64> {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut words = vec![0; WORDS as usize];
    let start = words.as_ptr() as u64;
    words.fill_with(|| match random.u8(..10) {
        0..3 => start + random.u64(..WORDS) * WORD,
        3..6 => random.u64(..64) << 32 | random.u64(..64),
        6 => random.u64(..4),
        // A descriptor's kind is in the last byte of a word.
        7 => random.u64(17..26) << 56,
        8 => u64::MAX - random.u64(..9),
        _ => random.u64(..),
    });
    std::hint::black_box(words)
}

fn module_in(start: u64, has_lists: bool) -> Module {
    let (all, list) = (start..start + WORDS * WORD, Slice { start, length: 0 });
    Module {
        release: 26,
        function_names: start,
        compilation_units: start,
        file_names: start,
        pc_tables: start,
        functions: start,
        function_index: Slice { start, length: 16 },
        code: 0..64,
        function_data: start,
        globals: [all.clone(), all.clone()],
        zeroed: [all.clone(), all.clone()],
        types: all,
        type_lists: has_lists.then_some(TypeLists { links: list, interface_tables: list }),
    }
}

#[test]
fn every_walk_through_garbage_ends_and_finds_no_runtime() {
    let memory = Rc::new(Memory::open(&Process::open(std::process::id()).unwrap()).unwrap());
    let mut parsed = 0;
    for seed in 0..SEEDS {
        let words = garbage(seed);
        let start = words.as_ptr() as u64;
        let module = Rc::new(module_in(start, seed % 2 == 0));
        let functions = Functions::new(&module, Pages::new(&memory));
        for pc in module.code.clone() {
            let _ = (functions.site(pc), functions.name_at(pc));
        }
        let Ok(types) = Types::read(&module, Pages::new(&memory)) else { continue };
        assert!(types.of_runtime("runtime.g").is_err());
        let pages = Pages::new(&memory);
        for address in module.types.clone().step_by(WORD as usize) {
            let _ = (swiss_map_values(&pages, address), bucket_map_values(&pages, address));
            if let Ok(found) = types.at(address) {
                parsed += 1;
                let _ = (types.element(&found), types.slot(&found, ""));
            }
        }
    }
    assert!(parsed > 100, "only {parsed} passed for types");
}
