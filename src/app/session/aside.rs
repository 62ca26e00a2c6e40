//! Walking the playbooks on another thread where that is slow, so that keys are answered meanwhile.
//!
//! No record is taken in until the walk has ended, so the findings are those of a replay.

use std::time::{Duration, Instant};

use tokio::task::JoinHandle;

use super::Session;
use crate::analysis::diagnosis::{Assessed, Diagnosis};
use crate::evidence::Record;

/// A quicker walk is not worth a thread's memory.
const NOTICEABLE: Duration = Duration::from_millis(15);

#[derive(Default)]
pub struct Aside {
    running: Option<JoinHandle<(Assessed, Duration)>>,
    /// The first of a round that must wait for the last round's walk.
    pub waiting: Option<Record>,
    last_took: Duration,
}

impl Aside {
    /// For when a later walk has made its result stale.
    pub fn abandon(&mut self) {
        self.running = None;
    }
}

impl Session {
    /// As [`Self::advance`], but it never keeps its caller from other work for long.
    pub async fn advance_aside(&mut self) -> bool {
        if let Some(running) = &mut self.aside.running {
            let outcome = running.await;
            self.aside.running = None;
            let (assessed, took) =
                outcome.unwrap_or_else(|it| std::panic::resume_unwind(it.into_panic()));
            self.aside.last_took = took;
            self.diagnosis.adopt(assessed);
            self.act_on_assessment();
            return true;
        }
        let record = match self.aside.waiting.take() {
            None => self.next_record().await,
            waiting => waiting,
        };
        let Some(record) = record else { return false };
        if self.diagnosis.is_overdue_at(record.at) {
            self.aside.waiting = Some(record);
        } else {
            self.learn_from(&record);
            if !self.store_by(record, Diagnosis::take_in) {
                return false;
            }
        }
        self.assess_soon()
    }

    /// Returns whether it is done already.
    fn assess_soon(&mut self) -> bool {
        if self.aside.last_took < NOTICEABLE {
            let started = Instant::now();
            self.diagnosis.assess();
            self.aside.last_took = started.elapsed();
            self.act_on_assessment();
            return true;
        }
        let assessment = self.diagnosis.next_assessment();
        self.aside.running = Some(tokio::task::spawn_blocking(|| {
            let started = Instant::now();
            (assessment.run(), started.elapsed())
        }));
        false
    }
}
