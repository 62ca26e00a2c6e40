//! Reading an application's process: from the kernel for any program, and from inside for the
//! runtimes that rediag knows. It knows nothing of servers or playbooks.
//!
//! A runtime is a private folder and an entry in [`RUNTIMES`]. The agent reads live processes
//! through [`reader`], files are read through [`dumps`], and the analysis may use only [`stack`].

mod connection;
pub mod dumps;
mod go;
mod jvm;
mod memory;
pub mod process;
mod python;
pub mod reader;
mod reporter;
pub mod stack;

use std::sync::Arc;

use crate::evidence::process::Usage;
use dumps::{MemoryDumpFormat, TextDumpReader};
use process::Process;
use reader::Reader;
use stack::StackRules;

/// Where two of them offer the same topic of one process, the earlier is asked.
pub const RUNTIMES: &[&dyn Runtime] = &[&reporter::Reporter, &jvm::Jvm, &python::Python, &go::Go];

pub trait Runtime: Sync {
    /// None if the process does not run on it. It needs no consent, and disturbs nothing.
    fn detect(&self, process: &Process) -> Option<RuntimeInfo>;

    /// None if the process does not run on it. Nothing is read until the reader is asked.
    fn open(&self, process: &Arc<Process>) -> Option<Box<dyn Reader>>;

    /// Whether [`Self::open`] may be tried every second. Reading a process's memory map holds up
    /// its allocations, so a runtime that is found there is looked for rarely.
    fn is_free_to_look_for(&self) -> bool {
        false
    }

    /// The script, jar or class that a launcher of this runtime runs. Never one of its arguments.
    fn program_name(&self, _process: &Process) -> Option<String> {
        None
    }

    fn stack_rules(&self) -> Option<&'static dyn StackRules> {
        None
    }

    /// A fresh reader for each format in which it prints its stacks.
    fn text_dump_readers(&self) -> Vec<Box<dyn TextDumpReader>> {
        Vec::new()
    }

    fn memory_dump_format(&self) -> Option<&'static dyn MemoryDumpFormat> {
        None
    }
}

pub struct RuntimeInfo {
    /// The first word of `hello`'s `runtime`, which selects the rules for its stacks.
    pub name: &'static str,
    pub version: Option<String>,
    /// None if it publishes none, or has not done so yet.
    pub counters: Option<Box<dyn Counters>>,
}

/// Figures that a runtime publishes by itself, so that they can be read while it is frozen.
pub trait Counters: Send {
    fn add_to(&self, usage: &mut Usage, process: &Process);
}

impl RuntimeInfo {
    /// As `hello` gives it, such as `JVM 17.0.9`.
    pub fn label(&self) -> String {
        match &self.version {
            Some(version) => format!("{} {version}", self.name),
            None => self.name.to_owned(),
        }
    }
}

/// For whatever rests on how a runtime lies in memory, or runs our code inside it.
fn ensure_tried_on_this_processor(what: &str) -> anyhow::Result<()> {
    let processor = std::env::consts::ARCH;
    anyhow::ensure!(
        processor == "x86_64",
        "{what} has been tried only on x86-64, and this is {processor}"
    );
    Ok(())
}

pub fn detect(process: &Process) -> Option<RuntimeInfo> {
    RUNTIMES.iter().find_map(|runtime| runtime.detect(process))
}

/// Never an argument, which may be a secret.
pub fn program_name(process: &Process) -> String {
    launched_program(process).unwrap_or_else(|| process::command_name(process.pid))
}

/// None unless the process is a launcher or an interpreter that says what it runs.
pub fn launched_program(process: &Process) -> Option<String> {
    let launched = RUNTIMES.iter().find_map(|runtime| runtime.program_name(process));
    launched.or_else(|| process::script::name(process))
}
