//! Reads many keys with one write per node.
//!
//! Keys that a hash tag puts in one slot share an MGET. Any other key gets a GET, which is shorter
//! both ways and needs no sorting. Whatever fails is left to the general pipeline, key by key,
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
use super::slot::slot_and_tagging;

/// A server serves others between two commands, but not within one.
const MOST_KEYS_PER_COMMAND: usize = 1000;
/// What a GET needs besides its key, for keys under 100 bytes.
const GET_OVERHEAD: usize = 20;

type Values = Vec<Option<Bytes>>;

/// Which keys one node was asked for, by index: the GETs, and then each MGET.
#[derive(Default)]
struct Share {
    singles: Vec<usize>,
    groups: Vec<Vec<usize>>,
}

pub async fn read<K: AsRef<[u8]>>(router: &Router, keys: &[K]) -> Result<Values, Error> {
    let time_limit = router.link().time_limit();
    let deadline = Instant::now() + time_limit;
    let routes = router.routes();
    let shares = share_out(&routes, keys).into_iter().zip(&routes.primaries);
    let needed = shares.filter(|((batch, _), _)| batch.count > 0);
    let sent: Vec<_> = needed.map(|((batch, share), node)| (node.send(batch), share)).collect();

    let (mut values, mut failed) = (Values::new(), Vec::new());
    let collect = async {
        for (pending, share) in sent {
            let replies = pending.unlimited().await;
            // Not earlier, so that the requests leave first.
            values.resize(keys.len(), None);
            match replies {
                Ok(replies) => decode(replies, &share, &mut values, &mut failed),
                Err(error) if error.kind() == ErrorKind::Protocol => return Err(error),
                Err(_) => failed.extend(share.singles.into_iter().chain(share.groups.concat())),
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

/// One entry for each primary.
fn share_out<K: AsRef<[u8]>>(routes: &Routes, keys: &[K]) -> Vec<(Batch, Share)> {
    let mut shares: Vec<(Batch, Share)> =
        routes.primaries.iter().map(|_| Default::default()).collect();
    let expected = keys.len() / shares.len() * 5 / 4 + 4;
    let mut groupable = Vec::new();
    for (index, key) in keys.iter().map(K::as_ref).enumerate() {
        let (slot, is_groupable) =
            if routes.mode == Mode::Cluster { slot_and_tagging(key) } else { (0, true) };
        if is_groupable {
            groupable.push((slot, index));
            continue;
        }
        let (batch, share) = &mut shares[routes.owner(slot)];
        if share.singles.is_empty() {
            share.singles.reserve(expected);
            batch.bytes.reserve(expected * (key.len().min(100) + GET_OVERHEAD));
        }
        batch.push_get(key);
        share.singles.push(index);
    }
    groupable.sort_unstable();
    let slots = groupable.chunk_by(|(a, _), (b, _)| a == b);
    let groups = slots.flat_map(|slot| slot.chunks(MOST_KEYS_PER_COMMAND));
    let (alone, together): (Vec<_>, Vec<_>) = groups.partition(|group| group.len() == 1);
    for &(slot, index) in alone.into_iter().flatten() {
        let (batch, share) = &mut shares[routes.owner(slot)];
        batch.push_get(keys[index].as_ref());
        share.singles.push(index);
    }
    for group in together {
        let (batch, share) = &mut shares[routes.owner(group[0].0)];
        batch.push_mget(group.iter().map(|&(_, index)| keys[index].as_ref()));
        share.groups.push(group.iter().map(|&(_, index)| index).collect());
    }
    shares
}

fn decode(mut replies: Replies, share: &Share, values: &mut Values, failed: &mut Vec<usize>) {
    take_values(&mut replies, &share.singles, values, failed);
    for group in &share.groups {
        match replies.enter_array(group.len()) {
            Ok(()) => take_values(&mut replies, group, values, failed),
            Err(_) => failed.extend(group),
        }
    }
}

fn take_values(
    replies: &mut Replies,
    indexes: &[usize],
    values: &mut Values,
    failed: &mut Vec<usize>,
) {
    for &index in indexes {
        if let Some(value) = replies.next_if_string() {
            values[index] = Some(value);
            continue;
        }
        match value_of(replies.next_reply()) {
            Ok(value) => values[index] = value,
            Err(_) => failed.push(index),
        }
    }
}

async fn read_again<K: AsRef<[u8]>>(
    router: &Router,
    keys: &[K],
    failed: &[usize],
    values: &mut Values,
    deadline: Instant,
) -> Result<(), Error> {
    let repeats = failed.iter().copied().into_group_map_by(|&index| keys[index].as_ref());
    let (gets, indexes): (Vec<_>, Vec<_>) =
        repeats.into_iter().map(|(key, indexes)| (Command::get(key), indexes)).unzip();
    for (outcome, indexes) in pipeline::run(router, &gets, deadline).await.into_iter().zip(indexes)
    {
        let value = value_of(outcome)?;
        indexes.into_iter().for_each(|index| values[index].clone_from(&value));
    }
    Ok(())
}

/// A key of another type has no value, as in MGET, so that tags do not change the answer.
fn value_of(outcome: Result<Reply, Error>) -> Result<Option<Bytes>, Error> {
    match outcome {
        Err(error) if error.code() == "WRONGTYPE" => Ok(None),
        other => other?.into_bytes(),
    }
}
