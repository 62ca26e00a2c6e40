//! One file for each playbook: what the real library does on the wire, and the repair.

mod cross_slot_mget;
pub mod cures;
mod pool_deadlock;
mod round_trips;
mod topology_storm;

use std::sync::Arc;

use futures_util::future::LocalBoxFuture;

use super::keys::Keys;
use super::round::Pattern;
use super::shape::Shape;
use crate::client::{Client, Command, Error, Routes, slot_of};
use futures_util::FutureExt;

pub static EXPERIMENTS: [Experiment; 4] = [
    topology_storm::EXPERIMENT,
    cross_slot_mget::EXPERIMENT,
    pool_deadlock::EXPERIMENT,
    round_trips::EXPERIMENT,
];

/// The faulty pattern, then the repaired one.
pub type Patterns<'a> = [Box<dyn Pattern + 'a>; 2];

pub struct Experiment {
    pub playbook: &'static str,
    pub needs: Needs,
    /// Without a diagnosis.
    pub shape: Shape,
    /// The default cap, in operations a second.
    pub rate: u32,
    pub operations_per_key: usize,
    /// The pools that the faulty pattern opens besides one for each primary.
    pub extra_pools: usize,
    pub compares_cures: bool,
    pub describe: fn(&Shape) -> [String; 2],
    /// What the imitation leaves out.
    pub caveat: &'static str,
    pub prepare: for<'a> fn(&'a Stage) -> LocalBoxFuture<'a, Result<Patterns<'a>, Error>>,
}

/// The least deployment on which the fault can happen.
#[derive(Clone, Copy, PartialEq)]
pub enum Needs {
    AnyServer,
    Cluster,
    TwoPrimaries,
}

/// What patterns run on.
pub struct Stage {
    pub client: Client,
    /// As of the start. The faulty patterns follow no redirect.
    pub routes: Arc<Routes>,
    pub keys: Keys,
    pub shape: Shape,
    pub calmest_node: String,
}

impl Stage {
    fn owner(&self, key: &str) -> usize {
        self.routes.owner(slot_of(key))
    }

    fn primaries(&self) -> impl Iterator<Item = &str> {
        self.routes.primaries.iter().map(|node| node.address())
    }

    fn batch(&self) -> Vec<&str> {
        self.keys.batch(self.shape.batch_size)
    }
}

/// The repair for two of the faults: the batch's GETs in one call to the client's pipeline.
struct ClientPipeline<'a>(&'a Stage);

impl Pattern for ClientPipeline<'_> {
    fn call(&self) -> LocalBoxFuture<'_, Result<(), Error>> {
        async {
            let gets: Vec<_> = self.0.batch().into_iter().map(Command::get).collect();
            self.0.client.pipeline(&gets).await.into_iter().try_for_each(|reply| reply.map(drop))
        }
        .boxed_local()
    }
}
