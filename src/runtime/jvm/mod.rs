//! The JVM: a running HotSpot, reached without any of the JDK's tools, and the dumps that it writes.
//!
//! `native/` and `java/` are the part that is loaded into it. `classes/` is `java/` compiled,
//! checked in so that building needs no JDK.

mod attach;
mod clients;
mod files;
mod heap_dump;
mod jars;
mod launcher;
mod live_heap_dump;
mod load;
mod perf_data;
mod reader;
mod readiness;
mod stack;
mod thread_dump;

use std::sync::Arc;

use super::dumps::{MemoryDumpFormat, TextDumpReader};
use super::process::Process;
use super::reader::Reader;
use super::stack::StackRules;
use super::{Counters, Runtime, RuntimeInfo};
use crate::evidence::process::Usage;
use perf_data::PerfData;

const NAME: &str = "JVM";

pub struct Jvm;

impl Runtime for Jvm {
    fn detect(&self, process: &Process) -> Option<RuntimeInfo> {
        if !launcher::is_jvm(process) {
            return None;
        }
        let path = PerfData::locate(process);
        let perf_data = PerfData::read(process, path.as_deref());
        Some(RuntimeInfo {
            name: NAME,
            version: perf_data.text("java.property.java.version").map(str::to_owned),
            counters: path.map(|path| Box::new(PerfCounters { path }) as Box<dyn Counters>),
        })
    }

    fn open(&self, process: &Arc<Process>) -> Option<Box<dyn Reader>> {
        if !launcher::is_jvm(process) {
            return None;
        }
        Some(Box::new(reader::JvmReader::new(process)))
    }

    fn program_name(&self, process: &Process) -> Option<String> {
        launcher::program_name(process)
    }

    fn stack_rules(&self) -> Option<&'static dyn StackRules> {
        Some(&stack::JavaRules)
    }

    fn text_dump_readers(&self) -> Vec<Box<dyn TextDumpReader>> {
        vec![
            Box::<files::JsonDumps>::default(),
            Box::<files::Javacores>::default(),
            Box::<files::TextDumps>::default(),
        ]
    }

    fn memory_dump_format(&self) -> Option<&'static dyn MemoryDumpFormat> {
        Some(&files::Hprof)
    }
}

struct PerfCounters {
    path: String,
}

impl Counters for PerfCounters {
    fn add_to(&self, usage: &mut Usage, process: &Process) {
        usage.gc_ms = PerfData::read(process, Some(&self.path)).gc_ms();
    }
}
