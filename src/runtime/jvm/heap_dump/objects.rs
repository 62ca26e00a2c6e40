//! The dump's objects, with fields by name. Whatever is null, missing or damaged is `None`.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::collections::HashMap;
use std::iter::{from_fn, successors};

use super::format::{BYTE, Body, CHAR, ClassEntry, Id, REFERENCE};
use super::index::Index;

/// Only a damaged file has a deeper hierarchy, or a circular one.
const MOST_ANCESTORS: usize = 64;
const MOST_FIELDS: usize = 2048;
/// The fields of these keep nothing alive for the application: a referent, a thread's group.
const PLUMBING: [&str; 3] =
    ["java/lang/ref/Reference", "java/lang/Thread", "java/lang/VirtualThread"];
/// Only names and paths are read as text.
const LONGEST_TEXT: usize = 4096;

pub struct Heap<'a> {
    pub index: Index<'a>,
    layouts: HashMap<Id, OnceCell<Layout<'a>>>,
}

struct Layout<'a> {
    /// The class's name, and then its ancestors', as in `java/lang/Thread`.
    lineage: Vec<&'a [u8]>,
    fields: Vec<Field<'a>>,
}

struct Field<'a> {
    name: &'a [u8],
    kind: u8,
    offset: usize,
    /// It is declared by one of [`PLUMBING`].
    is_plumbing: bool,
}

#[derive(Clone, Copy)]
pub struct Object<'h> {
    pub id: Id,
    heap: &'h Heap<'h>,
    body: Body<'h>,
}

impl<'h> Heap<'h> {
    pub fn new(index: Index<'h>) -> Self {
        let layouts = index.classes.keys().map(|&class| (class, OnceCell::new())).collect();
        Self { index, layouts }
    }

    pub fn object(&'h self, id: Id) -> Option<Object<'h>> {
        let body = (id != 0).then(|| self.index.find(id))??;
        Some(Object { id, heap: self, body })
    }

    pub fn large_instances(&'h self) -> impl Iterator<Item = Object<'h>> {
        self.index.large_instances().map(|(id, body)| Object { id, heap: self, body })
    }

    pub fn symbol(&self, id: Id) -> Cow<'h, str> {
        let bytes = self.symbol_bytes(id);
        String::from_utf8_lossy(&bytes[..bytes.len().min(LONGEST_TEXT)])
    }

    pub fn class_name(&self, class: Id) -> &'h [u8] {
        self.index.class_names.get(&class).map_or(&[], |&name| self.symbol_bytes(name))
    }

    /// By the end of its name, so that a class that was moved into a shaded package is found too.
    pub fn class(&self, name: &str) -> Option<&ClassEntry> {
        let mut classes = self.index.classes.iter();
        classes.find(|&(&id, _)| is_named(self.class_name(id), name)).map(|(_, class)| &**class)
    }

    pub fn static_reference(&self, class: &str, field: &str) -> Option<Id> {
        let mut statics = self.class(class)?.statics.iter();
        statics.find(|&&(name, _)| self.symbol(name) == field).map(|&(_, value)| value)
    }

    fn symbol_bytes(&self, id: Id) -> &'h [u8] {
        self.index.symbols.get(&id).copied().unwrap_or_default()
    }

    fn layout(&self, class: Id) -> Option<&Layout<'h>> {
        Some(self.layouts.get(&class)?.get_or_init(|| self.lay_out(class)))
    }

    fn lay_out(&self, class: Id) -> Layout<'h> {
        let entry = |id| self.index.classes.get_key_value(&id);
        let ancestry = successors(entry(class), |(_, class)| entry(class.parent));
        let mut layout = Layout { lineage: Vec::new(), fields: Vec::new() };
        let mut offset = 0;
        for (&id, class) in ancestry.take(MOST_ANCESTORS) {
            let is_plumbing = PLUMBING.iter().any(|name| self.class_name(id) == name.as_bytes());
            layout.lineage.push(self.class_name(id));
            for &(name, kind) in class.fields.iter().take(MOST_FIELDS - layout.fields.len()) {
                layout.fields.push(Field {
                    name: self.symbol_bytes(name),
                    kind,
                    offset,
                    is_plumbing,
                });
                offset += self.index.file.size_of(kind).unwrap_or_default();
            }
        }
        layout
    }
}

impl<'h> Object<'h> {
    /// The names of its class and of that class's ancestors.
    pub fn lineage(self) -> &'h [&'h [u8]] {
        self.instance().map_or(&[], |(layout, _)| &layout.lineage)
    }

    pub fn is_a(self, class: &str) -> bool {
        self.lineage().iter().any(|name| is_named(name, class))
    }

    pub fn number(self, field: &str) -> Option<i64> {
        self.value(field, false)
    }

    pub fn reference(self, field: &str) -> Option<Id> {
        self.value(field, true).map(i64::cast_unsigned).filter(|&id| id != 0)
    }

    /// Follows a path of fields, such as `idleObjects.notEmpty`.
    pub fn get(self, path: &str) -> Option<Self> {
        path.split('.').try_fold(self, |object, field| self.heap.object(object.reference(field)?))
    }

    /// What its fields or elements keep alive.
    pub fn strong_references(self) -> impl Iterator<Item = Id> + use<'h> {
        let file = self.heap.index.file;
        let fields = self.instance().into_iter().flat_map(move |(layout, bytes)| {
            let strong = layout.fields.iter().filter(|it| it.kind == REFERENCE && !it.is_plumbing);
            strong.map_while(move |field| file.over(bytes.get(field.offset..)?).id())
        });
        let mut elements = file.over(if let Body::References(ids) = self.body { ids } else { &[] });
        fields.chain(from_fn(move || elements.id())).filter(|&id| id != 0)
    }

    pub fn elements(self) -> impl Iterator<Item = Self> {
        self.strong_references().filter_map(move |id| self.heap.object(id))
    }

    /// The text of a `String` or a `char[]`.
    pub fn text(self) -> Option<String> {
        let Body::Primitives { kind, elements } = self.get("value").unwrap_or(self).body else {
            return None;
        };
        let elements = &elements[..elements.len().min(LONGEST_TEXT)];
        let utf16 = |unit: fn([u8; 2]) -> u16| {
            let units: Vec<u16> = elements.as_chunks().0.iter().copied().map(unit).collect();
            Some(String::from_utf16_lossy(&units))
        };
        match (kind, self.number("coder")) {
            (CHAR, _) => utf16(u16::from_be_bytes),
            (BYTE, Some(0)) => Some(elements.iter().copied().map(char::from).collect()),
            // These bytes are in the machine's order, which the dump does not record.
            (BYTE, Some(1)) => utf16(u16::from_le_bytes),
            _ => None,
        }
    }

    fn instance(self) -> Option<(&'h Layout<'h>, &'h [u8])> {
        let Body::Instance { class, fields } = self.body else { return None };
        Some((self.heap.layout(class)?, fields))
    }

    /// A library's own field is meant, so it wins over an application's subclass that hides it.
    fn value(self, name: &str, is_reference: bool) -> Option<i64> {
        let (layout, bytes) = self.instance()?;
        let field = layout.fields.iter().rfind(|field| field.name == name.as_bytes())?;
        let mut value = self.heap.index.file.over(bytes.get(field.offset..)?);
        value.value(field.kind).filter(|_| (field.kind == REFERENCE) == is_reference)
    }
}

fn is_named(class: &[u8], name: &str) -> bool {
    class.strip_suffix(name.as_bytes()).is_some_and(|front| matches!(front, [] | [.., b'/']))
}
