use super::*;
use crate::evidence::server::{ClientGroup, ClusterNode, LatencyEvent, SlowEntry};

const NONE: [&str; 0] = [];

fn cpu(second: u64, share: f64) -> String {
    format!("used_cpu_user:{} ", second as f64 * share)
}

#[test]
fn a_command_is_slow_by_its_own_work_and_not_by_its_share_of_an_idle_or_starved_node() {
    let slow = ["slow-commands.blocking"];
    assert_eq!(alarms_of(|s| command("hgetall", s, 100, 3000) + &cpu(s, 0.5)), slow);
    assert_eq!(alarms_of(|s| command("scan", s, 5000, 60)), slow);
    assert_eq!(alarms_of(|s| command("hgetall", s, 100, 3000) + &cpu(s, 0.02)), NONE);
    assert_eq!(alarms_of(|s| command("keys", s, 1, 2000)), NONE);
    assert_eq!(alarms_of(|s| command("lrange", s, 10_000, 50)), NONE);
}

#[test]
fn the_slow_log_counts_only_from_the_start_of_the_watch() {
    let logged_at = |command: &str, epoch_s: i64| {
        let command = command.to_owned();
        let entry = SlowEntry { epoch_s, duration_us: 400_000, command, ..SlowEntry::default() };
        alarms(&watched(6, |second| {
            let slow_log = Some(if second == 4 { vec![entry.clone()] } else { Vec::new() });
            vec![NodeSample { slow_log, ..sample("a:1", "") }]
        }))
    };
    assert_eq!(logged_at("hgetall", 3), ["slow-commands.blocking"]);
    assert_eq!(logged_at("evalsha", 3), ["busy-script.slow"]);
    assert_eq!(logged_at("hgetall", -2), NONE);
    assert_eq!(logged_at("get", 3), NONE);
}

#[test]
fn a_busy_host_that_interrupts_a_frequent_command_does_not_make_it_slow() {
    let command_name = "lrange".to_owned();
    let entry =
        SlowEntry { epoch_s: 3, duration_us: 70_000, command: command_name, ..Default::default() };
    let diagnosis = watched(6, |second| {
        let slow_log = Some(vec![entry.clone(); if second == 4 { 5 } else { 0 }]);
        vec![NodeSample { slow_log, ..sample("a:1", &command("lrange", second, 2000, 90)) }]
    });
    assert_eq!(alarms(&diagnosis), NONE);
}

#[test]
fn one_long_call_of_a_frequent_command_may_be_a_pause_of_the_host() {
    let with = |name: &str, count: usize, ms: u64| {
        let (command_name, duration_us) = (name.to_owned(), ms * 1000);
        let entry =
            SlowEntry { epoch_s: 3, duration_us, command: command_name, ..Default::default() };
        let entries = (0..count as u64).map(|id| SlowEntry { id, ..entry.clone() });
        watched(6, |second| {
            let slow_log = Some(entries.clone().filter(|_| second == 4).collect());
            vec![NodeSample { slow_log, ..sample("a:1", &command(name, second, 2000, 3)) }]
        })
    };
    for (name, repeated) in [("lrange", "slow-commands.blocking"), ("evalsha", "busy-script.slow")]
    {
        let brief = with(name, 1, 300);
        assert_eq!(alarms(&brief), NONE);
        assert!(brief.findings().iter().any(|it| it.episode.finding.conclusion == "once"));
        assert_eq!(alarms(&with(name, 1, 1500)), ["slow-commands.once"]);
        assert_eq!(alarms(&with(name, 2, 300)), [repeated]);
    }
}

#[test]
fn a_short_second_entry_does_not_turn_a_pause_of_the_host_into_a_slow_command() {
    for name in ["lrange", "evalsha"] {
        let entry = |id, duration_us| {
            let command = name.to_owned();
            SlowEntry { id, epoch_s: 3, duration_us, command, ..Default::default() }
        };
        let diagnosis = watched(6, |second| {
            let entries = vec![entry(1, 400_000), entry(2, 11_000)];
            let slow_log = Some(if second == 4 { entries } else { Vec::new() });
            vec![NodeSample { slow_log, ..sample("a:1", &command(name, second, 2000, 3)) }]
        });
        assert_eq!(alarms(&diagnosis), NONE, "{name}");
    }
}

