//! Holds a run under its caps.
//!
//! Calls are never slowed, which would blur what is measured. A round gets a budget of calls and
//! makes them as fast as it can, and the rest that follows keeps the average under the caps.

use std::time::Duration;

use tokio::time::Instant;

/// A lookup can cost an old, large cluster 30 ms, so a cap on the count is not enough.
pub const MOST_SERVER_SHARE: f64 = 0.1;

/// When work that began at `started` has been paid for.
pub fn paid_at(started: Instant, operations: f64, rate: f64, server_time: Duration) -> Instant {
    started + Duration::from_secs_f64(operations / rate).max(server_time.div_f64(MOST_SERVER_SHARE))
}

/// At least one, or nothing could be measured.
pub fn calls_per_round(
    length: Duration,
    calls_per_second: f64,
    server_time_per_call: Duration,
) -> usize {
    let by_server_time = MOST_SERVER_SHARE / server_time_per_call.as_secs_f64();
    ((length.as_secs_f64() * calls_per_second.min(by_server_time)) as usize).max(1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dear_command_is_sent_singly_and_followed_by_a_long_rest() {
        let (round, dear) = (Duration::from_millis(250), Duration::from_millis(30));
        assert_eq!(calls_per_round(round, 1000.0, Duration::ZERO), 250);
        assert_eq!(calls_per_round(round, 1000.0, dear), 1);
        let now = Instant::now();
        assert_eq!((paid_at(now, 2.0, 2000.0, dear) - now).as_secs_f32(), 0.3);
    }
}
