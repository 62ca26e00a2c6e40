//! Small dumps written here, for what a JVM on this machine cannot be made to write: 4-byte ids,
//! any order of objects, and damage. Real dumps are in the integration tests.

use std::collections::HashMap;

use proptest::prelude::*;
use proptest::sample::Index as Place;

use super::format::{CHAR, Id, REFERENCE};
use super::*;
use crate::base::seeded::seeded;

const LONG: u8 = 11;

#[derive(Clone, Copy)]
enum Value {
    To(Id),
    Number(i64),
}
use Value::{Number, To};

#[derive(Default)]
struct Writer {
    id_size: usize,
    last_id: Id,
    records: Vec<u8>,
    entries: Vec<Vec<u8>>,
    classes: HashMap<String, Id>,
}

impl Writer {
    fn id(&self, id: Id) -> Vec<u8> {
        id.to_be_bytes()[8 - self.id_size..].to_vec()
    }

    fn fresh_id(&mut self) -> Id {
        self.last_id += 136;
        self.last_id
    }

    fn record(&mut self, tag: u8, body: &[u8]) {
        self.records
            .extend([&[tag, 0, 0, 0, 0][..], &(body.len() as u32).to_be_bytes(), body].concat());
    }

    fn symbol(&mut self, text: &str) -> Vec<u8> {
        let id = self.fresh_id();
        self.record(0x01, &[&self.id(id), text.as_bytes()].concat());
        self.id(id)
    }

    fn class(&mut self, name: &str, fields: &[(&str, Value)]) -> Id {
        if let Some(&known) = self.classes.get(name) {
            return known;
        }
        let (class, symbol) = (self.fresh_id(), self.symbol(name));
        self.record(0x02, &[vec![0; 4], self.id(class), vec![0; 4], symbol].concat());
        let unused = vec![0; 4 + 6 * self.id_size + 4 + 2 + 2];
        let mut entry = [vec![0x20], self.id(class), unused, vec![0, fields.len() as u8]].concat();
        for (field, value) in fields {
            entry.extend(self.symbol(field));
            entry.push(if matches!(value, To(_)) { REFERENCE } else { LONG });
        }
        self.entries.push(entry);
        self.classes.insert(name.to_owned(), class);
        class
    }

    fn add(&mut self, tag: u8, body: &[Vec<u8>]) -> Id {
        let id = self.fresh_id();
        self.entries.push([vec![tag], self.id(id), vec![0; 4], body.concat()].concat());
        id
    }

    fn object(&mut self, class: &str, fields: &[(&str, Value)]) -> Id {
        let class = self.class(class, fields);
        let bytes = |(_, value): &(_, Value)| match *value {
            To(id) => self.id(id),
            Number(number) => number.to_be_bytes().to_vec(),
        };
        let bytes: Vec<u8> = fields.iter().flat_map(bytes).collect();
        self.add(0x21, &[self.id(class), (bytes.len() as u32).to_be_bytes().into(), bytes])
    }

    fn array(&mut self, ids: &[Id]) -> Id {
        let elements = ids.iter().flat_map(|&id| self.id(id)).collect();
        self.add(0x22, &[(ids.len() as u32).to_be_bytes().into(), self.id(0), elements])
    }

    fn text(&mut self, text: &str) -> Value {
        let units = text.encode_utf16().flat_map(u16::to_be_bytes).collect();
        To(self.add(0x23, &[(text.len() as u32).to_be_bytes().into(), vec![CHAR], units]))
    }

    fn thread(&mut self, tid: u32, condition: Id, locals: &[Id]) -> Id {
        let name = self.text(&format!("rpc-{tid}"));
        let fields = [("tid", Number(tid.into())), ("name", name), ("parkBlocker", To(condition))];
        let thread = self.object("java/lang/Thread", &fields);
        for (tag, object) in locals.iter().map(|&local| (0x03, local)).chain([(0x08, thread)]) {
            self.entries
                .push([vec![tag], self.id(object), tid.to_be_bytes().into(), vec![0; 4]].concat());
        }
        thread
    }

    /// One pool, whose connections are all in use, and one more thread that waits for it.
    fn pool(&mut self, connections: &[Id]) {
        let name = self.text("ALLOCATED");
        let state = To(self.object("State", &[("name", name)]));
        let first = connections.iter().rev().fold(0, |next, &connection| {
            let member = self.object("Pooled", &[("state", state), ("object", To(connection))]);
            self.object("Node", &[("val", To(member)), ("next", To(next))])
        });
        let table = To(self.array(&[0, first]));
        let all = To(self.object("Map", &[("table", table)]));
        // The condition and its waiter refer to each other, so this id is worked out ahead.
        self.class("Condition", &[("firstWaiter", To(0))]);
        self.class("Waiter", &[("waiter", To(0))]);
        self.thread(0, 0, &[]);
        let waiter = self.thread(99, self.last_id + 4 * 136, &[]);
        let node = self.object("Waiter", &[("waiter", To(waiter))]);
        let condition = To(self.object("Condition", &[("firstWaiter", To(node))]));
        let queue = To(self.object("Deque", &[("notEmpty", condition), ("count", Number(0))]));
        let host = self.text("::1");
        let factory = To(self.object("JedisFactory", &[("host", host), ("port", Number(7001))]));
        let mut fields = vec![("factory", factory), ("idleObjects", queue), ("allObjects", all)];
        let numbers =
            [("closed", 0), ("maxTotal", 8), ("blockWhenExhausted", 1), ("maxWaitMillis", -1)];
        fields.extend(
            numbers.into_iter().chain([("other", 0); 8]).map(|(name, it)| (name, Number(it))),
        );
        self.object("shaded/pool2/impl/GenericObjectPool", &fields);
    }