#[test]
fn few_new_connections_are_an_alarm_where_they_take_much_of_a_core() {
    let opened = |s: u64| format!("total_connections_received:{} ", s * 60);
    assert_eq!(alarms_of(|s| opened(s) + &cpu(s, 0.01)), NONE);
    assert_eq!(alarms_of(|s| opened(s) + &cpu(s, 0.4)), ["connection-churn.churn"]);
}

#[test]
fn hits_have_not_shrunk_when_it_is_other_replies_that_fell() {
    // Each second has 5,000 GETs of this size, and this many other calls with that many items.
    let with = |name: &str, before: (u64, u64, u64), after: (u64, u64, u64)| {
        alarms_of(|second| {
            let sum = |part: fn((u64, u64, u64)) -> u64| {
                part(before) * second.min(5) + part(after) * second.saturating_sub(5)
            };
            let (calls, items) = (sum(|it| it.1), sum(|(_, calls, items)| calls * items));
            let hits = second * 5000 + if name == "lrange" { calls } else { 0 };
            let bytes = sum(|it| it.0) * 5000 + items * 100;
            command("get", second, 5000, 1)
                + &format!("cmdstat_{name}:calls={calls},usec={} ", items / 10)
                + &format!("keyspace_hits:{hits} keyspace_misses:0 total_net_output_bytes:{bytes}")
        })
    };
    for name in ["lrange", "brpop", "evalsha"] {
        assert_eq!(with(name, (40, 1500, 100), (40, 200, 100)), NONE, "fewer of {name}");
        assert_eq!(with(name, (40, 500, 100), (40, 500, 10)), NONE, "shorter {name}");
        assert_eq!(with(name, (40, 80, 60), (40, 0, 0)), NONE, "a rare {name} stops");
        assert_eq!(with(name, (3000, 500, 10), (90, 450, 10)), ["cached-errors.shrunk"]);
    }
    assert_eq!(with("set", (3000, 1500, 0), (90, 0, 0)), ["cached-errors.shrunk"]);
}

#[test]
fn one_second_of_large_replies_is_not_what_the_hits_used_to_be() {
    for odd_second in [1, 4] {
        let with_a_spike = |second: u64| {
            let bytes = second * 100_000 + if second >= odd_second { 900_000 } else { 0 };
            command("get", second, 100, 1)
                + &format!("keyspace_hits:{} keyspace_misses:0 ", second * 100)
                + &format!("total_net_output_bytes:{bytes}")
        };
        let diagnosis = watched(8, |second| vec![sample("a:1", &with_a_spike(second))]);
        assert_eq!(diagnosis.signals.keyspace.replies[0].bytes_before, None);
    }
}

#[test]
fn scripts_that_never_repeat_are_told_from_a_deployment_loading_its_own() {
    let cached =
        |s, count: u64| command("eval", s, 20, 30) + &format!("number_of_cached_scripts:{count}");
    assert_eq!(alarms_of(|s| cached(s, s * 20)), ["busy-script.hoard"]);
    assert_eq!(alarms_of(|s| cached(s, s.min(1) * 60)), NONE);
    let resent =
        |s| command("eval", s, 900, 30) + &format!("total_net_input_bytes:{}", s * 4_000_000);
    assert_eq!(alarms_of(resent), ["busy-script.resend"]);
}

#[test]
fn errors_at_the_moment_of_a_failover_are_not_a_stale_topology() {
    for kind in ["READONLY", "MOVED"] {
        let errors =
            |count: u64| format!("errorstat_{kind}:count={count} total_error_replies:{count}");
        assert_eq!(alarms_of(|s| errors(s * 50)), ["stale-topology.stale"]);
        assert_eq!(alarms_of(|s| errors(s.min(2) * 5000)), NONE);
    }
}

#[test]
fn a_pool_that_fills_is_not_churn() {
    let opened = |s: u64| format!("total_connections_received:{} ", s * 150);
    assert_eq!(alarms_of(opened), ["connection-churn.churn"]);
    assert_eq!(alarms_of(|s| opened(s) + &format!("connected_clients:{}", s * 150)), NONE);
    assert_eq!(alarms_of(|s| opened(s) + &command("get", s, 20_000, 1)), NONE);
}

