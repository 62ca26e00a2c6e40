//! One file for each incident that the lab can stage.

mod cross_slot_mget;
mod pools;
mod topology_storm;

use super::Scenario;

#[rustfmt::skip]
pub const SCENARIOS: &[Scenario] = &[
    pools::DEADLOCK,
    pools::LEAK,
    pools::EXHAUSTED,
    topology_storm::SCENARIO,
    cross_slot_mget::SCENARIO,
];
