//! Go: a running program, read through the tables that its runtime keeps even in a stripped
//! binary, and the goroutine dumps that it prints.

mod executable;
mod goroutine_dump;
mod live;
mod packed;
mod stack;

use std::sync::Arc;

use super::dumps::TextDumpReader;
use super::process::Process;
use super::reader::Reader;
use super::stack::StackRules;
use super::{Runtime, RuntimeInfo};
use executable::Executable;

const NAME: &str = "Go";
const OTHER_WAY: &str = "if it serves pprof, save /debug/pprof/goroutine?debug=1 to a file and \
    give that to `rediag report`";

pub struct Go;

impl Runtime for Go {
    fn detect(&self, process: &Process) -> Option<RuntimeInfo> {
        let executable = Executable::of(process)?;
        Some(RuntimeInfo { name: NAME, version: Some(executable.version), counters: None })
    }

    fn open(&self, process: &Arc<Process>) -> Option<Box<dyn Reader>> {
        match Executable::of(process) {
            Some(executable) => Some(Box::new(live::GoReader::new(process, executable))),
            None if executable::is_packed(process) => Some(Box::new(packed::Packed)),
            None => None,
        }
    }

    fn stack_rules(&self) -> Option<&'static dyn StackRules> {
        Some(&stack::GoRules)
    }

    fn text_dump_readers(&self) -> Vec<Box<dyn TextDumpReader>> {
        vec![Box::<goroutine_dump::GoroutineDumps>::default()]
    }
}