#[test]
fn connections_that_each_serve_many_commands_are_no_alarm_however_fast_the_node() {
    let with = |connections: u64, name: &str, commands: u64| {
        alarms_of(|s| {
            let opened = format!("total_connections_received:{} ", s * connections);
            opened + &command(name, s, commands, 0)
        })
    };
    let churn = ["connection-churn.churn"];
    assert_eq!(with(600, "get", 60_000), NONE);
    assert_eq!(with(600, "ping", 60_000), NONE);
    assert_eq!(with(40, "ping", 80_000), NONE);
    assert_eq!(with(20, "get", 40), NONE);
    assert_eq!(with(140, "ping", 420), churn);
    assert_eq!(with(600, "get", 18_000), churn);
    assert_eq!(with(3000, "get", 300_000), churn);
}

#[test]
fn a_long_fork_or_a_late_fsync_counts_only_if_it_happens_now() {
    let forks = |count: u64| format!("total_forks:{count} latest_fork_usec:450000");
    assert_eq!(alarms_of(|s| forks(7 + s / 5)), ["persistence-stall.fork"]);
    assert_eq!(alarms_of(|_| forks(7)), NONE);
    assert_eq!(alarms_of(|s| format!("total_forks:{s} latest_fork_usec:900")), NONE);
    assert_eq!(alarms_of(|s| format!("aof_delayed_fsync:{}", s / 3)), ["persistence-stall.fsync"]);
    assert_eq!(alarms_of(|_| "aof_delayed_fsync:80".into()), NONE);
}

#[test]
fn keys_expiring_together_are_told_from_steady_turnover() {
    let expired = |s, ms: u64| {
        cpu(s, 0.3) + &format!("expire_cycle_cpu_milliseconds:{ms} expired_keys:{}", ms * 900)
    };
    assert_eq!(alarms_of(|s| expired(s, s / 6 * 250)), ["expiry-stall.stall"]);
    assert_eq!(alarms_of(|s| expired(s, s * 20)), NONE);
}

#[test]
fn a_stall_is_neither_a_long_way_nor_our_own_delay_nor_a_slow_command() {
    let with = |trip_ms: fn(u64) -> (u64, u64), fields: fn(u64) -> String| {
        alarms(&watched(8, |second| {
            let (round_trip, own_delay) = trip_ms(second);
            let (round_trip_us, own_delay_us) = (Some(round_trip * 1000), own_delay * 1000);
            vec![NodeSample { round_trip_us, own_delay_us, ..sample("a:1", &fields(second)) }]
        }))
    };
    let idle = |_| String::new();
    assert_eq!(with(|s| (1 + s % 2 * 300, 0), idle), ["node-stall.stall"]);
    assert_eq!(with(|s| (300 + s % 2 * 40, 0), idle), NONE);
    assert_eq!(with(|s| (1 + s % 2 * 900, s % 2 * 880), idle), NONE);
    let keys = |s| command("keys", s, 1, 300_000);
    assert_eq!(with(|s| (1 + s % 2 * 300, 0), keys), ["slow-commands.blocking"]);
}

#[test]
fn a_backlog_that_drains_is_no_slow_subscriber() {
    let with = |flags: &str, megabytes: fn(u64) -> u64| {
        alarms(&watched(8, |second| {
            let (flags, largest_output_bytes) = (flags.to_owned(), megabytes(second) << 20);
            let reader = ClientGroup { flags, largest_output_bytes, ..ClientGroup::default() };
            vec![NodeSample { clients: Some(vec![reader]), ..sample("a:1", "") }]
        }))
    };
    assert_eq!(with("P", |s| s), ["slow-subscriber.behind"]);
    assert_eq!(with("N", |s| s * 10), ["slow-subscriber.behind"]);
    assert_eq!(with("P", |s| 7_u64.saturating_sub(s)), NONE);
    for link_between_servers in ["S", "E", "g"] {
        assert_eq!(with(link_between_servers, |s| s * 10), NONE);
    }
}

#[test]
fn a_full_socket_gives_away_a_backlog_that_valkey_does_not_count() {
    let with = |version: &str, is_full: fn(u64) -> bool| {
        alarms(&watched(8, |second| {
            let subscriber = ClientGroup {
                flags: "P".to_owned(),
                largest_output_bytes: 86_050,
                largest_is_backed_up: is_full(second),
                ..ClientGroup::default()
            };
            vec![NodeSample { clients: Some(vec![subscriber]), ..sample("a:1", version) }]
        }))
    };
    assert_eq!(with("valkey_version:9.1.0", |_| true), ["slow-subscriber.behind"]);
    assert_eq!(with("valkey_version:9.1.0", |second| second % 2 == 0), NONE);
    assert_eq!(with("valkey_version:8.1.0", |_| true), NONE);
}

