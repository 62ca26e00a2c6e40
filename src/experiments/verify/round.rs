//! One round: some callers, one pattern, and a budget of calls.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::future::LocalBoxFuture;
use futures_util::stream::FuturesUnordered;
use tokio::time::{Instant, timeout_at};

use super::pools::Pools;
use crate::client::Error;

const STANDSTILL_CHECK: Duration = Duration::from_millis(2);

/// One way for an application to do one piece of work.
pub trait Pattern {
    fn call(&self) -> LocalBoxFuture<'_, Result<(), Error>>;

    /// Where its callers can wait for ever, if anywhere.
    fn pools(&self) -> Option<&Pools> {
        None
    }
}

#[derive(Default)]
pub struct Round {
    /// Of the calls that succeeded, shortest first.
    pub latencies: Vec<Duration>,
    pub errors: u64,
    pub last_error: Option<Error>,
    pub stuck: u64,
    /// From the first call to the end of the last. Stuck callers make it the round's full length.
    pub running: Duration,
}

impl Round {
    /// No call starts after `length`.
    pub async fn run(
        pattern: &dyn Pattern,
        callers: usize,
        calls: usize,
        length: Duration,
    ) -> Self {
        let (round, calls_left) = (RefCell::new(Self::default()), Cell::new(calls));
        let started = Instant::now();
        let caller = async |_| {
            while calls_left.replace(calls_left.get().saturating_sub(1)) > 0 {
                let called = Instant::now();
                let outcome = pattern.call().await;
                round.borrow_mut().note(outcome.map(|()| called.elapsed()));
                if started.elapsed() >= length {
                    break;
                }
            }
        };
        let stuck =
            drive((0..callers).map(caller).collect(), pattern.pools(), started + length).await;
        let mut round = Self { stuck, running: started.elapsed(), ..round.into_inner() };
        round.latencies.sort_unstable();
        round
    }

    pub fn median(&self) -> Option<Duration> {
        self.latencies.get(self.latencies.len() / 2).copied()
    }

    pub fn calls_begun(&self) -> u64 {
        self.latencies.len() as u64 + self.errors + self.stuck
    }

    fn note(&mut self, outcome: Result<Duration, Error>) {
        match outcome {
            Ok(latency) => self.latencies.push(latency),
            Err(error) => (self.errors, self.last_error) = (self.errors + 1, Some(error)),
        }
    }
}

/// Returns how many callers are stuck. That is proved, not guessed from a delay: all that are left
/// wait for a connection, so nobody remains who could give one back.
async fn drive(
    mut callers: FuturesUnordered<impl Future<Output = ()>>,
    pools: Option<&Pools>,
    end: Instant,
) -> u64 {
    let (mut next_check, mut last_standstill) = (end, None);
    while timeout_at(next_check, callers.next()).await != Ok(None) {
        if Instant::now() < next_check {
            continue;
        }
        let standstill = pools.and_then(|pools| pools.standstill(callers.len()));
        if standstill.is_some() && standstill == last_standstill {
            return callers.len() as u64;
        }
        next_check = Instant::now() + STANDSTILL_CHECK;
        last_standstill = standstill;
    }
    0
}
