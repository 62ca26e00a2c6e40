//! The measuring part of a run: write the keys, take turns, and rest to stay under the caps.

use std::time::Duration;

use strum::VariantArray;
use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, timeout, timeout_at};

use super::cure_table::{Row, SIZES};
use super::experiments::cures::{Method, Reader};
use super::experiments::{Patterns, Stage};
use super::gated_traffic::GatedTraffic;
use super::guard::{Guard, Traffic};
use super::judge::Tally;
use super::pace::{calls_per_round, paid_at};
use super::plan::Plan;
use super::progress::{Halt, Progress, RoundReport, Side};
use super::round::{Pattern, Round};
use super::slowdown::{Slowdown, stall};
use crate::base::text::duration;
use crate::client::{Error, ErrorKind};
use crate::evidence::server::CallCounts;

/// Rounds in which a call failed. One may be chance.
const MOST_FAILED_ROUNDS: u32 = 2;
const MOST_READS_PER_CELL: usize = 25;
/// How long a round or read that is under way at the end may go on.
const OVERRUN: Duration = Duration::from_secs(5);

pub struct RoundRunner<'a> {
    plan: &'a Plan,
    stage: &'a Stage,
    guard: Guard,
    traffic_gate: &'a GatedTraffic,
    progress: &'a mpsc::UnboundedSender<Progress>,
    cancelled: watch::Receiver<bool>,
    started: Instant,
    sent_at_last_check: CallCounts,
    /// Of the faulty and of the repaired pattern: the busiest node's time, and the calls made.
    server_time: [(Duration, u64); 2],
    /// For each pattern, going by its first call.
    expected_call: [Option<Duration>; 2],
    failed_rounds: u32,
}

impl<'a> RoundRunner<'a> {
    pub fn new(
        plan: &'a Plan,
        stage: &'a Stage,
        guard: Guard,
        traffic_gate: &'a GatedTraffic,
        progress: &'a mpsc::UnboundedSender<Progress>,
        cancelled: watch::Receiver<bool>,
    ) -> Self {
        Self {
            plan,
            stage,
            guard,
            traffic_gate,
            progress,
            cancelled,
            started: Instant::now(),
            sent_at_last_check: CallCounts::new(),
            server_time: Default::default(),
            expected_call: [None; 2],
            failed_rounds: 0,
        }
    }

    pub async fn write_keys(&mut self) -> Result<(), Halt> {
        let writes: Vec<_> = self.stage.keys.all().map(|key| self.stage.keys.write(key)).collect();
        for some in writes.chunks((self.plan.rate as usize / 10).clamp(1, 500)) {
            let started = Instant::now();
            let outcomes = self.stage.client.pipeline(some).await;
            if let Some(Err(error)) = outcomes.into_iter().find(Result::is_err) {
                return Err(Halt::Stopped(format!("its keys could not be written ({error})")));
            }
            self.check_and_rest(started, some.len() as f64).await?;
        }
        Ok(())
    }

    pub async fn take_turns(&mut self, patterns: Patterns<'_>) -> Result<[Tally; 2], Halt> {
        self.started = Instant::now();
        let end = self.started + self.plan.rounds_time();
        let mut tallies = [Tally::default(), Tally::default()];
        let turns = async {
            // One call of each shows that it is permitted, and what it costs the servers.
            let mut order = [Side::Before, Side::After];
            for side in order {
                let (round, _) = self.run_round(side, &*patterns[side as usize], 1).await?;
                // At worst, all the callers queue behind each other.
                let callers = self.plan.shape.callers as u32;
                self.expected_call[side as usize] = round.median().map(|time| time * callers);
                round.last_error.map_or(Ok(()), |error| Err(failed(&error)))?;
            }
            let mut slowdown = None;
            while Instant::now() < end {
                let calls = self.calls_per_round();
                for side in order {
                    let (round, traffic) =
                        self.run_round(side, &*patterns[side as usize], calls).await?;
                    if side == Side::After {
                        self.check_repair_latency(&round, &mut slowdown)?;
                    }
                    tallies[side as usize].add(&round, traffic);
                    self.report(side, &round);
                }
                // Neither pattern always follows the other.
                order.reverse();
            }
            Ok(())
        };
        timeout_at(end + OVERRUN, turns).await.unwrap_or(Ok(()))?;
        Ok(tallies)
    }

    /// Each size gets an even share of the time left. Small ones need less and pass the rest on.
    pub async fn compare_cures(&mut self) -> Result<Vec<Row>, Halt> {
        let reader = Reader::open(self.stage).await.map_err(|error| failed(&error))?;
        let end = self.started + self.plan.duration;
        let mut rows = Vec::from(SIZES.map(Row::new));
        for (index, row) in rows.iter_mut().enumerate() {
            let share =
                end.saturating_duration_since(Instant::now()) / (SIZES.len() - index) as u32;
            let share_end = Instant::now() + share;
            let is_under_cap = row.size as f64 <= self.plan.rate;
            while is_under_cap && row.reads() < MOST_READS_PER_CELL && Instant::now() < share_end {
                self.step("Comparing the cures by batch size");
                let reads = timeout_at(end + OVERRUN, self.read_every_way(&reader, row));
                reads.await.unwrap_or(Ok(()))?;
            }
        }
        Ok(rows)
    }

