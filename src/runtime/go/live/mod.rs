//! A running Go program, read from its memory. Nothing is written there, and nothing is paused.

mod functions;
mod goroutines;
mod heap;
mod holders;
mod module;
mod pages;
mod pools;
mod program;
mod reach;
#[cfg(all(test, target_os = "linux"))]
mod tests;
mod types;
mod value;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, bail, ensure};

use super::OTHER_WAY;
use super::executable::Executable;
use crate::base::consent::Consent;
use crate::evidence::process::{Message, Pool, ThreadDump, ThreadGroup};
use crate::runtime::process::Process;
use crate::runtime::reader::{Offer, Pause, Reader, Topic};
use pools::FoundPool;
use program::Program;

const SEARCH_GAP: Duration = Duration::from_secs(30);
/// A program with no pool may still be starting.
const RETRY_GAP: Duration = Duration::from_secs(5);

pub struct GoReader {
    process: Arc<Process>,
    executable: Executable,
    /// None until its tables have been read.
    inside: Option<Inside>,
}

struct Inside {
    program: Program,
    pools: Vec<FoundPool>,
    next_search: Instant,
    /// Why the last search failed.
    failure: Option<String>,
}

impl GoReader {
    pub fn new(process: &Arc<Process>, executable: Executable) -> Self {
        Self { process: Arc::clone(process), executable, inside: None }
    }

    fn messages(&mut self, topic: Topic) -> Result<Vec<Message>> {
        let Some(inside) = &mut self.inside else {
            let program = Program::open(&self.process, &self.executable)?;
            let next_search = Instant::now();
            self.inside = Some(Inside { program, pools: Vec::new(), next_search, failure: None });
            return Ok(Vec::new());
        };
        let message = match topic {
            Topic::Threads => Message::Threads(threads(&inside.program)?),
            Topic::Libraries => {
                inside.next_search = Instant::now();
                Message::Libraries { libraries: self.executable.libraries.clone() }
            }
            Topic::Holders => Message::Holders(holders::read(&inside.program, &mut inside.pools)?),
            _ => Message::Pools { pools: inside.sample()? },
        };
        Ok(vec![message])
    }
}

impl Reader for GoReader {
    fn offers(&self) -> Vec<Offer> {
        let topics: &[Topic] = match self.inside {
            None => &[Topic::Entry],
            Some(_) => &[Topic::Threads, Topic::Libraries, Topic::Pools, Topic::Holders],
        };
        topics.iter().map(|&topic| Offer::new(topic, Some(Consent::Memory), Pause::None)).collect()
    }

    fn read(&mut self, topic: Topic) -> Result<Vec<Message>> {
        let what = if topic == Topic::Threads { "goroutines" } else { "pools" };
        self.messages(topic).map_err(|error| {
            anyhow!("the {what} of this Go program cannot be read: {error:#}; {OTHER_WAY}")
        })
    }
}

impl Inside {
    fn sample(&mut self) -> Result<Vec<Pool>> {
        if Instant::now() >= self.next_search {
            self.search();
        }
        if let Some(failure) = &self.failure {
            bail!("{failure}");
        }
        let program = &self.program;
        let pages = program.look();
        let mut readings = Vec::new();
        // One that has been closed or collected can no longer be read.
        for mut pool in std::mem::take(&mut self.pools) {
            pool.node = pool.kind.node(&pool.value(program, &pages)).or(pool.node);
            if let Ok(reading) = pool.read(program, &pages) {
                readings.push(reading.pool);
                self.pools.push(pool);
            }
        }
        ensure!(!readings.is_empty(), "no open pool was found in it");
        Ok(readings)
    }

    fn search(&mut self) {
        self.failure = None;
        match pools::search(&self.program) {
            Ok(mut found) => {
                for pool in &mut found {
                    let known = self.pools.iter().find(|known| known.address == pool.address);
                    pool.node = pool.node.take().or_else(|| known?.node.clone());
                }
                self.pools = found;
            }
            Err(error) => self.failure = Some(format!("{error:#}")),
        }
        let has_nothing_yet = self.failure.is_none() && self.pools.is_empty();
        self.next_search = Instant::now() + if has_nothing_yet { RETRY_GAP } else { SEARCH_GAP };
    }
}

fn threads(program: &Program) -> Result<ThreadDump> {
    let goroutines = program.goroutines.read(&program.functions, &program.look())?;
    let mut groups = BTreeMap::new();
    for goroutine in &goroutines {
        let group = groups.entry(goroutine.key()).or_insert_with(|| {
            let frames = goroutine.frames(&program.functions);
            let state = goroutine.state(&frames).to_owned();
            ThreadGroup { state, frames, ..ThreadGroup::default() }
        });
        group.threads.push(goroutine.name());
    }
    Ok(ThreadDump { groups: groups.into_values().collect(), ..ThreadDump::default() })
}
