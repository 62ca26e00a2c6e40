//! The bytes of HPROF, as HotSpot's `heapDumper.cpp` describes them. All numbers are big-endian.
//!
//! A length in the file only ever selects a slice of it, so none can cause an allocation.

pub const MAGIC: &[u8] = b"JAVA PROFILE 1.0.";

pub const REFERENCE: u8 = 2;
pub const CHAR: u8 = 5;
pub const BYTE: u8 = 8;

/// An object's address when it was dumped, or a symbol's. Null is 0.
pub type Id = u64;

#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    pub rest: &'a [u8],
    /// 4 or 8.
    pub id_size: usize,
}

/// One part of a heap record.
pub enum Entry<'a> {
    Object(Id, Body<'a>),
    Class(Id, Box<ClassEntry>),
    Thread { object: Id, serial: u32, trace: u32 },
    Local { object: Id, thread: u32 },
    OtherRoot,
}

#[derive(Clone, Copy)]
pub enum Body<'a> {
    /// The fields of the object's own class come first, and those of `Object` last.
    Instance {
        class: Id,
        fields: &'a [u8],
    },
    References(&'a [u8]),
    Primitives {
        kind: u8,
        elements: &'a [u8],
    },
}

pub struct ClassEntry {
    pub parent: Id,
    pub protection_domain: Id,
    /// Names and values of the static references.
    pub statics: Vec<(Id, Id)>,
    /// Names and types of the instance fields.
    pub fields: Vec<(Id, u8)>,
}

impl<'a> Cursor<'a> {
    pub fn over(self, rest: &'a [u8]) -> Self {
        Self { rest, ..self }
    }

    #[inline]
    pub fn bytes(&mut self, count: usize) -> Option<&'a [u8]> {
        self.rest.split_off(..count)
    }

    #[inline]
    fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.bytes(N)?.try_into().ok()
    }

    #[inline]
    pub fn u8(&mut self) -> Option<u8> {
        self.array().map(u8::from_be_bytes)
    }

    fn u16(&mut self) -> Option<u16> {
        self.array().map(u16::from_be_bytes)
    }

    #[inline]
    pub fn u32(&mut self) -> Option<u32> {
        self.array().map(u32::from_be_bytes)
    }

    #[inline]
    pub fn u64(&mut self) -> Option<u64> {
        self.array().map(u64::from_be_bytes)
    }

    #[inline]
    pub fn id(&mut self) -> Option<Id> {
        if self.id_size == 8 { self.u64() } else { self.u32().map(Id::from) }
    }

    /// Any field as a signed number; a reference gives its id.
    pub fn value(&mut self, kind: u8) -> Option<i64> {
        match self.size_of(kind)? {
            _ if kind == REFERENCE => self.id().map(u64::cast_signed),
            1 => self.u8().map(|bits| bits.cast_signed().into()),
            2 => self.u16().map(|bits| bits.cast_signed().into()),
            4 => self.u32().map(|bits| bits.cast_signed().into()),
            _ => self.u64().map(u64::cast_signed),
        }
    }

    #[inline]
    pub fn size_of(&self, kind: u8) -> Option<usize> {
        match kind {
            REFERENCE => Some(self.id_size),
            // boolean, char, float, double; then byte, short, int, long.
            4..=11 => Some(1 << (kind % 4)),
            _ => None,
        }
    }

    /// None if the entry is cut short or of no known kind. This runs once for every object.
    #[inline(always)]
    pub fn entry(&mut self) -> Option<Entry<'a>> {
        let (tag, id) = (self.u8()?, self.id()?);
        if !(0x21..=0x23).contains(&tag) {
            return self.class_or_root(tag, id);
        }
        let _allocation_trace = self.u32()?;
        let body = if tag == 0x21 {
            let (class, length) = (self.id()?, self.u32()?);
            Body::Instance { class, fields: self.bytes(length as usize)? }
        } else if tag == 0x22 {
            let (count, _class) = (self.u32()? as usize, self.id()?);
            Body::References(self.bytes(count.checked_mul(self.id_size)?)?)
        } else {
            let (count, kind) = (self.u32()? as usize, self.u8()?);
            Body::Primitives {
                kind,
                elements: self.bytes(count.checked_mul(self.size_of(kind)?)?)?,
            }
        };
        Some(Entry::Object(id, body))
    }

    #[cold]
    fn class_or_root(&mut self, tag: u8, object: Id) -> Option<Entry<'a>> {
        let unused_bytes = match tag {
            0x20 => return Some(Entry::Class(object, Box::new(self.class()?))),
            0x08 => return Some(Entry::Thread { object, serial: self.u32()?, trace: self.u32()? }),
            0x02 | 0x03 => {
                let (thread, _frame) = (self.u32()?, self.u32()?);
                return Some(Entry::Local { object, thread });
            }
            0x01 => self.id_size,
            0x04 | 0x06 => 4,
            0x05 | 0x07 | 0xff => 0,
            _ => return None,
        };
        self.bytes(unused_bytes).map(|_| Entry::OtherRoot)
    }

    fn class(&mut self) -> Option<ClassEntry> {
        let (_allocation_trace, parent) = (self.u32()?, self.id()?);
        let (_loader, _signers, protection_domain) = (self.id()?, self.id()?, self.id()?);
        let _reserved_and_instance_size = self.bytes(2 * self.id_size + 4)?;
        for _constant in 0..self.u16()? {
            let (_index, kind) = (self.u16()?, self.u8()?);
            self.value(kind)?;
        }
        let mut statics = Vec::new();
        for _ in 0..self.u16()? {
            let (name, kind) = (self.id()?, self.u8()?);
            let value = self.value(kind)?.cast_unsigned();
            statics.extend((kind == REFERENCE).then_some((name, value)));
        }
        let fields = (0..self.u16()?).map(|_| Some((self.id()?, self.u8()?)));
        Some(ClassEntry {
            parent,
            protection_domain,
            statics,
            fields: fields.collect::<Option<_>>()?,
        })
    }
}
