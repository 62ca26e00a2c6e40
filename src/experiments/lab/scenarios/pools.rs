//! An application with a blocking pool for each node, as Jedis has, and three ways to run them dry.

use std::sync::{Arc, Barrier, Condvar, Mutex, PoisonError};
use std::time::Duration;

use anyhow::Result;
use redis::{Connection, RedisResult};

use crate::experiments::lab::servers::{Fleet, Server};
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
    shop.open(move |pools, caller| {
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
    Shop::SMALL.open(move |pools, caller| {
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
    Shop::SMALL.open(move |pools, caller| {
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

    /// Every thread's first request comes at the same moment, as in a burst of traffic.
    fn open(
        self,
        request: impl Fn(&[Pool], &Caller) -> RedisResult<()> + Copy + Send + 'static,
    ) -> Result<Stage> {
        let mut stage = Stage::on(Fleet::cluster(self.nodes, 0, &[])?);
        let reporter = Reporter::start()?;
        let pools =
            stage.fleet.servers.iter().map(|server| Pool::new(server, self.pool_size, &reporter));
        let pools: Arc<[Pool]> = pools.collect::<Result<_>>()?;
        let burst = Arc::new(Barrier::new(self.threads));
        for number in 0..self.threads {
            let (pools, mut burst) = (Arc::clone(&pools), Some(Arc::clone(&burst)));
            let caller = reporter.caller(&format!("rpc-{number}"));
            stage.repeat(Duration::ZERO, move || {
                match burst.take() {
                    Some(burst) => _ = burst.wait(),
                    None => std::thread::sleep(self.think.mul_f64(fastrand::f64())),
                }
                request(&pools, &caller)
            });
        }
        stage.reporter = Some(reporter);
        Ok(stage)
    }
}

struct Pool {
    key: String,
    idle: Mutex<Vec<Connection>>,
    returned: Condvar,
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
            reported: reporter.pool(&server.address(), Some(size as u64), None),
        })
    }

    #[track_caller]
    fn borrow(&self, caller: &Caller) -> Borrowed<'_> {
        let wait = self.reported.wait(caller);
        let idle = self
            .idle
            .lock()
            .and_then(|idle| self.returned.wait_while(idle, |idle| idle.is_empty()));
        let connection = idle.unwrap_or_else(PoisonError::into_inner).pop();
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