    async fn read_every_way(&mut self, reader: &Reader<'_>, row: &mut Row) -> Result<(), Halt> {
        let mut methods = Method::VARIANTS.to_vec();
        fastrand::shuffle(&mut methods);
        // As many at a stretch as the cap allows in one round.
        let at_a_stretch = (self.plan.rate / 4.0) as usize / row.size;
        for stretch in methods.chunks(at_a_stretch.max(1)) {
            let started = Instant::now();
            for &method in stretch {
                let called = Instant::now();
                reader.read(method, row.size).await.map_err(|error| failed(&error))?;
                row.add(method, called.elapsed());
            }
            self.check_and_rest(started, (row.size * stretch.len()) as f64).await?;
        }
        Ok(())
    }

    async fn run_round(
        &mut self,
        side: Side,
        pattern: &dyn Pattern,
        calls: usize,
    ) -> Result<(Round, Traffic), Halt> {
        let started = Instant::now();
        let length = self.plan.round_length();
        let round = Round::run(pattern, self.plan.shape.callers, calls, length);
        // The nodes are not read during a round, so one that a stall holds up must not go on.
        let limit =
            self.expected_call[side as usize].map_or(Duration::MAX, |it| length + stall(it));
        let round = timeout(limit, round).await.map_err(|_| {
            Halt::Stopped(format!("its own calls stalled for {}", duration(limit.as_secs_f64())))
        })?;
        let operations = round.calls_begun() as f64 * self.plan.operations_per_call();
        let traffic = self.check_and_rest(started, operations).await?;
        let (time, calls) = &mut self.server_time[side as usize];
        *time += traffic.server_time;
        *calls += round.calls_begun();
        if let Some(error) = &round.last_error {
            self.failed_rounds += 1;
            if self.failed_rounds > MOST_FAILED_ROUNDS {
                return Err(failed(error));
            }
        }
        Ok((round, traffic))
    }

    /// The nodes are read when a round ends, which is just when a stall that held it up is over,
    /// so short stalls show only in the calls. The faulty side's times vary too much to tell.
    fn check_repair_latency(
        &self,
        round: &Round,
        slowdown: &mut Option<Slowdown>,
    ) -> Result<(), Halt> {
        let Some(median) = round.median() else { return Ok(()) };
        let usual = self.expected_call[Side::After as usize].map_or(median, |it| it.min(median));
        let slowed = slowdown.get_or_insert(Slowdown::from(usual)).note(median);
        slowed.map_or(Ok(()), |how| Err(Halt::Stopped(format!("its own calls {how}"))))
    }

    fn calls_per_round(&self) -> usize {
        let per_call =
            self.server_time.iter().map(|(time, calls)| time.div_f64((*calls).max(1) as f64));
        let calls_per_second = self.plan.rate / self.plan.operations_per_call();
        calls_per_round(
            self.plan.round_length(),
            calls_per_second,
            per_call.max().unwrap_or_default(),
        )
    }

    async fn check_and_rest(&mut self, started: Instant, operations: f64) -> Result<Traffic, Halt> {
        self.guard.check().await?;
        let mut own = self.traffic_gate.sent();
        let earlier = std::mem::replace(&mut self.sent_at_last_check, own.clone());
        for (name, calls) in own.iter_mut() {
            *calls -= earlier.get(name).unwrap_or(&0);
        }
        let traffic = self.guard.traffic(own);
        let rested = paid_at(started, operations, self.plan.rate, traffic.server_time);
        match timeout_at(rested, self.cancelled.wait_for(|cancelled| *cancelled)).await {
            Ok(_) => Err(Halt::Cancelled(String::new())),
            Err(_) => Ok(traffic),
        }
    }

    fn report(&self, side: Side, round: &Round) {
        self.step("Running both patterns in turns");
        let _ = self.progress.send(Progress::Round(RoundReport {
            side,
            p50_ms: round.median().map(|median| median.as_secs_f64() * 1e3),
            per_second: round.latencies.len() as f64 / round.running.as_secs_f64(),
            errors: round.errors,
            stuck: round.stuck,
        }));
    }

    fn step(&self, doing: &'static str) {
        let done = self.started.elapsed().div_duration_f64(self.plan.duration);
        let _ = self.progress.send(Progress::Step(doing, done.min(1.0)));
    }
}

pub fn failed(error: &Error) -> Halt {
    Halt::Stopped(match error.kind() {
        ErrorKind::Denied => format!("a command that it needs was denied ({error})"),
        _ => format!("its own calls failed ({error})"),
    })
}
