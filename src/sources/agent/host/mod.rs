//! `rediag agent`: reports on one process, on standard output, until the console leaves.
//!
//! Usage is read here, and whatever needs the process's help on another thread, so that a frozen
//! process cannot silence the agent.

mod dump_timer;
mod output;
mod readers;
mod scheduler;
mod snapshots;
mod usage;

use std::io::BufRead;
use std::sync::{Arc, Mutex, mpsc};
use std::time::Instant;

use anyhow::Result;
use tokio::sync::oneshot;

use crate::base::consent::Consents;
use crate::evidence::process::Message;
use crate::evidence::protocol::Request;
use crate::runtime::process::Process;
use scheduler::{Event, Scheduler};
use usage::UsageReporter;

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
    let (inspected, placed) = (Arc::clone(&process), Arc::clone(&files_placed));
    std::thread::spawn(move || Scheduler::new(inspected, consents, placed).run(&inbox));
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
