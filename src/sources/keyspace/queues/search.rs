//! Finding the queues: the lists, and the empty queues that a library's other keys point to.

use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use itertools::Itertools;
use redis::Value;
use tokio::time::Instant;

use super::layout::{self, CELERY_RESULT, Layout, USUAL};
use crate::evidence::keyspace::queues::QueueKind;
use crate::sources::keyspace::reader::{Outcome, Page, Place, Reader, databases};
use crate::sources::servers::link::text;

/// Jobs that pile up are soon among this many names.
const NAMES_FOR_HINTS: usize = 2000;
const MOST_HINTS: usize = 200;
const MOST_RESULTS_ASKED: usize = 50;
const LONGEST: Duration = Duration::from_secs(2);
const MOST_LISTS: usize = 1000;
/// What a search found serves for this many times as long as it took.
const SEARCHES_OF_REST: u32 = 30;

pub struct Search {
    /// Each with its database.
    pub queues: Vec<(u32, Layout)>,
    /// Those of them that were last followed.
    pub followed: Vec<(u32, Layout)>,
    /// Celery's results that have no TTL, by database.
    pub lasting_results: BTreeMap<u32, u64>,
    pub place: Place,
    pub good_until: Instant,
}

/// `earlier` are kept although their lists may be empty, and so absent, just now.
pub async fn run(reader: &mut Reader, earlier: Vec<(u32, Layout)>) -> Outcome<Search> {
    let started = Instant::now();
    let names = scan(reader, None, |reader, _| reader.place.keys_passed < NAMES_FOR_HINTS).await?;
    let goes_on = |_: &Reader, found| found < MOST_LISTS && started.elapsed() < LONGEST;
    let mut lists = scan(reader, Some("list"), goes_on).await?;
    for (database, name) in reader.target.suspects.clone() {
        lists.entry(database).or_default().push(name);
    }
    let (mut queues, mut lasting_results) = (Vec::new(), BTreeMap::new());
    for (database, key_count) in databases(&reader.target).collect_vec() {
        let names = names.get(&database).map_or(&[][..], Vec::as_slice);
        let lists = lists.remove(&database).unwrap_or_default();
        let found = recognise(reader, database, &lists, names).await?;
        queues.extend(found.into_iter().map(|layout| (database, layout)));
        let share = share_of_lasting_results(reader, database, names).await?;
        lasting_results.extend((share > 0.0).then_some((database, (share * key_count) as u64)));
    }
    queues.extend(earlier);
    let queues = queues.into_iter().unique_by(|(database, it)| (*database, it.key.clone()));
    Ok(Search {
        queues: queues.collect(),
        followed: Vec::new(),
        lasting_results,
        place: reader.place.clone(),
        good_until: Instant::now() + started.elapsed() * SEARCHES_OF_REST,
    })
}

/// Names by database, from the start of the keyspace. `goes_on` is told how many there are so far.
async fn scan(
    reader: &mut Reader,
    kind: Option<&str>,
    goes_on: impl Fn(&Reader, usize) -> bool,
) -> Outcome<BTreeMap<u32, Vec<Vec<u8>>>> {
    reader.place = Place::start(&reader.target);
    let step = reader.batch_size() * if kind.is_some() { 2 } else { 1 };
    let mut found: BTreeMap<u32, Vec<_>> = BTreeMap::new();
    while goes_on(reader, found.values().map(Vec::len).sum())
        && let Some(Page { database, names }) = reader.next_page(step, kind).await?
    {
        found.entry(database).or_default().extend(names);
    }
    Ok(found)
}

async fn recognise(
    reader: &mut Reader,
    database: u32,
    lists: &[Vec<u8>],
    names: &[Vec<u8>],
) -> Outcome<Vec<Layout>> {
    let is_cluster = reader.target.info.is_cluster();
    let texts = lists.iter().map(|list| String::from_utf8_lossy(list).into_owned()).collect_vec();
    let guesses =
        texts.iter().chain(&hints(names, is_cluster)).map(|it| Layout::guess(it)).collect_vec();
    let proofs = guesses.iter().filter_map(|guess| {
        guess.proof.as_ref().filter(|proof| !is_cluster || guess.is_beside(proof.as_bytes()))
    });
    let proofs = proofs.unique().collect_vec();
    let kinds = reader.ask_of_each(database, &["TYPE"], &proofs, &[]).await?;
    let present =
        proofs.into_iter().zip(kinds).filter(|(_, kind)| !["none", ""].contains(&&*text(kind)));
    let present: HashSet<_> = present.map(|(proof, _)| proof).collect();

    let mut layouts = Vec::new();
    for (position, guess) in guesses.iter().enumerate() {
        let list = lists.get(position);
        // Celery's binding is gone after an eviction or a restart, while its producers go on.
        let is_named_so = list.is_some() && (guess.kind == QueueKind::Rq || guess.key == b"celery");
        if layout::is_celerys_own(&guess.name) {
            continue;
        } else if is_named_so || guess.proof.as_ref().is_none_or(|it| present.contains(it)) {
            layouts.push(guess.clone());
        } else {
            layouts.extend(list.map(|list| Layout::plain(list)));
        }
    }
    Ok(layouts)
}

/// The lists that the names point to, those with most names first.
fn hints(names: &[Vec<u8>], is_cluster: bool) -> Vec<String> {
    let pointed_to = names.iter().filter_map(|name| {
        let list = layout::list_beside(str::from_utf8(name).ok()?)?;
        (!is_cluster || Layout::plain(name).is_beside(list.as_bytes())).then_some(list)
    });
    let commonest = pointed_to.counts().into_iter().k_largest_by_key(MOST_HINTS, |it| it.1);
    let usual = USUAL.into_iter().filter(|_| !is_cluster).map(str::to_owned);
    commonest.map(|(list, _)| list).chain(usual).collect()
}

async fn share_of_lasting_results(
    reader: &mut Reader,
    database: u32,
    names: &[Vec<u8>],
) -> Outcome<f64> {
    let results = names.iter().filter(|name| name.starts_with(CELERY_RESULT)).collect_vec();
    let asked = &results[..results.len().min(MOST_RESULTS_ASKED)];
    if asked.is_empty() {
        return Ok(0.0);
    }
    let ttls = reader.ask_of_each(database, &["PTTL"], asked, &[]).await?;
    let lasting = ttls.iter().filter(|ttl| **ttl == Value::Int(-1)).count();
    Ok(lasting as f64 / asked.len() as f64 * results.len() as f64 / names.len() as f64)
}
