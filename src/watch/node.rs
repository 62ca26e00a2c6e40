//! The task that samples one node, through hangs, refusals and reconnections.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep_until};

use super::sampler::{Round, Sampler};
use super::{Shared, failure};
use crate::evidence::server::{Failure, NodeSample, NodeState};
use crate::evidence::{Evidence, Record};

/// After this long a silent connection may be half-open, and is replaced.
const GIVE_UP_AFTER: Duration = Duration::from_secs(15);
const LONGEST_BACKOFF: Duration = Duration::from_secs(8);
/// A wrong password will not mend itself soon, and each try is logged by the node.
const LONGEST_BACKOFF_WHEN_DENIED: Duration = Duration::from_secs(60);
const SILENCE_IS_A_HANG_AFTER: Duration = Duration::from_secs(1);

pub struct NodeWatcher {
    sampler: Sampler,
    shared: Arc<Shared>,
    backoff: Duration,
    retry_at: Instant,
    failure: Option<Failure>,
}

impl NodeWatcher {
    pub fn new(dialled: String, shared: Arc<Shared>) -> Self {
        let sampler = Sampler::new(dialled, shared.clone());
        Self { sampler, shared, backoff: Duration::ZERO, retry_at: Instant::now(), failure: None }
    }

    pub async fn run(mut self) {
        loop {
            if Instant::now() >= self.retry_at {
                match self.patient_round().await {
                    Ok(Round::Sample(record)) => self.succeed(Some(record)).await,
                    Ok(Round::NothingToRecord) => self.succeed(None).await,
                    Ok(Round::NotNeeded) => return,
                    Err(failure) => self.fail(failure).await,
                }
            }
            if let Some(failure) = &self.failure {
                report(&self.shared, self.sampler.name(), failure.clone(), None).await;
            }
            sleep_until(self.next_tick()).await;
        }
    }

    /// Reports a silence as it lasts, and keeps waiting: the reply that ends it is evidence too.
    async fn patient_round(&mut self) -> Result<Round, Failure> {
        let (name, has_answered) = (self.sampler.name().to_owned(), self.sampler.has_answered());
        let (started, is_connected) = (Instant::now(), self.sampler.connection_flag());
        let mut reminders =
            tokio::time::interval_at(started + SILENCE_IS_A_HANG_AFTER, self.shared.interval);
        reminders.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        let mut round = Box::pin(self.sampler.round());
        let silence = loop {
            let due = tokio::select! {
                biased;
                result = &mut round => return result,
                due = reminders.tick() => due,
            };
            // If we were held up ourselves, the reply may well be waiting.
            if due.elapsed() > SILENCE_IS_A_HANG_AFTER / 4 || !*is_connected.borrow() {
                continue;
            }
            let silence = failure::of_silence(&name, started.elapsed(), has_answered);
            if started.elapsed() > GIVE_UP_AFTER {
                break silence;
            }
            report(&self.shared, &name, silence, Some(started.elapsed())).await;
        };
        drop(round);
        self.sampler.disconnect();
        Err(silence)
    }

    async fn succeed(&mut self, record: Option<Record>) {
        (self.failure, self.backoff) = (None, Duration::ZERO);
        if let Some(record) = record {
            let _ = self.shared.sink.send(record).await;
        }
    }

    async fn fail(&mut self, failure: Failure) {
        if self.failure.is_none() {
            self.sampler.announce_silence().await;
        }
        // Only reconnecting backs off; a connection that is still open costs the node nothing.
        if !self.sampler.is_connected() {
            self.retry_at = Instant::now() + self.backoff.mul_f64(0.5 + fastrand::f64() / 2.0);
            let is_denied = failure.state == NodeState::Denied;
            let longest = if is_denied { LONGEST_BACKOFF_WHEN_DENIED } else { LONGEST_BACKOFF };
            self.backoff = (self.backoff * 2).clamp(Duration::from_secs(1), longest);
        }
        self.failure = Some(failure);
    }

    fn next_tick(&self) -> Instant {
        let Shared { origin, interval, .. } = *self.shared;
        // A quarter of an interval at least, or a late sample and the next would make a wild rate.
        let ticks = (origin.elapsed().div_duration_f64(interval) + 0.25).ceil();
        origin + interval.mul_f64(ticks)
    }
}

async fn report(shared: &Shared, name: &str, failure: Failure, waited: Option<Duration>) {
    let sample = NodeSample {
        address: name.to_owned(),
        failure: Some(failure),
        round_trip_us: waited.map(|waited| waited.as_micros() as u64),
        ..NodeSample::default()
    };
    let _ = shared.sink.send(Record::now(Evidence::Node(Box::new(sample)))).await;
}
