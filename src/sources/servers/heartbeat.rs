//! PINGs between the samples, which time a stall from its start and catch one that samples miss.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use tokio::task::JoinSet;

use super::link::Link;
use super::stopwatch::timed;
use crate::base::clock::Timestamp;
use crate::evidence::server::LatePing;

/// Often enough that a stall of 200 ms keeps one of them waiting for more than 150.
const SHORTEST_REST: Duration = Duration::from_millis(40);
/// Bounds rediag's own work at 400 PINGs a second.
const REST_FOR_EACH_NODE: Duration = Duration::from_micros(2500);
/// With more nodes than this the PINGs would be little closer together than the samples.
const MOST_NODES: usize = 200;
const LATE: Duration = Duration::from_millis(50);

/// It stops when this is dropped, or at the first PING that is refused or fails.
pub struct Heartbeat {
    latest: Arc<Mutex<Option<LatePing>>>,
    _task: JoinSet<()>,
}

impl Heartbeat {
    pub fn start(link: Link, nodes: usize) -> Option<Self> {
        if nodes > MOST_NODES {
            return None;
        }
        let rest = SHORTEST_REST.max(REST_FOR_EACH_NODE * nodes as u32);
        let latest = Arc::default();
        let _task = JoinSet::from_iter([beat(link, rest, Arc::clone(&latest))]);
        Some(Self { latest, _task })
    }

    /// The one that waited longest since the last call.
    pub fn take_late_ping(&self) -> Option<LatePing> {
        self.latest.lock().unwrap_or_else(PoisonError::into_inner).take()
    }
}

async fn beat(link: Link, rest: Duration, latest: Arc<Mutex<Option<LatePing>>>) {
    loop {
        tokio::time::sleep(rest).await;
        // A sample waits for its turn, so it finds this PING both counted and timed.
        let _turn = link.turn().await;
        let (reply, timing) = timed(link.ask(&["PING"])).await;
        if reply.is_err() {
            return;
        }
        let waited = timing.elapsed.saturating_sub(timing.own_delay);
        let waited_us = waited.as_micros() as u64;
        let mut latest = latest.lock().unwrap_or_else(PoisonError::into_inner);
        if waited >= LATE && latest.as_ref().is_none_or(|it| it.waited_us < waited_us) {
            *latest = Some(LatePing { answered_at: Timestamp::now(), waited_us });
        }
    }
}
