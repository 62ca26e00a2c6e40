//! Everything that needs the process's help: thread dumps, pools and holders.

use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::Result;

use super::heap_dump;
use super::output::Output;
use super::probe::Probe;
use super::snapshots::Snapshots;
use crate::agent::jvm::attach::Jvm;
use crate::agent::jvm::jars;
use crate::agent::process::Process;
use crate::agent::protocol::{Question, Request};
use crate::consent::{Consent, Consents};
use crate::evidence::process::Message;

const TICK: Duration = Duration::from_secs(1);
/// The gaps between thread dumps, in seconds; the last repeats. The early ones show what persists.
const DUMP_GAPS: [u64; 4] = [2, 8, 20, 30];
const SEARCH_GAP: Duration = Duration::from_secs(15);

pub enum Event {
    Asked(Request),
    /// The process has connected somewhere new, so it may have a new pool.
    NewPeer,
}

pub struct Inspector {
    process: Arc<Process>,
    consents: Consents,
    /// Held while there may be files of ours in the process's folders.
    files_placed: Arc<Mutex<()>>,
    output: Output,
    jvm: Option<Jvm>,
    /// The JVM answered the last command.
    is_attached: bool,
    probe: Option<Probe>,
    /// Loading is not tried again unasked, since each try may print a warning.
    was_refused: bool,
    /// The last thread dump calls for a heap dump.
    wants_heap: bool,
    /// One consent is good for one heap dump.
    has_dumped_heap: bool,
    snapshots: Snapshots,
    wants_holders: bool,
    wants_search: bool,
    next_search: Instant,
    next_dump: Instant,
    dumps: usize,
    ticks: u32,
}

impl Inspector {
    pub fn new(process: Arc<Process>, consents: Consents, files_placed: Arc<Mutex<()>>) -> Self {
        Self {
            process,
            consents,
            files_placed,
            output: Output::default(),
            jvm: None,
            is_attached: false,
            probe: None,
            was_refused: false,
            wants_heap: false,
            has_dumped_heap: false,
            snapshots: Snapshots::new(),
            wants_holders: false,
            wants_search: true,
            next_search: Instant::now(),
            next_dump: Instant::now(),
            dumps: 0,
            ticks: 0,
        }
    }

    pub fn run(mut self, events: &Receiver<Event>) {
        let mut next_tick = Instant::now();
        loop {
            match events.recv_timeout(next_tick.saturating_duration_since(Instant::now())) {
                Ok(Event::NewPeer) => self.wants_search = true,
                Ok(Event::Asked(request)) => {
                    if self.take(request) {
                        next_tick = Instant::now();
                    }
                }
                Err(RecvTimeoutError::Timeout) => {
                    self.tick();
                    next_tick = Instant::now() + TICK;
                }
                Err(RecvTimeoutError::Disconnected) => return,
            }
        }
    }

    /// Whether there is something to do at once.
    fn take(&mut self, request: Request) -> bool {
        match request {
            Request::Allow { consents } => {
                let is_news = !consents.is_subset(&self.consents);
                self.consents.extend(consents);
                is_news
            }
            Request::Snapshot => {
                (self.wants_holders, self.wants_search, self.was_refused) = (true, true, false);
                self.next_dump = Instant::now();
                true
            }
        }
    }

    fn tick(&mut self) {
        if let Err(error) = self.process.check_access() {
            return self.output.unavailable("pools", error.to_string());
        }
        if self.probe.is_none() {
            self.find_a_way_in();
        }
        self.ticks += 1;
        if self.jvm.is_some() {
            let files_placed = Arc::clone(&self.files_placed);
            let _placing = files_placed.lock();
            self.dump_threads_if_due();
            self.load_agent_if_allowed();
            self.dump_heap_if_allowed();
        }
        if let Err(error) = self.read_pools() {
            (self.probe, self.was_refused) = (None, true);
            self.output.withdraw("holders");
            self.output.unavailable("pools", format!("{error:#}"));
        }
        self.output.repeat();
    }

