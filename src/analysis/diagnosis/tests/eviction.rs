//! A full cache over more time than the history keeps.

use super::*;

const SECONDS: u64 = 420;
const CHANGE: u64 = 400;

/// The total of a counter whose rate changes once.
fn total(second: u64, rate_before: u64, rate_after: u64) -> u64 {
    second.min(CHANGE) * rate_before + second.saturating_sub(CHANGE) * rate_after
}

fn full_cache(second: u64, hits: u64, misses: u64) -> Vec<NodeSample> {
    let fields = format!(
        "used_memory:1000000000 maxmemory_policy:allkeys-lru db0:keys=70000,expires=0 \
         uptime_in_seconds:{second} keyspace_hits:{hits} keyspace_misses:{misses} \
         evicted_keys:{misses}"
    );
    vec![sample("a:1", &fields)]
}

fn evidence(diagnosis: &Diagnosis) -> String {
    let walk = diagnosis.walks.iter().find(|walk| walk.playbook == "eviction").unwrap();
    format!("{:?}", walk.steps)
}

#[test]
fn a_reader_of_hot_keys_that_leaves_costs_nothing() {
    let diagnosis =
        watched(SECONDS, |second| full_cache(second, total(second, 1200, 260), second * 140));
    assert!(alarms(&diagnosis).is_empty(), "{}", evidence(&diagnosis));
    assert!(evidence(&diagnosis).contains("58,800 keys in 7 min"), "{}", evidence(&diagnosis));
}

#[test]
fn misses_that_rise_are_compared_with_the_true_beginning() {
    let diagnosis = watched(SECONDS, |second| {
        // It begins at 80%, is at 90% from its first minute on, and then falls to 50%.
        let early_misses = second.min(60) * 100;
        let hits = total(second, 900, 500) - early_misses;
        full_cache(second, hits, total(second, 100, 500) + early_misses)
    });
    assert_eq!(alarms(&diagnosis), ["eviction.harmful"]);
    assert!(evidence(&diagnosis).contains("50%, against 80% 7 min"), "{}", evidence(&diagnosis));
}

#[test]
fn a_few_seconds_of_misses_in_a_long_watch_are_no_harm() {
    let diagnosis = watched(60, |second| {
        let added_misses = (second.clamp(50, 57) - 50) * 35;
        full_cache(second, second * 138 - added_misses, second * 12 + added_misses)
    });
    assert!(alarms(&diagnosis).is_empty(), "{}", evidence(&diagnosis));
}

#[test]
fn a_promoted_replica_is_not_compared_with_its_idle_past() {
    // It has served 95% hits at some time, and from its fourth second it serves 60%.
    let alarms_if = |former_role: &str| {
        alarms_of(|second| {
            let served = second.saturating_sub(3);
            let role = if served > 0 { "master" } else { former_role };
            let (hits, misses) = (95_000 + served * 12, 5000 + served * 8);
            format!(
                "role:{role} used_memory:1000000000 maxmemory_policy:allkeys-lru \
                 db0:keys=70000,expires=0 uptime_in_seconds:{} keyspace_hits:{hits} \
                 keyspace_misses:{misses} evicted_keys:{misses}",
                second + 9000
            )
        })
    };
    assert_eq!(alarms_if("master"), ["eviction.harmful"]);
    assert!(alarms_if("slave").is_empty());
}
