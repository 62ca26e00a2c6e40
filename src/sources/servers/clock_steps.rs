//! Noticing that this host's clock was stepped, which rediag's own timestamps do not follow.

use std::time::Duration;

use tokio::time::{Interval, MissedTickBehavior, interval};

use crate::base::clock::Timestamp;
use crate::base::text;

const LEAST_STEP_SECONDS: f64 = 2.0;

pub struct ClockSteps {
    looks: Interval,
    /// How far the host's clock was ahead of ours at the last step.
    lead: f64,
}

impl Default for ClockSteps {
    fn default() -> Self {
        let mut looks = interval(Duration::from_secs(1));
        looks.set_missed_tick_behavior(MissedTickBehavior::Skip);
        Self { looks, lead: 0.0 }
    }
}

impl ClockSteps {
    /// A sentence about the next step. It can be cancelled without losing one.
    pub async fn next(&mut self) -> String {
        loop {
            self.looks.tick().await;
            let (host, ours) = (Timestamp::wall_clock(), Timestamp::now());
            let step = host.seconds_since(ours) - self.lead;
            if step.abs() >= LEAST_STEP_SECONDS {
                self.lead += step;
                return format!(
                    "This host's clock was stepped {} by {}, to {}; times here go on as before",
                    if step > 0.0 { "forward" } else { "back" },
                    text::duration(step.abs()),
                    host.rfc3339(),
                );
            }
        }
    }
}