    fn find_a_way_in(&mut self) {
        self.probe = Probe::of_reporter(&self.process);
        // Reading the memory map holds up the process's own allocations, so it is done rarely.
        let may_look = self.ticks < 10 || self.ticks.is_multiple_of(30);
        if self.jvm.is_none() && may_look && self.process.is_jvm() {
            self.jvm = Some(Jvm::new(Arc::clone(&self.process)));
            self.output.withdraw("pools");
        }
        if self.probe.is_none() && self.jvm.is_none() {
            let reason = "it is not a JVM and does not report its pools, so only its use of CPU, \
                          memory and sockets is known";
            self.output.unavailable("pools", reason.to_owned());
        }
    }

    fn dump_threads_if_due(&mut self) {
        let Some(jvm) = self.jvm.as_mut().filter(|_| Instant::now() >= self.next_dump) else {
            return;
        };
        let dump = jvm.thread_dump();
        self.is_attached = dump.is_ok();
        match dump {
            Ok(dump) => {
                self.wants_heap = heap_dump::is_called_for(&dump);
                self.output.withdraw("threads");
                self.output.send(&Message::Threads(dump));
            }
            Err(error) => self.output.unavailable("threads", format!("{error:#}")),
        }
        if self.probe.is_none() {
            let libraries = jars::libraries(&self.process);
            self.output.keep_fresh("libraries", Message::Libraries { libraries });
        }
        let gap = DUMP_GAPS[self.dumps.min(DUMP_GAPS.len() - 1)];
        self.next_dump = Instant::now() + Duration::from_secs(gap);
        self.dumps += 1;
    }

    fn load_agent_if_allowed(&mut self) {
        let is_wanted = self.consents.contains(&Consent::Attach) && self.probe.is_none();
        let Some(jvm) =
            self.jvm.as_mut().filter(|_| is_wanted && self.is_attached && !self.was_refused)
        else {
            return;
        };
        match Probe::load_into(jvm) {
            Ok(probe) => self.probe = Some(probe),
            Err(error) => {
                self.was_refused = true;
                let reason = format!(
                    "the agent could not be loaded ({error:#}). Thread dumps still show who waits; \
                     to learn who holds the connections, allow a heap dump (--allow heap-dump)"
                );
                self.output.unavailable("pools", reason);
            }
        }
    }

    fn dump_heap_if_allowed(&mut self) {
        let is_allowed = self.consents.contains(&Consent::HeapDump) && !self.has_dumped_heap;
        let is_needed = self.wants_heap && self.is_attached && self.probe.is_none();
        if let Some(jvm) = self.jvm.as_mut().filter(|_| is_allowed && is_needed) {
            self.has_dumped_heap = true;
            heap_dump::report(jvm, &mut self.output);
        }
    }

    fn read_pools(&mut self) -> Result<()> {
        let Some(probe) = &mut self.probe else { return Ok(()) };
        if self.wants_search && Instant::now() >= self.next_search {
            self.output.keep_fresh("libraries", probe.ask(Question::Libraries)?);
            (self.wants_search, self.next_search) = (false, Instant::now() + SEARCH_GAP);
        }
        let answer = probe.ask(Question::Pools)?;
        let Message::Pools { pools } = &answer else {
            self.output.keep_fresh("pools", answer);
            return Ok(());
        };
        self.output.withdraw("pools");
        self.output.send(&answer);
        if self.snapshots.is_due(pools, Instant::now()) | std::mem::take(&mut self.wants_holders) {
            let answer = probe.ask(Question::Holders)?;
            let holders =
                if let Message::Holders(holders) = &answer { Some(holders) } else { None };
            self.snapshots.taken(holders, Instant::now());
            self.output.withdraw("holders");
            self.output.keep_fresh("holders", answer);
        } else if !self.snapshots.still_tells(pools) {
            self.output.withdraw("holders");
        }
        Ok(())
    }
}
