//! Reads many keys with one write per node.
//!
//! A key that is alone in its slot is read with GET, which is shorter than MGET both ways. Keys
//! that share a slot share an MGET. Whatever fails is left to the general pipeline, key by key,
//! because a slot in migration can refuse an MGET for as long as the migration takes.

use bytes::Bytes;
use itertools::Itertools;
use tokio::time::{Instant, timeout_at};

use super::command::{Batch, Command};
use super::connection::timed_out;
use super::discovery::Mode;
use super::error::{Error, ErrorKind};
use super::pipeline;
use super::reply::{Replies, Reply};
use super::router::Router;
use super::routes::Routes;
use super::slot::slot_of;

/// A server serves others between two commands, but not within one.
const MOST_KEYS_PER_COMMAND: usize = 1000;
/// What a GET needs besides its key, for keys under 100 bytes.
const GET_OVERHEAD: usize = 20;

/// A key's node, slot and index, packed so that sorting them is sorting integers.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Place(u64);

impl Place {
    fn new(node: usize, slot: u16, index: usize) -> Self {
        Self((node as u64) << 50 | u64::from(slot) << 36 | index as u64)
    }

    fn node(self) -> usize {
        (self.0 >> 50) as usize
    }

    fn shares_slot(&self, other: &Self) -> bool {
        self.0 >> 36 == other.0 >> 36
    }

    fn index(self) -> usize {
        (self.0 & ((1 << 36) - 1)) as usize
    }
}

pub async fn read<K: AsRef<[u8]>>(
    router: &Router,
    keys: &[K],
) -> Result<Vec<Option<Bytes>>, Error> {
    let time_limit = router.link().time_limit();
    let deadline = Instant::now() + time_limit;
    let routes = router.routes();
    let places = sorted_places(&routes, keys);
    let shares = places.chunk_by(|a, b| a.node() == b.node());
    let send = |share: &[Place]| routes.primaries[share[0].node()].send(encode(share, keys));
    let sent: Vec<_> = shares.map(|share| (send(share), share)).collect();

    let mut values = vec![None; keys.len()];
    let mut failed = Vec::new();
    let collect = async {
        for (pending, share) in sent {
            match pending.unlimited().await {
                Ok(replies) => decode(replies, share, &mut values, &mut failed),
                Err(error) if error.kind() == ErrorKind::Protocol => return Err(error),
                Err(_) => failed.extend(share.iter().map(|place| place.index())),
            }
        }
        Ok(())
    };
    timeout_at(deadline, collect).await.map_err(|_| {
        router.doubt_routes();
        timed_out(time_limit)
    })??;
    if !failed.is_empty() {
        Box::pin(read_again(router, keys, &failed, &mut values, deadline)).await?;
    }
    Ok(values)
}

fn sorted_places<K: AsRef<[u8]>>(routes: &Routes, keys: &[K]) -> Vec<Place> {
    if routes.mode != Mode::Cluster {
        return (0..keys.len()).map(|index| Place::new(0, 0, index)).collect();
    }
    let place = |(index, key)| {
        let slot = slot_of(key);
        Place::new(routes.owner(slot), slot, index)
    };
    let mut places: Vec<Place> = keys.iter().enumerate().map(place).collect();
    places.sort_unstable();
    places
}

/// The keys of each command.
fn groups(share: &[Place]) -> impl Iterator<Item = &[Place]> {
    share.chunk_by(Place::shares_slot).flat_map(|slot| slot.chunks(MOST_KEYS_PER_COMMAND))
}

fn encode<K: AsRef<[u8]>>(share: &[Place], keys: &[K]) -> Batch {
    let key = |place: &Place| keys[place.index()].as_ref();
    let mut batch = Batch::default();
    batch.bytes.reserve(share.iter().map(|place| key(place).len() + GET_OVERHEAD).sum());
    groups(share).for_each(|group| match group {
        [only] => batch.push_get(key(only)),
        several => batch.push_mget(several.iter().map(key)),
    });
    batch
}

fn decode(
    mut replies: Replies,
    share: &[Place],
    values: &mut [Option<Bytes>],
    failed: &mut Vec<usize>,
) {
    groups(share).for_each(|group| {
        if group.len() > 1 && replies.enter_array(group.len()).is_err() {
            return failed.extend(group.iter().map(|place| place.index()));
        }
        for place in group {
            match replies.next_value().or_else(nil_if_wrong_type) {
                Ok(value) => values[place.index()] = value,
                Err(_) => failed.push(place.index()),
            }
        }
    });
}

async fn read_again<K: AsRef<[u8]>>(
    router: &Router,
    keys: &[K],
    failed: &[usize],
    values: &mut [Option<Bytes>],
    deadline: Instant,
) -> Result<(), Error> {
    let repeats = failed.iter().copied().into_group_map_by(|&index| keys[index].as_ref());
    let (gets, indexes): (Vec<_>, Vec<_>) =
        repeats.into_iter().map(|(key, indexes)| (Command::get(key), indexes)).unzip();
    for (outcome, indexes) in pipeline::run(router, &gets, deadline).await.into_iter().zip(indexes)
    {
        let value = outcome.and_then(Reply::into_bytes).or_else(nil_if_wrong_type)?;
        indexes.into_iter().for_each(|index| values[index].clone_from(&value));
    }
    Ok(())
}

/// As MGET does, so that the answer does not depend on which keys share a slot.
#[cold]
fn nil_if_wrong_type(error: Error) -> Result<Option<Bytes>, Error> {
    if error.code() == "WRONGTYPE" { Ok(None) } else { Err(error) }
}
