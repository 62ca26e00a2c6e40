//! The incidents that the lab can stage.

mod availability;
mod blocked_event_loop;
mod cached_errors;
mod client_starved;
mod commands;
mod connections;
mod cross_slot_mget;
mod hangs;
mod hygiene;
mod memory;
mod persistence;
mod pools;
mod queue_backlog;
mod recent_past;
mod refusals;
mod skew;
mod stream_backlog;
mod topology_storm;

use super::Scenario;

#[rustfmt::skip]
pub const SCENARIOS: &[Scenario] = &[
    pools::DEADLOCK,
    pools::LEAK,
    pools::EXHAUSTED,
    topology_storm::SCENARIO,
    cross_slot_mget::SCENARIO,
    commands::SLOW_COMMANDS,
    commands::BUSY_SCRIPT,
    commands::ROUND_TRIPS,
    commands::EXPIRY_STALL,
    connections::CONNECTION_LIMIT,
    connections::CONNECTION_CHURN,
    connections::SLOW_SUBSCRIBER,
    availability::NODE_DOWN,
    availability::NODE_STALL,
    availability::STALE_TOPOLOGY,
    persistence::RESYNC_LOOP,
    persistence::PERSISTENCE_STALL,
    persistence::FAILED_SAVE,
    hygiene::SCENARIO,
    blocked_event_loop::SCENARIO,
    client_starved::SCENARIO,
    cached_errors::SCENARIO,
    memory::OUT_OF_MEMORY,
    memory::EVICTION,
    skew::BIG_KEY,
    skew::HOT_KEY,
    stream_backlog::SCENARIO,
    queue_backlog::SCENARIO,
    recent_past::SCENARIO,
    refusals::REFUSED_COMMANDS,
    refusals::LOST_KEYS,
    hangs::BLOCKED_CONNECTION,
    hangs::CONNECTION_LEAK,
    hangs::STOPPED_TRAFFIC,
    hangs::NETWORK_PATH,
    hangs::REPLIES_OUT_OF_STEP,
];
