//! Lettuce's MGET, split by slot, against one write per node.

use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;

use super::cures::{Method, Reader};
use super::{Experiment, Needs, Patterns, Stage};
use crate::base::text::counted;
use crate::client::Error;
use crate::experiments::verify::round::Pattern;
use crate::experiments::verify::shape::Shape;

pub const EXPERIMENT: Experiment = Experiment {
    playbook: "cross-slot-mget",
    needs: Needs::Cluster,
    shape: Shape { callers: 1, batch_size: 50, pool_size: 1, sequential: false },
    rate: 20_000,
    operations_per_key: 1,
    extra_pools: 0,
    compares_cures: true,
    describe: |shape| {
        let keys = counted(shape.batch_size, "key");
        let manner = if shape.sequential {
            "one after another"
        } else {
            "pipelined, each flushed by itself"
        };
        [format!("{keys} as one MGET per slot, {manner}"), format!("{keys} in one write per node")]
    },
    caveat: "A Java client also spends CPU on each command's objects and futures, which is \
             left out.",
    prepare: |stage| prepare(stage).boxed_local(),
};

async fn prepare(stage: &Stage) -> Result<Patterns<'_>, Error> {
    let faulty =
        if stage.shape.sequential { Method::SlotAfterSlot } else { Method::PipelinedBySlot };
    let split = Split { stage, reader: Reader::open(stage).await?, method: faulty };
    Ok([Box::new(split), Box::new(OneWritePerNode(stage))])
}

struct Split<'a> {
    stage: &'a Stage,
    reader: Reader<'a>,
    method: Method,
}

impl Pattern for Split<'_> {
    fn call(&self) -> LocalBoxFuture<'_, Result<(), Error>> {
        self.reader.read(self.method, self.stage.shape.batch_size).boxed_local()
    }
}

struct OneWritePerNode<'a>(&'a Stage);

impl Pattern for OneWritePerNode<'_> {
    fn call(&self) -> LocalBoxFuture<'_, Result<(), Error>> {
        async { self.0.client.get_many(&self.0.batch()).await.map(drop) }.boxed_local()
    }
}
