//! Finding things: modules from the runtime, classes from modules, and instances by a scan.
//!
//! The collector's lists would be quicker to follow, but they lose objects while it runs.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};

use super::Kind;
use super::binary::Binary;
use super::heap::Heap;
use super::layout::Layout;
use crate::runtime::memory::{Mapping, Memory, mappings};
use crate::runtime::process::Process;

const LONGEST_SCAN: Duration = Duration::from_secs(20);
const MOST_CLASSES: usize = 512;
const MOST_MATCHES: usize = 500_000;

pub struct Interpreter {
    pub process: Arc<Process>,
    pub memory: Memory,
    layout: Layout,
    /// The address of its state.
    pub state: u64,
}

/// What may be an instance. Any reference to a class matches, so its attributes must be checked.
#[derive(Default)]
pub struct Matches {
    pub objects: Vec<u64>,
    /// Why some may have been missed.
    pub doubt: Option<String>,
}

impl Interpreter {
    pub fn open(process: &Arc<Process>, binary: &Binary) -> Result<Self> {
        let symbols = binary.symbols(process).map_err(with_other_way)?;
        let layout = symbols.layout().map_err(with_other_way)?;
        let memory = Memory::open(process)?;
        ensure!(
            memory.u32(symbols.version_address).ok() == Some(symbols.version),
            "Python has been upgraded since the process began; as root, rediag could still read it"
        );
        let unknown =
            || format!("this build of Python {} has an unknown layout", symbols.version_text());
        let layout = layout.with_published_offsets(|at| memory.u64(symbols.runtime + at).ok());
        let layout = layout.with_context(unknown)?;
        let state = main_interpreter(&Heap::new(&memory, layout), symbols.runtime);
        let state = state.with_context(|| format!("{}, or has not started yet", unknown()))?;
        Ok(Self { process: Arc::clone(process), memory, layout, state })
    }

    pub fn look(&self) -> Heap<'_> {
        Heap::new(&self.memory, self.layout)
    }

    pub fn instances_of(&self, classes: &BTreeSet<u64>) -> Result<Matches> {
        let Some((&lowest, &highest)) = classes.first().zip(classes.last()) else {
            return Ok(Matches::default());
        };
        let all = mappings(&self.process)?.into_iter();
        let ranges: Vec<_> = all.filter(Mapping::is_heap).map(|mapping| mapping.range).collect();
        let mut objects = Vec::new();
        // An object begins on a multiple of 16, with its count of references and then its class.
        let mut visit = |start: u64, bytes: &[u8]| {
            for (place, header) in bytes.as_chunks::<16>().0.iter().enumerate() {
                let header = u128::from_le_bytes(*header);
                let (references, class) = (header as u64, (header >> 64) as u64);
                let is_near = lowest <= class && class <= highest;
                let is_alive = 0 < references && references < 1 << 30;
                if is_near && is_alive && classes.contains(&class) && objects.len() < MOST_MATCHES {
                    objects.push(start + place as u64 * 16);
                }
            }
        };
        let coverage = self.memory.scan(&ranges, Instant::now() + LONGEST_SCAN, &mut visit)?;
        let doubt = if !coverage.is_whole || objects.len() == MOST_MATCHES {
            Some("the process is too large to search whole".to_owned())
        } else {
            (coverage.swapped_pages > 0).then(|| "part of the process is swapped out".to_owned())
        };
        Ok(Matches { objects, doubt })
    }
}

fn with_other_way(error: anyhow::Error) -> anyhow::Error {
    anyhow!(
        "{error:#}; to see where its threads wait, save what `py-spy dump` or faulthandler prints, \
         and give that to `rediag report`"
    )
}

/// It comes after the head of the list. Finding `sys` in it shows that the layout is right.
fn main_interpreter(heap: &Heap, runtime: u64) -> Option<u64> {
    let main = heap.pointer(runtime + heap.layout.first_interpreter + 8);
    main.filter(|&state| heap.module(state, "sys").is_some())
}

impl Heap<'_> {
    /// The dictionary of a module that has been imported.
    pub fn module(&self, interpreter: u64, name: &str) -> Option<u64> {
        let module = self.lookup(self.pointer(interpreter + self.layout.modules)?, name)?;
        let dictionary = self.pointer(module + 16)?;
        (self.kind(dictionary)? == Kind::Dictionary).then_some(dictionary)
    }

    pub fn global(&self, interpreter: u64, module: &str, name: &str) -> Option<u64> {
        self.lookup(self.module(interpreter, module)?, name)
    }

    /// Those of the named classes that have been imported, and all that derive from them.
    pub fn classes_under(&self, interpreter: u64, named: &[(&str, &str)]) -> BTreeSet<u64> {
        let mut pending: Vec<u64> = named
            .iter()
            .filter_map(|(module, name)| self.global(interpreter, module, name))
            .collect();
        let mut classes = BTreeSet::new();
        while let Some(class) = pending.pop().filter(|_| classes.len() < MOST_CLASSES) {
            if self.kind(class) == Some(Kind::Class) && classes.insert(class) {
                let weak =
                    self.pointer(class + 360).and_then(|subclasses| self.entries(subclasses));
                pending.extend(weak.iter().flatten().filter_map(|(_, it)| self.pointer(it + 16)));
            }
        }
        classes
    }
}
