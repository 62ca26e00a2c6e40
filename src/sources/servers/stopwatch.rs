//! Timing a node, without blaming it for time in which rediag itself did not run.

use std::pin::pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::time::{Instant, sleep_until};

const TICK: Duration = Duration::from_millis(20);
/// Every timer is a little late. Over a long stall that would add up to a tenth of it.
const USUAL_LATENESS: Duration = Duration::from_millis(8);

pub struct Timing {
    pub elapsed: Duration,
    pub own_delay: Duration,
}

/// When a link last showed life. It is stopped while there is no link. Clones share one.
#[derive(Clone, Default)]
pub struct Pulse(Arc<Mutex<Option<Instant>>>);

impl Pulse {
    pub fn beat(&self) {
        *self.lock() = Some(Instant::now());
    }

    /// The rest between two rounds is no silence.
    pub fn restart(&self) {
        for last in self.lock().iter_mut() {
            *last = Instant::now();
        }
    }

    pub fn stop(&self) {
        *self.lock() = None;
    }

    pub fn silence(&self) -> Duration {
        self.lock().map_or(Duration::ZERO, |last| last.elapsed())
    }

    fn lock(&self) -> MutexGuard<'_, Option<Instant>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub async fn timed<T>(work: impl Future<Output = T>) -> (T, Timing) {
    let (started, mut work) = (Instant::now(), pin!(work));
    let mut own_delay = Duration::ZERO;
    loop {
        // A tick that comes late shows that this process was stopped, starved or busy.
        let due = Instant::now() + TICK;
        let output = tokio::select! {
            output = &mut work => Some(output),
            () = sleep_until(due) => None,
        };
        let lateness = due.elapsed();
        if output.is_some() || lateness > USUAL_LATENESS {
            own_delay += lateness;
        }
        if let Some(output) = output {
            return (output, Timing { elapsed: started.elapsed(), own_delay });
        }
    }
}
