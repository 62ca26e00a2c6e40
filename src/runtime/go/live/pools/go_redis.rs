//! go-redis's `ConnPool`, of which every kind of client has one for each node.

use std::collections::HashSet;
use std::rc::Rc;

use anyhow::{Context, Result, ensure};

use super::channel::Channel;
use super::{LARGEST_POOL, Loan, PoolKind, Reading, peer};
use crate::evidence::process::Pool;
use crate::runtime::go::live::heap::Heap;
use crate::runtime::go::live::pages::{Slot, WORD};
use crate::runtime::go::live::program::Program;
use crate::runtime::go::live::types::Type;
use crate::runtime::go::live::value::Value;
use crate::runtime::go::stack::{GO_REDIS, client};

struct GoRedis {
    structure: Rc<Type>,
    connection: Rc<Type>,
    /// The client's own options, which have the address.
    options: Option<Rc<Type>>,
    /// How the names of this version's functions begin.
    prefix: String,
    settings_field: &'static str,
    settings: Slot,
    settings_size: u64,
    /// A newer pool takes a token out of its channel for each loan, and an older one puts one in.
    takes_tokens: bool,
    turns: Slot,
}

pub fn kinds(program: &Program) -> Result<Vec<Rc<dyn PoolKind>>> {
    let mut kinds: Vec<Rc<dyn PoolKind>> = Vec::new();
    for structure in program.types.all_named("pool.ConnPool") {
        if client(&structure.package) == Some(GO_REDIS) {
            let kind = GoRedis::new(program, structure);
            kinds.push(Rc::new(kind.context("this version of go-redis is not understood")?));
        }
    }
    Ok(kinds)
}

impl GoRedis {
    /// It fails unless every field that a reading needs is there.
    fn new(program: &Program, structure: &Rc<Type>) -> Result<Self> {
        let types = &program.types;
        let module = structure.package.trim_end_matches("/internal/pool");
        let settings_field = if structure.has("cfg") { "cfg" } else { "opt" };
        let settings_type = types.element(&types.field(structure, settings_field)?.1)?;
        for field in ["Dialer", "PoolSize", "PoolTimeout"] {
            types.slot(&settings_type, field)?;
        }
        for field in ["stats.Hits", "stats.Misses", "idleConnsLen", "_closed"] {
            types.slot(structure, field)?;
        }
        types.of_runtime("runtime.hchan")?;
        let takes_tokens = structure.has("semaphore");
        if takes_tokens {
            types.slot(&*types.element(&types.field(structure, "semaphore")?.1)?, "tokens")?;
        }
        let connection = types.element(&types.field(structure, "idleConns")?.1)?;
        Ok(Self {
            structure: Rc::clone(structure),
            connection: types.element(&connection)?,
            options: types.all_named("redis.Options").find(|it| it.package == module).cloned(),
            prefix: format!("{module}."),
            settings_field,
            settings: types.slot(structure, settings_field)?,
            settings_size: settings_type.size,
            takes_tokens,
            turns: types.slot(structure, if takes_tokens { "semaphore" } else { "queue" })?,
        })
    }

    /// The dialer is a closure, and the options are one of the two things that it captures.
    fn configured_address(&self, pool: &Value) -> Option<String> {
        let closure = pool.get(self.settings_field).ok()?.number("Dialer").ok()?;
        for captured in [closure + WORD, closure + 2 * WORD] {
            let Ok(address) = pool.pages.word(captured) else { continue };
            let options = pool.other(address, self.options.clone()?);
            if options.text("Network").is_ok_and(|network| network == "tcp") {
                // A URL that was put there by mistake may have a password.
                let address = options.text("Addr").ok()?;
                return (address.contains(':') && !address.contains(['@', '/'])).then_some(address);
            }
        }
        None
    }
}

impl PoolKind for GoRedis {
    fn structure(&self) -> &Rc<Type> {
        &self.structure
    }

    fn may_be(&self, bytes: &[u8], heap: &Heap) -> bool {
        let (settings, size) = (self.settings.of(bytes), self.settings_size);
        self.turns.of(bytes) != 0
            && heap.object_at(settings).is_some_and(|object| {
                object.start == settings && (size..size * 2).contains(&(object.end - settings))
            })
    }

    fn read(&self, pool: &Value) -> Result<Reading> {
        let settings = pool.get(self.settings_field)?;
        let dialer = pool.program.function_of(pool.pages, settings.number("Dialer")?);
        ensure!(dialer.is_some_and(|name| name.starts_with(&self.prefix)), "it is no pool");
        ensure!(pool.number("_closed")? == 0, "it is closed");

        let size = settings.number("PoolSize")?;
        let turns =
            Channel::read(pool, if self.takes_tokens { "semaphore.tokens" } else { "queue" })?;
        ensure!(turns.capacity == size && (1..=LARGEST_POOL).contains(&size), "it is no pool");
        let in_use = if self.takes_tokens { size - turns.length } else { turns.length };
        let borrowed = pool.number("stats.Hits")?.saturating_add(pool.number("stats.Misses")?);
        let wait_limit = settings.number("PoolTimeout")? as i64;
        let pool = Pool {
            library: Some(GO_REDIS.to_owned()),
            max: Some(size),
            in_use,
            // A connection that was opened in advance cannot be had without a turn.
            idle: pool.number("idleConnsLen")?.min(size - in_use),
            wait_limit_ms: Some(wait_limit.max(0) as u64 / 1_000_000),
            borrowed_total: Some(borrowed),
            returned_total: Some(borrowed.saturating_sub(in_use)),
            ..Pool::default()
        };
        Ok(Reading { pool, waiting: turns.waiting, progress: borrowed })
    }

    fn node(&self, pool: &Value) -> Option<String> {
        let connections = pool.get("conns").and_then(|all| all.pointers()).unwrap_or_default();
        // After a failover the newest connection, which is the last, has the present address.
        let mut newest_first = connections.into_iter().rev();
        newest_first
            .find_map(|address| peer::of(&pool.other(address, Rc::clone(&self.connection))))
            .or_else(|| self.configured_address(pool))
    }

    fn write_buffer<'a>(&self, pool: &Value<'a>, loan: u64) -> Result<Value<'a>> {
        pool.other(loan, Rc::clone(&self.connection)).get("bw.buf")
    }

    fn lent(&self, pool: &Value, in_use: u64) -> Result<Option<Vec<Loan>>> {
        let idle: HashSet<u64> = pool.get("idleConns")?.pointers()?.into_iter().collect();
        let mut busy = pool.get("conns")?.pointers()?;
        busy.retain(|address| !idle.contains(address));
        // A subscriber's connection is listed too, but takes no turn.
        let has_subscribers = busy.len() as u64 > in_use;
        let mut loans = Vec::new();
        for address in busy {
            ensure!(address < 1 << 56, "a connection's address is out of bounds");
            let connection = pool.other(address, Rc::clone(&self.connection));
            if !has_subscribers || connection.number("pooled")? != 0 {
                loans.push(Loan { address, used_at: connection.number("usedAt")? });
            }
        }
        Ok(Some(loans))
    }
}
