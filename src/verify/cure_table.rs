//! Every cure for a split MGET at every batch size, and what hash tags do to the spread of data.

use std::time::Duration;

use itertools::Itertools;
use strum::VariantArray;

use super::experiments::cures::{Method, POOL_THREADS};
use super::keys::LARGEST_COMPARED_BATCH;
use crate::client::{Routes, slot_of};
use crate::evidence::verification::Table;
use crate::text::{number, percent};

pub const SIZES: [usize; 7] = [5, 10, 20, 50, 100, 250, LARGEST_COMPARED_BATCH];
const NOTABLE_RATIO: f64 = 1.5;
const NOTABLE_SAVING: Duration = Duration::from_millis(1);
/// A median of fewer reads is shown, but no conclusion rests on it alone.
const LEAST_READS: usize = 5;

/// The reads at one batch size, by method.
pub struct Row {
    pub size: usize,
    latencies: [Vec<Duration>; Method::VARIANTS.len()],
}

impl Row {
    pub fn new(size: usize) -> Self {
        Self { size, latencies: Default::default() }
    }

    pub fn add(&mut self, method: Method, latency: Duration) {
        self.latencies[method as usize].push(latency);
    }

    pub fn reads(&self) -> usize {
        self.latencies.iter().map(Vec::len).min().unwrap_or(0)
    }

    fn median(&self, method: Method) -> Option<Duration> {
        let latencies = &self.latencies[method as usize];
        latencies.iter().sorted().nth(latencies.len() / 2).copied()
    }
}

pub fn latencies(rows: &[Row]) -> Table {
    let cells = |row: &Row| {
        let median = |method: &Method| {
            row.median(*method)
                .map_or("-".into(), |time| format!("{:.2}", time.as_secs_f64() * 1e3))
        };
        let medians = Method::VARIANTS.iter().map(median);
        [number(row.size as f64)]
            .into_iter()
            .chain(medians)
            .chain([row.reads().to_string()])
            .collect()
    };
    let methods = Method::VARIANTS.iter().map(Method::to_string);
    Table {
        title: format!("Median ms for one read, by cure (the pool has {POOL_THREADS} threads)"),
        columns: ["keys".to_owned()]
            .into_iter()
            .chain(methods)
            .chain(["reads".to_owned()])
            .collect(),
        rows: rows.iter().map(cells).collect(),
    }
}

/// From which size the split matters, for each kind of client.
pub fn conclusions(rows: &[Row]) -> [String; 2] {
    [(Method::PipelinedBySlot, "that pipelines"), (Method::SlotAfterSlot, "that goes slot by slot")].map(|(method, client)| {
        let from = |is_notable: fn(Duration, Duration) -> bool| {
            let holds = |row: &Row| Some(is_notable(row.median(method)?, row.median(Method::OneWritePerNode)?));
            let measured = rows.iter().rev().filter(|row| row.reads() > 0);
            let from_largest_down = measured.take_while(|row| holds(row) == Some(true) || row.reads() < LEAST_READS);
            match from_largest_down.filter(|row| row.reads() >= LEAST_READS).last() {
                Some(row) => format!("from {} keys", number(row.size as f64)),
                None => "at no size that was read often enough to tell".to_owned(),
            }
        };
        format!(
            "For a client {client}, one write per node is {NOTABLE_RATIO} times as fast or more {}, and saves a millisecond or more {}.",
            from(|split, whole| split.div_duration_f64(whole) >= NOTABLE_RATIO),
            from(|split, whole| split >= whole + NOTABLE_SAVING),
        )
    })
}

/// Worked out from the cluster's slots, with keys shared evenly between the tags.
pub fn spread(routes: &Routes) -> Table {
    let row = |(label, slots): (&str, Vec<u16>)| {
        let on_nodes = slots.iter().counts_by(|slot| routes.owner(*slot));
        let fullest = on_nodes.values().max().map_or(0.0, |most| *most as f64 / slots.len() as f64);
        vec![
            label.to_owned(),
            format!("{} of {}", on_nodes.len(), routes.primaries.len()),
            percent(fullest),
        ]
    };
    let tags = |count: u32| (0..count).map(|tag| slot_of(tag.to_string())).collect();
    let schemes = [
        ("no tag", (0..16_384).collect()),
        ("one tag", tags(1)),
        ("16 tags", tags(16)),
        ("256 tags", tags(256)),
    ];
    Table {
        title: "What hash tags do to the spread of data".to_owned(),
        columns: ["keys with", "nodes used", "share on the fullest node"].map(String::from).into(),
        rows: schemes.map(row).into(),
    }
}
