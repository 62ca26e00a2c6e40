//! Memory that is garbage must give no panic and no endless loop.

use super::binary::Symbols;
use super::heap::{Heap, Source};
use super::layout::Layout;
use super::units::UnitClasses;
use crate::runtime::python::redis_py::pools;

const START: u64 = 1 << 20;
const WORDS: u64 = 1024;

/// Mostly pointers into itself, so that it is full of cycles and of things that pass for objects.
struct Garbage(Vec<u8>);

impl Garbage {
    fn new(seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut bytes = Vec::new();
        for _ in 0..WORDS {
            let word = match random.u8(..12) {
                0..6 => START + random.u64(..WORDS) * 8,
                6 | 7 => random.u64(..6),
                8 => 1 << random.u32(..64) | 1 << 9 | 1 << 4,
                9 => u64::from_le_bytes(
                    **random.choice(&[b"code\0\0\0\0", b"set\0\0\0\0\0"]).unwrap(),
                ),
                10 => u64::MAX - random.u64(..9),
                _ => random.u64(..),
            };
            bytes.extend(word.to_le_bytes());
        }
        Self(bytes)
    }
}

impl Source for Garbage {
    fn fill(&self, address: u64, buffer: &mut [u8]) -> bool {
        let start = address.checked_sub(START).map(|start| start as usize);
        let bytes = start.and_then(|start| self.0.get(start..start + buffer.len()));
        bytes.map(|bytes| buffer.copy_from_slice(bytes)).is_some()
    }
}

#[test]
fn garbage_is_never_a_pool_and_every_walk_through_it_ends() {
    let mut objects = 0;
    for seed in 0..12 {
        let garbage = Garbage::new(seed);
        let heap = Heap::new(&garbage, Layout::of(11 + (seed % 4) as u8).unwrap());
        for address in (START..START + WORDS * 8).step_by(8) {
            objects += usize::from(heap.kind(address).is_some());
            assert!(pools::read(&heap, address).is_none());
            let _ = (heap.text(address), heap.number(address), heap.items(address));
            let _ = (heap.entries(address), heap.attributes(address));
            let _ = heap.calls_awaited_by(address);
            let units = heap.units(address, &UnitClasses::of(&heap, address), &[address]);
            assert!(units.len() <= WORDS as usize);
        }
    }
    assert!(objects > 100, "only {objects} passed for objects");
}

#[test]
fn another_version_is_refused_by_name() {
    let refusal = |version| {
        let symbols = Symbols { runtime: 0, version_address: 0, version };
        symbols.layout().err().unwrap().to_string()
    };
    assert!(refusal(0x030f_01f0).contains("runs Python 3.15.1, and rediag reads CPython 3.11 to"));
    assert!(refusal(0x030e_00b1).contains("a pre-release of Python 3.14.0"));
}
