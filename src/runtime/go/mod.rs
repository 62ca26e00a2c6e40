//! Go: a running program, read through the tables that its runtime keeps even in a stripped
//! binary, and the goroutine dumps that it prints.

mod executable;
mod goroutine_dump;
mod live;
mod stack;

use std::sync::Arc;

use super::dumps::TextDumpReader;
use super::process::Process;
use super::reader::Reader;
use super::stack::StackRules;
use super::{Runtime, RuntimeInfo};
use executable::Executable;

const NAME: &str = "Go";

pub struct Go;

impl Runtime for Go {
    fn detect(&self, process: &Process) -> Option<RuntimeInfo> {
        let executable = Executable::of(process)?;
        Some(RuntimeInfo { name: NAME, version: Some(executable.version), counters: None })
    }

    fn open(&self, process: &Arc<Process>) -> Option<Box<dyn Reader>> {
        Some(Box::new(live::GoReader::new(process, Executable::of(process)?)))
    }

    fn stack_rules(&self) -> Option<&'static dyn StackRules> {
        Some(&stack::GoRules)
    }

    fn text_dump_readers(&self) -> Vec<Box<dyn TextDumpReader>> {
        vec![Box::<goroutine_dump::GoroutineDumps>::default()]
    }
}
