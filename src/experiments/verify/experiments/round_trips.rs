//! A loop of single commands, against one pipeline.

use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;

use super::{ClientPipeline, Experiment, Needs, Patterns, Stage};
use crate::base::text::counted;
use crate::client::{Command, Error};
use crate::experiments::verify::pools::Pools;
use crate::experiments::verify::round::Pattern;
use crate::experiments::verify::shape::Shape;

pub const EXPERIMENT: Experiment = Experiment {
    playbook: "round-trips",
    needs: Needs::AnyServer,
    shape: Shape { callers: 1, batch_size: 50, pool_size: 8, sequential: true },
    rate: 10_000,
    operations_per_key: 1,
    extra_pools: 0,
    compares_cures: false,
    describe: |shape| {
        let gets = counted(shape.batch_size, "GET");
        [format!("{gets}, each waiting for its reply"), format!("{gets} in one pipeline")]
    },
    caveat: "The gain grows with the round trip, so run this where the application runs.",
    prepare: |stage| prepare(stage).boxed_local(),
};

async fn prepare(stage: &Stage) -> Result<Patterns<'_>, Error> {
    let size = stage.shape.pool_size.min(stage.shape.callers);
    let pools = Pools::open(&stage.client, stage.primaries(), size).await?;
    Ok([Box::new(OneByOne { stage, pools }), Box::new(ClientPipeline(stage))])
}

struct OneByOne<'a> {
    stage: &'a Stage,
    pools: Pools,
}

impl Pattern for OneByOne<'_> {
    fn call(&self) -> LocalBoxFuture<'_, Result<(), Error>> {
        async {
            for key in self.stage.batch() {
                self.pools.borrow(self.stage.owner(key)).await.ask(&Command::get(key)).await?;
            }
            Ok(())
        }
        .boxed_local()
    }
}
