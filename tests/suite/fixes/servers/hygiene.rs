//! The notes on a node's upkeep, and the figures of calm traffic.

use super::*;
use crate::support::traffic::Traffic;

#[test]
fn the_slow_log_is_turned_on_and_a_spike_is_looked_up() {
    let settings = [
        "slowlog-log-slower-than -1",
        "latency-monitor-threshold 100",
        if_known("enable-debug-command yes"),
    ];
    let server = Server::start(&settings).unwrap();
    server.run("DEBUG SLEEP 0.15").unwrap();
    let report = look_at(&server);
    let log = Offered::in_report(&report, "hygiene/log-slow-commands");
    log.try_setting(&server, "slowlog-log-slower-than", |_| {
        server.run("DEBUG SLEEP 0.02").unwrap();
        assert!(server.query::<u64>("SLOWLOG LEN").unwrap() > 0);
    });
    let history = Offered::in_report(&report, "hygiene/latency-history").paste();
    assert!(history.lines().count() >= 2, "{history}");
    assert_only_says(&Offered::in_report(&report, "hygiene/set-maxmemory"), "noeviction");
}

#[test]
fn wasted_memory_is_looked_into_and_defragmented() {
    let server = Server::start(&[]).unwrap();
    fill(&server, "page:", 20_000, 1000);
    let most = (0..20_000).filter(|number| number % 4 != 0).map(|number| format!("page:{number}"));
    redis::Cmd::del(most.collect::<Vec<_>>()).exec(&mut server.connect().unwrap()).unwrap();
    let report = look_with_limits(&server, "hygiene", &[("sizeable", 4e6)]);
    assert!(Offered::in_report(&report, "hygiene/memory-stats").paste().contains("peak.allocated"));

    let defragment = Offered::in_report(&report, "hygiene/defragment");
    if Server::start(&["activedefrag yes"]).is_ok() {
        defragment.try_setting(&server, "activedefrag", |value| assert_eq!(value, "yes"));
    } else {
        let refusal = shell(&format!("{} | sed 's/^/> /'", defragment.copy.unwrap()));
        assert!(refusal.contains("Jemalloc") && defragment.words.contains("refuses this"));
    }
    assert_eq!(key_count(&server), 5000);
}

#[test]
fn a_nodes_swap_is_read_on_its_host() {
    let server = Server::start(&[]).unwrap();
    // A test cannot make the host swap, so any node passes for a swapped one.
    let report = look_with_limits(&server, "hygiene", &[("sizeable", -1e9), ("swapped", 1000.0)]);
    assert!(Offered::in_report(&report, "hygiene/check-swap").paste().starts_with("VmSwap:"));
}

#[test]
fn a_replicated_write_counts_once() {
    let fleet = Fleet::standalone(2, &[]).unwrap();
    let _shop = Traffic::start(&fleet.servers[0], &["SET a 1", "GET a"]);
    let report = look_at(&fleet.servers[0]);
    let sum = |name: &str| -> f64 {
        let series = report["series"]["commands"].as_array().unwrap();
        let named = series.iter().find(|series| series["name"] == name).unwrap();
        named["values"].as_array().unwrap().iter().filter_map(Value::as_f64).sum()
    };
    assert!((0.8..1.2).contains(&(sum("SET") / sum("GET"))), "{:#}", report["series"]);
}

#[test]
fn every_write_command_of_this_server_is_known_as_one() {
    let known: Vec<_> = include_str!("../../../../assets/write-commands.txt").lines().collect();
    let writes: Vec<String> = Server::start(&[]).unwrap().query("ACL CAT write").unwrap();
    // Before 7.0 a family of commands has one name.
    let is_known =
        |name: &str| known.iter().any(|it| it.split('|').next() == name.split('|').next());
    let unknown: Vec<_> = writes.iter().filter(|name| !is_known(name)).collect();
    assert!(unknown.is_empty(), "add these to assets/write-commands.txt: {unknown:?}");
}
