//! Every cure for a split MGET at every batch size, and what hash tags do to the spread of data.

use std::time::Duration;

use itertools::Itertools;
use strum::VariantArray;

use super::experiments::cures::{Method, POOL_THREADS};
use super::keys::LARGEST_COMPARED_BATCH;
use crate::base::text::{number, percent};
use crate::client::{Routes, slot_of};
use crate::evidence::verification::Table;

pub const SIZES: [usize; 7] = [5, 10, 20, 50, 100, 250, LARGEST_COMPARED_BATCH];
const NOTABLE_RATIO: f64 = 1.5;
const NOTABLE_SAVING: Duration = Duration::from_millis(1);
/// A median of fewer reads is shown, but no conclusion rests on it.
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
    let conclusion = |method, client: &str| {
        let faster = from_size(rows, method, |split, whole| split >= whole.mul_f64(NOTABLE_RATIO));
        let saves = from_size(rows, method, |split, whole| split >= whole + NOTABLE_SAVING);
        format!(
            "For a client that {client}, one write per node is at least {NOTABLE_RATIO} times as \
             fast {faster}, and saves a millisecond or more {saves}."
        )
    };
    [
        conclusion(Method::PipelinedBySlot, "pipelines"),
        conclusion(Method::SlotAfterSlot, "goes slot by slot"),
    ]
}

/// The least size from which the gain over `method` stays notable.
fn from_size(rows: &[Row], method: Method, is_notable: fn(Duration, Duration) -> bool) -> String {
    let holds = |row: &&Row| {
        let medians = row.median(method).zip(row.median(Method::OneWritePerNode));
        medians.is_some_and(|(split, whole)| is_notable(split, whole))
    };
    let measured = || rows.iter().rev().filter(|row| row.reads() >= LEAST_READS);
    let size = |row: &Row| number(row.size as f64);
    match (measured().take_while(holds).last(), measured().next()) {
        (Some(least), _) => format!("from {} keys", size(least)),
        (None, Some(largest)) => format!("not yet at {} keys", size(largest)),
        (None, None) => "at sizes that so short a run cannot tell".to_owned(),
    }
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
