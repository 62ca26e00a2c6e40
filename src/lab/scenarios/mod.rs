//! One file for each incident that the lab can stage.

mod topology_storm;

use super::Scenario;

#[rustfmt::skip]
pub const SCENARIOS: &[Scenario] = &[
    topology_storm::SCENARIO,
];
