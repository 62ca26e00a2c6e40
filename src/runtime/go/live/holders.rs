//! Who holds and who awaits each pool's connections.
//!
//! The program runs on while it is read, so one look can miss a holder, or see a goroutine hold
//! and wait at different moments. A pool that lent anything during a look is marked as moved, and
//! a connection is called unheld only if several looks agree.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::thread;
use std::time::Duration;

use anyhow::Result;

use super::goroutines::{self, Goroutine};
use super::pools::{FoundPool, Loan, Reading};
use super::program::Program;
use super::reach::Walk;
use crate::evidence::process::{Holders, PoolHolders, Thread};
use crate::runtime::go::stack::{is_borrowing, is_nested, note_blocking_command};

const LOOKS_THAT_MUST_AGREE: usize = 3;
const GAP_BETWEEN_LOOKS: Duration = Duration::from_millis(100);

struct Look {
    goroutines: Vec<Goroutine>,
    pools: Vec<PoolLook>,
    /// The ids of the goroutines that hold a connection whose last command was one that blocks.
    blocking: HashSet<u64>,
    incomplete: Option<String>,
}

struct PoolLook {
    reading: Reading,
    /// The candidates for each connection that some goroutine reaches.
    held: Vec<Vec<u64>>,
    unheld_count: usize,
    /// Which they are, if the pool lists them.
    unheld: Option<HashSet<Loan>>,
    moved: bool,
}

pub fn read(program: &Program, pools: &mut [FoundPool]) -> Result<Holders> {
    let mut look = Look::take(program, pools)?;
    for _ in 1..LOOKS_THAT_MUST_AGREE {
        if look.pools.iter().all(|pool| pool.unheld_count == 0) {
            break;
        }
        thread::sleep(GAP_BETWEEN_LOOKS);
        let earlier = std::mem::replace(&mut look, Look::take(program, pools)?);
        for (pool, earlier) in look.pools.iter_mut().zip(earlier.pools) {
            pool.keep_what_agrees_with(&earlier);
        }
    }
    Ok(look.into_message(program))
}

impl Look {
    fn take(program: &Program, pools: &mut [FoundPool]) -> Result<Self> {
        let pages = program.look();
        let mut incomplete = None;
        let mut before = Vec::new();
        for pool in pools.iter() {
            let reading = pool.read(program, &pages)?;
            let lent = pool.kind.lent(&pool.value(program, &pages), reading.pool.in_use);
            let lent = lent.unwrap_or_else(|error| {
                incomplete = Some(format!("{error:#}"));
                Some(Vec::new())
            });
            before.push((reading, lent));
        }
        let goroutines = program.goroutines.read(&program.functions, &pages)?;

        let listed = before.iter().flat_map(|(_, lent)| lent.iter().flatten());
        let walk = Walk {
            program,
            heap: &program.spans.read(&pages)?,
            pages: &pages,
            pools,
            listed: listed.map(|loan| loan.address).collect(),
            wanted: before.iter().map(|(reading, lent)| loan_count(reading, lent)).sum(),
        };
        let mut found = walk.run(&goroutines)?;
        let hidden = hidden_holders(&goroutines, program);

        let afterwards = program.look();
        let mut looks = Vec::new();
        let mut blocking = HashSet::new();
        for (pool, (mut reading, lent)) in pools.iter_mut().zip(before) {
            let unlisted = found.unlisted.remove(&pool.address).unwrap_or_default();
            if pool.node.is_none() {
                let value = pool.value(program, &pages);
                pool.node = unlisted.iter().find_map(|&it| pool.kind.node_of_loan(&value, it));
                reading.pool.node = pool.node.clone();
            }
            let count = loan_count(&reading, &lent);
            let loans = lent.iter().flatten().map(|loan| loan.address).chain(unlisted);
            let owned = loans.filter_map(|loan| Some((loan, found.of_connection.get(&loan)?)));
            let mut held: Vec<Vec<u64>> = Vec::new();
            for (loan, ids) in owned.take(count) {
                held.push(ids.iter().copied().collect());
                if pool.has_sent_blocking_command(program, &pages, loan) {
                    blocking.extend(ids);
                }
            }
            let unheld = lent.map(|lent| {
                lent.into_iter()
                    .filter(|it| !found.of_connection.contains_key(&it.address))
                    .collect()
            });
            let now = pool.read(program, &afterwards)?;
            looks.push(PoolLook {
                moved: now.progress != reading.progress || now.pool.in_use != reading.pool.in_use,
                unheld_count: (count - held.len()).saturating_sub(hidden),
                reading,
                held,
                unheld,
            });
        }
        Ok(Self { goroutines, pools: looks, blocking, incomplete })
    }

