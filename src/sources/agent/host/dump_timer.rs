//! When to take the next thread dump.

use std::time::{Duration, Instant};

use crate::evidence::process::ThreadDump;
use crate::runtime::stack::{Activity, Language, LockStage};

/// In seconds. The first few dumps come sooner, to show what persists.
const EARLY_GAPS: [u64; 3] = [2, 8, 20];
const USUAL_GAP: Duration = Duration::from_secs(30);
const LONGEST_GAP: Duration = Duration::from_secs(300);
/// The gap before a dump that a sign of trouble calls for.
const PROMPTED_GAP: Duration = Duration::from_secs(8);
/// A process with very many threads is paused for longer, so it is asked less often.
const GAP_TO_PAUSE_RATIO: u32 = 100;

/// One dump cannot show that a wait lasts, so a new crowd of waiters is looked at again soon.
const FOLLOW_UP_GAP: Duration = Duration::from_secs(2);

pub struct DumpTimer {
    language: Language,
    /// As the last dump showed it.
    crowd: Crowd,
    /// The shortest gap that the last dump's length allows.
    affordable: Duration,
    taken: usize,
    soonest: Instant,
    next: Instant,
}

#[derive(Clone, Copy, Default)]
struct Crowd {
    at_locks: usize,
    in_calls: usize,
}

impl DumpTimer {
    pub fn new() -> Self {
        Self {
            language: Language::default(),
            crowd: Crowd::default(),
            affordable: Duration::ZERO,
            taken: 0,
            soonest: Instant::now(),
            next: Instant::now(),
        }
    }

    pub fn is_due(&self) -> bool {
        Instant::now() >= self.next
    }

    /// The user has asked for one.
    pub fn make_due(&mut self) {
        self.next = Instant::now();
    }

    /// Something suggests that the last one is out of date.
    pub fn bring_forward(&mut self) {
        self.next = self.next.min(self.soonest);
    }

    pub fn taken(&mut self, took: Duration) {
        let affordable = (took * GAP_TO_PAUSE_RATIO).min(LONGEST_GAP);
        let early = EARLY_GAPS.get(self.taken).copied().map(Duration::from_secs);
        self.next = Instant::now() + early.unwrap_or(USUAL_GAP.max(affordable));
        self.soonest = Instant::now() + PROMPTED_GAP.max(affordable);
        self.affordable = affordable;
        self.taken += 1;
    }

    pub fn follow_up_on(&mut self, dump: &ThreadDump) {
        self.language.learn_from(dump.groups.iter().flat_map(|group| &group.frames));
        let mut now = Crowd::default();
        for group in &dump.groups {
            let stack = self.language.read(&group.frames);
            let is_listening = matches!(stack.activity(), Activity::Listening { .. });
            if stack.lock_wait(&group.state).is_some_and(|wait| wait.stage == LockStage::Queued) {
                now.at_locks += group.threads.len();
            } else if stack.client_call().is_some() && !is_listening {
                now.in_calls += group.threads.len();
            }
        }
        let before = std::mem::replace(&mut self.crowd, now);
        if has_grown(before.at_locks, now.at_locks) || has_grown(before.in_calls, now.in_calls) {
            self.next = self.next.min(Instant::now() + FOLLOW_UP_GAP.max(self.affordable));
        }
    }
}

/// A healthy service has a few more or fewer waiters in each dump.
fn has_grown(before: usize, now: usize) -> bool {
    now > before * 2 + 1
}
