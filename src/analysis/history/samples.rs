//! The latest run of each probe.

use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::Itertools;

use super::Timed;
use crate::base::clock::Timestamp;
use crate::evidence::keyspace::{NodeContents, Probe, Sample, Traffic};

/// Longer than any probe waits to run again. After this a sample no longer shows the present.
const SECONDS_VALID: f64 = 360.0;

#[derive(Clone, Default)]
pub struct Samples(BTreeMap<Probe, Timed<Arc<Sample>>>);

impl Samples {
    pub fn ingest(&mut self, at: Timestamp, sample: Sample) {
        self.0.insert(sample.probe, Timed { at, value: Arc::new(sample) });
    }

    pub fn current(&self, probe: Probe, now: Timestamp) -> Option<&Timed<Arc<Sample>>> {
        self.0.get(&probe).filter(|sample| now.seconds_since(sample.at) < SECONDS_VALID)
    }

    /// The nodes that the current sample could read.
    pub fn read(
        &self,
        probe: Probe,
        now: Timestamp,
    ) -> impl Iterator<Item = &NodeContents> + Clone {
        let nodes = self.current(probe, now).into_iter().flat_map(|sample| &sample.value.nodes);
        nodes.filter(|node| node.problem.is_none())
    }

    /// What shows each node's hot keys: its traffic, or else the counters that a scan has read.
    pub fn traffic(&self, now: Timestamp) -> Vec<(&String, &Traffic)> {
        let nodes = self.read(Probe::HotKeys, now).chain(self.read(Probe::Keys, now));
        let traffic = nodes.filter_map(|node| Some((&node.address, node.traffic.as_ref()?)));
        traffic.unique_by(|(address, _)| *address).collect()
    }
}
