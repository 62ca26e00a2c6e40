//! Everything that needs the process's help: thread dumps, pools and holders.

use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::Result;

use super::connection::ApplicationConnection;
use super::heap_dump;
use super::output::Output;
use super::snapshots::Snapshots;
use crate::base::consent::{Consent, Consents};
use crate::evidence::process::Message;
use crate::evidence::protocol::{Question, Request};
use crate::runtime::jvm::attach::Jvm;
use crate::runtime::jvm::jars;
use crate::runtime::process::Process;

const TICK: Duration = Duration::from_secs(1);
/// In seconds. The first few thread dumps come sooner, to show what persists.
const EARLY_DUMP_GAPS: [u64; 3] = [2, 8, 20];
const DUMP_GAP: Duration = Duration::from_secs(30);
const LONGEST_DUMP_GAP: Duration = Duration::from_secs(300);
/// The gap before a dump that unread replies call for.
const PROMPTED_DUMP_GAP: Duration = Duration::from_secs(8);
const SEARCH_GAP: Duration = Duration::from_secs(15);

pub enum Event {
    Asked(Request, Instant),
    /// The process has connected somewhere new, so it may have a new pool.
    NewPeer,
    /// Replies have begun or ceased to lie unread, so the last thread dump is out of date.
    Unread,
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
    connection: Option<ApplicationConnection>,
    /// Loading is not tried again unasked, since each try may print a warning.
    was_refused: bool,
    /// The last thread dump calls for a heap dump.
    wants_heap: bool,
    /// One consent is good for one heap dump.
    has_dumped_heap: bool,
    snapshots: Snapshots,
    wants_holders: bool,
    /// When the last look for holders began.
    last_look: Option<Instant>,
    wants_search: bool,
    has_lettuce: bool,
    next_search: Instant,
    soonest_dump: Instant,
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
            connection: None,
            was_refused: false,
            wants_heap: false,
            has_dumped_heap: false,
            snapshots: Snapshots::new(),
            wants_holders: false,
            last_look: None,
            wants_search: true,
            has_lettuce: false,
            next_search: Instant::now(),
            soonest_dump: Instant::now(),
            next_dump: Instant::now(),
            dumps: 0,
            ticks: 0,
        }
    }

    pub fn run(mut self, events: &Receiver<Event>) {
        // The console's consents are on their way.
        let mut next_tick = Instant::now() + Duration::from_millis(50);
        loop {
            match events.recv_timeout(next_tick.saturating_duration_since(Instant::now())) {
                Ok(Event::NewPeer) => self.wants_search = true,
                Ok(Event::Unread) => self.next_dump = self.next_dump.min(self.soonest_dump),
                Ok(Event::Asked(request, at)) => {
                    if self.take(request, at) {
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
    fn take(&mut self, request: Request, at: Instant) -> bool {
        match request {
            Request::Allow { consents } => {
                let is_news = !consents.is_subset(&self.consents);
                self.consents.extend(consents);
                is_news
            }
            // A request that came with a consent must not pause the JVM a second time.
            Request::Snapshot if self.last_look.is_some_and(|began| began > at) => false,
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
        if self.connection.is_none() {
            self.find_a_way_in();
        }
        self.ticks += 1;
        let is_attaching = self.may_load_agent() && (self.is_attached || self.dumps == 0);
        if is_attaching {
            let on = Some("being searched for its pools and their holders".to_owned());
            self.output.send(&Message::Working { on });
        }
        if self.jvm.is_some() {
            let files_placed = Arc::clone(&self.files_placed);
            let _placing = files_placed.lock();
            self.dump_threads_if_due();
            self.load_agent_if_allowed();
            self.dump_heap_if_allowed();
        }
        if let Err(error) = self.read_pools() {
            (self.connection, self.was_refused) = (None, true);
            self.output.withdraw("holders");
            self.output.unavailable("pools", format!("{error:#}"));
        }
        if is_attaching {
            self.output.send(&Message::Working { on: None });
        }
        self.output.repeat();
    }

    fn find_a_way_in(&mut self) {
        self.connection = ApplicationConnection::of_reporter(&self.process);
        // Reading the memory map holds up the process's own allocations, so it is done rarely.
        let may_look = self.ticks < 10 || self.ticks.is_multiple_of(30);
        if self.jvm.is_none() && may_look && self.process.is_jvm() {
            self.jvm = Some(Jvm::new(Arc::clone(&self.process)));
            self.output.withdraw("pools");
        }
        if self.connection.is_none() && self.jvm.is_none() {
            let reason = "it is not a JVM and does not report its pools, so only its use of CPU, \
                          memory and sockets is known";
            self.output.unavailable("pools", reason.to_owned());
        }
    }

    fn dump_threads_if_due(&mut self) {
        let Some(jvm) = self.jvm.as_mut().filter(|_| Instant::now() >= self.next_dump) else {
            return;
        };
        let started = Instant::now();
        let dump = jvm.thread_dump();
        // A JVM with very many threads is paused for longer, so it is asked less often.
        let thrifty = (started.elapsed() * 100).min(LONGEST_DUMP_GAP);
        self.is_attached = dump.is_ok();
        match dump {
            Ok(dump) => {
                self.wants_heap = heap_dump::is_called_for(&dump);
                self.output.withdraw("threads");
                self.output.send(&Message::Threads(dump));
            }
            Err(error) => self.output.unavailable("threads", format!("{error:#}")),
        }
        if self.connection.is_none() {
            let libraries = jars::libraries(&self.process);
            self.output.keep_fresh("libraries", Message::Libraries { libraries });
        }
        let early = EARLY_DUMP_GAPS.get(self.dumps).copied().map(Duration::from_secs);
        self.next_dump = Instant::now() + early.unwrap_or(DUMP_GAP.max(thrifty));
        self.soonest_dump = Instant::now() + PROMPTED_DUMP_GAP.max(thrifty);
        self.dumps += 1;
    }

    fn may_load_agent(&self) -> bool {
        let is_wanted = self.consents.contains(&Consent::Attach) && self.connection.is_none();
        is_wanted && self.jvm.is_some() && !self.was_refused
    }

    fn load_agent_if_allowed(&mut self) {
        let may_load = self.may_load_agent() && self.is_attached;
        let Some(jvm) = self.jvm.as_mut().filter(|_| may_load) else { return };
        match ApplicationConnection::load_into(jvm) {
            Ok(connection) => self.connection = Some(connection),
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
        let is_needed = self.wants_heap && self.is_attached && self.connection.is_none();
        if let Some(jvm) = self.jvm.as_mut().filter(|_| is_allowed && is_needed) {
            self.has_dumped_heap = true;
            heap_dump::report(jvm, &mut self.output);
        }
    }

    fn read_pools(&mut self) -> Result<()> {
        let Some(connection) = &mut self.connection else { return Ok(()) };
        if self.wants_search && Instant::now() >= self.next_search {
            let answer = connection.ask(Question::Libraries)?;
            self.has_lettuce = matches!(&answer, Message::Libraries { libraries }
                if libraries.iter().any(|library| library.name == "lettuce-core"));
            self.output.keep_fresh("libraries", answer);
            (self.wants_search, self.next_search) = (false, Instant::now() + SEARCH_GAP);
        }
        if self.has_lettuce && self.jvm.is_some() {
            match connection.ask(Question::Lettuce)? {
                look @ Message::Lettuce(_) => self.output.send(&look),
                failure => self.output.keep_fresh("lettuce", failure),
            }
        }
        let answer = connection.ask(Question::Pools)?;
        let Message::Pools { pools } = &answer else {
            self.output.keep_fresh("pools", answer);
            return Ok(());
        };
        self.output.withdraw("pools");
        self.output.send(&answer);
        if self.snapshots.is_due(pools, Instant::now()) | std::mem::take(&mut self.wants_holders) {
            self.last_look = Some(Instant::now());
            let answer = connection.ask(Question::Holders)?;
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
