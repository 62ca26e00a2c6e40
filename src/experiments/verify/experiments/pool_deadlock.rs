//! Jedis's cluster pipeline, against one that holds no connection.

use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;

use super::{ClientPipeline, Experiment, Needs, Patterns, Stage};
use crate::base::text::counted;
use crate::client::{Batch, Command, Error};
use crate::experiments::verify::pools::{Borrowed, Pools};
use crate::experiments::verify::round::Pattern;
use crate::experiments::verify::shape::Shape;

pub const EXPERIMENT: Experiment = Experiment {
    playbook: "pool-deadlock",
    needs: Needs::TwoPrimaries,
    shape: Shape { callers: 80, batch_size: 10, pool_size: 4, sequential: false },
    rate: 20_000,
    operations_per_key: 1,
    extra_pools: 0,
    compares_cures: false,
    describe: |shape| {
        let gets = counted(shape.batch_size, "GET");
        [
            format!(
                "{gets}, holding each node's connection (pools of {}) while borrowing the next",
                shape.pool_size
            ),
            format!("{gets} in a pipeline that holds no connection"),
        ]
    },
    caveat: "Stuck callers are freed after each round, while an application's stay stuck. The \
             latencies are of the calls that finished.",
    prepare: |stage| prepare(stage).boxed_local(),
};

async fn prepare(stage: &Stage) -> Result<Patterns<'_>, Error> {
    let pools = Pools::open(&stage.client, stage.primaries(), stage.shape.pool_size).await?;
    Ok([Box::new(HoldAndBorrow { stage, pools }), Box::new(ClientPipeline(stage))])
}

struct HoldAndBorrow<'a> {
    stage: &'a Stage,
    pools: Pools,
}

impl HoldAndBorrow<'_> {
    /// Borrows at the first key for each node, sends nothing until all are in hand, syncs the
    /// nodes in turn, and gives the connections back at the end.
    async fn read(&self) -> Result<(), Error> {
        let mut held: Vec<(usize, Borrowed, Vec<&str>)> = Vec::new();
        for key in self.stage.batch() {
            let node = self.stage.owner(key);
            match held.iter_mut().find(|(held_node, ..)| *held_node == node) {
                Some((.., keys)) => keys.push(key),
                None => held.push((node, self.pools.borrow(node).await, vec![key])),
            }
        }
        for (_, connection, keys) in &held {
            let mut batch = Batch::default();
            for key in keys.iter() {
                batch.push(&Command::get(key));
            }
            let mut replies = connection.send(batch).wait().await?;
            keys.iter().try_for_each(|_| replies.next_reply().map(drop))?;
        }
        Ok(())
    }
}

impl Pattern for HoldAndBorrow<'_> {
    fn call(&self) -> LocalBoxFuture<'_, Result<(), Error>> {
        self.read().boxed_local()
    }

    fn pools(&self) -> Option<&Pools> {
        Some(&self.pools)
    }
}
