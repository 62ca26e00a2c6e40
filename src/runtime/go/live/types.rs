//! The type descriptors, which give each field's offset by its name. `internal/abi/type.go` in
//! Go's source declares them.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::rc::Rc;

use anyhow::{Context, Result, ensure};

use super::module::{Module, Slice, TypeLists};
use super::pages::{Pages, Slot, WORD};

const KIND: u64 = 23;
const NAME: u64 = 40;
/// What follows the part that all descriptors share: an element's type, or a structure's package.
const DETAIL: u64 = 48;
const FIELDS: u64 = 56;
const FIELD_SIZE: u64 = 24;
const MOST_FIELDS: u64 = 1 << 16;
const STRUCT: u64 = 25;
/// Where the fields of a structure with a name begin: after its descriptor and the header of its methods.
const OWN_FIELDS: u64 = 96;
const MOST_BYTES_OF_TYPES: u64 = 256 << 20;

/// The structures that are looked for by name. Others are reached through their fields.
const WANTED: [&str; 6] = [
    "runtime.g",
    "runtime.mspan",
    "runtime.hchan",
    "pool.ConnPool",
    "redis.Options",
    "redis.activeConn",
];

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Interface,
    Map,
    Pointer,
    /// An array, a channel or a slice.
    Sequence,
    Struct,
    Other,
}

pub struct Type {
    pub name: String,
    /// Only of a structure with private fields.
    pub package: String,
    pub kind: Kind,
    pub size: u64,
    /// An interface with methods points to a table, and one without them straight to a type.
    pub has_methods: bool,
    element: Option<u64>,
    fields: Vec<Field>,
}

struct Field {
    name: String,
    offset: u64,
    descriptor: u64,
}

/// Most of the time goes into names, which a search through all types does not need.
#[derive(Clone, Copy, PartialEq)]
enum FieldNames {
    Read,
    Skip,
}

pub struct Types {
    pages: Pages,
    start: u64,
    named: Vec<Rc<Type>>,
    known: RefCell<HashMap<u64, Rc<Type>>>,
}

impl Type {
    pub fn has(&self, field: &str) -> bool {
        self.fields.iter().any(|it| it.name == field)
    }
}

impl Types {
    pub fn read(module: &Module, pages: Pages) -> Result<Self> {
        let mut pending = match &module.type_lists {
            Some(lists) => listed_descriptors(module, lists, &pages)?,
            None => structure_descriptors(module, &pages)?,
        };
        let start = module.types.start;
        let mut types = Self { pages, start, named: Vec::new(), known: RefCell::default() };
        let mut seen = HashSet::new();
        while let Some(descriptor) = pending.pop() {
            if !module.types.contains(&descriptor) || !seen.insert(descriptor) {
                continue;
            }
            let found = types.parse(descriptor, FieldNames::Skip)?;
            pending.extend(found.element);
            pending.extend(found.fields.iter().map(|field| field.descriptor));
            if WANTED.contains(&found.name.as_str()) {
                types.named.push(types.at(descriptor)?);
            }
        }
        types.pages.forget();
        Ok(types)
    }

    /// Several packages, or several versions of one, can use the same name.
    pub fn all_named(&self, name: &str) -> impl Iterator<Item = &Rc<Type>> {
        self.named.iter().filter(move |it| it.name == name)
    }

    pub fn of_runtime(&self, name: &str) -> Result<Rc<Type>> {
        let found = self.all_named(name).find(|it| it.package == "runtime");
        found.cloned().with_context(|| format!("it has no description of {name}"))
    }

    pub fn at(&self, descriptor: u64) -> Result<Rc<Type>> {
        if let Some(known) = self.known.borrow().get(&descriptor) {
            return Ok(Rc::clone(known));
        }
        let parsed = Rc::new(self.parse(descriptor, FieldNames::Read)?);
        self.known.borrow_mut().insert(descriptor, Rc::clone(&parsed));
        Ok(parsed)
    }

    pub fn element(&self, of: &Type) -> Result<Rc<Type>> {
        self.at(of.element.with_context(|| format!("{} has no elements", of.name))?)
    }

