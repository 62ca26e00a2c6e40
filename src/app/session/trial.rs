//! A verification that runs beside a session, and whose result joins its evidence.

use super::Session;
use crate::evidence::server::DeploymentKind;
use crate::evidence::{Evidence, Mark, Record};
use crate::experiments::verify::{Halt, Plan, Progress, RoundReport, Run, Servers};

/// The latest verification, as far as it has got.
pub struct Trial {
    pub plan: Plan,
    pub doing: &'static str,
    /// From 0 to 1.
    pub done: f64,
    /// Of the faulty pattern, and of the repair.
    pub rounds: [Vec<RoundReport>; 2],
    /// Why it ended without a verdict.
    pub halt: Option<Halt>,
    run: Option<Run>,
}

impl Trial {
    pub fn is_running(&self) -> bool {
        self.run.is_some()
    }

    /// Never completes unless one is running.
    pub(super) async fn progress(trial: &mut Option<Self>) -> Progress {
        match trial.as_mut().and_then(|trial| trial.run.as_mut()) {
            Some(run) => run.next().await,
            None => std::future::pending().await,
        }
    }
}

impl Session {
    /// The gate refuses its commands unless `write` has been allowed.
    pub fn verify(&mut self, plan: Plan) {
        self.end_trial();
        let history = &self.diagnosis.history;
        // The seed may be gone by now. A Sentinel's nodes, though, may belong to several services.
        let known = history.answering().filter(|_| history.kind != DeploymentKind::Sentinel);
        let servers = Servers {
            dialer: self.dialer.clone(),
            more_seeds: known.map(|(address, _)| address.clone()).collect(),
            sentinel_service: None,
        };
        self.mark(Mark::Notice(format!("Began to verify {}", plan.playbook())));
        let run = Some(Run::start(plan.clone(), servers, self.gate.clone()));
        let rounds = Default::default();
        self.trial = Some(Trial { plan, doing: "Starting", done: 0.0, rounds, halt: None, run });
    }

    pub fn trial(&self) -> Option<&Trial> {
        self.trial.as_ref()
    }

    /// Returns whether one was running. It ends a moment later, once its keys are removed.
    pub fn cancel_trial(&self) -> bool {
        self.trial
            .as_ref()
            .and_then(|trial| trial.run.as_ref())
            .inspect(|run| run.cancel())
            .is_some()
    }

    /// Cancels a running one and waits for its keys to be removed. Returns what became of it.
    pub fn end_trial(&mut self) -> Option<String> {
        let outcome = self.trial.as_mut()?.run.take()?.stop();
        let halt = outcome.as_ref().err().map(|halt| format!("Verification {halt}."));
        if let Some(record) = self.follow_trial(Progress::Finished(outcome)) {
            self.take(record);
        }
        halt
    }

    /// Returns the record of its outcome, once it has one.
    pub(super) fn follow_trial(&mut self, progress: Progress) -> Option<Record> {
        let trial = self.trial.as_mut()?;
        match progress {
            Progress::Step(doing, done) => (trial.doing, trial.done) = (doing, done),
            Progress::Round(round) => trial.rounds[round.side as usize].push(round),
            Progress::Finished(outcome) => {
                trial.run = None;
                trial.halt = outcome.as_ref().err().cloned();
                let playbook = trial.plan.playbook();
                let notice = |halt| Mark::Notice(format!("Verifying {playbook}: {halt}"));
                let halted = |halt| Evidence::Mark(notice(halt));
                return Some(Record::now(outcome.map_or_else(halted, Evidence::Verification)));
            }
        }
        None
    }
}
