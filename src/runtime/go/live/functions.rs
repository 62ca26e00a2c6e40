//! The function table: for an address in the code, its source line, its frame's size, and which
//! of the frame's words are live pointers. `runtime/symtab.go` and `runtime/stkframe.go` read it so.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use anyhow::{Context, Result, ensure};

use super::module::Module;
use super::pages::{Pages, WORD};
use crate::runtime::go::stack::frame;

// The fields of `runtime._func`.
const NAME: u64 = 4;
const FRAME_SIZES: u64 = 16;
const FILES: u64 = 20;
const LINES: u64 = 24;
const TABLE_COUNT: u64 = 28;
const COMPILATION_UNIT: u64 = 32;
const DATA_COUNT: u64 = 43;
const TABLES: u64 = 44;

// The tables and the data that follow it.
const STACK_MAP_TABLE: u64 = 1;
const INLINING_TABLE: u64 = 2;
const ARGUMENT_MAPS: u64 = 0;
const LOCAL_MAPS: u64 = 1;
const STACK_OBJECTS: u64 = 2;
const INLINED_CALLS: u64 = 3;

const MOST_INLINED: usize = 100;
const MOST_STACK_OBJECTS: u64 = 1 << 16;

pub struct Functions {
    module: Rc<Module>,
    pages: Pages,
    sites: RefCell<HashMap<u64, Rc<Site>>>,
}

/// A place where a function can be suspended. Offsets count from its stack pointer.
pub struct Site {
    pub function: String,
    /// The calls that were inlined here, and then the function itself.
    pub frames: Vec<String>,
    /// Without the return address.
    pub frame_size: u64,
    pub live_pointers: Vec<u64>,
    /// Variables that are live only if something points to them.
    pub objects: Vec<StackObject>,
}

#[derive(Clone, Copy)]
pub struct StackObject {
    pub offset: u64,
    pub size: u64,
}

#[derive(Clone, Copy)]
struct Function {
    entry: u64,
    record: u64,
}

impl Functions {
    pub fn new(module: &Rc<Module>, pages: Pages) -> Self {
        Self { module: Rc::clone(module), pages, sites: RefCell::default() }
    }

    /// None unless a function begins exactly there.
    pub fn name_at(&self, entry: u64) -> Option<String> {
        let function = self.find(entry).ok().filter(|function| function.entry == entry)?;
        self.name(function.record + NAME).ok()
    }

    pub fn site(&self, pc: u64) -> Result<Rc<Site>> {
        if let Some(known) = self.sites.borrow().get(&pc) {
            return Ok(Rc::clone(known));
        }
        let site = Rc::new(self.read_site(pc)?);
        self.sites.borrow_mut().insert(pc, Rc::clone(&site));
        Ok(site)
    }

    fn read_site(&self, pc: u64) -> Result<Site> {
        let function = self.find(pc)?;
        // A return address is just after the call.
        let call = if pc == function.entry { pc } else { pc.saturating_sub(1) };
        let frame_size = self.value(function, FRAME_SIZES, pc)?.context("a frame has no size")?;
        // The locals end below the saved frame pointer, and the arguments follow the return address.
        let locals_end = frame_size.saturating_sub(WORD);
        let arguments = frame_size + WORD;

        let map = self.table_value(function, STACK_MAP_TABLE, call)?.unwrap_or(0);
        let mut live_pointers = Vec::new();
        if locals_end > 0 {
            let (length, live) = self.stack_map(function, LOCAL_MAPS, map)?;
            let locals = locals_end.saturating_sub(length);
            live_pointers.extend(live.iter().map(|offset| locals + offset));
        }
        let (_, live) = self.stack_map(function, ARGUMENT_MAPS, map)?;
        live_pointers.extend(live.iter().map(|offset| arguments + offset));
        Ok(Site {
            function: self.name(function.record + NAME)?,
            frames: self.frames(function, call)?,
            frame_size,
            live_pointers,
            objects: self.stack_objects(function, locals_end, arguments)?,
        })
    }

    fn find(&self, pc: u64) -> Result<Function> {
        let Module { code, function_index: index, functions, .. } = &*self.module;
        ensure!(code.contains(&pc), "an address is outside its code");
        // The last entry only marks the end.
        let mut low = 0;
        let mut high = index.length.saturating_sub(1);
        while high - low > 1 {
            let middle = low.midpoint(high);
            if code.start + self.pages.u32(index.start + middle * WORD)? <= pc {
                low = middle;
            } else {
                high = middle;
            }
        }
        let row = index.start + low * WORD;
        let entry = code.start + self.pages.u32(row)?;
        Ok(Function { entry, record: functions + self.pages.u32(row + 4)? })
    }

