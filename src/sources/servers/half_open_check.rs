//! Telling a silent node from a connection that the path has lost, by trying another.
//!
//! The first stays open meanwhile: at maxclients, it could not be had again.

use std::time::Duration;

use tokio::time::{Instant, sleep, sleep_until, timeout_at};

use super::failure::Subject;
use super::link::{Ledger, LinkError};
use super::login;
use super::stopwatch::Pulse;
use crate::evidence::server::{Failure, NodeState};

const LONGEST_BETWEEN_TRIES: Duration = Duration::from_secs(30);
/// A frozen node's queue of new connections can overflow, so at first their failure proves little.
const LEAST_SILENCE_OF_A_LOST_HOST: Duration = Duration::from_secs(8);

pub enum LinkVerdict {
    HalfOpen,
    Unreachable(Failure),
}

/// Goes on for as long as the node is silent on both. `limit` is the longest usual silence.
pub async fn seek(
    node: Subject<'_>,
    ledger: &Ledger,
    pulse: &Pulse,
    limit: Duration,
) -> LinkVerdict {
    let mut wait = 3 * limit;
    sleep(wait).await;
    loop {
        wait = (2 * wait).min(LONGEST_BETWEEN_TRIES);
        let next_try = Instant::now() + wait;
        if pulse.silence() > 2 * limit {
            match timeout_at(next_try, ping_afresh(node, ledger)).await {
                Ok(Ok(())) => {
                    // A node that wakes up answers both.
                    sleep(limit).await;
                    if pulse.silence() > 2 * limit {
                        return LinkVerdict::HalfOpen;
                    }
                }
                Ok(Err(failure))
                    if failure.state == NodeState::Unreachable
                        && pulse.silence() > LEAST_SILENCE_OF_A_LOST_HOST =>
                {
                    return LinkVerdict::Unreachable(failure);
                }
                _ => {}
            }
        }
        sleep_until(next_try).await;
    }
}

async fn ping_afresh(node: Subject<'_>, ledger: &Ledger) -> Result<(), Failure> {
    let link = login::open(node, ledger, &Pulse::default()).await?;
    match link.ask(&["PING"]).await {
        Err(LinkError::Refused(refusal)) if !super::failure::is_full(&refusal) => Ok(()),
        reply => reply.map(drop).map_err(|error| node.failed(&error)),
    }
}
