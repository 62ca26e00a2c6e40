//! Writing a recording from a thread of its own, so that a full or hung disk stops nothing else.

use std::fs::File;
use std::io;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender, TrySendError};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use super::automatic;
use super::encoder::{Encoder, Line};

/// Just under a round, so that each round is one frame.
const FRAME_SPAN: Duration = Duration::from_millis(900);
const MOST_WAITING: usize = 8192;
const PATIENCE_WITH_THE_DISK: Duration = Duration::from_secs(2);

#[derive(Clone, Debug)]
pub enum Destination {
    /// A file among those that are pruned when they take too much room.
    Automatic,
    /// It must not exist yet, or be empty.
    Named(PathBuf),
}

#[derive(Clone, Debug)]
pub struct Status {
    pub path: PathBuf,
    /// The files that were filled before this one, oldest first.
    pub earlier: Vec<PathBuf>,
    /// Why recording has stopped, in a sentence.
    pub failure: Option<String>,
}

impl Status {
    /// All the parts that have been neither pruned nor moved, oldest first.
    pub fn files(&self) -> Vec<PathBuf> {
        self.earlier.iter().chain([&self.path]).filter(|path| path.exists()).cloned().collect()
    }
}

pub struct Recorder {
    earlier: Vec<PathBuf>,
    shared: Arc<Shared>,
    orders: SyncSender<Order>,
}

#[derive(Default)]
struct Shared {
    path: PathBuf,
    failure: OnceLock<String>,
    is_full: AtomicBool,
}

enum Order {
    Write(Line),
    Flush(SyncSender<()>),
}

impl Recorder {
    pub fn start(destination: Destination) -> Self {
        let (path, is_automatic) = match destination {
            Destination::Automatic => (automatic::new_path(), true),
            Destination::Named(path) => (path, false),
        };
        let shared = Arc::new(Shared { path, ..Shared::default() });
        let (orders, received) = mpsc::sync_channel(MOST_WAITING);
        let for_thread = shared.clone();
        let spawned = std::thread::Builder::new().name("recorder".to_owned()).spawn(move || {
            if let Err(error) = write(&for_thread, is_automatic, &received) {
                for_thread.fail(error);
            }
        });
        if let Err(error) = spawned {
            shared.fail(error);
        }
        Self { earlier: Vec::new(), shared, orders }
    }

    /// Makes this the next part of a recording that began in another file.
    pub fn follow(&mut self, full: &Self) {
        self.earlier = full.earlier.iter().chain([&full.shared.path]).cloned().collect();
    }

    pub fn write(&self, line: Line) {
        if self.shared.failure.get().is_none()
            && let Err(TrySendError::Full(_)) = self.orders.try_send(Order::Write(line))
        {
            self.shared.fail("the disk does not keep up");
        }
    }

    /// Waits, though not for long, until all that was given is in the file.
    pub fn flush(&self) {
        let (done, flushed) = mpsc::sync_channel(1);
        if self.orders.try_send(Order::Flush(done)).is_ok() {
            let _ = flushed.recv_timeout(PATIENCE_WITH_THE_DISK);
        }
    }

    pub fn status(&self) -> Status {
        Status {
            path: self.shared.path.clone(),
            earlier: self.earlier.clone(),
            failure: self.shared.failure.get().cloned(),
        }
    }

    /// An automatic recording has grown to its limit, and should go on in a new file.
    pub fn is_full(&self) -> bool {
        self.shared.is_full.load(Ordering::Relaxed)
    }
}

impl Drop for Recorder {
    fn drop(&mut self) {
        self.flush();
    }
}

impl Shared {
    fn fail(&self, reason: impl std::fmt::Display) {
        tracing::error!(path = %self.path.display(), %reason, "recording stopped");
        let _ = self.failure.set(format!("cannot record to {}: {reason}", self.path.display()));
    }
}

fn write(shared: &Shared, is_automatic: bool, orders: &Receiver<Order>) -> io::Result<()> {
    if is_automatic {
        automatic::make_room()?;
    }
    let file = create(&shared.path)?;
    let mut encoder = Encoder::new(&file)?;
    let mut frame_ends: Option<Instant> = None;
    loop {
        let wait = frame_ends.map_or(Duration::MAX, |end| end.duration_since(Instant::now()));
        let order =
            if wait.is_zero() { Err(RecvTimeoutError::Timeout) } else { orders.recv_timeout(wait) };
        if let Ok(Order::Write(line)) = order {
            frame_ends.get_or_insert_with(|| Instant::now() + FRAME_SPAN);
            encoder.add(line)?;
            continue;
        }
        frame_ends = None;
        // The failure must be on record before whoever waits for the flush goes on.
        let written = encoder.end_frame().and_then(|()| check_not_deleted(&file));
        written.inspect_err(|error| shared.fail(error))?;
        let is_full = is_automatic && encoder.bytes_written >= automatic::LARGEST_FILE;
        shared.is_full.store(is_full, Ordering::Relaxed);
        match order {
            Ok(Order::Flush(done)) => _ = done.send(()),
            Err(RecvTimeoutError::Disconnected) => return Ok(()),
            _ => {}
        }
    }
}

/// Writes to a deleted file succeed, and are lost when it is closed.
fn check_not_deleted(file: &File) -> io::Result<()> {
    let metadata = file.metadata()?;
    if metadata.is_file() && metadata.nlink() == 0 {
        return Err(io::Error::other("it was deleted while it was being written"));
    }
    Ok(())
}

fn create(path: &Path) -> io::Result<File> {
    let file = File::options().append(true).create(true).mode(0o600).open(path)?;
    let metadata = file.metadata()?;
    // The lock also tells other sessions not to prune it.
    let is_taken = matches!(file.try_lock(), Err(std::fs::TryLockError::WouldBlock));
    if metadata.is_file() && (is_taken || metadata.len() > 0) {
        return Err(io::Error::other("it exists; name another file, or remove it first"));
    }
    Ok(file)
}