    fn name(&self, field: u64) -> Result<String> {
        self.pages.text_before_nul(self.module.function_names + self.pages.u32(field)?)
    }

    fn frames(&self, function: Function, mut pc: u64) -> Result<Vec<String>> {
        let mut frames = Vec::new();
        let inlined_calls = self.data(function, INLINED_CALLS)?;
        for _ in 0..MOST_INLINED {
            let index = self.table_value(function, INLINING_TABLE, pc)?;
            let Some((calls, index)) = inlined_calls.zip(index) else { break };
            let call = calls + 16 * index;
            frames.extend(self.frame(&self.name(call + NAME)?, function, pc)?);
            pc = function.entry + self.pages.u32(call + 8)?;
        }
        frames.extend(self.frame(&self.name(function.record + NAME)?, function, pc)?);
        Ok(frames)
    }

    fn frame(&self, name: &str, function: Function, pc: u64) -> Result<Option<String>> {
        let line = self.value(function, LINES, pc)?.unwrap_or(0);
        let Some(file) = self.value(function, FILES, pc)? else { return Ok(None) };
        let unit = self.pages.u32(function.record + COMPILATION_UNIT)?;
        let offset = self.pages.u32(self.module.compilation_units + 4 * (unit + file))?;
        let file = self.pages.text_before_nul(self.module.file_names + offset)?;
        Ok(frame::written(name, &file, line as u32))
    }

    /// How many bytes the map covers, and the offsets of the live pointers among them.
    fn stack_map(&self, function: Function, kind: u64, index: u64) -> Result<(u64, Vec<u64>)> {
        let Some(maps) = self.data(function, kind)? else { return Ok((0, Vec::new())) };
        let bits = self.pages.u32(maps + 4)?;
        if bits == 0 {
            return Ok((0, Vec::new()));
        }
        ensure!(index < self.pages.u32(maps)?, "a frame has no map of its pointers");
        let length = bits.div_ceil(8);
        let map = self.pages.bytes(maps + 8 + index * length, length)?;
        let live = (0..bits).filter(|bit| map[(bit / 8) as usize] >> (bit % 8) & 1 == 1);
        Ok((bits * WORD, live.map(|bit| bit * WORD).collect()))
    }

    fn stack_objects(
        &self,
        function: Function,
        locals_end: u64,
        arguments: u64,
    ) -> Result<Vec<StackObject>> {
        let Some(list) = self.data(function, STACK_OBJECTS)? else { return Ok(Vec::new()) };
        let mut objects = Vec::new();
        for index in 0..self.pages.word(list)?.min(MOST_STACK_OBJECTS) {
            let record = list + WORD + 16 * index;
            let offset = self.pages.i32(record)?;
            let base = if offset < 0 { locals_end } else { arguments };
            // A function that has not made its frame yet has no locals.
            if let Some(offset) = base.checked_add_signed(offset) {
                objects.push(StackObject { offset, size: self.pages.u32(record + 4)? });
            }
        }
        Ok(objects)
    }

    fn data(&self, function: Function, kind: u64) -> Result<Option<u64>> {
        if kind >= self.pages.number(function.record + DATA_COUNT, 1)? {
            return Ok(None);
        }
        let tables = self.pages.u32(function.record + TABLE_COUNT)?;
        let offset = self.pages.u32(function.record + TABLES + 4 * (tables + kind))?;
        Ok((offset != u64::from(u32::MAX)).then(|| self.module.function_data + offset))
    }

    fn table_value(&self, function: Function, table: u64, pc: u64) -> Result<Option<u64>> {
        if table >= self.pages.u32(function.record + TABLE_COUNT)? {
            return Ok(None);
        }
        self.value(function, TABLES + 4 * table, pc)
    }

    /// A table is a run of pairs: a change of the value, and for how much code it then holds.
    fn value(&self, function: Function, field: u64, pc: u64) -> Result<Option<u64>> {
        let offset = self.pages.u32(function.record + field)?;
        if offset == 0 {
            return Ok(None);
        }
        let mut cursor = self.module.pc_tables + offset;
        let mut value: i32 = -1;
        let mut end = function.entry;
        while end <= pc {
            let change = self.pages.varint(&mut cursor)? as u32;
            let is_last = change == 0 && end != function.entry;
            let length = if is_last { 0 } else { self.pages.varint(&mut cursor)? };
            if change == 0 && length == 0 {
                return Ok(None);
            }
            value = value.wrapping_add((change >> 1) as i32 ^ -((change & 1) as i32));
            end = end.saturating_add(length);
        }
        Ok(u64::try_from(value).ok())
    }
}
