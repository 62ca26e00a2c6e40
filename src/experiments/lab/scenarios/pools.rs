//! An application with a blocking pool for each node, as Jedis has, and three ways to run them dry.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Barrier, Condvar, Mutex, PoisonError};
use std::time::Duration;

use anyhow::Result;
use redis::{Connection, RedisResult};

use crate::experiments::lab::servers::{Fleet, Server, wait_until};
use crate::experiments::lab::{Scenario, Stage, Variant};
use crate::reporter::{self, Caller, Loan, Reporter};

pub const DEADLOCK: Scenario = Scenario {
    id: "pool-deadlock",
    fault: "400 threads read from 12 nodes, and keep each node's connection while they borrow the next.",
    cure: "400 threads read from 12 nodes, and hold one connection at a time.",
    stage: deadlock,
};

pub const LEAK: Scenario = Scenario {
    id: "pool-leak",
    fault: "A shop forgets to give its connection back when a key is missing, as some are on one node.",
    cure: "A shop gives its connection back whether or not the key is there.",
    stage: leak,
};

pub const EXHAUSTED: Scenario = Scenario {
    id: "pool-exhausted",
    fault: "A shop waits for jobs with BLPOP on one node's pooled connections, so its reads queue up.",
    cure: "A shop polls for jobs without blocking, so its pooled connections come back at once.",
    stage: exhausted,
};

fn deadlock(variant: Variant) -> Result<Stage> {
    let shop = Shop { nodes: 12, pool_size: 20, threads: 400, think: Duration::from_secs(4) };
    shop.open(variant, shop.threads, move |pools, caller| {
        let mut batch = Vec::new();
        let mut nodes = fastrand::choose_multiple(pools, 7);
        fastrand::shuffle(&mut nodes);
        for pool in nodes {
            let mut borrowed = pool.borrow(caller);
            // Building the node's part of the batch takes a moment.
            std::thread::sleep(Duration::from_millis(5));
            borrowed.get()?;
            if variant == Variant::Faulty {
                batch.push(borrowed);
            }
        }
        Ok(())
    })
}

fn leak(variant: Variant) -> Result<Stage> {
    Shop::SMALL.open(variant, Shop::SMALL.threads, move |pools, caller| {
        let node = fastrand::usize(..pools.len());
        let mut borrowed = pools[node].borrow(caller);
        borrowed.get()?;
        if node == 1 && fastrand::bool() && variant == Variant::Faulty {
            borrowed.forget();
        }
        Ok(())
    })
}

fn exhausted(variant: Variant) -> Result<Stage> {
    Shop::SMALL.open(variant, Shop::SMALL.pool_size, move |pools, caller| {
        let node = fastrand::usize(..pools.len());
        let mut borrowed = pools[node].borrow(caller);
        let jobs = format!("{{{}}}jobs", pools[node].key);
        match (node, variant) {
            (1, Variant::Faulty) => borrowed.run(redis::cmd("BLPOP").arg(jobs).arg(0.5)),
            (1, Variant::Fixed) => borrowed.run(redis::cmd("LPOP").arg(jobs)),
            _ => borrowed.get(),
        }
    })
}

#[derive(Clone, Copy)]
struct Shop {
    nodes: usize,
    pool_size: usize,
    threads: usize,
    /// The longest pause between a thread's requests.
    think: Duration,
}

impl Shop {
    const SMALL: Self =
        Self { nodes: 3, pool_size: 8, threads: 60, think: Duration::from_millis(400) };

