//! An object's class, and its attributes wherever that class keeps them.

use std::rc::Rc;

use super::heap::{Heap, as_pointer, cached};

const INLINE_VALUES: u64 = 1 << 2;
const MANAGED_DICTIONARY: u64 = 1 << 4;
const MADE_AT_RUN_TIME: u64 = 1 << 9;
const KINDS_BY_FLAG: [(u64, Kind); 7] = [
    (1 << 24, Kind::Integer),
    (1 << 25, Kind::List),
    (1 << 26, Kind::Tuple),
    (1 << 27, Kind::Bytes),
    (1 << 28, Kind::Text),
    (1 << 29, Kind::Dictionary),
    (1 << 31, Kind::Class),
];
const MOST_BASES: usize = 32;
const MOST_SLOTS: u64 = 256;
/// uvloop's loop has its buffer inside it.
const LARGEST_INSTANCE: u64 = 1 << 24;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    None,
    Integer,
    Float,
    Text,
    Bytes,
    List,
    Tuple,
    Set,
    Deque,
    Dictionary,
    Class,
    Module,
    Cell,
    Method,
    Code,
    Frame,
    /// Also a coroutine or an asynchronous generator.
    Generator,
    /// Stands for a generator while that is awaited.
    GeneratorWrapper,
    /// Of a class that is written in Python, or made like one.
    Instance,
    Other,
}

pub struct Class {
    pub name: String,
    pub kind: Kind,
    flags: u64,
    size: u64,
    dictionary_offset: Option<u64>,
    /// The names in `__slots__`, its bases' too, with their offsets.
    slots: Vec<(String, u64)>,
}

impl Heap<'_> {
    pub fn class_of(&self, object: u64) -> Option<Rc<Class>> {
        let address = self.pointer(object + 8)?;
        cached(&self.classes, address, || self.read_class(address))
    }

    pub fn kind(&self, object: u64) -> Option<Kind> {
        self.class_of(object).map(|class| class.kind)
    }

    /// None once it has been freed.
    pub fn references(&self, object: u64) -> Option<u64> {
        self.count(object, 1 << 30).filter(|&count| count > 0)
    }

    /// One of its own, and not of its class.
    pub fn attribute(&self, object: u64, name: &str) -> Option<u64> {
        let class = self.class_of(object)?;
        match class.slots.iter().find(|(slot, _)| slot == name) {
            Some((_, offset)) => self.pointer(object + offset),
            None => self.value_named(&self.own_entries(object, &class)?, name),
        }
    }

    /// The values of all its attributes.
    pub fn attributes(&self, object: u64) -> Vec<u64> {
        let Some(class) = self.class_of(object) else { return Vec::new() };
        let slots = class.slots.iter().filter_map(|(_, offset)| self.pointer(object + offset));
        let entries = self.own_entries(object, &class).unwrap_or_default();
        slots.chain(entries.into_iter().map(|(_, value)| value)).collect()
    }

    /// For a class written in C, whose fields have no names: the address of each field that holds
    /// an object of one of these kinds.
    pub fn fields_holding(&self, object: u64, kinds: &[Kind]) -> Vec<u64> {
        let size = self.class_of(object).map_or(0, |class| class.size.min(256));
        let kind_at = |field| self.kind(self.pointer(field)?);
        let fields = (object + 16..object + size).step_by(8);
        fields.filter(|&field| kind_at(field).is_some_and(|kind| kinds.contains(&kind))).collect()
    }

    fn own_entries(&self, object: u64, class: &Class) -> Option<Vec<(u64, u64)>> {
        if class.flags & MANAGED_DICTIONARY == 0 {
            return self.entries(self.pointer(object + class.dictionary_offset?)?);
        }
        match self.own_values(object, class) {
            Some(values) => {
                let keys = self.pointer(self.pointer(object + 8)? + self.layout.shared_keys)?;
                self.entries_of(keys, Some(values))
            }
            None => self.entries(self.pointer(object - 24)?),
        }
    }

    /// Where its values lie, unless they have moved into a dictionary.
    fn own_values(&self, object: u64, class: &Class) -> Option<u64> {
        match self.layout.minor {
            11 => self.pointer(object - 32),
            12 => self.pointer(object - 24).filter(|word| word & 1 == 1).map(|word| word + 1),
            _ => {
                let values = object + class.size;
                let is_valid = class.flags & INLINE_VALUES != 0 && self.byte(values + 3)? != 0;
                is_valid.then_some(values)
            }
        }
    }

    fn read_class(&self, class: u64) -> Option<Class> {
        let name = self.c_text(self.pointer(class + 24)?)?;
        let flags = self.word(class + 168)?;
        let by_flag = KINDS_BY_FLAG.iter().find(|(flag, _)| flags & flag != 0);
        let kind = by_flag.map_or_else(|| kind_named(&name, flags), |(_, kind)| *kind);
        let mut slots = Vec::new();
        if kind == Kind::Instance {
            let bases = std::iter::successors(Some(class), |class| self.pointer(class + 256));
            for base in bases.take(MOST_BASES) {
                self.add_slots(base, &mut slots);
            }
        }
        Some(Class {
            name,
            kind,
            flags,
            size: self.count(class + 32, LARGEST_INSTANCE)?,
            dictionary_offset: self.count(class + 288, LARGEST_INSTANCE).filter(|&it| it > 0),
            slots,
        })
    }

    fn add_slots(&self, class: u64, slots: &mut Vec<(String, u64)>) -> Option<()> {
        const HOLDS_AN_OBJECT: i32 = 16;
        let members = self.pointer(class + 240)?;
        for member in (0..MOST_SLOTS).map(|place| members + place * 40) {
            let name = self.c_text(as_pointer(self.word(member)?)?)?;
            if self.int(member + 8)? == HOLDS_AN_OBJECT {
                slots.push((name, self.count(member + 16, LARGEST_INSTANCE)?));
            }
        }
        Some(())
    }
}

fn kind_named(name: &str, flags: u64) -> Kind {
    match name {
        "NoneType" => Kind::None,
        "float" => Kind::Float,
        "set" => Kind::Set,
        "collections.deque" => Kind::Deque,
        "module" => Kind::Module,
        "cell" => Kind::Cell,
        "method" => Kind::Method,
        "code" => Kind::Code,
        "frame" => Kind::Frame,
        "generator" | "coroutine" | "async_generator" => Kind::Generator,
        "async_generator_asend" | "async_generator_athrow" | "coroutine_wrapper" => {
            Kind::GeneratorWrapper
        }
        _ if flags & MADE_AT_RUN_TIME != 0 => Kind::Instance,
        _ => Kind::Other,
    }
}
