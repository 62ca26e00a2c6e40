//! A node's events, in bounded memory.

use std::collections::BTreeMap;

use crate::base::clock::Timestamp;
use crate::evidence::server_logs::{Burst, Event, Reason, Series};

/// Events that are no further apart than this are one burst.
const BURST_GAP_MS: i64 = 5000;
/// Past this, a series' older bursts are joined in pairs.
const MOST_BURSTS: usize = 1024;
/// Past this, the other party of an event goes unnamed.
const MOST_PEERS: usize = 32;

#[derive(Default)]
pub struct Tally(BTreeMap<Event, Vec<Series>>);

impl Tally {
    pub fn add(&mut self, kind: Event, peer: Option<&str>, burst: Burst) {
        let of_kind = self.0.entry(kind).or_default();
        let place_of = |peer| of_kind.iter().position(|series| series.peer.as_deref() == peer);
        let peer = peer.filter(|_| of_kind.len() < MOST_PEERS || place_of(peer).is_some());
        let place = place_of(peer).unwrap_or(of_kind.len());
        if place == of_kind.len() {
            of_kind.push(Series { kind, peer: peer.map(str::to_owned), bursts: Vec::new() });
        }
        let bursts = &mut of_kind[place].bursts;
        match bursts.last_mut() {
            Some(last) if last.why == burst.why && is_near(last, &burst) => join(last, &burst),
            _ => bursts.push(burst),
        }
        if bursts.len() > MOST_BURSTS {
            blur_older_half(bursts);
        }
    }

    pub fn has(&self, kind: Event) -> bool {
        self.0.contains_key(&kind)
    }

    pub fn absorb(&mut self, later: Self) {
        for series in later.into_series() {
            for burst in series.bursts {
                self.add(series.kind, series.peer.as_deref(), burst);
            }
        }
    }

    /// Some exports have the newest line first.
    pub fn into_series(self) -> Vec<Series> {
        let mut all: Vec<Series> = self.0.into_values().flatten().collect();
        for series in &mut all {
            series.bursts.sort_by_key(|burst| burst.first);
        }
        all
    }
}

pub fn once(at: Timestamp, why: Option<Reason>) -> Burst {
    Burst { first: at, last: at, count: 1, why, amount: None, is_blurred: false }
}

fn is_near(one: &Burst, other: &Burst) -> bool {
    other.first.0 <= one.last.0 + BURST_GAP_MS && one.first.0 <= other.last.0 + BURST_GAP_MS
}

fn join(one: &mut Burst, other: &Burst) {
    one.is_blurred |= other.is_blurred || !is_near(one, other);
    one.first = one.first.min(other.first);
    one.last = one.last.max(other.last);
    one.count += other.count;
    one.amount = one.amount.max(other.amount);
}

fn blur_older_half(bursts: &mut Vec<Burst>) {
    bursts.sort_by_key(|burst| burst.first);
    let newer = bursts.split_off(MOST_BURSTS / 2);
    for pair in bursts.chunks_exact_mut(2) {
        let second = pair[1];
        join(&mut pair[0], &second);
    }
    *bursts = bursts.iter().step_by(2).copied().chain(newer).collect();
}