#[test]
fn subscribers_that_are_dropped_between_two_lists_are_still_found() {
    let dropped = |s| format!("client_output_buffer_limit_disconnections:{s} ");
    assert_eq!(
        alarms_of(|s| dropped(s) + &command("publish", s, 500, 5)),
        ["slow-subscriber.dropped"]
    );
    assert_eq!(alarms_of(dropped), NONE);
}

#[test]
fn new_replicas_that_sync_once_are_no_loop() {
    let syncs =
        |count: u64, replicas: u64| format!("sync_full:{count} connected_slaves:{replicas}");
    assert_eq!(alarms_of(|s| syncs(s / 3, 1)), ["resync-loop.loop"]);
    assert_eq!(alarms_of(|s| syncs(40 + s / 3, s / 3)), NONE);
}

#[test]
fn one_slow_attempt_is_enough_where_the_link_was_down_long_before_it() {
    let after = |earlier_syncs: u64, down_seconds: u64| {
        alarms(&watched(8, |s| {
            let replica = format!(
                "role:slave master_host:a master_port:1 master_link_status:down \
                 master_sync_in_progress:1 master_link_down_since_seconds:{}",
                down_seconds + s
            );
            let primary = format!("sync_full:{}", earlier_syncs + s / 5);
            vec![sample("a:1", &primary), sample("b:1", &replica)]
        }))
    };
    assert_eq!(after(30, 900), ["resync-loop.loop"]);
    assert_eq!(after(1, 900), NONE);
}

#[test]
fn views_that_differ_only_while_news_spreads_are_no_disagreement() {
    let view = |border: u16| {
        let owner = |address: &str, slots| {
            let (id, address) = (address.to_owned(), address.to_owned());
            ClusterNode { id, address, connected: true, slots: vec![slots], ..Default::default() }
        };
        Some(vec![owner("a:1", (0, border)), owner("b:1", (border + 1, 16_383))])
    };
    let catching_up_at = |time: u64| {
        alarms(&watched(8, |second| {
            let late = view(if second < time { 8000 } else { 8001 });
            vec![
                NodeSample { cluster: view(8001), ..sample("a:1", "") },
                NodeSample { cluster: late, ..sample("b:1", "") },
            ]
        }))
    };
    assert_eq!(catching_up_at(99), ["node-down.disagree"]);
    assert_eq!(catching_up_at(5), NONE);
}

#[test]
fn hygiene_notes_real_waste_and_not_the_ratios_of_a_small_process() {
    let notes = |fields: &str, latest_ms: u64| {
        let spike = LatencyEvent { event: "fork".into(), latest_ms, ..LatencyEvent::default() };
        let node = NodeSample { latency_events: Some(vec![spike]), ..sample("a:1", fields) };
        let diagnosis = watched(1, |_| vec![node.clone()]);
        let findings = diagnosis.findings().into_iter().map(|it| &it.episode.finding);
        let notes = findings.filter(|it| it.playbook == "hygiene");
        notes.map(|it| it.conclusion.clone()).collect::<Vec<_>>()
    };
    let memory = |used_mb: u64, resident_mb: u64| {
        format!("used_memory:{} used_memory_rss:{} ", used_mb << 20, resident_mb << 20)
    };
    assert_eq!(notes(&memory(1, 14), 5), NONE);
    assert_eq!(notes(&memory(500, 1500), 5), ["fragmentation"]);
    assert_eq!(notes(&memory(500, 100), 5), ["swap"]);
    assert_eq!(notes(&(memory(500, 500) + "mem_clients_normal:300000000"), 5), ["overhead"]);
    assert_eq!(notes("redis_version:5.0.7", 700), ["version", "latency-spikes"]);
}

#[test]
fn a_resharding_is_slow_only_if_its_calls_are_long_or_take_much_of_the_node() {
    let alarms_at = |per_second, mean_usec| {
        let moving =
            |second| vec![sample("a:1", &command("migrate", second, per_second, mean_usec))];
        alarms(&watched(8, moving))
    };
    assert!(alarms_at(70, 1_700).is_empty());
    assert_eq!(alarms_at(2, 60_000), ["slow-commands.blocking"]);
    assert_eq!(alarms_at(300, 1_700), ["slow-commands.blocking"]);
}
