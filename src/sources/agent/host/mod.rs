//! `rediag agent`: reports on a process and its children, or on a whole host, on standard output,
//! until the console leaves.
//!
//! Usage is read here, and whatever needs a process's help on another thread, so that a frozen
//! process cannot silence the agent.

mod dump_timer;
mod family;
mod members;
mod output;
mod readers;
mod scheduler;
mod server_addresses;
mod snapshots;
mod turn;
mod usage;
mod whole_host;
#[cfg(feature = "benchmarks")]
pub mod whole_look;

use std::io::BufRead;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};
use tokio::time::{sleep_until, timeout};

use crate::base::consent::Consents;
use crate::evidence::protocol::Request;
use crate::runtime::process::Process;
use family::Family;
use members::{Members, Selection};
use whole_host::WholeHost;

/// The wait after a reading or a glance is this many times its CPU time, so that each kind costs
/// at most 1% of a core.
const IDLE_TO_WORK_RATIO: u32 = 100;
const READING_GAP: Duration = Duration::from_secs(1);
const LONGEST_READING_GAP: Duration = Duration::from_secs(10);
const GLANCE_GAP: Duration = Duration::from_millis(50);
const LONGEST_GLANCE_GAP: Duration = Duration::from_millis(500);
/// A check of five seconds needs these, whatever they cost.
const PROMPT_READINGS: u32 = 6;
/// A console says at once which servers it watches, and the first reading is better for knowing.
const WAIT_FOR_SERVERS: Duration = Duration::from_millis(100);

/// With no `pid`, every process that is connected to the console's servers.
pub async fn serve(
    pid: Option<u32>,
    consents: Consents,
    interrupted: impl Future<Output = ()>,
) -> Result<()> {
    match pid {
        Some(pid) => {
            let root = Arc::new(Process::open(pid)?);
            let members = Members::new(Some(Arc::clone(&root)), consents);
            report(members, Family::new(root), interrupted).await;
        }
        None => {
            ensure!(cfg!(target_os = "linux"), "processes can be watched only on Linux");
            name_this_process();
            report(Members::new(None, consents), WholeHost::default(), interrupted).await;
        }
    }
    Ok(())
}

/// A copy that was sent runs from a descriptor, and would be listed by that number.
fn name_this_process() {
    let _ = std::fs::write("/proc/self/comm", "rediag");
}

async fn report(
    mut members: Members,
    mut selection: impl Selection,
    interrupted: impl Future<Output = ()>,
) {
    let mut interrupted = std::pin::pin!(interrupted);
    let mut requests = read_requests();
    while !members.knows_servers()
        && let Ok(Some((request, at))) = timeout(WAIT_FOR_SERVERS, requests.recv()).await
    {
        members.take(request, at);
    }
    let mut pacer = Pacer::new();
    pacer.read(&mut members, &mut selection);
    while !selection.is_over() && !members.is_unheard() {
        tokio::select! {
            () = sleep_until(pacer.next_reading.into()) => pacer.read(&mut members, &mut selection),
            () = sleep_until(pacer.next_glance.into()), if members.wants_glances() => {
                pacer.glance(&mut members);
            }
            request = requests.recv() => match request {
                Some((request, at)) => members.take(request, at),
                None => break,
            },
            () = &mut interrupted => break,
        }
    }
    members.leave();
}

struct Pacer {
    readings: u32,
    next_reading: Instant,
    next_glance: Instant,
}

impl Pacer {
    fn new() -> Self {
        Self { readings: 0, next_reading: Instant::now(), next_glance: Instant::now() }
    }

    fn read(&mut self, members: &mut Members, selection: &mut impl Selection) {
        let began = Instant::now();
        selection.search(members);
        let affordable = affordable_gap(|| members.report(selection));
        self.readings = self.readings.saturating_add(1);
        let gap = if self.readings < PROMPT_READINGS { READING_GAP } else { affordable };
        self.next_reading = began + gap.clamp(READING_GAP, LONGEST_READING_GAP);
    }

    fn glance(&mut self, members: &mut Members) {
        let affordable = affordable_gap(|| members.glance());
        self.next_glance = Instant::now() + affordable.clamp(GLANCE_GAP, LONGEST_GLANCE_GAP);
    }
}

fn affordable_gap(work: impl FnOnce()) -> Duration {
    let started = cpu_time();
    work();
    (cpu_time() - started) * IDLE_TO_WORK_RATIO
}

fn cpu_time() -> Duration {
    let time = rustix::time::clock_gettime(rustix::time::ClockId::ThreadCPUTime);
    time.try_into().unwrap_or_default()
}

/// Each with the time when it came. The channel closes when the input ends.
fn read_requests() -> UnboundedReceiver<(Request, Instant)> {
    let (sender, requests) = unbounded_channel();
    std::thread::spawn(move || {
        for line in std::io::stdin().lock().split(b'\n').map_while(Result::ok) {
            if let Ok(request) = serde_json::from_slice::<Request>(&line) {
                let _ = sender.send((request, Instant::now()));
            }
        }
    });
    requests
}
