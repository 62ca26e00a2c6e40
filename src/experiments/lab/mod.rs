//! Throwaway servers on loopback, with an incident staged on them.
//!
//! Staging takes commands that the gate forbids, so the lab has connections of its own, and only
//! ever to servers that it started.

mod scenarios;
pub mod servers;
mod stage;

pub use scenarios::SCENARIOS;
pub use stage::Stage;

use crate::base::text::nearest;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Variant {
    Faulty,
    /// The healthy twin: the same application, cured.
    Fixed,
}

pub struct Scenario {
    /// The playbook that should find it.
    pub id: &'static str,
    /// What is staged, in a sentence for each variant.
    pub fault: &'static str,
    pub cure: &'static str,
    /// It returns only once the fault is staged, so that one diagnosis is enough.
    pub stage: fn(Variant) -> anyhow::Result<Stage>,
}

pub fn scenario(id: &str) -> Result<&'static Scenario, String> {
    SCENARIOS.iter().find(|scenario| scenario.id == id).ok_or_else(|| {
        let nearest = nearest(id, SCENARIOS.iter().map(|scenario| scenario.id)).unwrap_or_default();
        format!("the lab cannot stage `{id}`; the nearest that it can is `{nearest}`")
    })
}
