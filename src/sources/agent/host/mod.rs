//! `rediag agent`: reports on one process, on standard output, until the console leaves.
//!
//! Usage is read here, and whatever needs the process's help on another thread, so that a frozen
//! JVM cannot silence the agent.

mod connection;
mod heap_dump;
mod inspector;
mod output;
mod snapshots;

use std::io::BufRead;
use std::sync::{Arc, Mutex, mpsc};
use std::time::{Duration, Instant};

use anyhow::Result;
use tokio::sync::oneshot;

use crate::base::consent::Consents;
use crate::evidence::process::{Identity, Message, PeerConnections};
use crate::evidence::protocol::{self, Request};
use crate::runtime::jvm::perf_data::PerfData;
use crate::runtime::process::{Process, usage};
use inspector::{Event, Inspector};
use output::Output;

/// The wait between two readings is this many times their CPU time, so they cost 0.5% of a core.
const IDLE_TO_WORK_RATIO: u32 = 200;

pub async fn serve(
    pid: u32,
    consents: Consents,
    interrupted: impl Future<Output = ()>,
) -> Result<()> {
    let process = Arc::new(Process::open(pid)?);
    let mut interrupted = std::pin::pin!(interrupted);
    let (events, inbox) = mpsc::channel();
    let mut reporter = UsageReporter::new(Arc::clone(&process), events.clone());
    let mut pause = reporter.report();

    let files_placed = Arc::new(Mutex::new(()));
    let inspector = Inspector::new(Arc::clone(&process), consents, Arc::clone(&files_placed));
    std::thread::spawn(move || inspector.run(&inbox));
    let mut console_left = read_requests(events);
    while !reporter.output.is_closed() {
        tokio::select! {
            () = tokio::time::sleep(pause) => {}
            _ = &mut console_left => break,
            () = &mut interrupted => break,
        }
        if !process.is_alive() {
            reporter.output.send(&Message::Lost { reason: format!("process {pid} has ended") });
            break;
        }
        pause = reporter.report();
    }
    // Waits until the files are gone, and lets no more be placed.
    std::mem::forget(files_placed.lock());
    Ok(())
}

/// The answer comes when the input ends.
fn read_requests(events: mpsc::Sender<Event>) -> oneshot::Receiver<()> {
    let (ended, answer) = oneshot::channel();
    std::thread::spawn(move || {
        for line in std::io::stdin().lock().split(b'\n').map_while(Result::ok) {
            if let Ok(request) = serde_json::from_slice::<Request>(&line) {
                let _ = events.send(Event::Asked(request, Instant::now()));
            }
        }
        let _ = ended.send(());
    });
    answer
}

struct UsageReporter {
    process: Arc<Process>,
    output: Output,
    events: mpsc::Sender<Event>,
    identity: Identity,
    perf_data: Option<String>,
    peers: Vec<PeerConnections>,
    has_unread: bool,
    readings: u32,
}

impl UsageReporter {
    fn new(process: Arc<Process>, events: mpsc::Sender<Event>) -> Self {
        let (output, identity) = Default::default();
        Self {
            process,
            output,
            events,
            identity,
            perf_data: None,
            peers: Vec::new(),
            has_unread: false,
            readings: 0,
        }
    }

    /// Gives the time to wait before the next report.
    fn report(&mut self) -> Duration {
        let started = cpu_time();
        // A process that has only just started may yet turn out to be a JVM.
        if self.readings < 10 && self.perf_data.is_none() {
            self.identify();
        }
        self.readings += 1;
        self.output.keep_fresh("hello", Message::Hello(self.identity.clone()));

        let mut usage = usage::read(&self.process);
        usage.gc_ms = PerfData::read(&self.process, self.perf_data.as_deref()).gc_ms();
        self.notice_changes(usage.connections.clone());
        self.output.send(&Message::Usage(usage));
        // Rates need a second reading soon, whatever it costs.
        let thrifty =
            (cpu_time() - started) * if self.readings < 5 { 0 } else { IDLE_TO_WORK_RATIO };
        thrifty.clamp(Duration::from_secs(1), Duration::from_secs(10))
    }

    fn notice_changes(&mut self, peers: Vec<PeerConnections>) {
        let is_new = |now: &PeerConnections| self.peers.iter().all(|it| it.peer != now.peer);
        if self.readings > 1 && peers.iter().any(is_new) {
            let _ = self.events.send(Event::NewPeer);
        }
        let has_unread =
            peers.iter().any(|it| it.unread_bytes > it.count && self.peers.contains(it));
        if std::mem::replace(&mut self.has_unread, has_unread) != has_unread {
            let _ = self.events.send(Event::Unread);
        }
        self.peers = peers;
    }

    fn identify(&mut self) {
        let process = &self.process;
        self.perf_data = PerfData::locate(process);
        let perf_data = PerfData::read(process, self.perf_data.as_deref());
        let version = perf_data.text("java.property.java.version").unwrap_or_default();
        self.identity = Identity {
            protocol: protocol::VERSION,
            pid: Some(process.pid),
            host: sysinfo::System::host_name().ok(),
            name: process.name(),
            runtime: process.is_jvm().then(|| format!("JVM {version}").trim_end().to_owned()),
        };
    }
}

fn cpu_time() -> Duration {
    let time = rustix::time::clock_gettime(rustix::time::ClockId::ThreadCPUTime);
    time.try_into().unwrap_or_default()
}
