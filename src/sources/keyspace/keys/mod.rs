//! Names, types, sizes and TTLs: what the keyspace is made of, and its largest and hottest keys.
//!
//! A pass over all the keys is made in legs of a few seconds. Each leg reports all that the pass
//! has found so far, and other probes can run between two of them.

mod frequencies;
mod groups;
mod leaders;

use std::time::Duration;

use itertools::{Itertools, izip};
use redis::Value;
use tokio::time::Instant;

use super::Bookmark;
use super::reader::{Outcome, Page, Place, Reader, amount, is_withheld};
use crate::evidence::keyspace::NodeContents;
use crate::sources::servers::link::text;
use frequencies::Frequencies;
use groups::Groups;
use leaders::Leaders;

const LEG: Duration = Duration::from_secs(4);
/// After a pass the node is not scanned again for this many times as long as the pass took.
const PASSES_OF_REST: u32 = 10;

pub struct Pass {
    /// A cursor means nothing to a node that has restarted.
    run_id: Option<String>,
    place: Place,
    groups: Groups,
    leaders: Leaders,
    /// None unless the node counts the uses of its keys.
    frequencies: Option<Frequencies>,
    worked: Duration,
    ended: Option<Instant>,
}

/// One key, as the scan found it.
#[derive(Clone, Default)]
struct Measured {
    database: u32,
    name: Vec<u8>,
    kind: String,
    bytes: u64,
    ttl_ms: Option<u64>,
}

pub async fn sample(reader: &mut Reader, bookmark: &mut Bookmark) -> Outcome<NodeContents> {
    let Bookmark { pass: kept, touched, .. } = bookmark;
    kept.take_if(|pass| pass.is_outdated(reader));
    let pass = kept.get_or_insert_with(|| Pass::new(reader));
    if let Some(frequencies) = &mut pass.frequencies {
        frequencies.passed_over.clone_from(touched);
    }
    reader.place = pass.place.clone();
    reader.advance(pass.place.keys_passed);
    if pass.ended.is_none() || !reader.target.is_resuming {
        pass.go_on(reader).await?;
    }
    Ok(pass.contents(reader))
}

impl Pass {
    fn new(reader: &Reader) -> Self {
        Self {
            run_id: reader.target.info.get("run_id").map(str::to_owned),
            place: Place::start(&reader.target),
            groups: Groups::default(),
            leaders: Leaders::default(),
            frequencies: reader.policy().contains("lfu").then(Frequencies::default),
            worked: Duration::ZERO,
            ended: None,
        }
    }

    fn is_outdated(&self, reader: &Reader) -> bool {
        let has_rested = self.ended.is_some_and(|at| at.elapsed() >= self.worked * PASSES_OF_REST);
        self.run_id.as_deref() != reader.target.info.get("run_id")
            || (has_rested && !reader.target.is_resuming)
    }

    async fn go_on(&mut self, reader: &mut Reader) -> Outcome<()> {
        let started = Instant::now();
        // Asking for a length counts as a use on an older node, and would change what it evicts.
        let evicts_by_use = reader.target.info.headroom().is_some()
            && (reader.policy().contains("lru") || reader.policy().contains("lfu"));
        let may_touch = reader.leave_no_trace().await || !evicts_by_use;
        if !reader.target.is_resuming {
            self.look_at_suspects(reader, may_touch).await?;
        }
        while started.elapsed() < LEG
            && let Some(page) = reader.next_page(reader.batch_size(), None).await?
        {
            self.take_in(reader, page, may_touch).await?;
            self.place = reader.place.clone();
        }
        self.groups.settle();
        if self.ended.is_none() {
            self.worked += started.elapsed();
            self.ended = self.place.is_at_the_end().then(Instant::now);
        }
        self.leaders.inspect(reader).await;
        Ok(())
    }

    async fn look_at_suspects(&mut self, reader: &mut Reader, may_touch: bool) -> Outcome<()> {
        for (database, names) in reader.target.suspects.iter().cloned().into_group_map() {
            names.iter().for_each(|name| self.leaders.forget(database, name));
            let keys = measure(reader, Page { database, names }).await?;
            self.leaders.consider(reader, &keys, may_touch).await;
        }
        // The scan comes to them too, and counts them then.
        reader.place = self.place.clone();
        Ok(())
    }

    async fn take_in(&mut self, reader: &mut Reader, page: Page, may_touch: bool) -> Outcome<()> {
        let keys = measure(reader, page).await?;
        if let Some(frequencies) = &mut self.frequencies
            && frequencies.count(reader, &keys).await.is_err()
        {
            self.frequencies = None;
        }
        self.leaders.consider(reader, &keys, may_touch).await;
        self.groups.add(keys);
        Ok(())
    }

    fn contents(&self, reader: &Reader) -> NodeContents {
        let share_ahead = self.place.keys_ahead() as f64 / self.place.keys_passed.max(1) as f64;
        let seconds_left = self.worked.as_secs_f64() * share_ahead;
        NodeContents {
            key_groups: self.groups.estimates(&self.place),
            largest: self.leaders.largest(),
            traffic: self.frequencies.as_ref().map(|it| it.traffic(1.0 + share_ahead)),
            seconds_left: self.ended.is_none().then_some(seconds_left),
            seconds_old: self.ended.map_or(0, |at| at.elapsed().as_secs()),
            ..reader.coverage()
        }
    }
}

/// The server estimates a collection's size from five of its elements, however many it has.
async fn measure(reader: &mut Reader, Page { database, names }: Page) -> Outcome<Vec<Measured>> {
    let sizes = reader.ask_of_each(database, &["MEMORY", "USAGE"], &names, &[]).await?;
    reader.place.keys_left_out += sizes.iter().filter(|reply| is_withheld(reply)).count();
    let kinds = reader.ask_of_each(database, &["TYPE"], &names, &[]).await?;
    let ttls = match reader.target.info.keyspace_total("expires") {
        0.0 => vec![Value::Nil; names.len()],
        _ => reader.ask_of_each(database, &["PTTL"], &names, &[]).await?,
    };
    let mut keys = Vec::with_capacity(names.len());
    for (name, size, kind, ttl) in izip!(names, sizes, kinds, ttls) {
        let kind = text(&kind);
        let is_gone = kind == "none" || ttl == Value::Int(-2);
        if let Some(bytes) = amount(&size).filter(|_| !is_gone) {
            keys.push(Measured { database, name, kind, bytes, ttl_ms: amount(&ttl) });
        }
    }
    Ok(keys)
}

impl AsRef<[u8]> for Measured {
    fn as_ref(&self) -> &[u8] {
        &self.name
    }
}
