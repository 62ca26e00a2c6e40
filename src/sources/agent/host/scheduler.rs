//! Decides when each topic is read from the process's readers, and whether that is allowed.

use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::Result;

use super::dump_timer::DumpTimer;
use super::output::Output;
use super::readers::Readers;
use super::snapshots::Snapshots;
use super::turn::Turn;
use crate::base::consent::Consents;
use crate::evidence::process::{Message, Pool};
use crate::evidence::protocol::{Purpose, Request};
use crate::evidence::waits::WaitGraph;
use crate::runtime::process::Process;
use crate::runtime::reader::{Pause, Topic};

const TICK: Duration = Duration::from_secs(1);
const SEARCH_GAP: Duration = Duration::from_secs(15);

const NO_READER: &str = "rediag cannot look inside its runtime and it does not report its pools, \
    so only its use of CPU, memory and sockets is known";
const AWAITS_ENTRY: &str = "rediag attaches only to instances that look sick, or else to one of \
    each application; to attach to this one, choose it in the console and press r";

pub enum Event {
    Asked(Request, Instant),
    /// The process has connected somewhere new, so it may have a new pool.
    NewPeer,
    /// Replies have begun or ceased to lie unread, so the last thread dump is out of date.
    Unread,
}

pub struct Scheduler {
    process: Arc<Process>,
    readers: Readers,
    turn: Turn,
    /// Held while there may be files of ours in the process's folders.
    files_placed: Arc<Mutex<()>>,
    output: Output,
    dumps: DumpTimer,
    snapshots: Snapshots,
    /// Entering is not tried again unasked, since each try may print a warning.
    was_refused: bool,
    /// One consent is good for one dump of the memory.
    has_dumped_memory: bool,
    wants_holders: bool,
    /// When the last look for holders began.
    last_look: Option<Instant>,
    wants_search: bool,
    next_search: Instant,
}

impl Scheduler {
    pub fn new(
        process: Arc<Process>,
        consents: Consents,
        turn: Turn,
        files_placed: Arc<Mutex<()>>,
        output: Output,
    ) -> Self {
        Self {
            process,
            readers: Readers::new(consents),
            turn,
            files_placed,
            output,
            dumps: DumpTimer::new(),
            snapshots: Snapshots::new(),
            was_refused: false,
            has_dumped_memory: false,
            wants_holders: false,
            last_look: None,
            wants_search: true,
            next_search: Instant::now(),
        }
    }

    pub fn run(mut self, events: &Receiver<Event>) {
        // The console's consents are on their way.
        let mut next_tick = Instant::now() + Duration::from_millis(50);
        loop {
            match events.recv_timeout(next_tick.saturating_duration_since(Instant::now())) {
                Ok(Event::NewPeer) => self.wants_search = true,
                Ok(Event::Unread) => self.dumps.bring_forward(),
                Ok(Event::Asked(request, at)) => {
                    if self.take(request, at) {
                        next_tick = Instant::now();
                    }
                }
                Err(RecvTimeoutError::Timeout) => {
                    self.tick();
                    self.turn.settle();
                    next_tick = Instant::now() + TICK;
                }
                Err(RecvTimeoutError::Disconnected) => return,
            }
        }
    }

    /// Whether there is something to do at once.
    fn take(&mut self, request: Request, at: Instant) -> bool {
        match request {
            Request::Allow { consents } => self.readers.allow(consents),
            Request::Servers { .. } | Request::SnapshotOfChild { .. } | Request::TakeTurns => false,
            Request::Turn { purpose, .. } => {
                self.turn.begin(purpose);
                self.use_turn();
                self.turn.settle();
                false
            }
            // A request that came with a consent must not pause the process a second time.
            Request::Snapshot if self.last_look.is_some_and(|began| began > at) => false,
            Request::Snapshot => {
                self.wants_holders = true;
                self.wants_search = true;
                self.was_refused = false;
                self.dumps.make_due();
                true
            }
        }
    }

    /// From inside it takes no further sample of the pools, which would seem to have stood still.
    fn use_turn(&mut self) {
        if !self.is_inside() {
            return self.tick();
        }
        self.read_what_may_place_files();
        let outcome = self.read_holders_if_wanted();
        self.note_failure_inside(outcome);
    }

    /// Whether the topic may be read now, as far as the other processes are concerned.
    fn has_turn_for(&mut self, topic: Topic) -> bool {
        let purpose = match topic {
            Topic::Entry => Purpose::Entry,
            Topic::MemoryDump => Purpose::MemoryDump,
            _ => Purpose::Look,
        };
        self.readers.pause_for(topic).is_none_or(|it| it == Pause::None)
            || self.turn.allows(purpose)
    }

    fn tick(&mut self) {
        if let Err(error) = self.process.check_access() {
            self.output.unavailable("process", error.to_string());
            return self.output.unavailable("pools", error.to_string());
        }
        if self.readers.look_for_more(&self.process) {
            self.output.withdraw("pools");
        }
        if self.readers.is_empty() {
            return self.output.unavailable("pools", NO_READER.to_owned());
        }
        let is_entering = self.may_enter() && self.has_turn_for(Topic::Entry);
        if is_entering {
            let on = Some("being searched for its pools and their holders".to_owned());
            self.output.send(&Message::Working { on });
        } else if self.may_enter() {
            self.output.unavailable("pools", AWAITS_ENTRY.to_owned());
        }
        self.read_what_may_place_files();
        let outcome = self.read_from_inside();
        self.note_failure_inside(outcome);
        if is_entering {
            self.output.send(&Message::Working { on: None });
        }
        self.output.repeat();
    }

