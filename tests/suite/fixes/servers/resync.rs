//! A replica whose full sync starts over, and buffers that a node has no room for.

use super::*;
use crate::support::versions::is_before_7;

/// A replica that once was in sync, and whose buffer now overflows during each full sync.
fn looping_resync(settings: &[&str]) -> (Fleet, std::sync::mpsc::Sender<()>) {
    let small = ["client-output-buffer-limit replica 64kb 0 0", "repl-backlog-size 16kb"];
    let fleet = Fleet::standalone(1, &[&small, settings].concat()).unwrap();
    let [primary, replica] = &fleet.servers[..] else { unreachable!() };
    replica.run("REPLICAOF NO ONE").unwrap();
    fill(primary, "order:", 200, 1000);
    // A millisecond for each key makes a small snapshot take as long as a large one.
    primary.run("CONFIG SET rdb-key-save-delay 2000").unwrap();
    // From Redis 8 a second channel would carry the writes. Other servers have no such setting.
    let _ = primary.run("CONFIG SET repl-rdb-channel no");
    let mut shop = primary.connect().unwrap();
    let write = redis::Cmd::set("order:0", vec![b'x'; 16 << 10]);
    let writes = looping(10, move || _ = write.exec(&mut shop));
    replica.run(&format!("REPLICAOF 127.0.0.1 {}", primary.port())).unwrap();
    wait_until("it has started over", || Ok(info_number(primary, "sync_full") >= 4)).unwrap();
    (fleet, writes)
}

#[test]
fn a_larger_buffer_ends_the_loop_and_no_buffer_takes_a_small_nodes_keys() {
    let (fleet, _writes) = looping_resync(&["maxmemory 20mb", "maxmemory-policy allkeys-lru"]);
    let [primary, replica] = &fleet.servers[..] else { unreachable!() };
    let report = check("6s", &[primary.address()]);

    let timeout = Offered::in_report(&report, "resync-loop/raise-timeout");
    timeout.try_setting(primary, "repl-timeout", |seconds| assert_eq!(seconds, "600"));

    let buffer = Offered::in_report(&report, "resync-loop/raise-buffer");
    buffer.try_setting(primary, "client-output-buffer-limit", |limits| {
        assert!(limits.contains(&format!(" {} 0 0 ", 5 << 20)), "{limits}");
        wait_for(replica, "INFO replication", "master_link_status:up");
        assert_over(primary, "resync-loop");
    });

    if is_before_7(primary) {
        // Its replica never asks to resume, so a larger backlog would not help.
        return assert_not_offered(&report, "resync-loop/raise-backlog");
    }
    replica.run("REPLICAOF NO ONE").unwrap();
    let backlog = Offered::in_report(&report, "resync-loop/raise-backlog");
    backlog.try_setting(primary, "repl-backlog-size", |_| {
        (0..300).for_each(|_| fill(primary, "order:", 1, 100_000));
        assert_eq!(key_count(primary), 200);
    });
}

#[test]
fn limits_that_are_higher_already_or_that_do_not_fit_are_left_alone() {
    let (fleet, _writes) = looping_resync(&["repl-timeout 3600"]);
    // Every limit that rediag would choose is now beyond what the node can spare.
    let nothing_spare = [("of_host", 0.0)];
    let report = look_with_limits(&fleet.servers[0], "resync-loop", &nothing_spare);
    for fix in ["raise-buffer", "raise-backlog", "raise-timeout"] {
        assert_not_offered(&report, &format!("resync-loop/{fix}"));
    }
    assert_only_says(&Offered::in_report(&report, "resync-loop/read-log"), "no memory to spare");
}