    fn finish(mut self, seed: u64) -> Vec<u8> {
        let mut entries = std::mem::take(&mut self.entries);
        fastrand::Rng::with_seed(seed).shuffle(&mut entries);
        entries.chunks(9).for_each(|segment| self.record(0x1c, &segment.concat()));
        self.record(0x2c, &[]);
        [MAGIC, b"2\0", &(self.id_size as u32).to_be_bytes(), &[0; 8], &self.records].concat()
    }
}

/// `reach` gives threads their locals, from which they may reach the connections.
fn dump(id_size: usize, count: usize, seed: u64, reach: impl Fn(&mut Writer, &[Id])) -> Vec<u8> {
    let mut writer = Writer { id_size, ..Writer::default() };
    let connections: Vec<Id> = (0..count).map(|_| writer.object("Jedis", &[])).collect();
    writer.pool(&connections);
    reach(&mut writer, &connections);
    writer.finish(seed)
}

fn holders_in(dump: &[u8]) -> Vec<Vec<u64>> {
    let holders = read(dump, &|_| {}).unwrap().holders;
    let [pool] = &holders.pools[..] else { panic!("{holders:?}") };
    assert_eq!((pool.pool.node.as_deref(), &pool.waiting[..]), (Some("[::1]:7001"), &[99][..]));
    assert_eq!(holders.incomplete, None);
    pool.connections.clone()
}

fn one_holder_each(id_size: usize) -> Vec<u8> {
    dump(id_size, 3, 0, |writer, connections| {
        (1..).zip(connections).for_each(|(tid, &held)| _ = writer.thread(tid, 0, &[held]));
    })
}

#[test]
fn shared_objects_weak_references_and_other_threads_are_not_crossed() {
    let dump = dump(8, 4, 0, |writer, connections| {
        let registry = writer.array(connections);
        let weak = writer.object("java/lang/ref/Reference", &[("referent", To(connections[1]))]);
        let other = writer.thread(3, connections[2], &[]);
        writer.thread(1, 0, &[registry, connections[0], connections[3]]);
        writer.thread(2, 0, &[registry, weak, other, connections[3]]);
    });
    assert_eq!(holders_in(&dump), [vec![1], vec![], vec![], vec![1, 2]]);
}

#[test]
fn a_thread_that_comes_later_by_a_way_of_its_own_is_named_too() {
    let dump = dump(8, 1, 0, |writer, connections| {
        let batch = writer.array(connections);
        let far = (0..3).fold(batch, |inner, _| writer.array(&[inner]));
        writer.thread(1, 0, &[batch]);
        writer.thread(2, 0, &[far]);
    });
    assert_eq!(holders_in(&dump), [[1, 2]]);
}

#[test]
fn a_dump_cut_at_any_byte_is_incomplete() {
    let whole = one_holder_each(4);
    let readable = (0..whole.len()).filter_map(|length| read(&whole[..length], &|_| {}));
    assert!(readable.map(|dump| dump.holders.incomplete).all(|reason| reason.is_some()));
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn holders_are_found_at_any_depth_in_any_order_with_either_id_size(
        id_size in prop::sample::select(&[4, 8][..]),
        depths in prop::collection::vec(prop::option::of(0..=10_usize), 1..8),
        seed: u64,
    ) {
        let dump = dump(id_size, depths.len(), seed, |writer, connections| {
            for (tid, (&connection, depth)) in (1..).zip(connections.iter().zip(&depths)) {
                let wrap = |depth| (0..depth).fold(connection, |inner, _| writer.array(&[0, inner]));
                let locals = Vec::from_iter(depth.map(wrap));
                writer.thread(tid, 0, &locals);
            }
        });
        let truth = (1..).zip(&depths).map(|(tid, depth)| Vec::from_iter(depth.map(|_| tid)));
        prop_assert_eq!(holders_in(&dump), truth.collect::<Vec<_>>());
    }

    #[test]
    fn damage_never_names_a_thread_that_is_not_described(
        damage in prop::collection::vec(any::<(Place, u8)>(), 1..6),
    ) {
        let mut bytes = one_holder_each(8);
        damage.into_iter().for_each(|(place, byte)| *place.get_mut(&mut bytes) = byte);
        let holders = read(&bytes, &|_| {}).map(|dump| dump.holders).unwrap_or_default();
        let mut named = holders.pools.iter().flat_map(|pool| pool.connections.concat());
        prop_assert!(named.all(|id| holders.threads.iter().any(|thread| thread.id == id)));
    }
}
