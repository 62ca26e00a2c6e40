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

    fn cells(&self) -> Vec<String> {
        let mut cells = vec![number(self.size as f64)];
        for &method in Method::VARIANTS {
            cells.push(match self.median(method) {
                Some(time) => format!("{:.2}", time.as_secs_f64() * 1e3),
                None => "-".to_owned(),
            });
        }
        cells.push(self.reads().to_string());
        cells
    }

    fn median(&self, method: Method) -> Option<Duration> {
        let latencies = &self.latencies[method as usize];
        latencies.iter().sorted().nth(latencies.len() / 2).copied()
    }
}

pub fn latencies(rows: &[Row]) -> Table {
    let mut columns = vec!["keys".to_owned()];
    columns.extend(Method::VARIANTS.iter().map(Method::to_string));
    columns.push("reads".to_owned());
    Table {
        title: format!("Median ms for one read, by cure (the pool has {POOL_THREADS} threads)"),
        columns,
        rows: rows.iter().map(Row::cells).collect(),
    }
}

/// From which size the split matters, for each kind of client.
pub fn conclusions(rows: &[Row]) -> [String; 2] {
    [
        conclusion(rows, Method::PipelinedBySlot, "pipelines"),
        conclusion(rows, Method::SlotAfterSlot, "goes slot by slot"),
    ]
}

fn conclusion(rows: &[Row], method: Method, client: &str) -> String {
    let faster = from_size(rows, method, |split, whole| split >= whole.mul_f64(NOTABLE_RATIO));
    let saves = from_size(rows, method, |split, whole| split >= whole + NOTABLE_SAVING);
    format!(
        "For a client that {client}, one write per node is at least {NOTABLE_RATIO} times as fast \
         {faster}, and saves a millisecond or more {saves}."
    )
}

/// The least size from which the gain over `method` stays notable.
fn from_size(rows: &[Row], method: Method, is_notable: fn(Duration, Duration) -> bool) -> String {
    let largest_first = rows.iter().rev().filter(|row| row.reads() >= LEAST_READS).collect_vec();
    let notable = largest_first.iter().take_while(|row| {
        let medians = row.median(method).zip(row.median(Method::OneWritePerNode));
        medians.is_some_and(|(split, whole)| is_notable(split, whole))
    });
    match (notable.last(), largest_first.first()) {
        (Some(least), _) => format!("from {} keys", number(least.size as f64)),
        (None, Some(largest)) => format!("not yet at {} keys", number(largest.size as f64)),
        (None, None) => "at sizes that so short a run cannot tell".to_owned(),
    }
}

/// Worked out from the cluster's slots, with keys shared evenly between the tags.
pub fn spread(routes: &Routes) -> Table {
    let schemes = [
        ("no tag", (0..16_384).collect()),
        ("one tag", slots_of_tags(1)),
        ("16 tags", slots_of_tags(16)),
        ("256 tags", slots_of_tags(256)),
    ];
    let mut rows = Vec::new();
    for (label, slots) in schemes {
        let on_nodes = slots.iter().counts_by(|slot| routes.owner(*slot));
        let fullest = on_nodes.values().max().map_or(0.0, |most| *most as f64 / slots.len() as f64);
        let used = format!("{} of {}", on_nodes.len(), routes.primaries.len());
        rows.push(vec![label.to_owned(), used, percent(fullest)]);
    }
    Table {
        title: "What hash tags do to the spread of data".to_owned(),
        columns: ["keys with", "nodes used", "share on the fullest node"].map(String::from).into(),
        rows,
    }
}

fn slots_of_tags(count: u32) -> Vec<u16> {
    (0..count).map(|tag| slot_of(tag.to_string())).collect()
}
