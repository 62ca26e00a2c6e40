//! Every way that people propose for reading many keys from a cluster.

use futures_util::future::try_join_all;
use futures_util::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;

use super::Stage;
use crate::client::{Batch, Error, Node, Writes, slot_of};
use crate::experiments::verify::pools::open_connection;

pub const POOL_THREADS: usize = 8;

#[derive(Clone, Copy, PartialEq, strum::Display, strum::VariantArray)]
pub enum Method {
    #[strum(to_string = "slot by slot")]
    SlotAfterSlot,
    #[strum(to_string = "pipelined")]
    PipelinedBySlot,
    #[strum(to_string = "thread pool")]
    ThreadPool,
    #[strum(to_string = "hash tag")]
    HashTag,
    #[strum(to_string = "write per node")]
    OneWritePerNode,
}

/// As in Lettuce, all callers share one connection per node, and each command is flushed by itself.
pub struct Reader<'a> {
    stage: &'a Stage,
    connections: Vec<Node>,
}

impl<'a> Reader<'a> {
    pub async fn open(stage: &'a Stage) -> Result<Self, Error> {
        let open = |address| open_connection(&stage.client, address, Writes::Separate);
        Ok(Self { stage, connections: try_join_all(stage.primaries().map(open)).await? })
    }

    pub async fn read(&self, method: Method, size: usize) -> Result<(), Error> {
        let keys = &self.stage.keys;
        match method {
            Method::SlotAfterSlot => self.by_slot(keys.batch(size), 1).await,
            Method::ThreadPool => self.by_slot(keys.batch(size), POOL_THREADS).await,
            Method::PipelinedBySlot => self.by_slot(keys.batch(size), size).await,
            Method::HashTag => {
                self.by_slot(keys.tagged[..size].iter().map(String::as_str).collect(), 1).await
            }
            Method::OneWritePerNode => {
                self.stage.client.get_many(&keys.batch(size)).await.map(drop)
            }
        }
    }

    async fn by_slot(&self, keys: Vec<&str>, at_once: usize) -> Result<(), Error> {
        let mget = async |(slot, keys): (u16, Vec<&str>)| {
            let mut batch = Batch::default();
            batch.push_mget(keys.into_iter().map(str::as_bytes));
            let connection = &self.connections[self.stage.routes.owner(slot)];
            connection.send(batch).wait().await?.next_reply().map(drop)
        };
        let slots = keys.into_iter().into_group_map_by(|key| slot_of(key));
        stream::iter(slots).map(mget).buffer_unordered(at_once).try_collect().await
    }
}
