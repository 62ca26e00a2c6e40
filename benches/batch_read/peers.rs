//! Each client, used in the best ordinary way that it offers.

use std::time::Duration;

use anyhow::Result;
use bytes::Bytes;
use fred::prelude::{ClientLike, KeysInterface};
use futures_util::future::try_join_all;
use redis::aio::MultiplexedConnection;
use redis::cluster::ClusterClient;
use redis::cluster_async::ClusterConnection;
use redis::{AsyncCommands, AsyncConnectionConfig};

use super::owner;

const PATIENCE: Duration = Duration::from_secs(30);

#[derive(Clone, Copy)]
pub enum Peer {
    Rediag,
    RedisMget,
    FredJoined,
    FredPipeline,
    RedisByHand,
}

impl Peer {
    pub const ALL: [Self; 5] =
        [Self::Rediag, Self::RedisMget, Self::FredJoined, Self::FredPipeline, Self::RedisByHand];

    pub fn name(self) -> &'static str {
        match self {
            Self::Rediag => "rediag",
            Self::RedisMget => "redis, cluster mget",
            Self::FredJoined => "fred, joined GETs",
            Self::FredPipeline => "fred, pipeline",
            Self::RedisByHand => "redis, a pipeline per node by hand",
        }
    }
}

pub struct Peers {
    rediag: rediag::client::Client,
    redis: ClusterConnection,
    fred: fred::clients::Client,
    nodes: Vec<MultiplexedConnection>,
}

impl Peers {
    pub async fn connect(addresses: &[String]) -> Result<Self> {
        let seed = &addresses[0];
        let rediag = rediag::client::Client::builder(seed).timeout(PATIENCE).connect().await?;
        let redis = ClusterClient::builder([format!("redis://{seed}")]).response_timeout(PATIENCE);
        let config = fred::prelude::Config::from_url(&format!("redis-cluster://{seed}"))?;
        let fred = fred::prelude::Builder::from_config(config)
            .with_connection_config(|connection| connection.tcp.nodelay = Some(true))
            .build()?;
        fred.init().await?;
        let patient = AsyncConnectionConfig::new().set_response_timeout(Some(PATIENCE));
        let mut nodes = Vec::new();
        for address in addresses {
            let node = redis::Client::open(format!("redis://{address}"))?;
            nodes.push(node.get_multiplexed_async_connection_with_config(&patient).await?);
        }
        Ok(Self { rediag, redis: redis.build()?.get_async_connection().await?, fred, nodes })
    }

    /// Gets the values in the keys' order, and returns their total size.
    pub async fn read(&self, peer: Peer, keys: &[String]) -> Result<usize> {
        Ok(match peer {
            Peer::Rediag => size(self.rediag.get_many(keys).await?),
            Peer::RedisMget => size::<Vec<u8>>(self.redis.clone().mget(keys).await?),
            Peer::FredJoined => {
                size::<Bytes>(try_join_all(keys.iter().map(|key| self.fred.get(key))).await?)
            }
            Peer::FredPipeline => {
                let pipeline = self.fred.pipeline();
                for key in keys {
                    pipeline.get::<(), _>(key).await?;
                }
                size::<Bytes>(pipeline.all().await?)
            }
            Peer::RedisByHand => size(self.read_by_hand(keys).await?),
        })
    }

    /// It follows no redirect, so it is not a whole client.
    async fn read_by_hand(&self, keys: &[String]) -> Result<Vec<Option<Vec<u8>>>> {
        let mut shares = vec![(redis::pipe(), Vec::new()); self.nodes.len()];
        for (index, key) in keys.iter().enumerate() {
            let (pipeline, indexes) = &mut shares[owner(key)];
            pipeline.get(key);
            indexes.push(index);
        }
        let mut reads = Vec::new();
        for ((pipeline, indexes), mut node) in shares.into_iter().zip(self.nodes.iter().cloned()) {
            reads.extend((!indexes.is_empty()).then_some(async move {
                let values: Vec<Option<Vec<u8>>> = pipeline.query_async(&mut node).await?;
                anyhow::Ok(indexes.into_iter().zip(values))
            }));
        }
        let mut values = vec![None; keys.len()];
        for (index, value) in try_join_all(reads).await?.into_iter().flatten() {
            values[index] = value;
        }
        Ok(values)
    }
}

fn size<Value: AsRef<[u8]>>(values: Vec<Option<Value>>) -> usize {
    values.iter().flatten().map(|value| value.as_ref().len()).sum()
}
