//! Each client in Rust, used in the best ordinary way that it offers.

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

pub enum Peer {
    Rediag(rediag::client::Client),
    RedisMget(ClusterConnection),
    FredJoined(fred::clients::Client),
    FredPipeline(fred::clients::Client),
    RedisByHand(Vec<MultiplexedConnection>),
}

impl Peer {
    pub async fn rediag(builder: rediag::client::Builder) -> Result<Self> {
        Ok(Self::Rediag(builder.timeout(PATIENCE).connect().await?))
    }

    pub async fn all(addresses: &[String]) -> Result<Vec<Self>> {
        let seed = &addresses[0];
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
        Ok(vec![
            Self::rediag(rediag::client::Client::builder(seed)).await?,
            Self::RedisMget(redis.build()?.get_async_connection().await?),
            Self::FredJoined(fred.clone()),
            Self::FredPipeline(fred),
            Self::RedisByHand(nodes),
        ])
    }

    pub fn name(&self) -> &'static str {
        match self {
            Self::Rediag(_) => "rediag",
            Self::RedisMget(_) => "redis, cluster mget",
            Self::FredJoined(_) => "fred, joined GETs",
            Self::FredPipeline(_) => "fred, pipeline",
            Self::RedisByHand(_) => "redis, a pipeline per node by hand",
        }
    }

    /// Gets the values in the keys' order, and returns their total size.
    pub async fn read(&self, keys: &[String]) -> Result<usize> {
        Ok(match self {
            Self::Rediag(client) => size(client.get_many(keys).await?),
            Self::RedisMget(connection) => size::<Vec<u8>>(connection.clone().mget(keys).await?),
            Self::FredJoined(client) => {
                size::<Bytes>(try_join_all(keys.iter().map(|key| client.get(key))).await?)
            }
            Self::FredPipeline(client) => {
                let pipeline = client.pipeline();
                for key in keys {
                    pipeline.get::<(), _>(key).await?;
                }
                size::<Bytes>(pipeline.all().await?)
            }
            Self::RedisByHand(nodes) => size(read_by_hand(nodes, keys).await?),
        })
    }
}

/// It follows no redirect, so it is not a whole client.
async fn read_by_hand(
    nodes: &[MultiplexedConnection],
    keys: &[String],
) -> Result<Vec<Option<Vec<u8>>>> {
    let mut shares = vec![(redis::pipe(), Vec::new()); nodes.len()];
    for (index, key) in keys.iter().enumerate() {
        let (pipeline, indexes) = &mut shares[owner(key)];
        pipeline.get(key);
        indexes.push(index);
    }
    let mut reads = Vec::new();
    for ((pipeline, indexes), mut node) in shares.into_iter().zip(nodes.iter().cloned()) {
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

fn size<Value: AsRef<[u8]>>(values: Vec<Option<Value>>) -> usize {
    values.iter().flatten().map(|value| value.as_ref().len()).sum()
}
