//! What stays the same while a Go program runs: its tables, and where the runtime's lists are.

use std::rc::Rc;

use anyhow::Result;

use super::functions::Functions;
use super::goroutines::GoroutineList;
use super::heap::SpanList;
use super::module::Module;
use super::pages::Pages;
use super::types::{Type, Types};
use super::value::Value;
use crate::runtime::go::executable::Executable;
use crate::runtime::memory::Memory;
use crate::runtime::process::Process;

pub struct Program {
    memory: Rc<Memory>,
    pub module: Rc<Module>,
    pub types: Types,
    pub functions: Functions,
    pub goroutines: GoroutineList,
    pub spans: SpanList,
}

impl Program {
    pub fn open(process: &Process, executable: &Executable) -> Result<Self> {
        let memory = Rc::new(Memory::open(process)?);
        let pages = Pages::new(&memory);
        let module = Rc::new(Module::find(process, executable, &pages)?);
        let types = Types::read(&module, Pages::new(&memory))?;
        Ok(Self {
            functions: Functions::new(&module, Pages::new(&memory)),
            goroutines: GoroutineList::find(&module, &types, &pages)?,
            spans: SpanList::find(&module, &types, &pages)?,
            memory,
            module,
            types,
        })
    }

    /// Its memory as it is from now on.
    pub fn look(&self) -> Pages {
        Pages::new(&self.memory)
    }

    pub fn value<'a>(&'a self, pages: &'a Pages, address: u64, of: &Rc<Type>) -> Value<'a> {
        Value { program: self, pages, address, of: Rc::clone(of) }
    }

    /// The name of the function behind a value of a `func` type.
    pub fn function_of(&self, pages: &Pages, closure: u64) -> Option<String> {
        self.functions.name_at(pages.word(closure).ok()?)
    }
}
