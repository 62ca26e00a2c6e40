//! CPython, read through its memory alone: nothing is run in the process, and it is never paused.

mod cpython;
mod describe;
mod reader;
mod redis_py;
mod stack;
mod stack_dump;
mod threads;

use std::sync::Arc;

use super::dumps::TextDumpReader;
use super::process::Process;
use super::reader::Reader;
use super::stack::StackRules;
use super::{Runtime, RuntimeInfo};
use cpython::binary::Binary;

const NAME: &str = "Python";

pub struct Python;

impl Runtime for Python {
    /// A build that cannot be read is detected too, so that its reader can say why.
    fn detect(&self, process: &Process) -> Option<RuntimeInfo> {
        let symbols = Binary::find(process)?.symbols(process);
        let version = symbols.ok().map(|symbols| symbols.version_text());
        Some(RuntimeInfo { name: NAME, version, counters: None })
    }

    fn open(&self, process: &Arc<Process>) -> Option<Box<dyn Reader>> {
        Some(Box::new(reader::PythonReader::new(process, Binary::find(process)?)))
    }

    fn stack_rules(&self) -> Option<&'static dyn StackRules> {
        Some(&stack::PythonRules)
    }

    fn text_dump_readers(&self) -> Vec<Box<dyn TextDumpReader>> {
        vec![Box::<stack_dump::PythonDumps>::default()]
    }
}
