//! Timing a round trip without blaming the node for time in which rediag itself did not run.

use std::pin::pin;
use std::time::Duration;

use tokio::time::{Instant, sleep_until};

const PULSE: Duration = Duration::from_millis(20);

pub struct Timing {
    pub elapsed: Duration,
    pub own_delay: Duration,
}

pub async fn timed<T>(work: impl Future<Output = T>) -> (T, Timing) {
    let (started, mut work) = (Instant::now(), pin!(work));
    let mut own_delay = Duration::ZERO;
    loop {
        // A pulse that comes late shows that this process was stopped, starved or busy.
        let due = Instant::now() + PULSE;
        let output = tokio::select! {
            output = &mut work => Some(output),
            () = sleep_until(due) => None,
        };
        own_delay += due.elapsed();
        if let Some(output) = output {
            return (output, Timing { elapsed: started.elapsed(), own_delay });
        }
    }
}
