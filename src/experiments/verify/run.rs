//! A run from start to end, on a thread of its own, so that drawing a screen cannot skew it.

use std::thread::JoinHandle;
use std::time::Duration;

use tokio::sync::{mpsc, watch};

use super::cure_table;
use super::experiments::{Needs, Stage};
use super::gated_traffic::GatedTraffic;
use super::guard::Guard;
use super::judge::judge;
use super::keys::{self, Keys};
use super::plan::Plan;
use super::progress::{Halt, Outcome, Progress};
use super::round_runner::{RoundRunner, failed};
use crate::base::clock::Timestamp;
use crate::base::connect::Dialer;
use crate::base::text::{counted, duration};
use crate::client::{Client, ErrorKind, Mode, Routes};
use crate::evidence::verification::Verification;
use crate::sources::gate::Gate;

const REPRODUCTION: &str = "This is a reproduction of the pattern, made by rediag from this host. \
                            It is not your application, whose figures will differ.";
/// Writes that are under way get this long to land, so that none follows the removal of its key.
const CANCEL_GRACE: Duration = Duration::from_secs(1);

/// Where a run goes.
pub struct Servers {
    pub dialer: Dialer,
    /// Tried after the dialer's own seeds.
    pub more_seeds: Vec<String>,
    /// For a Sentinel that watches several.
    pub sentinel_service: Option<String>,
}

/// Dropping it cancels the run, and waits until the keys have been removed.
pub struct Run {
    progress: mpsc::UnboundedReceiver<Progress>,
    cancel: watch::Sender<bool>,
    thread: Option<JoinHandle<()>>,
}

impl Run {
    pub fn start(plan: Plan, servers: Servers, gate: Gate) -> Self {
        let (reporter, progress) = mpsc::unbounded_channel();
        let (cancel, cancelled) = watch::channel(false);
        let thread = std::thread::spawn(move || {
            let session =
                Session { traffic_gate: GatedTraffic::new(gate), progress: reporter, cancelled };
            let outcome = match tokio::runtime::Builder::new_current_thread().enable_all().build() {
                Ok(runtime) => runtime.block_on(session.run(plan, servers)),
                Err(error) => Err(Halt::Refused(error.to_string())),
            };
            let _ = session.progress.send(Progress::Finished(outcome.map(Box::new)));
        });
        Self { progress, cancel, thread: Some(thread) }
    }

    /// The run still reports its end, once it has removed its keys.
    pub fn cancel(&self) {
        self.cancel.send_replace(true);
    }

    /// Safe to drop and call again, as in `select!`.
    pub async fn next(&mut self) -> Progress {
        self.progress.recv().await.unwrap_or_else(|| Progress::Finished(broken()))
    }

    /// Cancels it, and blocks until its keys are removed.
    pub fn stop(mut self) -> Outcome {
        self.cancel_and_wait();
        match std::iter::from_fn(|| self.progress.try_recv().ok()).last() {
            Some(Progress::Finished(outcome)) => outcome,
            _ => broken(),
        }
    }

