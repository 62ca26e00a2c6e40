//! The task that samples one node, through hangs, refusals and reconnections.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, MissedTickBehavior, interval_at, sleep_until};

use super::Shared;
use super::contact::Contact;
use super::failure::Subject;
use super::half_open_check::{self, LinkVerdict};
use super::route;
use super::sampler::{Round, Sampler};
use crate::base::bounded::push_bounded;
use crate::base::clock::Timestamp;
use crate::evidence::server::{Failure, NodeSample, NodeState};
use crate::evidence::{Evidence, Record};

const LONGEST_BACKOFF: Duration = Duration::from_secs(8);
/// A wrong password will not mend itself soon, and each try is logged by the node.
const LONGEST_BACKOFF_WHEN_DENIED: Duration = Duration::from_secs(60);
const SILENCE_IS_A_HANG_AFTER: Duration = Duration::from_secs(1);
const BETWEEN_QUESTIONS_TO_A_SENTINEL: Duration = Duration::from_secs(3);

pub struct NodeWatcher {
    sampler: Sampler,
    shared: Arc<Shared>,
    backoff: Duration,
    retry_at: Instant,
    failure: Option<Failure>,
    round_trips: VecDeque<Duration>,
}

impl NodeWatcher {
    pub fn new(dialled: String, shared: Arc<Shared>) -> Self {
        Self {
            sampler: Sampler::new(dialled, shared.clone()),
            shared,
            backoff: Duration::ZERO,
            retry_at: Instant::now(),
            failure: None,
            round_trips: VecDeque::new(),
        }
    }

    pub async fn run(mut self) {
        loop {
            if Instant::now() >= self.retry_at {
                match self.patient_round().await {
                    Ok(Round::Sample(at, sample)) => self.succeed(at, sample).await,
                    Ok(Round::NothingToRecord) => {
                        self.failure = None;
                        self.backoff = Duration::ZERO;
                        self.retry_at = Instant::now() + BETWEEN_QUESTIONS_TO_A_SENTINEL;
                    }
                    Ok(Round::NotNeeded) => return,
                    Err(failure) => self.fail(failure).await,
                }
            }
            if let Some(failure) = &self.failure {
                let Contact { name, dialled, .. } = &self.sampler.contact;
                report(&self.shared, name, dialled, failure.clone(), None).await;
            }
            sleep_until(self.next_tick()).await;
        }
    }

    /// Reports a silence as it lasts, and keeps waiting: the reply that ends it is evidence too.
    async fn patient_round(&mut self) -> Result<Round, Failure> {
        let Contact { name, dialled, ledger, pulse, has_answered, .. } = &self.sampler.contact;
        let (name, dialled, ledger, pulse) =
            (name.clone(), dialled.clone(), ledger.clone(), pulse.clone());
        let node = Subject { shared: &self.shared, address: &name, has_answered: *has_answered };
        let (started, limit) = (Instant::now(), self.longest_usual_silence());
        pulse.restart();
        let mut reminders = interval_at(started + limit, self.shared.interval);
        reminders.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut round = Box::pin(self.sampler.round());
        let by_address = Subject { address: &dialled, ..node };
        let mut doubt = Box::pin(half_open_check::seek(by_address, &ledger, &pulse, limit));
        let opinion = loop {
            let due = tokio::select! {
                biased;
                result = &mut round => return result,
                opinion = &mut doubt => break opinion,
                due = reminders.tick() => due,
            };
            // If we were held up ourselves, the reply may well be waiting.
            let silence = pulse.silence();
            if due.elapsed() < limit / 4 && silence > limit.mul_f64(0.9) {
                report(&self.shared, &name, &dialled, node.silent(silence), Some(silence)).await;
            }
        };
        drop(round);
        self.sampler.close();
        Err(match opinion {
            LinkVerdict::Unreachable(failure) => failure,
            LinkVerdict::HalfOpen => {
                let text = format!(
                    "The connection to {name} fell silent while a new one was answered, so the \
                     path had lost it"
                );
                self.shared.notice(text).await;
                node.silent(started.elapsed())
            }
        })
    }

    /// A link that is always slow is not reported as a hang in every round.
    fn longest_usual_silence(&self) -> Duration {
        let usual = self.round_trips.iter().min().copied().unwrap_or_default();
        SILENCE_IS_A_HANG_AFTER.max(2 * usual)
    }

    async fn succeed(&mut self, at: Timestamp, mut sample: Box<NodeSample>) {
        sample.route =
            route::to(&sample.address, &self.sampler.contact.dialled, &self.shared.dialer);
        self.failure = None;
        self.backoff = Duration::ZERO;
        let round_trip = Duration::from_micros(sample.round_trip_us.unwrap_or(0));
        push_bounded(&mut self.round_trips, round_trip, 3);
        let _ = self.shared.sink.send(Record { at, evidence: Evidence::Node(sample) }).await;
    }

    async fn fail(&mut self, failure: Failure) {
        let Sampler { membership, contact, .. } = &mut self.sampler;
        if self.failure.is_none() {
            membership.share_silence(contact).await;
            // A Sentinel is not among the nodes, so nothing else would tell of it.
            if membership.is_sentinel() {
                self.shared.notice(format!("A Sentinel was lost: {}", failure.detail)).await;
            }
        }
        // Only reconnecting backs off; a connection that is still open costs the node nothing.
        if !contact.is_open() {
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

async fn report(
    shared: &Shared,
    name: &str,
    dialled: &str,
    failure: Failure,
    waited: Option<Duration>,
) {
    let sample = NodeSample {
        address: name.to_owned(),
        failure: Some(failure),
        route: route::to(name, dialled, &shared.dialer),
        round_trip_us: waited.map(|waited| waited.as_micros() as u64),
        ..NodeSample::default()
    };
    let _ = shared.sink.send(Record::now(Evidence::Node(Box::new(sample)))).await;
}
