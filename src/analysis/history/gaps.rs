//! The stretches of a watch for which there is no evidence, and so nothing can be ruled out.

use std::collections::BTreeMap;

use crate::base::clock::Timestamp;
use crate::base::text::{counted, duration};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Unseen {
    /// rediag itself was stopped, or a part of the recording is missing.
    Everything,
    Node(String),
    /// By source.
    Process(String),
}

/// All the gaps of one source, summed, so that a flapping node takes no more room than any other.
#[derive(Clone, Debug)]
pub struct Gap {
    pub from: Timestamp,
    pub to: Timestamp,
    pub seconds: f64,
    pub count: usize,
}

#[derive(Clone, Default)]
pub struct Gaps {
    closed: BTreeMap<Unseen, Gap>,
    /// The sources that cannot be read at present, and since when.
    open: BTreeMap<Unseen, Timestamp>,
}

impl Gaps {
    pub fn iter(&self) -> impl Iterator<Item = (&Unseen, &Gap)> {
        self.closed.iter()
    }

    pub fn of_everything(&self) -> Option<&Gap> {
        self.closed.get(&Unseen::Everything)
    }

    pub fn of_process(&self, source: &str) -> Option<&Gap> {
        self.closed.get(&Unseen::Process(source.to_owned()))
    }

    pub fn begin(&mut self, unseen: Unseen, at: Timestamp) {
        self.open.entry(unseen).or_insert(at);
    }

    /// A gap shorter than `least_seconds` hides nothing that sampling would not miss anyway.
    pub fn end(&mut self, unseen: Unseen, at: Timestamp, least_seconds: f64) {
        if let Some(from) = self.open.remove(&unseen)
            && at.seconds_since(from) >= least_seconds
        {
            self.add(unseen, from, at);
        }
    }

    pub fn add(&mut self, unseen: Unseen, from: Timestamp, to: Timestamp) {
        let gap = self.closed.entry(unseen).or_insert(Gap { from, to, seconds: 0.0, count: 0 });
        gap.to = to;
        gap.seconds += to.seconds_since(from);
        gap.count += 1;
    }

    /// For when what came so far was only a lead-in.
    pub fn forget_before(&mut self, start: Timestamp) {
        self.closed.retain(|_, gap| gap.to > start);
        for since in self.open.values_mut() {
            *since = start.max(*since);
        }
    }
}

/// `for 30 s, from 03:12:10 to 03:12:40`
impl std::fmt::Display for Gap {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        let length = duration(self.seconds.round());
        let (from, to) = (self.from.time_of_day(), self.to.time_of_day());
        match self.count {
            1 => write!(formatter, "for {length}, from {from} to {to}"),
            count => {
                let gaps = counted(count, "gap");
                write!(formatter, "for {length}, in {gaps} between {from} and {to}")
            }
        }
    }
}
