//! One pass over a dump, which notes where everything is and copies almost nothing.

use std::collections::{BTreeMap, HashMap};

use super::format::{Body, ClassEntry, Cursor, Entry, Id, MAGIC};
use crate::base::clock::Timestamp;

/// A place in the file has this many bits, and the rest of a `u64` says which page is there.
const OFFSET_BITS: u32 = 40;
pub const LARGEST_DUMP: u64 = 1 << OFFSET_BITS;
/// Twice the objects that can share a page's number in the largest dump.
const MOST_OBJECTS_PER_PAGE: usize = 8192;
/// Every version of a pool has more bytes of fields than this, and few other objects do.
const LARGE_INSTANCE: usize = 96;

pub struct Index<'a> {
    pub file: Cursor<'a>,
    pub taken_at: Timestamp,
    /// The offset from which the file could not be read, if it ends early or is damaged.
    pub broken_at: Option<usize>,
    pub symbols: HashMap<Id, &'a [u8]>,
    pub class_names: HashMap<Id, Id>,
    pub class_names_by_serial: HashMap<u32, Id>,
    pub classes: BTreeMap<Id, Box<ClassEntry>>,
    pub frames: HashMap<Id, Cursor<'a>>,
    pub traces: HashMap<u32, Cursor<'a>>,
    pub threads: BTreeMap<u32, ThreadRoots>,
    large_instances: Vec<usize>,
    /// Where each run of objects from one page of the heap starts. Most collectors dump in address
    /// order, which makes this 8 bytes a page; the others make it 8 bytes an object at worst.
    runs: Vec<u64>,
}

#[derive(Default)]
pub struct ThreadRoots {
    pub object: Id,
    pub trace: u32,
    pub locals: Vec<Id>,
}

impl<'a> Index<'a> {
    /// None if there is no HPROF header. `progress` is told the offset now and then.
    pub fn build(bytes: &'a [u8], progress: &dyn Fn(u64)) -> Option<Self> {
        let mut cursor = Cursor { rest: bytes.strip_prefix(MAGIC)?.get(2..)?, id_size: 8 };
        cursor.id_size = cursor.u32().filter(|size| [4, 8].contains(size))? as usize;
        let mut index = Self {
            file: cursor.over(bytes),
            taken_at: Timestamp(cursor.u64()?.cast_signed()),
            broken_at: None,
            symbols: HashMap::new(),
            class_names: HashMap::new(),
            class_names_by_serial: HashMap::new(),
            classes: BTreeMap::new(),
            frames: HashMap::new(),
            traces: HashMap::new(),
            threads: BTreeMap::new(),
            large_instances: Vec::new(),
            runs: Vec::new(),
        };
        index.broken_at = index.read_records(cursor, progress).err();
        index.runs.sort_unstable();
        Some(index)
    }

    pub fn find(&self, id: Id) -> Option<Body<'a>> {
        let page = page_of(id);
        let runs = &self.runs[self.runs.partition_point(|&run| run < page)..];
        let offsets = runs.iter().map(|run| run ^ page).take_while(|&offset| offset < LARGEST_DUMP);
        let objects = offsets.flat_map(|offset| {
            self.objects_from(offset as usize).take_while(|&(other, _)| page_of(other) == page)
        });
        let found = objects.take(MOST_OBJECTS_PER_PAGE).find(|&(other, _)| other == id);
        found.map(|(_, body)| body)
    }

    pub fn large_instances(&self) -> impl Iterator<Item = (Id, Body<'a>)> {
        self.large_instances.iter().filter_map(|&offset| self.objects_from(offset).next())
    }

    fn objects_from(&self, offset: usize) -> impl Iterator<Item = (Id, Body<'a>)> + use<'a> {
        let mut cursor = self.file.over(&self.file.rest[offset..]);
        std::iter::from_fn(move || match cursor.entry()? {
            Entry::Object(id, body) => Some((id, body)),
            _ => None,
        })
    }

    /// The error is the offset at which reading stopped.
    fn read_records(
        &mut self,
        mut cursor: Cursor<'a>,
        progress: &dyn Fn(u64),
    ) -> Result<(), usize> {
        const WHOLE_HEAP: u8 = 0x0c;
        const HEAP_SEGMENT: u8 = 0x1c;
        const HEAP_END: u8 = 0x2c;
        loop {
            let start = self.file.rest.len() - cursor.rest.len();
            let header = (cursor.u8(), cursor.u32(), cursor.u32());
            let (Some(tag @ 1..), Some(_time), Some(length)) = header else { return Err(start) };
            let offset = self.file.rest.len() - cursor.rest.len();
            let body = cursor.bytes(length as usize);
            // The objects before a cut are still worth having.
            let present = cursor.over(body.unwrap_or(cursor.rest));
            match tag {
                WHOLE_HEAP | HEAP_SEGMENT => self.read_heap(present, offset, progress)?,
                _ => self.read_description(tag, present).ok_or(start)?,
            }
            body.ok_or(self.file.rest.len())?;
            if tag == WHOLE_HEAP || tag == HEAP_END {
                return Ok(());
            }
        }
    }

    fn read_description(&mut self, tag: u8, mut body: Cursor<'a>) -> Option<()> {
        match tag {
            0x01 => _ = self.symbols.insert(body.id()?, body.rest),
            0x02 => {
                let (serial, class, _trace, name) =
                    (body.u32()?, body.id()?, body.u32()?, body.id()?);
                self.class_names.insert(class, name);
                self.class_names_by_serial.insert(serial, name);
            }
            0x04 => _ = self.frames.insert(body.id()?, body),
            0x05 => {
                let (serial, _thread, _depth) = (body.u32()?, body.u32()?, body.u32()?);
                self.traces.insert(serial, body);
            }
            _ => {}
        }
        Some(())
    }

    fn read_heap(
        &mut self,
        mut body: Cursor<'a>,
        start: usize,
        progress: &dyn Fn(u64),
    ) -> Result<(), usize> {
        let end = start + body.rest.len();
        let mut page_of_run = None;
        while !body.rest.is_empty() {
            let offset = end - body.rest.len();
            let entry = body.entry().ok_or(offset)?;
            let Entry::Object(id, object) = entry else {
                self.note_class_or_root(entry);
                page_of_run = None;
                continue;
            };
            if page_of_run.replace(page_of(id)) != Some(page_of(id)) {
                self.runs.push(page_of(id) | offset as u64);
                if self.runs.len().is_multiple_of(1 << 14) {
                    progress(offset as u64);
                }
            }
            if matches!(object, Body::Instance { fields, .. } if fields.len() > LARGE_INSTANCE) {
                self.large_instances.push(offset);
            }
        }
        Ok(())
    }

    fn note_class_or_root(&mut self, entry: Entry<'a>) {
        match entry {
            Entry::Class(id, class) => _ = self.classes.insert(id, class),
            Entry::Thread { object, serial, trace } => {
                let thread = self.threads.entry(serial).or_default();
                (thread.object, thread.trace) = (object, trace);
            }
            Entry::Local { object, thread } => {
                self.threads.entry(thread).or_default().locals.push(object);
            }
            Entry::Object(..) | Entry::OtherRoot => {}
        }
    }
}

/// The low bits of the number of an address's 1 KB page, placed above the offset.
fn page_of(id: Id) -> u64 {
    (id >> 10) << OFFSET_BITS
}
