//! The playbooks that are compiled into the program.

macro_rules! embedded {
    ($($id:literal,)*) => {
        &[$((concat!($id, ".toml"), include_str!(concat!("../../../playbooks/", $id, ".toml")))),*]
    };
}

/// Among findings of equal weight, the earlier playbook leads.
#[rustfmt::skip]
pub const BUILT_IN: &[(&str, &str)] = embedded![
    "pool-deadlock",
    "pool-leak",
    "stuck-lock",
    "pool-exhausted",
    "topology-storm",
    "cross-slot-mget",
    "blocked-event-loop",
    "client-starved",
    "blocked-connection",
    "connection-leak",
    "lost-keys",
    "cached-errors",
    "out-of-memory",
    "eviction",
    "queue-backlog",
    "big-key",
    "hot-key",
    "stream-backlog",
    "busy-script",
    "connection-limit",
    "resync-loop",
    "node-down",
    "failed-save",
    "stale-topology",
    "refused-commands",
    "persistence-stall",
    "slow-commands",
    "expiry-stall",
    "node-stall",
    "network-path",
    "slow-subscriber",
    "connection-churn",
    "round-trips",
    "replies-out-of-step",
    "stuck-calls",
    "stopped-traffic",
    "client-errors",
    "recent-past",
    "past-trouble",
    "hygiene",
];
