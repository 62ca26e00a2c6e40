//! Every lab scenario leads with its own playbook, and its healthy twin raises nothing.

use crate::support::program::{Lab, alarms, check, check_that, entry};

/// These see only a sample of the keys, or an application of no known runtime, so they may say
/// that they could not check it all.
const SEE_ONLY_A_PART: &[&str] = &[
    "big-key",
    "blocked-event-loop",
    "cached-errors",
    "client-starved",
    "hot-key",
    "replies-out-of-step",
    "stream-backlog",
];

fn is_the_leading_finding(playbook: &str) {
    let lab = Lab::faulty(playbook);
    let report =
        check_that("6s", &lab.arguments, |report| report["findings"][0]["playbook"] == playbook);
    let fixes = report["findings"][0]["fixes"].as_array().unwrap();
    assert!(!fixes.is_empty() && fixes.iter().all(|fix| fix["risk"] != "" && fix["undo"] != ""));
}

fn is_quiet_when_fixed(playbook: &str) {
    let lab = Lab::fixed(playbook);
    let report = check("4s", &lab.arguments);
    assert!(alarms(&report).is_empty(), "{:#}", report["findings"]);
    let is_ruled_out = entry(&report, "ruled_out", playbook).is_some();
    let is_excused =
        SEE_ONLY_A_PART.contains(&playbook) && entry(&report, "not_checked", playbook).is_some();
    assert!(is_ruled_out || is_excused, "{:#}", report["not_checked"]);
}

macro_rules! scenarios {
    ($($name:ident,)*) => {$(
        mod $name {
            #[test]
            fn is_the_leading_finding() {
                super::is_the_leading_finding(&stringify!($name).replace('_', "-"));
            }

            #[test]
            fn is_quiet_when_fixed() {
                super::is_quiet_when_fixed(&stringify!($name).replace('_', "-"));
            }
        }
    )*};
}

scenarios! {
    pool_deadlock,
    pool_leak,
    pool_exhausted,
    topology_storm,
    slow_commands,
    busy_script,
    round_trips,
    expiry_stall,
    connection_limit,
    connection_churn,
    slow_subscriber,
    node_down,
    node_stall,
    stale_topology,
    resync_loop,
    persistence_stall,
    failed_save,
    hygiene,
    cross_slot_mget,
    blocked_event_loop,
    client_starved,
    cached_errors,
    out_of_memory,
    eviction,
    big_key,
    hot_key,
    stream_backlog,
    queue_backlog,
    recent_past,
    refused_commands,
    lost_keys,
    blocked_connection,
    connection_leak,
    stopped_traffic,
    network_path,
    replies_out_of_step,
}
