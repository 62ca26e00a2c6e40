//! redigo's `Pool`. The application makes it itself, so only its fields' agreement marks one.

use std::rc::Rc;

use anyhow::{Context, Result, ensure};

use super::channel::Channel;
use super::{LARGEST_POOL, Loan, PoolKind, Reading, peer};
use crate::evidence::process::Pool;
use crate::runtime::go::live::heap::Heap;
use crate::runtime::go::live::pages::Slot;
use crate::runtime::go::live::program::Program;
use crate::runtime::go::live::types::Type;
use crate::runtime::go::live::value::Value;
use crate::runtime::go::stack::{REDIGO, client};

const FUNCTIONS: [&str; 4] = ["Dial", "DialContext", "TestOnBorrow", "TestOnBorrowContext"];

struct Redigo {
    structure: Rc<Type>,
    dialers: [Slot; 2],
    max_idle: Slot,
    max_active: Slot,
    waits: Slot,
    closed: Slot,
    active: Slot,
    idle: Slot,
    turns: Slot,
    wait_count: Slot,
    /// `activeConn`, which is what a borrower is given.
    loan: Rc<Type>,
    loan_pool: Slot,
    loan_connection: Slot,
}

pub fn kinds(program: &Program) -> Result<Vec<Rc<dyn PoolKind>>> {
    let mut kinds: Vec<Rc<dyn PoolKind>> = Vec::new();
    for loan in program.types.all_named("redis.activeConn") {
        if client(&loan.package) == Some(REDIGO) {
            let kind = Redigo::new(program, loan);
            kinds.push(Rc::new(kind.context("this version of redigo is not understood")?));
        }
    }
    Ok(kinds)
}

impl Redigo {
    fn new(program: &Program, loan: &Rc<Type>) -> Result<Self> {
        let types = &program.types;
        let structure = types.element(&types.field(loan, "p")?.1)?;
        types.of_runtime("runtime.hchan")?;
        Ok(Self {
            dialers: [types.slot(&structure, "Dial")?, types.slot(&structure, "DialContext")?],
            max_idle: types.slot(&structure, "MaxIdle")?,
            max_active: types.slot(&structure, "MaxActive")?,
            waits: types.slot(&structure, "Wait")?,
            closed: types.slot(&structure, "closed")?,
            active: types.slot(&structure, "active")?,
            idle: types.slot(&structure, "idle.count")?,
            turns: types.slot(&structure, "ch")?,
            wait_count: types.slot(&structure, "waitCount")?,
            structure,
            loan: Rc::clone(loan),
            loan_pool: types.slot(loan, "p")?,
            loan_connection: types.slot(loan, "pc")?,
        })
    }

    fn has_sound_settings(&self, bytes: &[u8]) -> bool {
        let counts = [self.max_idle, self.max_active, self.active, self.idle];
        self.dialers.iter().any(|dialer| dialer.of(bytes) != 0)
            && counts.iter().all(|count| count.of(bytes) <= LARGEST_POOL)
            && self.waits.of(bytes) <= 1
            && self.closed.of(bytes) == 0
    }
}

impl PoolKind for Redigo {
    fn structure(&self) -> &Rc<Type> {
        &self.structure
    }

    fn may_be(&self, bytes: &[u8], _: &Heap) -> bool {
        if !self.has_sound_settings(bytes) {
            return false;
        }
        let (active, max) = (self.active.of(bytes), self.max_active.of(bytes));
        let has_channel = self.turns.of(bytes) != 0;
        let has_been_used = has_channel || active > 0;
        has_been_used
            && has_channel == (self.waits.of(bytes) == 1 && max > 0)
            && self.idle.of(bytes) <= active
            && if max == 0 { self.max_idle.of(bytes) > 0 } else { active <= max }
    }

    fn read(&self, pool: &Value) -> Result<Reading> {
        let bytes = pool.pages.bytes(pool.address, self.structure.size)?;
        ensure!(self.has_sound_settings(&bytes), "it is no pool");
        for field in FUNCTIONS.iter().filter(|field| self.structure.has(field)) {
            let closure = pool.number(field)?;
            let is_function = pool.program.function_of(pool.pages, closure).is_some();
            ensure!(closure == 0 || is_function, "it is no pool");
        }
        let max = Some(self.max_active.of(&bytes)).filter(|&max| max > 0);
        let mut waiting = Vec::new();
        if self.turns.of(&bytes) != 0 {
            let turns = Channel::read(pool, "ch")?;
            ensure!(Some(turns.capacity) == max, "it is no pool");
            waiting = turns.waiting;
        }
        let idle = self.idle.of(&bytes);
        let pool = Pool {
            library: Some(REDIGO.to_owned()),
            max,
            in_use: self.active.of(&bytes).saturating_sub(idle),
            idle,
            wait_limit_ms: (self.waits.of(&bytes) == 0).then_some(0),
            // It counts only the borrows that waited, which is all of them while there is a queue.
            borrowed_total: (!waiting.is_empty()).then(|| self.wait_count.of(&bytes)),
            ..Pool::default()
        };
        Ok(Reading { pool, waiting, progress: self.wait_count.of(&bytes) })
    }

    fn node(&self, pool: &Value) -> Option<String> {
        peer::of(&pool.get("idle.front").ok()?)
    }

    fn lent(&self, _: &Value, _: u64) -> Result<Option<Vec<Loan>>> {
        Ok(None)
    }

    fn write_buffer<'a>(&self, pool: &Value<'a>, loan: u64) -> Result<Value<'a>> {
        pool.other(loan, Rc::clone(&self.loan)).get("pc.c.bw.buf")
    }

    fn can_be_a_field(&self) -> bool {
        true
    }

    fn lender_of(&self, object: &[u8]) -> Option<u64> {
        let is_open = object.len() as u64 == self.loan.size && self.loan_connection.of(object) != 0;
        is_open.then(|| self.loan_pool.of(object))
    }

    fn node_of_loan(&self, pool: &Value, loan: u64) -> Option<String> {
        peer::of(&pool.other(loan, Rc::clone(&self.loan)).get("pc").ok()?)
    }
}
