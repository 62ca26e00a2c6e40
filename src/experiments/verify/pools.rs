//! A pool of connections per node that behaves as commons-pool2 does by default: a caller that
//! finds it empty waits without limit.

use std::cell::{Cell, RefCell};
use std::ops::Deref;

use futures_util::future::try_join_all;
use tokio::sync::{Semaphore, SemaphorePermit};

use crate::client::{Client, Command, Error, Node, Writes};

pub struct Pools {
    pools: Vec<Pool>,
    waiting: Cell<usize>,
    borrowed_so_far: Cell<u64>,
}

struct Pool {
    idle: RefCell<Vec<Node>>,
    free: Semaphore,
}

/// Goes back to its pool when dropped.
pub struct Borrowed<'a> {
    pool: &'a Pool,
    connection: Node,
    _permit: SemaphorePermit<'a>,
}

/// Opens a connection now, so that its cost falls in no round. Whether PING is permitted does not
/// matter.
pub async fn open_connection(
    client: &Client,
    address: &str,
    writes: Writes,
) -> Result<Node, Error> {
    let connection = client.own_connection(address, writes);
    connection.send((&Command::new("PING")).into()).wait().await?;
    Ok(connection)
}

impl Pools {
    /// Each node is asked for one connection at a time.
    pub async fn open(
        client: &Client,
        addresses: impl Iterator<Item = &str>,
        size: usize,
    ) -> Result<Self, Error> {
        let open_pool = async |address| {
            let mut idle = Vec::new();
            for _ in 0..size {
                idle.push(open_connection(client, address, Writes::Merged).await?);
            }
            Ok::<_, Error>(Pool { idle: idle.into(), free: Semaphore::new(size) })
        };
        let pools = try_join_all(addresses.map(open_pool)).await?;
        Ok(Self { pools, waiting: Cell::new(0), borrowed_so_far: Cell::new(0) })
    }

    pub async fn borrow(&self, index: usize) -> Borrowed<'_> {
        let pool = &self.pools[index];
        let waiter = Waiter::count_in(&self.waiting);
        let permit = pool.free.acquire().await.expect("the semaphore is never closed");
        drop(waiter);
        self.borrowed_so_far.update(|count| count + 1);
        let connection =
            pool.idle.borrow_mut().pop().expect("there is a connection for each permit");
        Borrowed { pool, connection, _permit: permit }
    }

    /// If all these callers wait for a connection, a mark that changes as soon as one gets it.
    pub fn standstill(&self, callers: usize) -> Option<u64> {
        (self.waiting.get() == callers).then(|| self.borrowed_so_far.get())
    }
}

impl Deref for Borrowed<'_> {
    type Target = Node;

    fn deref(&self) -> &Node {
        &self.connection
    }
}

impl Drop for Borrowed<'_> {
    fn drop(&mut self) {
        self.pool.idle.borrow_mut().push(self.connection.clone());
    }
}

/// Counts itself out again even when a deadlocked caller is dropped.
struct Waiter<'a>(&'a Cell<usize>);

impl<'a> Waiter<'a> {
    fn count_in(waiting: &'a Cell<usize>) -> Self {
        waiting.update(|count| count + 1);
        Self(waiting)
    }
}

impl Drop for Waiter<'_> {
    fn drop(&mut self) {
        self.0.update(|count| count - 1);
    }
}