    /// Every thread's first request comes at the same moment, as in a burst of traffic. The fault
    /// is staged once `queue` threads wait for a connection.
    fn open(
        self,
        variant: Variant,
        queue: usize,
        request: impl Fn(&[Pool], &Caller) -> RedisResult<()> + Copy + Send + 'static,
    ) -> Result<Stage> {
        let mut stage = Stage::on(Fleet::cluster(self.nodes, 0, &[])?);
        let reporter = Reporter::start()?;
        let pools =
            stage.fleet.servers.iter().map(|server| Pool::new(server, self.pool_size, &reporter));
        let pools: Arc<[Pool]> = pools.collect::<Result<_>>()?;
        let burst = Arc::new(Barrier::new(self.threads));
        let served = Arc::new(AtomicUsize::new(0));
        for number in 0..self.threads {
            let served = Arc::clone(&served);
            let (pools, mut burst) = (Arc::clone(&pools), Some(Arc::clone(&burst)));
            let caller = reporter.caller(&format!("rpc-{number}"));
            stage.start_repeating(Duration::ZERO, move || {
                match burst.take() {
                    Some(burst) => _ = burst.wait(),
                    None => std::thread::sleep(self.think.mul_f64(fastrand::f64())),
                }
                request(&pools, &caller)?;
                served.fetch_add(1, Ordering::Relaxed);
                Ok(())
            });
        }
        match variant {
            Variant::Faulty => {
                wait_until("the threads queue for connections", || Ok(waiting(&pools) >= queue))?;
            }
            Variant::Fixed => wait_until("the first burst has been served", || {
                Ok(served.load(Ordering::Relaxed) >= self.threads && waiting(&pools) == 0)
            })?,
        }
        stage.reporter = Some(reporter);
        Ok(stage)
    }
}

/// How many threads wait on a pool that has no connection left.
fn waiting(pools: &[Pool]) -> usize {
    let dry = pools.iter().filter(|pool| pool.idle.lock().is_ok_and(|idle| idle.is_empty()));
    dry.map(|pool| pool.borrowers.load(Ordering::Relaxed)).sum()
}

struct Pool {
    key: String,
    idle: Mutex<Vec<Connection>>,
    returned: Condvar,
    /// Threads that have asked for a connection and do not have it yet.
    borrowers: AtomicUsize,
    reported: reporter::Pool,
}

impl Pool {
    fn new(server: &Server, size: usize, reporter: &Reporter) -> Result<Self> {
        let key = Stage::keys_on(server, "game:", 1)?.remove(0);
        server.run(&format!("SET {key} score"))?;
        let connections = (0..size).map(|_| Stage::connect(server, "shop"));
        Ok(Self {
            key,
            idle: Mutex::new(connections.collect::<Result<_>>()?),
            returned: Condvar::new(),
            borrowers: AtomicUsize::new(0),
            reported: reporter.pool(&server.address(), Some(size as u64), None),
        })
    }

    #[track_caller]
    fn borrow(&self, caller: &Caller) -> Borrowed<'_> {
        let wait = self.reported.wait(caller);
        self.borrowers.fetch_add(1, Ordering::Relaxed);
        let idle = self
            .idle
            .lock()
            .and_then(|idle| self.returned.wait_while(idle, |idle| idle.is_empty()));
        let connection = idle.unwrap_or_else(PoisonError::into_inner).pop();
        self.borrowers.fetch_sub(1, Ordering::Relaxed);
        Borrowed { pool: self, held: connection.map(|connection| (connection, wait.borrowed())) }
    }
}

struct Borrowed<'a> {
    pool: &'a Pool,
    held: Option<(Connection, Loan)>,
}

impl Borrowed<'_> {
    fn get(&mut self) -> RedisResult<()> {
        self.run(redis::cmd("GET").arg(&self.pool.key))
    }

    fn run(&mut self, command: &redis::Cmd) -> RedisResult<()> {
        self.held.as_mut().map_or(Ok(()), |(connection, _)| command.exec(connection))
    }

    /// The socket stays open, as a forgotten one does.
    fn forget(mut self) {
        if let Some((connection, loan)) = self.held.take() {
            std::mem::forget(connection);
            loan.abandon();
        }
    }
}

impl Drop for Borrowed<'_> {
    fn drop(&mut self) {
        if let Some((connection, loan)) = self.held.take() {
            drop(loan);
            self.pool.idle.lock().unwrap_or_else(PoisonError::into_inner).push(connection);
            self.pool.returned.notify_one();
        }
    }
}