    fn note_failure_inside(&mut self, outcome: Result<()>) {
        if let Err(error) = outcome {
            self.was_refused = true;
            self.withdraw_holders();
            self.output.unavailable("pools", format!("{error:#}"));
        }
    }

    fn read_what_may_place_files(&mut self) {
        let files_placed = Arc::clone(&self.files_placed);
        let _placing = files_placed.lock();
        if self.readers.can_read(Topic::Threads)
            && self.dumps.is_due()
            && self.has_turn_for(Topic::Threads)
        {
            self.read_threads();
        }
        if self.may_enter() {
            if !self.has_turn_for(Topic::Entry) {
                return;
            }
            self.enter();
        }
        if !self.is_inside() && !self.has_dumped_memory && self.has_turn_for(Topic::MemoryDump) {
            self.dump_memory();
        }
    }

    fn is_inside(&self) -> bool {
        self.readers.can_read(Topic::Pools)
    }

    fn may_enter(&self) -> bool {
        self.readers.can_read(Topic::Entry) && !self.is_inside() && !self.was_refused
    }

    fn read_threads(&mut self) {
        let started = Instant::now();
        let answer = self.readers.read(Topic::Threads);
        self.dumps.taken(started.elapsed());
        match answer {
            Ok(messages) => {
                self.output.withdraw("threads");
                for message in &messages {
                    if let Message::Threads(dump) = message {
                        self.dumps.follow_up_on(dump);
                    }
                }
                self.pass_on(messages);
            }
            Err(error) => self.output.unavailable("threads", format!("{error:#}")),
        }
        // From outside there is no search for pools, and libraries may have been opened since.
        if !self.is_inside()
            && let Ok(messages) = self.readers.read(Topic::Libraries)
        {
            self.pass_on(messages);
        }
    }

    fn enter(&mut self) {
        match self.readers.read(Topic::Entry) {
            Ok(messages) => {
                self.wants_search = true;
                self.next_search = Instant::now();
                self.pass_on(messages);
            }
            Err(error) => {
                self.was_refused = true;
                self.output.unavailable("pools", format!("{error:#}"));
            }
        }
    }

    fn dump_memory(&mut self) {
        let Some(pause) = self.readers.pause_for(Topic::MemoryDump) else { return };
        self.has_dumped_memory = true;
        if let Pause::Long(cost) = pause {
            self.output.send(&Message::Working { on: Some(cost) });
        }
        match self.readers.read(Topic::MemoryDump) {
            Ok(messages) => {
                self.output.withdraw("pools");
                // It is one instant, so it is not repeated.
                for message in messages.into_iter().flat_map(Message::in_both_forms) {
                    self.output.send(&message);
                }
            }
            Err(error) => self.output.unavailable("pools", format!("{error:#}")),
        }
        self.output.send(&Message::Working { on: None });
    }

    fn read_from_inside(&mut self) -> Result<()> {
        if !self.is_inside() {
            return Ok(());
        }
        if self.wants_search && Instant::now() >= self.next_search {
            let messages = self.readers.read(Topic::Libraries)?;
            self.pass_on(messages);
            self.wants_search = false;
            self.next_search = Instant::now() + SEARCH_GAP;
        }
        let messages = self.readers.read(Topic::Resources)?;
        for message in &messages {
            if let Message::Resources(sample) = message {
                self.snapshots.note_resources(&sample.resources);
            }
        }
        self.pass_on(messages);

        let messages = self.readers.read(Topic::Pools)?;
        let pools = pools_among(&messages);
        self.pass_on(messages);
        let Some(pools) = pools else { return Ok(()) };
        let is_due = self.snapshots.is_due(&pools, Instant::now());
        self.wants_holders |= is_due;
        if !self.snapshots.still_tells(&pools) {
            self.withdraw_holders();
        }
        self.read_holders_if_wanted()
    }

    fn read_holders_if_wanted(&mut self) -> Result<()> {
        if !self.wants_holders || !self.has_turn_for(Topic::Holders) {
            return Ok(());
        }
        self.wants_holders = false;
        self.last_look = Some(Instant::now());
        let is_free = self.readers.pause_for(Topic::Holders) == Some(Pause::None);
        let messages = self.readers.read(Topic::Holders)?;
        let messages: Vec<_> = messages.into_iter().flat_map(Message::in_both_forms).collect();
        self.snapshots.taken(graph_among(&messages), Instant::now());
        let has_moved = graph_among(&messages).is_none_or(|it| it.pools().any(|(_, moved)| moved));
        if is_free && !has_moved {
            self.snapshots.keep_gap_short();
        }
        self.withdraw_holders();
        for message in messages {
            self.output.publish(message);
        }
        Ok(())
    }

    fn withdraw_holders(&mut self) {
        self.output.withdraw("waits");
        self.output.withdraw("holders");
    }

    fn pass_on(&mut self, messages: Vec<Message>) {
        for message in messages.into_iter().flat_map(Message::in_both_forms) {
            self.output.publish(message);
        }
    }
}

fn pools_among(messages: &[Message]) -> Option<Vec<Pool>> {
    messages.iter().find_map(|message| match message {
        Message::Pools { pools } => Some(pools.clone()),
        _ => None,
    })
}

fn graph_among(messages: &[Message]) -> Option<&WaitGraph> {
    messages.iter().find_map(|message| match message {
        Message::Waits(graph) => Some(graph),
        _ => None,
    })
}