    /// The offset and the type of a field, or of a field's field, as in `sched.sp`.
    pub fn field(&self, of: &Type, path: &str) -> Result<(u64, Rc<Type>)> {
        let (name, rest) = path.split_once('.').unwrap_or((path, ""));
        let field = of.fields.iter().find(|field| field.name == name);
        let field = field.with_context(|| format!("its {} has no field {name}", of.name))?;
        let field_type = self.at(field.descriptor)?;
        ensure!(field.offset + field_type.size <= of.size, "its {} is damaged", of.name);
        if rest.is_empty() {
            return Ok((field.offset, field_type));
        }
        let (offset, inner) = self.field(&field_type, rest)?;
        Ok((field.offset + offset, inner))
    }

    pub fn slot(&self, of: &Type, path: &str) -> Result<Slot> {
        let (offset, field_type) = self.field(of, path)?;
        ensure!(field_type.size <= WORD, "the field {path} of its {} is no number", of.name);
        Ok(Slot { offset, size: field_type.size })
    }

    fn parse(&self, descriptor: u64, names: FieldNames) -> Result<Type> {
        let pages = &self.pages;
        let kind = match pages.number(descriptor + KIND, 1)? & 0x1f {
            17 | 18 | 23 => Kind::Sequence,
            20 => Kind::Interface,
            21 => Kind::Map,
            22 => Kind::Pointer,
            STRUCT => Kind::Struct,
            _ => Kind::Other,
        };
        let mut parsed = Type {
            name: String::new(),
            package: String::new(),
            kind,
            size: pages.word(descriptor)?,
            has_methods: kind == Kind::Interface && pages.word(descriptor + FIELDS + WORD)? > 0,
            element: None,
            fields: Vec::new(),
        };
        match kind {
            Kind::Pointer | Kind::Sequence => {
                parsed.element = Some(pages.word(descriptor + DETAIL)?);
            }
            Kind::Map => parsed.element = Some(pages.word(descriptor + DETAIL + WORD)?),
            Kind::Struct => {
                // A type shares its name with the pointer to it.
                let name = self.name(self.start + pages.u32(descriptor + NAME)?)?;
                parsed.name = name.trim_start_matches('*').to_owned();
                parsed.fields = self.fields(Slice::at(pages, descriptor + FIELDS)?, names)?;
                if names == FieldNames::Read {
                    parsed.package = self.name(pages.word(descriptor + DETAIL)?)?;
                }
            }
            Kind::Interface | Kind::Other => {}
        }
        Ok(parsed)
    }

    fn fields(&self, list: Slice, names: FieldNames) -> Result<Vec<Field>> {
        let mut fields = Vec::new();
        for index in 0..list.length.min(MOST_FIELDS) {
            let field = list.start + index * FIELD_SIZE;
            fields.push(Field {
                name: match names {
                    FieldNames::Read => self.name(self.pages.word(field)?)?,
                    FieldNames::Skip => String::new(),
                },
                descriptor: self.pages.word(field + WORD)?,
                offset: self.pages.word(field + 2 * WORD)?,
            });
        }
        Ok(fields)
    }

    fn name(&self, address: u64) -> Result<String> {
        if address == 0 {
            return Ok(String::new());
        }
        let mut after_flags = address + 1;
        let length = self.pages.varint(&mut after_flags)?;
        self.pages.text(after_flags, length)
    }
}

fn listed_descriptors(module: &Module, lists: &TypeLists, pages: &Pages) -> Result<Vec<u64>> {
    let mut descriptors = Vec::new();
    for index in 0..lists.links.length {
        descriptors.push(module.types.start + pages.u32(lists.links.start + 4 * index)?);
    }
    for table in lists.interface_tables.pointers(pages)? {
        descriptors.push(pages.word(table.saturating_add(WORD))?);
    }
    Ok(descriptors)
}

/// A named structure's descriptor is known by its pointer to the fields that follow it.
fn structure_descriptors(module: &Module, pages: &Pages) -> Result<Vec<u64>> {
    let Range { start, end } = module.types;
    ensure!(end - start <= MOST_BYTES_OF_TYPES, "its type descriptors are too many");
    let mut descriptors = Vec::new();
    for descriptor in (start..end.saturating_sub(OWN_FIELDS)).step_by(WORD as usize) {
        if pages.number(descriptor + FIELDS, WORD)? == descriptor + OWN_FIELDS
            && pages.number(descriptor + KIND, 1)? == STRUCT
        {
            descriptors.push(descriptor);
        }
    }
    Ok(descriptors)
}
