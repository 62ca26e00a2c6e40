//! Spring Data Redis before 2.2 on Jedis, against a client that keeps its topology.

use std::cell::Cell;
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;

use super::{Experiment, Needs, Patterns, Stage};
use crate::client::{Command, Error};
use crate::experiments::verify::pools::Pools;
use crate::experiments::verify::round::Pattern;
use crate::experiments::verify::shape::Shape;

/// How long the library's factory-wide topology stays good.
const SHARED_TOPOLOGY_LIFETIME: Duration = Duration::from_millis(100);

pub const EXPERIMENT: Experiment = Experiment {
    playbook: "topology-storm",
    needs: Needs::Cluster,
    shape: Shape { callers: 4, batch_size: 1, pool_size: 8, sequential: false },
    rate: 2_000,
    operations_per_key: 2,
    extra_pools: 1,
    compares_cures: false,
    describe: |_| ["CLUSTER NODES to one node before every PSETEX".into(), "PSETEX alone".into()],
    caveat: "The lookups go to the calmest node, not to one that a storm is hitting. The library \
             also spends CPU on parsing each lookup, which is left out, so its gain is larger.",
    prepare: |stage| prepare(stage).boxed_local(),
};

async fn prepare(stage: &Stage) -> Result<Patterns<'_>, Error> {
    let size = stage.shape.pool_size.min(stage.shape.callers);
    let mut addresses: Vec<&str> = stage.primaries().collect();
    let afflicted = addresses.iter().position(|address| *address == stage.calmest_node);
    let afflicted = afflicted.unwrap_or_else(|| {
        addresses.push(&stage.calmest_node);
        addresses.len() - 1
    });
    let pools = Pools::open(&stage.client, addresses.into_iter(), size).await?;
    let shared_lookup = Cell::new(Instant::now());
    Ok([
        Box::new(LookUpEveryTime { stage, pools, afflicted, shared_lookup }),
        Box::new(WriteAlone(stage)),
    ])
}

struct LookUpEveryTime<'a> {
    stage: &'a Stage,
    pools: Pools,
    afflicted: usize,
    shared_lookup: Cell<Instant>,
}

impl LookUpEveryTime<'_> {
    /// Each template call gets a new, empty topology provider. It then also consults a second one
    /// that the whole factory shares.
    async fn write(&self) -> Result<(), Error> {
        self.look_up().await?;
        if self.shared_lookup.get().elapsed() >= SHARED_TOPOLOGY_LIFETIME {
            self.shared_lookup.set(Instant::now());
            self.look_up().await?;
        }
        let key = self.stage.batch()[0];
        let connection = self.pools.borrow(self.stage.owner(key)).await;
        connection.ask(&self.stage.keys.write(key)).await.map(drop)
    }

    async fn look_up(&self) -> Result<(), Error> {
        let connection = self.pools.borrow(self.afflicted).await;
        connection.ask(&Command::new("CLUSTER").arg("NODES")).await.map(drop)
    }
}

impl Pattern for LookUpEveryTime<'_> {
    fn call(&self) -> LocalBoxFuture<'_, Result<(), Error>> {
        self.write().boxed_local()
    }
}

struct WriteAlone<'a>(&'a Stage);

impl Pattern for WriteAlone<'_> {
    fn call(&self) -> LocalBoxFuture<'_, Result<(), Error>> {
        let stage = self.0;
        async { stage.client.run(&stage.keys.write(stage.batch()[0])).await.map(drop) }
            .boxed_local()
    }
}
