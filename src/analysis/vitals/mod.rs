//! Each node's vital signs: what they are now, which way they go, and which node is the odd one.

mod measure;

use std::collections::BTreeMap;

use itertools::Itertools;
use serde::Serialize;

use crate::analysis::history::node::{NodeHistory, Role};
use crate::analysis::history::readings::Levels;
use crate::analysis::history::{History, RECENT, WINDOW};
use crate::analysis::signals::outliers::{Standing, standings_by};
pub use measure::Vital;

/// A shorter past than this many samples shows no trend.
const LEAST_EARLIER_SAMPLES: usize = 2;

pub struct NodeVitals<'a> {
    pub address: &'a str,
    pub node: &'a NodeHistory,
    /// The node that it replicates, if that is watched.
    pub primary: Option<&'a NodeHistory>,
    /// A primary and its replicas share a number. None unless there are several primaries.
    pub shard: Option<usize>,
    /// None without maxmemory.
    pub memory_limit: Option<f64>,
    /// In the order of [`Vital::ALL`].
    figures: [Figure; 9],
}

#[derive(Clone, Copy, Default)]
pub struct Figure {
    pub value: Option<f64>,
    /// The last seconds against the minute before them.
    pub trend: Option<Trend>,
    /// It is unlike those of the other nodes of its role.
    pub is_odd: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Trend {
    Rising,
    Steady,
    Falling,
}

/// In the order of the addresses. A node that does not answer has no figures.
pub fn of(history: &History) -> Vec<NodeVitals<'_>> {
    let primaries = primaries(history);
    let heads = primaries.values().copied().sorted().dedup();
    let shards: BTreeMap<&str, usize> = heads.zip(1..).collect();
    let mut all = Vec::new();
    for (address, node) in &history.nodes {
        let head = primaries.get(address.as_str()).copied();
        let primary = head.filter(|head| head != address).and_then(|head| history.nodes.get(head));
        let limit = node.info.as_ref().and_then(|info| info.value.number("maxmemory"));
        all.push(NodeVitals {
            address,
            node,
            primary,
            shard: head.and_then(|head| shards.get(head).copied()).filter(|_| shards.len() > 1),
            memory_limit: limit.filter(|limit| *limit > 0.0),
            figures: figures(node, primary, history),
        });
    }
    for vital in Vital::ALL {
        mark_the_odd(vital, &mut all);
    }
    all
}

impl NodeVitals<'_> {
    pub fn get(&self, vital: Vital) -> Figure {
        self.figures[vital as usize]
    }

    pub fn value(&self, vital: Vital) -> Option<f64> {
        self.get(vital).value
    }

    pub fn odd(&self) -> impl Iterator<Item = Vital> {
        Vital::ALL.into_iter().filter(|vital| self.get(*vital).is_odd)
    }

    /// Of maxmemory.
    pub fn memory_share(&self) -> Option<f64> {
        Some(self.value(Vital::Memory)? / self.memory_limit?)
    }

    pub fn is_link_down(&self) -> bool {
        self.node.is_answering()
            && self.node.info.as_ref().is_some_and(|it| it.value.is_link_down())
    }
}

/// By address, the watched primary of each node that has one, which for a primary is itself.
fn primaries(history: &History) -> BTreeMap<&str, &str> {
    let mut primaries = BTreeMap::new();
    let known = |address: String| Some(history.nodes.get_key_value(&address)?.0.as_str());
    for (address, node) in &history.nodes {
        let Some(info) = node.info.as_ref().map(|info| &info.value) else { continue };
        if node.role() == Some(Role::Primary) {
            primaries.insert(address.as_str(), address.as_str());
            // A replica may know its primary by another name than we do.
            for replica in info.replica_addresses().into_iter().filter_map(known) {
                primaries.entry(replica).or_insert(address.as_str());
            }
        } else if let Some(primary) = info.primary_address().and_then(known) {
            primaries.insert(address.as_str(), primary);
        }
    }
    primaries
}

fn figures(node: &NodeHistory, primary: Option<&NodeHistory>, history: &History) -> [Figure; 9] {
    let Some(info) = node.info.as_ref().filter(|_| node.is_answering()) else {
        return Default::default();
    };
    let levels = Levels::of(&info.value);
    let recent = node.within(RECENT, history.now).collect_vec();
    let (present, earlier) = recent.split_at(node.within(WINDOW, history.now).count());
    Vital::ALL.map(|vital| {
        let lately = vital.over(present, primary);
        let value = match vital {
            Vital::RoundTrip => lately.or(node.round_trip_ms),
            Vital::Cpu if info.value.get("used_cpu_user").is_none() => None,
            Vital::Evictions if info.value.get("evicted_keys").is_none() => None,
            Vital::Lag if info.value.is_link_down() => None,
            _ => vital.level(&levels).or(lately),
        };
        let before =
            vital.over(earlier, primary).filter(|_| earlier.len() >= LEAST_EARLIER_SAMPLES);
        let trend = value.zip(before).map(|(now, before)| trend(vital, now, before));
        Figure { value, trend, is_odd: false }
    })
}

fn trend(vital: Vital, now: f64, before: f64) -> Trend {
    let tolerance = vital.tolerance_over_time();
    if tolerance.is_above(now, before) {
        Trend::Rising
    } else if tolerance.is_above(before, now) {
        Trend::Falling
    } else {
        Trend::Steady
    }
}

fn mark_the_odd(vital: Vital, all: &mut [NodeVitals]) {
    let compared = |it: &NodeVitals| {
        let value = it.value(vital)?;
        Some((it.node.role(), if vital == Vital::HitRatio { 1.0 - value } else { value }))
    };
    let figures = all.iter().filter_map(compared).collect_vec();
    let tolerance = vital.tolerance_among_peers();
    let standings = standings_by(tolerance.factor, &figures, tolerance.least);
    // Little of these is no trouble, whatever the others have.
    let is_low_odd = matches!(vital, Vital::Memory | Vital::Clients | Vital::Commands);
    for (node, standing) in all.iter_mut().filter(|it| it.value(vital).is_some()).zip(standings) {
        node.figures[vital as usize].is_odd =
            standing == Standing::High || (standing == Standing::Low && is_low_odd);
    }
}