    fn into_message(self, program: &Program) -> Holders {
        // A queue was read at another moment than a stack, and alone would make a goroutine that
        // has just been served hold and wait.
        let waiters = goroutines::waiting_for_pools(&self.goroutines, &program.functions);
        let ids: HashMap<u64, u64> = waiters.iter().map(|it| (it.address, it.id)).collect();
        let mut holders = Holders { incomplete: self.incomplete, ..Holders::default() };
        let mut mentioned = BTreeSet::<u64>::new();
        let holding: HashSet<u64> =
            self.pools.iter().flat_map(|pool| &pool.held).flatten().copied().collect();
        let mut nested = HashSet::new();
        for goroutine in self.goroutines.iter().filter(|it| holding.contains(&it.id)) {
            if is_nested(&goroutine.frames(&program.functions)) {
                nested.insert(goroutine.id);
            }
        }
        for PoolLook { reading, mut held, unheld_count, moved, .. } in self.pools {
            let mut waiting: Vec<u64> =
                reading.waiting.iter().filter_map(|address| ids.get(address).copied()).collect();
            // If the pool lent meanwhile, a holder may have waited only for what it now holds.
            waiting.retain(|id| !moved || !holding.contains(id) || nested.contains(id));
            mentioned.extend(held.iter().flatten().chain(&waiting));
            held.resize(held.len() + unheld_count, Vec::new());
            let pool = reading.pool;
            holders.pools.push(PoolHolders { pool, connections: held, waiting, moved });
        }
        let mut places = HashMap::new();
        for goroutine in self.goroutines.iter().filter(|it| mentioned.contains(&it.id)) {
            let is_blocking = self.blocking.contains(&goroutine.id);
            let place = *places.entry((goroutine.key(), is_blocking)).or_insert_with(|| {
                let mut frames = goroutine.frames(&program.functions);
                if is_blocking {
                    note_blocking_command(&mut frames);
                }
                holders.stacks.push(frames);
                holders.stacks.len() - 1
            });
            let name = goroutine.name();
            holders.threads.push(Thread { id: goroutine.id, name, stack: Some(place) });
        }
        holders
    }
}

impl PoolLook {
    fn keep_what_agrees_with(&mut self, earlier: &Self) {
        self.unheld_count = self.unheld_count.min(earlier.unheld_count);
        let has_lent = self.moved || self.reading.progress != earlier.reading.progress;
        match (&mut self.unheld, &earlier.unheld) {
            (Some(now), Some(before)) => {
                now.retain(|loan| before.contains(loan));
                now.retain(|loan| !(has_lent && loan.may_have_been_used_unseen()));
                self.unheld_count = self.unheld_count.min(now.len());
            }
            // With only counts to go by, a pool that others wait for must also have stood still.
            _ if self.reading.progress != earlier.reading.progress => self.unheld_count = 0,
            _ => {}
        }
    }
}

/// How many goroutines may hold a connection to which no pointer can be found: those that run, whose
/// stacks cannot be read, and those whose connection is counted as lent while it is being opened.
fn hidden_holders(goroutines: &[Goroutine], program: &Program) -> usize {
    let mut verdicts = HashMap::new();
    let mut count = 0;
    for goroutine in goroutines {
        let is_hidden = verdicts.entry(goroutine.key()).or_insert_with(|| {
            goroutine.stack.is_none() || is_borrowing(&goroutine.frames(&program.functions))
        });
        count += usize::from(*is_hidden);
    }
    count
}

fn loan_count(reading: &Reading, lent: &Option<Vec<Loan>>) -> usize {
    lent.as_ref().map_or(reading.pool.in_use as usize, Vec::len)
}