    fn cancel_and_wait(&mut self) {
        self.cancel();
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

fn broken() -> Outcome {
    Err(Halt::Stopped("of a fault in rediag; its keys will expire".into()))
}

impl Drop for Run {
    fn drop(&mut self) {
        self.cancel_and_wait();
    }
}

struct Session {
    traffic_gate: GatedTraffic,
    progress: mpsc::UnboundedSender<Progress>,
    cancelled: watch::Receiver<bool>,
}

impl Session {
    async fn run(&self, mut plan: Plan, servers: Servers) -> Result<Verification, Halt> {
        self.step("Checking that every node has room", 0.0);
        let untouched = Halt::Cancelled("nothing was written".into());
        let (stage, guard) = tokio::select! {
            surveyed = self.survey(&mut plan, servers) => surveyed?,
            () = self.cancellation(Duration::ZERO) => return Err(untouched),
        };
        self.step("Writing its own keys", 0.0);
        let outcome = tokio::select! {
            outcome = self.measure(&plan, &stage, guard) => outcome,
            () = self.cancellation(CANCEL_GRACE) => Err(Halt::Cancelled(String::new())),
        };
        self.step("Removing its own keys", 1.0);
        let mut left = stage.keys.remove(&stage.client).await;
        if outcome.is_err() && left == 0 {
            // A write that a stall held up may have been served just after its key's removal.
            left = stage.keys.remove(&stage.client).await;
        }
        let lifetime = duration(stage.keys.lifetime.as_secs_f64());
        let keys = match left {
            0 => "its keys were removed".to_owned(),
            _ => format!(
                "up to {} could not be removed and will expire within {lifetime}",
                counted(left, "key")
            ),
        };
        match outcome {
            Ok(mut verification) => {
                verification.notes.extend((left > 0).then(|| format!("Of its own keys, {keys}.")));
                Ok(Verification { commands_sent: self.traffic_gate.sent(), ..verification })
            }
            Err(Halt::Cancelled(_)) => Err(Halt::Cancelled(keys)),
            Err(Halt::Stopped(why)) => Err(Halt::Stopped(format!("{why}; {keys}"))),
            Err(other) => Err(other),
        }
    }

    /// Writes nothing.
    async fn survey(&self, plan: &mut Plan, servers: Servers) -> Result<(Stage, Guard), Halt> {
        let mut link = self.traffic_gate.link(servers.dialer);
        link.seeds.extend(servers.more_seeds);
        link.sentinel_service = servers.sentinel_service;
        let client = Client::over(link).await.map_err(|error| match error.kind() {
            ErrorKind::Invalid if error.to_string().contains("Sentinel") => {
                Halt::Unsuitable(format!("{error} with --sentinel-service"))
            }
            _ => Halt::Refused(format!("it could not connect ({error})")),
        })?;
        let routes = client.routes();
        check_fit(plan, &routes)?;
        plan.fit(routes.primaries.len() + plan.experiment.extra_pools)?;
        let guard = Guard::survey(&routes, plan.memory_needed(), plan.shape.pool_size).await?;
        let counts = keys::counts(plan.shape.batch_size, plan.experiment.compares_cures);
        let keys = Keys::new(&plan.key_prefix, counts, plan.key_lifetime());
        keys.check_removable(&client).await.map_err(|error| {
            let cure = "it needs UNLINK on keys under its --key-prefix";
            Halt::Refused(format!("it could not remove its keys ({error}); {cure}"))
        })?;
        let calmest_node = guard.calmest_node().to_owned();
        Ok((Stage { client, routes, keys, shape: plan.shape, calmest_node }, guard))
    }

    async fn measure(
        &self,
        plan: &Plan,
        stage: &Stage,
        guard: Guard,
    ) -> Result<Verification, Halt> {
        let experiment = plan.experiment;
        let patterns = (experiment.prepare)(stage).await.map_err(|error| failed(&error))?;
        let cancelled = self.cancelled.clone();
        let mut runner =
            RoundRunner::new(plan, stage, guard, &self.traffic_gate, &self.progress, cancelled);
        runner.write_keys().await?;
        let [before, after] = runner.take_turns(patterns).await?;

        let (mut notes, mut tables) = (Vec::new(), Vec::new());
        if experiment.compares_cures {
            let rows = runner.compare_cures().await?;
            notes.extend(cure_table::conclusions(&rows));
            tables = vec![cure_table::latencies(&rows), cure_table::spread(&stage.routes)];
        }
        notes.push(format!("{REPRODUCTION} {}", experiment.caveat));
        notes.extend(plan.statement());
        let (verdict, summary) = judge(&before, &after);
        let [faulty, repaired] = plan.patterns();
        Ok(Verification {
            verified_at: Timestamp::now(),
            playbook: plan.playbook().to_owned(),
            verdict,
            summary,
            before: before.arm(faulty),
            after: after.arm(repaired),
            notes,
            tables,
            commands_sent: Default::default(),
        })
    }

    async fn cancellation(&self, grace: Duration) {
        let _ = self.cancelled.clone().wait_for(|cancelled| *cancelled).await;
        tokio::time::sleep(grace).await;
    }

    fn step(&self, doing: &'static str, done: f64) {
        let _ = self.progress.send(Progress::Step(doing, done));
    }
}

fn check_fit(plan: &Plan, routes: &Routes) -> Result<(), Halt> {
    let lack = match plan.experiment.needs {
        Needs::AnyServer => return Ok(()),
        _ if routes.mode != Mode::Cluster => "a cluster, and the target is not part of one",
        Needs::TwoPrimaries if routes.primaries.len() < 2 => {
            "two primaries or more, and the cluster has one"
        }
        _ => return Ok(()),
    };
    Err(Halt::Unsuitable(format!("{} can only happen on {lack}", plan.playbook())))
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::super::experiments::{EXPERIMENTS, Experiment};
    use super::super::plan::Limits;
    use super::*;
    use crate::base::connect::ConnectOptions;
    use crate::base::consent::Consent;
    use crate::evidence::verification::Verdict;
    use crate::experiments::lab::servers::Fleet;

    /// The repair of `round-trips` on both sides.
    static EQUAL_ARMS: Experiment = Experiment {
        prepare: |stage| {
            let repair = async || (EXPERIMENTS[3].prepare)(stage).await.map(|[_, repair]| repair);
            async move { Ok([repair().await?, repair().await?]) }.boxed_local()
        },
        ..EXPERIMENTS[3]
    };

    #[tokio::test]
    async fn equal_arms_give_no_change() {
        let fleet = Fleet::standalone(0, &[]).unwrap();
        let limits = Limits { duration: Duration::from_secs(3), ..Limits::default() };
        let mut plan = Plan::new("round-trips", Default::default(), &limits).unwrap();
        plan.experiment = &EQUAL_ARMS;
        let dialer =
            Dialer::new(ConnectOptions { seeds: vec![fleet.seed()], ..Default::default() });
        let servers =
            Servers { dialer: dialer.unwrap(), more_seeds: Vec::new(), sentinel_service: None };
        let mut run = Run::start(plan, servers, Gate::allowing([Consent::Write].into()));
        let verification = loop {
            if let Progress::Finished(outcome) = run.next().await {
                break outcome.unwrap();
            }
        };
        assert_eq!(verification.verdict, Verdict::NoChange, "{}", verification.summary);
        assert!(verification.summary.contains("within the noise"), "{}", verification.summary);
    }
}
